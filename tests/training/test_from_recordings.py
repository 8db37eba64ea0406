# SPDX-License-Identifier: GPL-3.0-or-later
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from dronewatch.errors import InputError
from dronewatch.evaluation.outcome import Outcome
from dronewatch.inference.classifier import Classifier
from dronewatch.monitor import watch
from dronewatch.sim.catalogue import TRANSMITTERS
from dronewatch.sim.channel import Channel
from dronewatch.sim.dronerf import BANDS_HZ, segment_scene
from dronewatch.sim.scene import Emitter, Scene
from dronewatch.stream import Chunk
from dronewatch_training.framing import FrameSampler, Framing, sample_frames
from dronewatch_training.from_recordings import train_on_recordings
from dronewatch_training.labelled_frames import GATE_DB, labelled_frames
from hypothesis import given
from hypothesis import strategies as st

SAMPLES = Framing("dft", {"form": "iq", "normalize": False})


def scenes(code, count=4, duration_s=0.002):
    return [segment_scene(code, seed, duration_s, BANDS_HZ[:1]) for seed in range(count)]


def quiet(count=4):
    return [replace(scene, emitters=[]) for scene in scenes("00000", count)]


def train(recordings, folder, name="td-rf", **options):
    return train_on_recordings(name, recordings, folder / "model.onnx", trained_on="a test", **options)


@given(st.integers(0, 120), st.integers(1, 12), st.integers(1000, 60_000))
def test_sampled_frames_are_spread_and_do_not_depend_on_chunks(count, limit, chunk_samples):
    samples = np.repeat(np.arange(count), 2048).astype(np.complex64)  # each frame holds its number

    def numbers(size):
        chunks = [Chunk((samples[i : i + size],), 0.0, (0.0,)) for i in range(0, len(samples), size)]
        return sample_frames(chunks, [FrameSampler(SAMPLES.framer(1e6, (0.0,)), limit)])[0][:, 0]

    kept = numbers(chunk_samples)
    assert kept.tolist() == numbers(1 << 20).tolist()
    assert len(set(kept)) == min(count, limit)
    assert np.diff([0, *kept, count]).max() <= 3 * count / limit + 1


def test_annotations_with_the_label_choose_the_frames():
    marked, unmarked = labelled_frames(
        {"sim_wifi_a": scenes("10000", 1), "x": scenes("10000", 1)}, SAMPLES, 99
    ).values()
    assert len(unmarked[0]) == 80_000 // 2048
    assert 0 < len(marked[0]) < len(unmarked[0]) / 2
    assert marked[0].std(1).min() > 5 * unmarked[0].std(1).min()


def test_noise_between_packets_is_not_learnt_as_the_drone(tmp_path):
    trained = train({"background": quiet(), "mine": scenes("10011")}, tmp_path, width=0.1)
    assert trained.card.drone_labels == ("mine",) and trained.card.framer_parameters["gate_db"]
    assert trained.scores.accuracy > 0.95
    noise = labelled_frames({"x": [replace(quiet()[0], seed=99)]}, Framing("td"), 30)["x"][0]
    assert not Classifier(tmp_path / "model.onnx").probabilities(noise).argmax(1).any()


def links(name, snr_db, seeds):
    emitters = [Emitter(TRANSMITTERS[name], snr_db)] if name else []
    return [Scene(10e6, (2440e6,), 0.1, emitters, seed=seed) for seed in seeds]


def alerts(samples, folder):
    return Outcome.of(watch(np.asarray(samples, np.complex64), 10e6, model=folder / "model.onnx")).labels


@pytest.mark.parametrize("name, options", [("td-rf", {"width": 0.1}), ("dc-cnn-compact", {"epochs": 2})])
def test_a_drone_too_faint_for_the_gate_does_not_make_noise_a_drone(name, options, tmp_path):
    recordings = {
        "background": links(None, 0, (1, 2)),
        "faint": links("frsky", -15, (3, 4)),
        "near": links("flysky", 20, (5, 6)),
    }
    trained = train(recordings, tmp_path, name, frames_per_label=200, **options)
    assert trained.card.framer_parameters["gate_db"] is None
    gated = labelled_frames({"near": recordings["near"]}, Framing("td", {"gate_db": GATE_DB}), 200)["near"]
    assert trained.card.details["training_frames"]["near"] in map(len, gated)
    assert np.argmax(trained.scores.confusion[1]) == 0
    assert alerts(links(None, 0, [9])[0].render()[0], tmp_path) == []


def test_a_signal_that_fills_the_band_without_pause_is_learnt_without_the_gate(tmp_path):
    lte = partial(TRANSMITTERS["lte_downlink"], mode="fdd", width_mhz=10, load=1.0)
    cell = Emitter(lte, 20, channel=Channel())
    steady = [replace(scene, emitters=[cell]) for scene in links(None, 0, range(3, 8))]
    recordings = {"background": links(None, 0, (1, 2)), "steady": steady[:4]}
    trained = train(recordings, tmp_path, width=0.1, frames_per_label=200)
    assert trained.card.framer_parameters["gate_db"] is None
    assert alerts(steady[4].render()[0], tmp_path) == ["steady"]


def test_an_ungated_model_knows_an_empty_band_though_none_was_recorded(tmp_path):
    recordings = {"video": links("analog_video", 20, range(4)), "drone": links("dji_video", 20, range(4, 8))}
    assert train(recordings, tmp_path, "psd-svm").card.drone_labels == tuple(recordings)
    assert alerts(recordings["video"][0].render()[0], tmp_path) == ["video"]
    values = np.random.default_rng(0).standard_normal(1_000_000)
    faults = {
        "noise": values,
        "zeros": 0 * values,
        "a DC spike": values + 100,
        "quantisation noise": np.round(0.2 * values),
        "clipping": values.clip(-0.3, 0.3),
    }
    assert not [name for name, parts in faults.items() if alerts(parts.view(complex), tmp_path)]


def test_long_frames_shrink_to_fit_and_one_recording_gives_no_scores(tmp_path):
    trained = train({"background": quiet(1), "mine": scenes("10011")}, tmp_path, "psd-svm")
    assert trained.card.framer_parameters["frame_samples"] == 128 * 128
    assert trained.scores is None


@pytest.mark.parametrize(
    "recordings, message",
    [
        ({"a": quiet()}, "two labels"),
        ({"a": quiet(), "b": []}, "no recording of b"),
        ({"a": quiet(), "b": [replace(quiet()[0], sample_rate_hz=20e6)]}, "one sample rate"),
        ({"a": quiet(), "b": [replace(quiet()[0], duration_s=None)]}, "known length"),
        ({"a": quiet(), "b": scenes("10000", 1, 1e-5)}, "of b are too short"),
    ],
)
def test_unusable_recordings_are_refused(recordings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(recordings, tmp_path)
    assert not list(tmp_path.iterdir())
