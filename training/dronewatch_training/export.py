# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes a model as one self-describing ONNX file, and checks it as the receiver will run it."""

import copy
import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from dronewatch.arrays import Floats
from dronewatch.inference.card import CARD_KEY, ModelCard
from dronewatch.inference.classifier import Classifier
from torch import Tensor, nn

from dronewatch_training.files import replacing
from dronewatch_training.folding import folded
from dronewatch_training.network import Network

# Pinned, so that a new onnx package does not write files that the oldest supported runtime refuses.
OPSET = 17
IR_VERSION = 8
OUTPUT_NAME = "probabilities"
TOLERANCE = 2e-3  # in probability


class ExportError(RuntimeError):
    """The ONNX file does not compute what the trained model does."""


class _WithSoftmax(nn.Module):
    def __init__(self, network: Network, temperature: float) -> None:
        super().__init__()
        self.network, self.temperature = network, temperature

    def forward(self, *inputs: Tensor) -> Tensor:
        return (self.network(*inputs) / self.temperature).softmax(1)


def onnx_graph(network: Network, *, fold: bool = True, temperature: float = 1.0) -> onnx.ModelProto:
    """The network with a softmax and a batch of any size. Without `fold`, its layers as they are."""
    network = folded(network) if fold else copy.deepcopy(network).cpu()
    names, buffer = list(network.input_shapes), io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter announces its successor, whose files run no faster. That one needs another
        # package, records source paths, and cannot write the burst network in this opset.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _WithSoftmax(network, temperature).eval(),
            network.inputs(np.zeros((2, network.tensor_size), np.float32)),
            buffer,  # type: ignore[arg-type]
            input_names=names,
            output_names=[OUTPUT_NAME],
            dynamic_axes={name: {0: "batch"} for name in [*names, OUTPUT_NAME]},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def write_graph(graph: onnx.ModelProto, card: ModelCard, path: Path) -> None:
    graph.ir_version, graph.producer_name, graph.producer_version = IR_VERSION, "dronewatch", ""
    onnx.helper.strip_doc_string(graph)
    onnx.helper.set_model_props(graph, {CARD_KEY: card.to_json()})
    classes = graph.graph.output[0].type.tensor_type.shape.dim[1]
    if not classes.HasField("dim_value"):  # lost in tracing; the comparison of outputs checks it
        classes.dim_value = len(card.labels)
    path.write_bytes(graph.SerializeToString())


def check_file(path: Path, tensors: Floats, expected: Floats) -> float:
    """The largest difference of ONNX Runtime's probabilities from `expected`, which must be small."""
    difference = float(np.abs(Classifier(path, "cpu").probabilities(tensors) - expected).max())
    if not difference <= TOLERANCE:
        raise ExportError(
            f"the exported model's probabilities differ from the original's by {difference:.2g}"
        )
    return difference


def export(
    network: Network, card: ModelCard, path: Path, tensors: Floats | None = None, *, temperature: float = 1.0
) -> float:
    """Write the network, folded, and return its largest difference from PyTorch on `tensors`.

    `tensors` are flat rows of typical input, noise by default. The logits are divided by `temperature`.
    `path` is replaced only once the file has passed the check.
    """
    if tensors is None:
        tensors = np.random.default_rng(0).standard_normal((5, network.tensor_size), np.float32)
    expected = (network.logits(tensors) / temperature).softmax(1).numpy()
    if expected.shape[1] != len(card.labels):
        raise ExportError(
            f"the network has {expected.shape[1]} outputs and the card {len(card.labels)} labels"
        )
    with replacing(path) as draft:
        write_graph(onnx_graph(network, temperature=temperature), card, draft)
        return check_file(draft, np.asarray(tensors, np.float32), expected)
