# SPDX-License-Identifier: GPL-3.0-or-later
"""Figures of merit."""

import numpy as np
from numpy.typing import ArrayLike


def calibration_error(confidences: ArrayLike, right: ArrayLike) -> float:
    """The mean gap between confidence and accuracy, over ten steps of confidence."""
    confidences = np.asarray(confidences, float)
    steps = np.minimum((confidences * 10).astype(int), 9)
    gaps = np.bincount(steps, confidences - np.asarray(right, float))
    return float(np.abs(gaps).sum() / max(len(confidences), 1))
