# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from dronewatch.inference.card import MODELS_FOLDER
from dronewatch.inference.classifier import Classifier
from dronewatch_training.framing import Framing
from dronewatch_training.labelled_frames import labelled_frames
from dronewatch_training.papers.stand_ins import BOTH_LAYOUTS, COMMAND, MODELS, labelled_scenes


@pytest.mark.parametrize("name", [model[0] for model in MODELS])
def test_shipped_frame_models_still_fit_the_simulator_and_their_framers(name):
    path = MODELS_FOLDER / f"{name}-simulated.onnx"
    classifier, scenes = Classifier(path), labelled_scenes(6, 1_000_000, BOTH_LAYOUTS)
    card = classifier.card
    assert path.stat().st_size < 1.5e6 and card.details["command"] == COMMAND
    assert card.labels == tuple(scenes) and "simulated" in card.trained_on and card.band_count is None
    frames = labelled_frames(scenes, Framing(card.framer, card.framer_parameters), 60)
    recalls = [
        np.mean(classifier.probabilities(np.concatenate(parts)).argmax(1) == label)
        for label, parts in enumerate(frames.values())
    ]
    assert np.mean(recalls) > 0.9
