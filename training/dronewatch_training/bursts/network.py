# SPDX-License-Identifier: GPL-3.0-or-later
"""The burst network: a compact DC-CNN on the samples, joined with the framer's measurements."""

from collections.abc import Sequence

import numpy as np
import torch
from dronewatch.arrays import Floats
from dronewatch.dsp.burst_features import FEATURE_COUNT, IQ_SAMPLES
from torch import Tensor, nn

from dronewatch_training.complex_layers import ComplexBatchNorm, ComplexConv1d, ComplexReLU, Modulus
from dronewatch_training.examples import Indices
from dronewatch_training.loop import balanced_weights
from dronewatch_training.network import Network

_HIDDEN = 256
_EMBEDDING = 128
# Sines of log width and log length let one layer tell 3.3 ms from 4.3 ms.
_WAVES_PER_NEPER = (1.0, 2.0, 3.5, 6.0, 10.0)


class BurstNetwork(Network):
    waves: Tensor

    def __init__(self, label_count: int) -> None:
        super().__init__({"iq": (2, IQ_SAMPLES), "measurements": (FEATURE_COUNT,)})
        self.convolutions = nn.Sequential(
            ComplexConv1d(1, 8, 16, stride=8, bias=False),
            ComplexReLU(),
            ComplexConv1d(8, 16, 4, stride=2, bias=False),
            ComplexBatchNorm(16),
            ComplexReLU(),
            ComplexConv1d(16, 24, 4, stride=4, bias=False),
            ComplexBatchNorm(24),
            Modulus(),
        )
        self.register_buffer("waves", torch.tensor(_WAVES_PER_NEPER))
        joined = 3 * 24 + FEATURE_COUNT + 4 * len(_WAVES_PER_NEPER)
        self.dense = nn.Sequential(
            nn.BatchNorm1d(joined, eps=1e-2),
            nn.Dropout(0.05),
            nn.Linear(joined, _HIDDEN, bias=False),
            nn.BatchNorm1d(_HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, _HIDDEN, bias=False),
            nn.BatchNorm1d(_HIDDEN),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Linear(_HIDDEN, _EMBEDDING, bias=False),
            nn.BatchNorm1d(_EMBEDDING),
            nn.ReLU(),
        )
        self.head = nn.Linear(_EMBEDDING, label_count)

    def embed(self, iq: Tensor, measurements: Tensor) -> Tensor:
        steps = self.convolutions(iq)
        angles = (measurements[:, :2, None] * self.waves).flatten(1)
        # The first steps hold the preamble.
        summaries = [steps.mean(2), steps.amax(2), steps[:, :, :3].mean(2)]
        return self.dense(torch.cat([*summaries, measurements, angles.sin(), angles.cos()], 1))

    def forward(self, iq: Tensor, measurements: Tensor) -> Tensor:
        return self.head(self.embed(iq, measurements))


def class_weights(numbers: Indices, labels: Sequence[str]) -> tuple[float, ...]:
    """Rare classes count for a little more. So does Bluetooth, which is everywhere and looks like a drone."""
    weights = np.array(balanced_weights(numbers, len(labels))) ** 0.3
    return tuple(np.where(np.array(labels) == "bluetooth", 2 * weights, weights).tolist())


def augment(tensors: Floats, labels: Indices, rng: np.random.Generator) -> Floats:
    """A new carrier phase, and a little doubt about width and length: published figures are rough."""
    count = len(tensors)
    angles = rng.uniform(0, 2 * np.pi, (count, 1)).astype(np.float32)
    cosine, sine = np.cos(angles), np.sin(angles)
    i, q = tensors[:, :IQ_SAMPLES], tensors[:, IQ_SAMPLES : 2 * IQ_SAMPLES]
    i[:], q[:] = i * cosine - q * sine, i * sine + q * cosine
    tensors[:, 2 * IQ_SAMPLES : 2 * IQ_SAMPLES + 2] += rng.normal(0, 0.025, (count, 2))
    return tensors
