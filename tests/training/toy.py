# SPDX-License-Identifier: GPL-3.0-or-later
"""A small problem that needs both inputs of a small complex network. Under torchrun, trains on it."""

import sys
from pathlib import Path

import numpy as np
import torch
from dronewatch.inference.card import ModelCard
from dronewatch_training.complex_layers import (
    ComplexBatchNorm,
    ComplexConv1d,
    ComplexLinear,
    ComplexReLU,
    Modulus,
)
from dronewatch_training.distributed import this_worker
from dronewatch_training.examples import Examples
from dronewatch_training.loop import Settings, fit
from dronewatch_training.network import Network
from torch import nn

CARD = ModelCard("toy", ("a", "b", "c", "d"), ("b",), "burst", (1e6, 1e8), "simulated tones")
SETTINGS = Settings(epochs=6, batch_size=16, learning_rate=0.03, schedule="one-cycle")


class ToyNetwork(Network):
    def __init__(self, seed=0):
        super().__init__({"samples": (2, 32), "measurements": (1,)})
        torch.manual_seed(seed)
        self.body = nn.Sequential(
            ComplexConv1d(1, 4, 8, stride=4, bias=False),
            ComplexBatchNorm(4),
            ComplexReLU(),
            nn.Flatten(),
            nn.Dropout(0.1),
            ComplexLinear(28, 8),
            ComplexBatchNorm(8),
            Modulus(),
        )
        self.head = nn.Sequential(nn.Linear(9, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 4))

    def forward(self, samples, measurements):
        return self.head(torch.cat([self.body(samples), measurements], 1))


def tones(count=256, seed=0):
    """One bit of the label is the sign of a tone's frequency, the other a measurement."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=count)
    phase = np.outer(labels % 2 - 0.5, np.arange(32)) + rng.uniform(0, 7, (count, 1))
    tensors = np.hstack([np.cos(phase), np.sin(phase), 4 * (labels[:, None] // 2) - 2])
    return Examples((tensors + 0.2 * rng.standard_normal(tensors.shape)).astype(np.float32), labels)


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), this_worker().rank
    network, seen = ToyNetwork(seed=rank), []

    def count(tensors, labels, rng):
        seen.append(len(labels))
        return tensors

    fit(network, tones(), SETTINGS, augment=count, checkpoint=folder / "checkpoint.pt")
    torch.save({"weights": network.state_dict(), "seen": sum(seen)}, folder / f"rank{rank}.pt")
