# SPDX-License-Identifier: GPL-3.0-or-later
"""Makes a model's confidence mean what it says, on examples that it was not trained on."""

from dataclasses import dataclass

import numpy as np
import torch
from dronewatch.evaluation.scores import calibration_error
from torch.nn import functional

from dronewatch_training.examples import Indices

_LEAST_PRECISION = 0.4  # of the least confident verdicts that are kept


@dataclass(frozen=True)
class Calibration:
    temperature: float
    rejection_threshold: float
    error: float


def calibrate(logits: torch.Tensor, labels: Indices) -> Calibration:
    """The temperature of least loss, and the confidence below which a verdict is mostly wrong."""
    targets = torch.from_numpy(labels)
    temperature = min(
        np.geomspace(0.5, 4, 61).tolist(),
        key=lambda each: functional.cross_entropy(logits / each, targets).item(),
    )
    confidences, verdicts = (part.numpy() for part in (logits / temperature).softmax(1).max(1))
    right = verdicts == labels
    threshold = 0.0
    for edge in np.arange(0.2, 0.61, 0.05).tolist():
        step = (confidences >= edge - 0.05) & (confidences < edge)
        if step.any() and right[step].mean() < _LEAST_PRECISION:
            threshold = round(edge, 2)
    return Calibration(temperature, threshold, calibration_error(confidences, right))
