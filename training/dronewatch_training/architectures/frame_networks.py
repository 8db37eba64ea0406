# SPDX-License-Identifier: GPL-3.0-or-later
"""The first paper's networks, which read a frame of 2x2048: the real parts and the imaginary parts."""

from itertools import pairwise

from torch import Tensor, nn

from dronewatch_training.architectures.parts import Dropout, OneChannel, scaled
from dronewatch_training.complex_layers import (
    ComplexBatchNorm,
    ComplexConv1d,
    ComplexLinear,
    ComplexReLU,
    Modulus,
)
from dronewatch_training.network import Network, Stack

LENGTH = 2048
SHAPE = (2, LENGTH)


class _Sequence(nn.Module):
    """An LSTM that gives its output at every step: (batch, steps, features) in and out."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, outputs, batch_first=True)

    def forward(self, steps: Tensor) -> Tensor:
        return self.lstm(steps)[0]


class _ChannelsLast(nn.Module):
    def forward(self, signal: Tensor) -> Tensor:
        return signal.flatten(2).transpose(1, 2)


def _dense_head(inputs: int, hidden: list[int], classes: int) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Flatten()]
    for before, after in pairwise([inputs, *hidden]):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return [*layers, nn.Linear(hidden[-1], classes)]


def _activated(layer: nn.Module) -> list[nn.Module]:
    return [layer, nn.ReLU(), Dropout()]


def _two_dimensional_convolutions(first: int, second: int) -> tuple[list[nn.Module], int]:
    """Kernels of 2x4 and 1x8, and the length that they leave."""
    layers = [
        OneChannel(),
        *_activated(nn.Conv2d(1, first, (2, 4))),
        *_activated(nn.Conv2d(first, second, (1, 8))),
    ]
    return layers, LENGTH - 3 - 7


def _normalised(layer: nn.Module, channels: int) -> list[nn.Module]:
    return [layer, ComplexBatchNorm(channels), ComplexReLU()]


def dc_cnn(classes: int, width: float) -> Network:
    first, second, wide, narrow = scaled(width, 128, 64, 256, 128)
    return Stack(
        SHAPE,
        *_normalised(ComplexConv1d(1, first, 16, bias=False), first),
        Dropout(),
        *_normalised(ComplexConv1d(first, second, 8, bias=False), second),
        Dropout(),
        nn.Flatten(),
        *_normalised(ComplexLinear(second * (LENGTH - 15 - 7), wide, bias=False), wide),
        *_normalised(ComplexLinear(wide, narrow, bias=False), narrow),
        ComplexLinear(narrow, classes),
        Modulus(),
    )


def compact_dc_cnn(classes: int, width: float) -> Network:
    """Strides and a pooled modulus replace the dense layer that holds 99% of DC-CNN's weights."""
    first, second, hidden = scaled(width, 16, 32, 64)
    positions = 32
    return Stack(
        SHAPE,
        *_normalised(ComplexConv1d(1, first, 16, stride=4, padding=6, bias=False), first),
        ComplexConv1d(first, second, 8, stride=2, padding=3, bias=False),
        ComplexBatchNorm(second),
        Modulus(),
        nn.AvgPool1d(LENGTH // 8 // positions),
        nn.Flatten(),
        Dropout(),
        nn.Linear(second * positions, hidden, bias=False),
        nn.BatchNorm1d(hidden),
        nn.ReLU(),
        nn.Linear(hidden, classes),
    )


def cldnn(classes: int, width: float) -> Network:
    first, second, memory, *hidden = scaled(width, 128, 64, 256, 256, 128)
    convolutions, length = _two_dimensional_convolutions(first, second)
    recurrence = [_ChannelsLast(), *_activated(_Sequence(second, memory))]
    return Stack(SHAPE, *convolutions, *recurrence, *_dense_head(memory * length, hidden, classes))


def dr_cnn_1d(classes: int, width: float) -> Network:
    first, second, *hidden = scaled(width, 128, 64, 256, 128, 64)
    return Stack(
        SHAPE,
        nn.ZeroPad1d(11),  # keeps the length, as the paper's parameter count implies
        *_activated(nn.Conv1d(2, first, 16)),
        *_activated(nn.Conv1d(first, second, 8)),
        *_dense_head(second * LENGTH, hidden, classes),
    )


def dr_cnn_2d(classes: int, width: float) -> Network:
    first, second, *hidden = scaled(width, 128, 64, 256, 128, 64)
    convolutions, _ = _two_dimensional_convolutions(first, second)
    return Stack(SHAPE, nn.ZeroPad1d(5), *convolutions, *_dense_head(second * LENGTH, hidden, classes))


def fcn(classes: int, width: float) -> Network:
    hidden = scaled(width, 512, 256, 128)
    layers: list[nn.Module] = [nn.Flatten()]
    for before, after in pairwise([2 * LENGTH, *hidden]):
        layers += [nn.Linear(before, after), nn.BatchNorm1d(after), nn.PReLU(after)]
    return Stack(SHAPE, *layers, nn.Linear(hidden[-1], classes))


def lstm(classes: int, width: float) -> Network:
    """Two steps of 2048 features, which is the reading that fits the paper's parameter count."""
    first, second, *hidden = scaled(width, 256, 128, 256, 128, 64)
    return Stack(
        SHAPE, _Sequence(LENGTH, first), _Sequence(first, second), *_dense_head(2 * second, hidden, classes)
    )
