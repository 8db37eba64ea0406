# SPDX-License-Identifier: GPL-3.0-or-later
"""Decision trees and random forests."""

import numpy as np
import onnx
import skl2onnx
from dronewatch.arrays import Floats
from sklearn.ensemble import RandomForestClassifier

from dronewatch_training.examples import Examples
from dronewatch_training.export import OPSET, OUTPUT_NAME

FOREST_TREES = 100
ML_OPSET = 1


class Trees:
    """A forest fitted to the examples. A forest of one is a plain decision tree, which sees all the data."""

    def __init__(self, examples: Examples, class_count: int, tree_count: int, seed: int) -> None:
        options = {"bootstrap": False, "max_features": None} if tree_count == 1 else {}
        self._class_count = class_count
        self._forest = RandomForestClassifier(tree_count, random_state=seed, **options)
        self._forest.fit(examples.read(), examples.labels)

    @property
    def parameter_count(self) -> int:
        """The number of nodes."""
        return sum(tree.tree_.node_count for tree in self._forest.estimators_)

    def probabilities(self, tensors: Floats) -> Floats:
        result = np.zeros((len(tensors), self._class_count), np.float32)
        result[:, self._forest.classes_] = self._forest.predict_proba(tensors)
        return result

    def onnx_graph(self) -> onnx.ModelProto:
        graph = skl2onnx.to_onnx(
            self._forest,
            np.zeros((1, self._forest.n_features_in_), np.float32),
            name="trees",
            options={"zipmap": False},
            target_opset={"": OPSET, "ai.onnx.ml": ML_OPSET},
        )
        # The classifier reads the first output, and the converter puts the label there.
        probabilities = next(port for port in graph.graph.output if port.name == OUTPUT_NAME)
        graph.graph.output.sort(key=lambda port: port is not probabilities)
        return graph
