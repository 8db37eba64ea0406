# SPDX-License-Identifier: GPL-3.0-or-later
"""The fastest export that keeps the accuracy: 8-bit integers where they do, folded floats otherwise."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
from dronewatch.inference.card import ModelCard
from dronewatch.inference.classifier import BATCH_FRAMES, Classifier
from onnxruntime import quantization

from dronewatch_training.examples import Examples
from dronewatch_training.export import export, write_graph
from dronewatch_training.files import replacing
from dronewatch_training.network import Network

LARGEST_LOSS = 0.005  # of accuracy
FEWEST_HELD_OUT = round(1 / LARGEST_LOSS)  # fewer frames cannot show so small a loss
CALIBRATION_FRAMES = 128
CALIBRATION_BATCH = 8
_PRODUCTS = ("Conv", "Gemm", "MatMul")
_BETWEEN_PRODUCTS = ("Relu", "Add", "Flatten", "Reshape")  # pooling is faster in float


@dataclass(frozen=True)
class Precision:
    """Which export was kept, and the held-out accuracies that decided it."""

    kept: str
    float_accuracy: float | None = None
    int8_accuracy: float | None = None


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, network: Network, examples: Examples) -> None:
        self._network, self._examples = network, examples
        self._batches = iter(examples.batches(CALIBRATION_BATCH))

    def get_next(self) -> dict[str, np.ndarray] | None:
        batch = next(self._batches, None)
        if batch is None:
            return None
        inputs = self._network.inputs(self._examples.read(batch))
        return {name: x.cpu().numpy() for name, x in zip(self._network.input_shapes, inputs, strict=True)}


def _inner_nodes(graph: onnx.GraphProto) -> list[str]:
    """From the second product to the last but one. The outer ones cost little and see the widest range."""
    nodes = list(graph.node)
    products = [index for index, node in enumerate(nodes) if node.op_type in _PRODUCTS]
    inner = nodes[products[1] : products[-2] + 1] if len(products) > 2 else []
    return [node.name for node in inner if node.op_type in _PRODUCTS + _BETWEEN_PRODUCTS]


def _unshare_weights(graph: onnx.GraphProto) -> None:
    """The exporter stores equal weights once, but each layer scales its own."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "Identity" and node.input[0] in weights]:
        graph.initializer.append(weights[node.input[0]])
        graph.initializer[-1].name = node.output[0]
        graph.node.remove(node)


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantiser always warns that it prefers a folded graph, which this is, on the root logger."""
    root = logging.getLogger()
    handlers, root.handlers = root.handlers, [logging.NullHandler()]
    try:
        yield
    finally:
        root.handlers = handlers


def quantised_graph(path: Path, network: Network, calibration: Examples) -> onnx.ModelProto:
    """The network's float export at `path`, with its inner layers in 8-bit integers."""
    graph = onnx.load(path)
    nodes = _inner_nodes(graph.graph)
    if not nodes:
        return graph
    _unshare_weights(graph.graph)
    with tempfile.TemporaryDirectory() as folder, _without_advice():
        target = Path(folder) / "int8.onnx"
        quantization.quantize_static(
            graph,
            target,
            _Calibration(network, calibration.spread(CALIBRATION_FRAMES)),
            nodes_to_quantize=nodes,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            reduce_range=True,  # 7-bit weights: full ones saturate on processors without VNNI
            calibration_providers=["CPUExecutionProvider"],
        )
        return onnx.load(target)


def file_accuracy(path: Path, examples: Examples) -> float:
    classifier = Classifier(path, "cpu")
    answers = [
        classifier.probabilities(examples.read(batch)).argmax(1) for batch in examples.batches(BATCH_FRAMES)
    ]
    return float(np.mean(np.concatenate(answers) == examples.labels))


def export_fastest(
    network: Network, card: ModelCard, path: Path, calibration: Examples, held_out: Examples
) -> Precision:
    """Export in int8 if that loses at most half a point of accuracy on `held_out`, else in float32."""
    with replacing(path) as draft:
        export(network, card, draft, calibration.spread(CALIBRATION_BATCH).read())
        if len(held_out) < FEWEST_HELD_OUT:
            return Precision("float32")
        candidate = draft.with_name(f"int8-{draft.name}")
        marked = replace(card, details=card.details | {"precision": "int8"})
        write_graph(quantised_graph(draft, network, calibration), marked, candidate)
        accuracies = file_accuracy(draft, held_out), file_accuracy(candidate, held_out)
        if accuracies[0] - accuracies[1] > LARGEST_LOSS:
            return Precision("float32", *accuracies)
        candidate.replace(draft)
        return Precision("int8", *accuracies)
