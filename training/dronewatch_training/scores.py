# SPDX-License-Identifier: GPL-3.0-or-later
"""The measures of a classifier."""

from dataclasses import dataclass

import numpy as np
from sklearn import metrics

from dronewatch_training.examples import Indices


@dataclass(frozen=True)
class Scores:
    """Precision, recall and F1 are means over the classes. `confusion` is by truth, then by answer."""

    accuracy: float
    precision: float
    recall: float
    f1: float
    confusion: list[list[int]]


def score(labels: Indices, answers: Indices, class_count: int) -> Scores:
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, answers, average="macro", zero_division=0
    )
    confusion = metrics.confusion_matrix(labels, answers, labels=range(class_count))
    return Scores(
        float(np.mean(labels == answers)), float(precision), float(recall), float(f1), confusion.tolist()
    )
