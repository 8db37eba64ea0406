# SPDX-License-Identifier: GPL-3.0-or-later
from dataclasses import replace

import numpy as np
import pytest
from dronewatch.errors import InputError
from dronewatch.inference.classifier import Classifier
from dronewatch.sim.dronerf import BANDS_HZ, segment_scene
from dronewatch.stream import Chunk
from dronewatch_training.framing import FrameSampler, Framing, sample_frames
from dronewatch_training.from_recordings import labelled_frames, train_on_recordings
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
    )
    assert len(unmarked[0]) == 80_000 // 2048
    assert 0 < len(marked[0]) < len(unmarked[0]) / 2
    assert marked[0].std(1).min() > 5 * unmarked[0].std(1).min()


def test_noise_between_packets_is_not_learnt_as_the_drone(tmp_path):
    trained = train({"background": quiet(), "mine": scenes("10011")}, tmp_path, width=0.1)
    assert trained.card.drone_labels == ("mine",) and trained.card.framer_parameters["gate_db"]
    assert trained.scores.accuracy > 0.95
    noise = labelled_frames({"x": [replace(quiet()[0], seed=99)]}, Framing("td"), 30)[0][0]
    assert not Classifier(tmp_path / "model.onnx").probabilities(noise).argmax(1).any()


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
