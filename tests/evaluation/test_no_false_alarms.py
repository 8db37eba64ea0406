# SPDX-License-Identifier: GPL-3.0-or-later
"""What a radio delivers when something is wrong with it, or nothing is on the air."""

import numpy as np
import pytest
from dronewatch.evaluation.outcome import Outcome
from dronewatch.inference.card import MODELS_FOLDER
from dronewatch.inference.classifier import Classifier
from dronewatch.monitor import watch
from dronewatch.reports import Health
from dronewatch.sim.catalogue import TRANSMITTERS
from dronewatch.sim.scene import Emitter, Scene

RATE_HZ = 10e6
COUNT = 4_000_000


def noise():
    return np.random.default_rng(5).standard_normal(2 * COUNT, np.float32).view(np.complex64)


def tones(*turns):
    return sum(np.exp(2j * np.pi * turn * np.arange(COUNT)) for turn in turns)


def per_part(function, samples):
    return function(np.asarray(samples, np.complex64).view(np.float32)).view(np.complex64)


INPUTS = {
    "zeros": lambda: np.zeros(COUNT, np.complex64),
    "a DC spike": lambda: noise() + 300,
    "DC alone": lambda: np.full(COUNT, 0.3 + 0.1j),
    "spurs": lambda: noise() + 20 * tones(0.1, 0.25, -0.3137),
    "spurs alone": lambda: tones(0.1, 0.1015625, 0.25),
    "clipping": lambda: per_part(lambda values: values.clip(-1, 1), 5 * noise() + 9 * tones(0.11)),
    "gain steps": lambda: noise() * np.repeat(np.resize([1, 4, 0.5, 2], 40), COUNT // 40),
    "gain steps every 9 ms": lambda: noise() * np.resize(np.repeat([1, 3], 45_000), COUNT),
    "bare quantisation noise": lambda: per_part(np.round, 0.2 * noise()) / 128,
}


@pytest.mark.parametrize("name", INPUTS)
def test_no_alert_on(name):
    assert Outcome.of(watch(INPUTS[name](), RATE_HZ, 2440e6, model=Classifier())).labels == []


@pytest.mark.parametrize("model", sorted(MODELS_FOLDER.glob("*-simulated.onnx")), ids=lambda path: path.stem)
@pytest.mark.parametrize("name", ["zeros", "a DC spike", "bare quantisation noise"])
def test_no_alert_from_a_frame_model_on(name, model):
    classifier = Classifier(model)
    samples = INPUTS[name]()[: 20 * classifier.card.framer_parameters.get("frame_samples", 2048)]
    assert (
        Outcome.of(watch(samples, classifier.card.sample_rates_hz[0], 2440e6, model=classifier)).labels == []
    )


@pytest.mark.parametrize(
    ("name", "problems"),
    [
        ("zeros", {"no_signal"}),
        ("a DC spike", {"low_gain"}),
        ("bare quantisation noise", {"low_gain"}),
        ("gain steps", set()),
        ("spurs", set()),
    ],
)
def test_health_names_what_is_wrong_with(name, problems):
    events = watch(INPUTS[name]()[:1_500_000], RATE_HZ, 2440e6, model=Classifier())
    assert {each for event in events if isinstance(event, Health) for each in event.problems} == problems


@pytest.mark.parametrize("seed", range(2_000_000, 2_000_006))
def test_no_alert_on_bursts_of_plain_noise(seed):
    scene = Scene(20e6, (2440e6,), 0.3, [Emitter(TRANSMITTERS["noise_bursts"], 15)], seed=seed)
    assert Outcome.of(watch(scene, model=Classifier())).labels == []
