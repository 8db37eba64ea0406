# SPDX-License-Identifier: GPL-3.0-or-later
from dataclasses import replace

import numpy as np
import onnx
import pytest
from dronewatch.errors import InputError
from dronewatch.inference.classifier import Classifier
from dronewatch_training import folding
from dronewatch_training.export import ExportError, export, onnx_graph
from dronewatch_training.loop import fit
from training.toy import CARD, SETTINGS, ToyNetwork, tones


@pytest.fixture(scope="module")
def network():
    network = ToyNetwork()
    fit(network, tones(), SETTINGS)
    return network


@pytest.mark.parametrize("largest_folded", [0, folding.LARGEST_FOLDED_WEIGHTS])
def test_the_file_gives_pytorchs_answers_for_any_batch(network, tmp_path, monkeypatch, largest_folded):
    monkeypatch.setattr(folding, "LARGEST_FOLDED_WEIGHTS", largest_folded)
    export(network, CARD, tmp_path / "toy.onnx")
    classifier = Classifier(tmp_path / "toy.onnx")
    assert classifier.card == CARD
    for count in (1, 40):
        tensors = tones(count, seed=2).read()
        np.testing.assert_allclose(
            classifier.probabilities(tensors), network.probabilities(tensors), atol=1e-5
        )


def test_folding_leaves_one_product_for_each_layer(network):
    operators = [node.op_type for node in onnx_graph(network).graph.node]
    assert (operators.count("Conv"), operators.count("Gemm")) == (1, 3)
    assert "BatchNormalization" not in operators and operators.count("Sqrt") == 1  # the modulus


def test_the_file_is_single_pinned_repeatable_and_names_no_path(network, tmp_path):
    for name in ("a.onnx", "b.onnx"):
        export(network, CARD, tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.onnx", "b.onnx"]
    content = (tmp_path / "a.onnx").read_bytes()
    assert content == (tmp_path / "b.onnx").read_bytes()
    assert b".py" not in content and bytes(tmp_path) not in content
    model = onnx.load_from_string(content)
    onnx.checker.check_model(model)
    assert (model.ir_version, model.opset_import[0].version) == (8, 17)


def test_a_failed_export_keeps_the_old_file(network, tmp_path):
    class Untraceable(ToyNetwork):
        def forward(self, samples, measurements):
            return super().forward(samples, measurements) * (measurements.sum().item() + 5)

    path = tmp_path / "toy.onnx"
    path.write_bytes(b"old")
    with pytest.raises(ExportError, match="differ"):
        export(Untraceable(), CARD, path, tones(9).read())
    with pytest.raises(ExportError, match="4 outputs"):
        export(network, replace(CARD, labels=("a", "b")), path)
    with pytest.raises(InputError, match="cannot write"):
        export(network, CARD, path / "inside.onnx")
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"
