# SPDX-License-Identifier: GPL-3.0-or-later
"""Figures of merit."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaincinv


def balanced_accuracy(answers: Iterable[tuple[str, str]]) -> float:
    """The mean over the true labels of the share named rightly. Each answer is (truth, said)."""
    right = defaultdict(list)
    for truth, said in answers:
        right[truth].append(truth == said)
    return fmean([fmean(each) for each in right.values()] or [0])


def poisson_upper_bound(count: int, confidence: float = 0.95) -> float:
    """The highest mean that is still in keeping with having seen `count` events."""
    return float(gammaincinv(count + 1, confidence))


def calibration_error(confidences: ArrayLike, right: ArrayLike) -> float:
    """The mean gap between confidence and accuracy, over ten steps of confidence."""
    confidences = np.asarray(confidences, float)
    steps = np.minimum((confidences * 10).astype(int), 9)
    gaps = np.bincount(steps, confidences - np.asarray(right, float))
    return float(np.abs(gaps).sum() / max(len(confidences), 1))
