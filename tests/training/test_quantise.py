# SPDX-License-Identifier: GPL-3.0-or-later
import onnx
import pytest
from dronewatch.inference.classifier import Classifier
from dronewatch_training.examples import Examples
from dronewatch_training.loop import fit
from dronewatch_training.quantise import export_fastest, file_accuracy
from dronewatch_training.timing import inference_times
from training.toy import CARD, SETTINGS, ToyNetwork, tones


@pytest.fixture(scope="module")
def network():
    network = ToyNetwork()
    fit(network, tones(), SETTINGS)
    return network


def has_integers(path):
    return any(node.op_type == "QuantizeLinear" for node in onnx.load(path).graph.node)


def test_int8_is_kept_when_it_is_as_accurate(network, tmp_path, caplog):
    path = tmp_path / "toy.onnx"
    assert export_fastest(network, CARD, path, tones(), tones(400, seed=1)).kept == "int8"
    assert has_integers(path) and Classifier(path).card.details["precision"] == "int8"
    assert file_accuracy(path, tones(seed=2)) > 0.95
    assert list(tmp_path.iterdir()) == [path] and not caplog.records


def test_int8_is_dropped_when_it_loses_accuracy(network, tmp_path):
    unlike_the_data = Examples(1000 * tones().read(), tones().labels)
    precision = export_fastest(network, CARD, tmp_path / "toy.onnx", unlike_the_data, tones(400, seed=1))
    assert precision.kept == "float32" and precision.int8_accuracy < precision.float_accuracy - 0.005
    assert not has_integers(tmp_path / "toy.onnx")


def test_int8_is_not_tried_on_too_few_frames_to_judge_it(network, tmp_path):
    assert export_fastest(network, CARD, tmp_path / "toy.onnx", tones(), tones(50, seed=1)).kept == "float32"
    assert not has_integers(tmp_path / "toy.onnx")


def test_all_ways_of_running_a_network_are_timed(network):
    times = inference_times(network, tones())
    assert min(times.eager_s, times.plain_s, times.folded_s, times.int8_s) > 0
