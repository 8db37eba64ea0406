# SPDX-License-Identifier: GPL-3.0-or-later
"""Support vector machines, fitted by scikit-learn and run as two matrix products."""

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import Tensor, nn

from dronewatch_training.examples import Examples
from dronewatch_training.network import Network

PENALTY = 10.0
LOGITS_PER_MARGIN = 2.0  # a frame on every margin of four classes gets a probability of 0.95
ABSENT_CLASS_DECISION = -10.0


class KernelMachine(Network):
    """One Gaussian-kernel SVM for each class against the rest, on standardised features."""

    def __init__(self, examples: Examples, class_count: int) -> None:
        tensors = examples.read()
        super().__init__({"frame": tensors.shape[1:]})
        scaler = StandardScaler().fit(tensors)
        features = scaler.transform(tensors)
        self.gamma = 1 / features.shape[1]
        weights = np.zeros((len(features), class_count))
        intercepts = np.full(class_count, ABSENT_CLASS_DECISION)
        for label in np.unique(examples.labels):
            machine = SVC(C=PENALTY, gamma=self.gamma).fit(features, examples.labels == label)
            weights[machine.support_, label], intercepts[label] = machine.dual_coef_[0], machine.intercept_[0]
        supports = weights.any(1)
        self.mean, self.scale, self.vectors, self.weights, self.intercepts = (
            nn.Parameter(torch.tensor(values, dtype=torch.float32), requires_grad=False)
            for values in (scaler.mean_, scaler.scale_, features[supports].T, weights[supports], intercepts)
        )

    def forward(self, frame: Tensor) -> Tensor:
        features = (frame - self.mean) / self.scale
        norms = (features * features).sum(1, keepdim=True) + (self.vectors * self.vectors).sum(0)
        kernel = torch.exp(-self.gamma * (norms - 2 * features @ self.vectors).relu())
        return LOGITS_PER_MARGIN * (kernel @ self.weights + self.intercepts)
