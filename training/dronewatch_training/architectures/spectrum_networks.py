# SPDX-License-Identifier: GPL-3.0-or-later
"""The second paper's networks, which read a spectrogram (frequency by time) or a power spectrum."""

from itertools import pairwise

from torch import Tensor, nn

from dronewatch_training.architectures.parts import OneChannel, scaled
from dronewatch_training.network import Network, Stack

SIDE = 128
PSD_BINS = 1024


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *_convolution(inputs, outputs, 3, stride), nn.ReLU(), *_convolution(outputs, outputs, 3, 1)
        )
        self.shortcut = nn.Sequential(*_convolution(inputs, outputs, 1, stride) if stride > 1 else ())

    def forward(self, image: Tensor) -> Tensor:
        return (self.body(image) + self.shortcut(image)).relu()


def _stem(channels: int, kernel: int) -> list[nn.Module]:
    return [OneChannel(), *_convolution(1, channels, kernel, 2)]


def resnet_stft(classes: int, width: float) -> Network:
    """ResNet-18 on one channel."""
    channels = scaled(width, 64, 128, 256, 512)
    blocks = [_Residual(channels[0], channels[0], 1) for _ in range(2)]
    for before, after in pairwise(channels):
        blocks += [_Residual(before, after, 2), _Residual(after, after, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels[-1], classes)]
    # Pooling and rectifying commute. In this order ONNX Runtime keeps the pooling out of its slow int8 form.
    return Stack((SIDE, SIDE), *_stem(channels[0], 7), nn.MaxPool2d(3, 2, 1), nn.ReLU(), *blocks, *head)


def compact_resnet_stft(classes: int, width: float) -> Network:
    """Three narrow blocks. It averages over time only, since where a signal lies in frequency matters."""
    channels = scaled(width, 8, 16, 32, 64)
    blocks = [_Residual(before, after, 2) for before, after in pairwise(channels)]
    side = SIDE // 16
    head = [nn.AvgPool2d((1, side)), nn.Flatten(), nn.Linear(channels[-1] * side, classes)]
    return Stack((SIDE, SIDE), *_stem(channels[0], 5), nn.ReLU(), *blocks, *head)


def psd_cnn(classes: int, width: float) -> Network:
    """The paper does not give this network: it is a plain one of three convolutions."""
    *channels, hidden = scaled(width, 32, 64, 128, 128)
    layers: list[nn.Module] = [OneChannel()]
    for before, after in pairwise([1, *channels]):
        layers += [nn.Conv1d(before, after, 7, padding=3), nn.BatchNorm1d(after), nn.ReLU(), nn.MaxPool1d(4)]
    features = channels[-1] * PSD_BINS // 4 ** len(channels)
    head = [nn.Flatten(), nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, classes)]
    return Stack((PSD_BINS,), *layers, *head)
