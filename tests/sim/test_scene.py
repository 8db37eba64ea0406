# SPDX-License-Identifier: GPL-3.0-or-later
"""A scene's levels, filtering, ground truth and streaming."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
from dronewatch.errors import InputError
from dronewatch.labels import BACKGROUND
from dronewatch.sim.catalogue import DRONES, TRANSMITTERS
from dronewatch.sim.channel import Channel
from dronewatch.sim.impair import impair
from dronewatch.sim.scene import Emitter, Receiver, Scene
from dronewatch.sim.scenes import SCENE_NAMES, named_scene
from dronewatch.sim.transmission import Transmission, Waveform
from hypothesis import given, settings
from hypothesis import strategies as st

RATE = 20e6
CENTER = 2440e6
SILENT = Receiver(noise_dbfs=-120)


def tones(center_hz, offsets_hz=(0.0,), rate_hz=8e6, bandwidth_hz=4e6):
    """A continuous signal of unit power, in pieces of 1 ms."""
    time = np.arange(round(rate_hz * 1e-3)) / rate_hz
    samples = sum(np.exp(2j * np.pi * hz * time) for hz in offsets_hz) / math.sqrt(len(offsets_hz))
    waveform = Waveform(samples.astype(np.complex64), rate_hz)

    def modulate():
        return waveform

    def transmitter(rng, band):
        for index in itertools.count():
            start_s = (index - 0.37) * 1e-3
            yield Transmission("other", start_s, 1e-3, center_hz, bandwidth_hz, modulate, continues=index > 0)

    return transmitter


def band_power_db(samples, low_hz, high_hz, rate_hz=RATE):
    window = np.hanning(len(samples))
    power = np.abs(np.fft.fft(samples * window)) ** 2 / (len(samples) * np.sum(window**2))
    frequency = np.fft.fftfreq(len(samples), 1 / rate_hz)
    return 10 * np.log10(power[(frequency >= low_hz) & (frequency < high_hz)].sum())


def power_db(samples):
    return 10 * np.log10(np.mean(np.abs(samples) ** 2))


@pytest.mark.parametrize(("rate_hz", "reference_hz"), [(20e6, 14e6), (61.44e6, 14e6), (20e6, None)])
def test_snr_is_burst_power_over_the_noise_in_the_reference_bandwidth(rate_hz, reference_hz):
    video = partial(TRANSMITTERS["dji_video"], mode="ocusync_10mhz", center_hz=CENTER + 2e6)
    emitter = Emitter(video, 10, snr_bandwidth_hz=reference_hz, channel=Channel())
    scene = Scene(rate_hz, (CENTER,), 0.03, [emitter])
    (samples,), (noise,) = scene.render(), Scene(rate_hz, (CENTER,), 0.03).render()
    burst = scene.annotations[1]
    signal = (samples - noise)[round(burst.time_s * rate_hz) :][: round(burst.duration_s * rate_hz)]
    over_density_db = power_db(signal) - power_db(noise) + 10 * math.log10(rate_hz)
    assert over_density_db - 10 * math.log10(reference_hz or 9.015e6) == pytest.approx(10, abs=0.2)
    assert over_density_db - 10 * math.log10(burst.bandwidth_hz) == pytest.approx(burst.snr_db, abs=0.2)


@pytest.mark.parametrize("name", TRANSMITTERS)
def test_annotations_hold_the_energy_at_the_stated_snr(name):
    center_hz = 910e6 if name == "crossfire" else CENTER
    keywords = {"dji_droneid": {"first_s": 0.01}, "dji_video": {"mode": "o3_10mhz"}}.get(name, {})
    emitter = Emitter(partial(TRANSMITTERS[name], **keywords), 80, channel=Channel(clock_ppm=15))
    scene = Scene(40e6, (center_hz,), 0.11 if name == "remote_id" else 0.04, [emitter], SILENT, seed=2)
    spectrum = np.fft.fftshift(np.fft.fft(scene.render()[0].reshape(-1, 200) * np.hanning(200)), axes=1)
    energy = np.abs(spectrum) ** 2 / (200 * np.sum(np.hanning(200) ** 2)) * 5e-6
    inside = np.zeros(energy.shape, bool)
    for each in scene.annotations:
        low = (each.center_hz - each.bandwidth_hz / 2 - center_hz) / 200e3 + 100
        rows = slice(int(each.time_s / 5e-6), int((each.time_s + each.duration_s) / 5e-6) + 1)
        inside[rows, max(int(low) - 1, 0) : int(low + each.bandwidth_hz / 200e3) + 3] = True
    density = 10 ** (SILENT.noise_dbfs / 10) / 40e6
    stated = sum(10 ** (a.snr_db / 10) * density * a.bandwidth_hz * a.duration_s for a in scene.annotations)
    assert energy[inside].sum() > 0.95 * energy.sum()
    assert 10 * math.log10(energy.sum() / stated) == pytest.approx(0, abs=1.5)


@pytest.fixture(scope="module")
def busy():
    scene = named_scene("background", seed=4, centers_hz=(2422e6, 2442e6), duration_s=0.008)
    return scene, scene.render()


@settings(max_examples=8)
@given(chunk_samples=st.integers(1000, 200_000))
def test_samples_do_not_depend_on_the_chunk_size(busy, chunk_samples):
    scene, whole = busy
    chunks = list(scene.chunks(chunk_samples))
    assert all(len(chunk.bands[0]) == chunk_samples for chunk in chunks[:-1])
    assert [round(chunk.time_s * RATE) for chunk in chunks] == list(range(0, len(whole[0]), chunk_samples))
    assert np.array_equal(np.concatenate([chunk.bands for chunk in chunks], axis=1), whole)


def test_pieces_join_with_no_seam_under_a_clock_offset_echoes_and_fading():
    channel = Channel(((0.3e-6, 0.5j),), clock_ppm=17, backoff_db=10, fading=((2, 9, 0.1),))
    emitter = Emitter(tones(CENTER + 3e6, (1e6,)), 100, channel=channel)
    (samples,) = Scene(RATE, (CENTER,), 0.01, [emitter], SILENT).render()
    steps = samples[1:] / samples[:-1]
    assert np.abs(steps - steps.mean()).max() < 0.01
    assert np.angle(steps.mean()) / (2 * np.pi) * RATE == pytest.approx(4e6 + 17e-6 * (CENTER + 4e6), abs=20)


@pytest.mark.parametrize(("cutoff", "folds"), [(0.95, False), (1.2, True)])
def test_a_signal_over_the_edge_folds_only_through_a_wide_filter(cutoff, folds):
    receiver = Receiver(noise_dbfs=-120, cutoff=cutoff, filter_order=60)
    emitter = Emitter(tones(CENTER + 9.5e6, (-1.5e6, 1.5e6)), 100, channel=Channel())
    scene = Scene(RATE, (CENTER,), 0.005, [emitter], receiver)
    (samples,) = scene.render()
    folded_db = band_power_db(samples, -9.1e6, -8.9e6) - band_power_db(samples, 7.9e6, 8.1e6)
    assert folded_db > -1 if folds else folded_db < -60
    assert any(each.center_hz < CENTER for each in scene.annotations) == folds
    assert all(abs(each.center_hz - CENTER) + each.bandwidth_hz / 2 <= 10e6 + 1 for each in scene.annotations)


def test_a_signal_across_two_bands_is_one_annotation_and_is_heard_in_both():
    emitter = Emitter(tones(CENTER, (-1e6, 1e6)), 60, channel=Channel())
    scene = Scene(RATE, (CENTER - 10e6, CENTER + 10e6), 0.0005, [emitter], Receiver(-90, band_mismatch_db=3))
    lower, upper = scene.render()
    (burst,) = scene.annotations
    assert (burst.center_hz, burst.bandwidth_hz) == pytest.approx((CENTER, 4e6), abs=1)
    gain_db = band_power_db(upper, -9.1e6, -8.9e6) - band_power_db(lower, 8.9e6, 9.1e6)
    assert gain_db == pytest.approx(3, abs=0.2)


def test_an_emitter_keeps_to_its_start_and_stop():
    emitters = [Emitter(TRANSMITTERS["frsky"], 0, stop_s=0), Emitter(TRANSMITTERS["frsky"], 0, 0.3, 0.6)]
    heard = [each for each in Scene(100e6, (CENTER,), 1.0, emitters).annotations if each.time_s > 0]
    assert {each.emitter for each in heard} == {1}
    assert 0.3 <= heard[0].time_s < 0.32 and 0.58 < heard[-1].time_s < 0.6


@pytest.mark.parametrize("name", ["expresslrs", "dji_video", "lte_downlink", "microwave", "carrier"])
def test_nothing_is_sent_before_an_emitter_starts(name):
    scene = Scene(100e6, (CENTER,), 0.2, [Emitter(TRANSMITTERS[name], 0, start_s=0.1)])
    assert 0.1 <= scene.annotations[0].time_s < 0.13


def test_noise_is_gaussian_and_never_repeats():
    (noise,) = Scene(RATE, (CENTER,), 0.05, receiver=Receiver(noise_dbfs=0)).render()
    power = np.abs(noise) ** 2
    assert power.mean() == pytest.approx(1, abs=0.01)
    assert np.mean(power > 7) == pytest.approx(math.exp(-7), rel=0.2)
    correlation = np.abs(np.fft.ifft(np.fft.fft(noise) * np.fft.fft(noise[:4096], len(noise)).conj())) / 4096
    assert correlation[1:].max() < 0.6


def test_receiver_faults_have_their_stated_sizes():
    receiver = Receiver(-60, slope_db=6, image=0.01j, dc=3, spurs=((-0.25, 10),))
    emitter = Emitter(tones(CENTER + 6e6), 60, channel=Channel())
    (samples,) = Scene(RATE, (CENTER,), 0.02, [emitter], receiver).render()

    def line_db(hz):
        return band_power_db(samples, hz - 2e3, hz + 2e3)

    assert line_db(-6e6) - line_db(6e6) == pytest.approx(-40, abs=0.2)
    assert line_db(0) == pytest.approx(-60 + 20 * math.log10(3), abs=0.2)
    assert line_db(-2.5e6) == pytest.approx(-50, abs=0.2)
    (noise,) = Scene(RATE, (CENTER,), 0.02, receiver=receiver).render()
    assert band_power_db(noise, 4.5e6, 5.5e6) - band_power_db(noise, -5.5e6, -4.5e6) == pytest.approx(
        3, abs=0.3
    )


def test_the_converter_clips_rounds_and_steps_its_gain():
    (samples,) = Scene(RATE, (CENTER,), 0.001, receiver=Receiver(0, clips=True, bits=4)).render()
    assert np.array_equal(np.unique(samples.view(np.float32)), np.arange(-8, 9) / 8)
    stepping = Receiver(gain_step_db=12, gain_step_interval_s=0.002)
    levels_db = [
        power_db(row) for row in Scene(RATE, (CENTER,), 0.02, (), stepping).render()[0].reshape(40, -1)
    ]
    assert 5 < np.ptp(levels_db) < 12.5


def test_an_overdriven_amplifier_splatters():
    def shoulder_db(backoff_db):
        video = partial(TRANSMITTERS["dji_video"], mode="o3_10mhz", center_hz=CENTER)
        emitter = Emitter(video, 90, channel=Channel(backoff_db=backoff_db))
        (samples,) = Scene(RATE, (CENTER,), 0.02, [emitter], SILENT).render()
        return band_power_db(samples, 6e6, 8e6) - band_power_db(samples, 1e6, 3e6)

    assert shoulder_db(4) > -32 > shoulder_db(30)


def test_an_endless_scene_streams():
    scene = named_scene("frsky", sample_rate_hz=2e6, duration_s=math.inf)
    assert scene.sample_count is None and not scene.annotations
    assert next(itertools.islice(scene.chunks(100_000), 20, None)).time_s == 1
    assert next(each for each in scene.iter_annotations() if each.time_s > 5).label == "frsky"


@pytest.mark.parametrize("name", SCENE_NAMES)
def test_named_scenes_hold_their_drones_and_no_others(name):
    labels = {each.label for each in named_scene(name).annotations} - set(BACKGROUND)
    assert labels == ({"dji_droneid", "dji_video", "expresslrs"} if name == "demo" else {name} & set(DRONES))


@pytest.mark.parametrize("center_hz", [433.9e6, 868e6, 1815e6, 2437e6, 5785e6])
def test_a_background_is_drawn_for_any_band(center_hz):
    scene = named_scene("background", seed=1, sample_rate_hz=10e6, centers_hz=(center_hz,), duration_s=0.03)
    assert scene.annotations and {each.label for each in scene.annotations} <= set(BACKGROUND)
    assert np.isfinite(scene.render()[0]).all()


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("frisky", {}, "choose from demo"),
        ("quiet", {"sample_rate_hz": 20}, "20M"),
        ("quiet", {"duration_s": 0}, "one sample"),
        ("quiet", {"duration_s": math.nan}, "one sample"),
        ("quiet", {"seed": -1}, "seed"),
        ("quiet", {"centers_hz": (1e9, 2e9, 3e9)}, "one or two"),
        ("crossfire", {"centers_hz": (CENTER,)}, "tune within 860"),
    ],
)
def test_bad_arguments_are_refused(name, keywords, message):
    with pytest.raises(InputError, match=message):
        named_scene(name, **keywords)


@settings(max_examples=10)
@given(seed=st.integers(0, 999), scale=st.sampled_from([1e-6, 1, 1e5]))
def test_impair_keeps_the_length_time_and_level_of_a_burst(seed, scale):
    samples = np.zeros(100_000, np.complex64)
    samples[60_000:70_000] = scale * np.exp(0.3j * np.arange(10_000))
    result = impair(samples, RATE, np.random.default_rng(seed), snr_db=30, shift_hz=2e6)
    assert result.shape == samples.shape and result.dtype == np.complex64
    burst = result[60_050:69_950] / scale
    assert abs(power_db(burst)) < 10 and power_db(result[:59_900] / scale) < power_db(burst) - 12
    assert np.angle(np.vdot(burst[:-1], burst[1:])) == pytest.approx(0.3 + 0.2 * np.pi, abs=0.03)
