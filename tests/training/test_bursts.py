# SPDX-License-Identifier: GPL-3.0-or-later
import torch
from click.testing import CliRunner
from dronewatch.inference.card import DEFAULT_MODEL
from dronewatch.inference.classifier import Classifier
from dronewatch_training.bursts.__main__ import main
from dronewatch_training.bursts.data import scene_examples
from dronewatch_training.bursts.network import BurstNetwork


def test_a_seed_gives_the_same_examples_every_time():
    assert len(scene_examples(4)) and scene_examples(4).tobytes() == scene_examples(4).tobytes()


def test_the_shipped_weights_are_those_of_the_shipped_model():
    model = Classifier()
    network = BurstNetwork(len(model.card.labels))
    network.load_state_dict(torch.load(DEFAULT_MODEL.with_suffix(".pt"), weights_only=True))
    tensors = scene_examples(4)["tensor"].astype("f4")
    assert (
        network.probabilities(tensors).argmax(1).tolist() == model.probabilities(tensors).argmax(1).tolist()
    )


def test_one_command_builds_a_model_that_lacks_a_family(tmp_path):
    result = CliRunner().invoke(
        main, [str(tmp_path / "m.onnx"), "--scenes", "10", "--epochs", "1", "--without", "frsky"]
    )
    assert result.exit_code == 0, result.output
    card = Classifier(tmp_path / "m.onnx").card
    assert "frsky" not in card.labels and "flysky" in card.drone_labels and "simulated" in card.trained_on
