# SPDX-License-Identifier: GPL-3.0-or-later
"""The shipped network, frozen, with a small branch beside its head that claims the user's bursts."""

import pickle
from collections.abc import Sequence

import numpy as np
import torch
from dronewatch.arrays import Floats
from dronewatch.dsp.burst_features import IQ_SAMPLES
from dronewatch.errors import InputError
from dronewatch.inference.card import DEFAULT_MODEL
from dronewatch.inference.classifier import Classifier
from dronewatch.labels import BUILT_IN_SHARE, OTHER
from torch import Tensor, nn

from dronewatch_training.bursts.network import BurstNetwork
from dronewatch_training.network import Network

# The branch's classes. The user's labels follow these two.
PASSED = 0  # left to the built-in network
DISMISSED = 1  # heard with the drone off, whatever the built-in network says
FIRST_OWN = 2

# A burst's measurements begin with the logarithms of its width and its length.
SHAPE = slice(2 * IQ_SAMPLES, 2 * IQ_SAMPLES + 2)
_HIDDEN = 128
_WAVES_PER_NEPER = (1.0, 2.0, 4.0, 7.0)
_BATCH = 256
_TINY = 1e-12


class Base:
    """The shipped model. A burst's features are its measurements, then the network's embedding of it."""

    def __init__(self) -> None:
        shipped, weights = Classifier(DEFAULT_MODEL, "cpu"), DEFAULT_MODEL.with_suffix(".pt")
        self.card, self.network = shipped.card, BurstNetwork(len(shipped.card.labels))
        mismatch = InputError(
            f"{weights} is missing or is not the shipped model's. Install dronewatch again."
        )
        try:
            self.network.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError) as error:
            raise mismatch from error
        self.network.eval().requires_grad_(False)
        # The calibration's temperature is only in the ONNX file, where it scales every logit alike.
        probe = 0.1 * np.random.default_rng(0).standard_normal((16, shipped.tensor_size), np.float32)
        probabilities, logits = torch.from_numpy(shipped.probabilities(probe)), self.network.logits(probe)
        is_exact = probabilities > _TINY
        logit_gaps, log_gaps = (
            (each.amax(1, keepdim=True) - each)[is_exact].sum() for each in (logits, probabilities.log())
        )
        self.temperature = float(logit_gaps / log_gaps)
        if not torch.allclose((logits / self.temperature).softmax(1), probabilities, atol=0.01):
            raise mismatch
        self.embedding = slice(-self.network.head.in_features, None)

    def features(self, tensors: np.ndarray) -> Floats:
        parts = [np.zeros((0, self.network.tensor_size - SHAPE.start - self.embedding.start), np.float32)]
        for first in range(0, len(tensors), _BATCH):
            iq, measurements = self.network.inputs(tensors[first : first + _BATCH])
            parts.append(torch.cat([measurements, self.network.embed(iq, measurements)], 1).numpy())
        return np.concatenate(parts)

    def verdicts(self, features: Floats) -> np.ndarray:
        """The built-in label of each burst."""
        logits = self.network.head(torch.from_numpy(features[:, self.embedding]))
        return np.array(self.card.labels)[logits.argmax(1).numpy()]


class Branch(Network):
    """`typical` holds features of all sorts of bursts, which set the scale of each."""

    mean: Tensor
    scale: Tensor
    waves: Tensor

    def __init__(self, typical: Floats, own_count: int, width: float) -> None:
        super().__init__({"features": (typical.shape[1],)})
        self.register_buffer("mean", torch.from_numpy(typical.mean(0)))
        self.register_buffer("scale", torch.from_numpy(1 / (typical.std(0) + np.float32(0.1))))
        self.register_buffer("waves", torch.tensor(_WAVES_PER_NEPER))
        hidden = max(round(_HIDDEN * width), 8)
        self.dropout = nn.Dropout(0.2)
        self.layers = nn.Sequential(
            nn.Linear(typical.shape[1] + 4 * len(_WAVES_PER_NEPER), hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, FIRST_OWN + own_count),
        )

    def forward(self, features: Tensor) -> Tensor:
        angles = (features[:, :2, None] * self.waves).flatten(1)
        scaled = self.dropout(((features - self.mean) * self.scale).clamp(-6, 6))
        return self.layers(torch.cat([scaled, 3 * angles.sin(), 3 * angles.cos()], 1))


class TunedNetwork(Network):
    """What the branch passes is shared among the built-in labels exactly as the shipped model shares it."""

    offsets: Tensor
    routes: Tensor

    def __init__(
        self,
        base: Base,
        branch: Branch,
        own_labels: Sequence[str],
        keeps_families: bool,
        temperature: float,
        offsets: Tensor,
    ) -> None:
        super().__init__(base.network.input_shapes)
        self.base, self.branch = base.network, branch.cpu()
        self.base_temperature, self.temperature = base.temperature, temperature
        families = base.card.drone_labels if keeps_families else ()
        background = [label for label in base.card.labels if label not in base.card.drone_labels]
        self.drone_labels = tuple(dict.fromkeys([*own_labels, *families]))
        self.labels = tuple(dict.fromkeys([*self.drone_labels, *background]))
        shares = [
            (label, (BUILT_IN_SHARE if label in own_labels else 1.0) if label in families else 0.0)
            if label in base.card.drone_labels
            else (label, 1.0)
            for label in base.card.labels
        ] + [(label, 1.0) for label in (OTHER, *own_labels)]
        routes = torch.zeros(len(shares), len(self.labels))
        for row, (label, share) in enumerate(shares):
            routes[row, self.labels.index(OTHER)] = 1 - share
            if share:
                routes[row, self.labels.index(label)] += share
        self.register_buffer("routes", routes)
        self.register_buffer("offsets", offsets)

    def forward(self, iq: Tensor, measurements: Tensor) -> Tensor:
        embedding = self.base.embed(iq, measurements)
        built_in = (self.base.head(embedding) / self.base_temperature).softmax(1)
        logits = self.branch(torch.cat([measurements, embedding], 1))
        claims = (logits / self.temperature + self.offsets).softmax(1)
        shares = torch.cat([claims[:, :DISMISSED] * built_in, claims[:, DISMISSED:]], 1)
        return (shares @ self.routes + _TINY).log()
