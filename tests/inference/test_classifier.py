# SPDX-License-Identifier: GPL-3.0-or-later
import json

import numpy as np
import onnx
import onnxruntime
import pytest
from block_kit import loudness_model
from dronewatch.errors import InputError
from dronewatch.inference.card import CARD_KEY, MODELS_FOLDER, ModelCard
from dronewatch.inference.classifier import Classifier

# As the first release writes it. Later releases must still read this.
FIRST_VERSION = """{"version": 1, "architecture": "a", "labels": ["quiet", "loud"], "drone_labels": ["loud"],
"framer": "dft", "sample_rates_hz": [1e6, 2e6], "trained_on": "nothing", "framer_parameters": {"form": "iq"},
"band_count": null, "rejection_threshold": 0.4, "details": {}}"""
has_cuda = "CUDAExecutionProvider" in onnxruntime.get_available_providers()


def with_card(path, change):
    model = onnx.load(path)
    card = json.loads(next(entry.value for entry in model.metadata_props if entry.key == CARD_KEY))
    onnx.helper.set_model_props(model, {CARD_KEY: json.dumps(card | change)} if change else {})
    onnx.save(model, path)
    return path


def test_a_card_of_the_first_version_opens_and_survives_a_round_trip():
    card = ModelCard.from_json(FIRST_VERSION)
    assert (card.drone_labels, card.framer_parameters) == (("loud",), {"form": "iq"})
    assert ModelCard.from_json(card.to_json()) == card


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (None, "no dronewatch model card"),
        ({"version": 99}, "version 99"),
        ({"labels": ["one"], "drone_labels": []}, "does not fit"),
        ({"drone_labels": ["stranger"]}, "among the labels"),
        ({"sample_rates_hz": "fast"}, "cannot be used"),
    ],
)
def test_a_card_that_does_not_fit_is_refused_with_the_cause(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        Classifier(with_card(loudness_model(tmp_path), change))


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "text.onnx").write_text("hello")
    with pytest.raises(InputError, match="not a usable ONNX model"):
        Classifier(tmp_path / "text.onnx")
    with pytest.raises(InputError, match="no model file"):
        Classifier(tmp_path / "missing.onnx")


@pytest.mark.skipif(has_cuda, reason="this computer has the CUDA provider")
@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_a_named_provider_that_is_not_active_is_an_error_and_auto_says_what_it_took(provider):
    assert Classifier(provider="auto").provider == "cpu"
    with pytest.raises(InputError, match="not active"):
        Classifier(provider=provider)


def test_idle_threads_do_not_spin():
    options = Classifier()._session.get_session_options()
    assert options.intra_op_num_threads == 1
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"


@pytest.mark.parametrize("path", sorted(MODELS_FOLDER.glob("*.onnx")), ids=lambda path: path.name)
def test_a_shipped_model_is_small_portable_and_says_that_it_is_simulated(path):
    model = Classifier(path)
    assert path.stat().st_size < 5e6 and onnx.load(path).ir_version <= 9
    assert "simulated" in model.card.trained_on.lower()
    assert model.probabilities(np.zeros((2, model.tensor_size), np.float32)).sum() == pytest.approx(
        2, abs=1e-3
    )
