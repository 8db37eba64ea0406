# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from dronewatch.links.video import find_line_sync
from dronewatch.sim.modulation import frequency_modulate
from link_kit import (
    CENTER_HZ,
    emitter,
    findings,
    read_samples,
    resampled,
    scene_findings,
    shifted,
    timed_scene_findings,
    with_noise,
)


@pytest.fixture(scope="module")
def fpv(recordings):
    samples = read_samples(recordings / "drones" / "analog_fpv_ntsc.cf32", 10e6)
    return samples / np.sqrt(np.mean(abs(samples) ** 2))


@pytest.mark.parametrize("scale", [1, 1e-4, 1e7])
def test_real_capture_gives_one_finding(fpv, scale):
    (finding,) = findings(fpv * np.float32(scale), 10e6)
    assert (finding.label, finding.evidence) == ("analog_video", "NTSC line sync pulses at 15.7 kHz")


@pytest.mark.parametrize("first_ms", range(0, 20, 2))
def test_any_two_milliseconds_of_the_real_capture_do_at_5_db(fpv, first_ms):
    clip = with_noise(fpv[first_ms * 10_000 :][:20_000], 10 / 5.3 / 10**0.5)
    assert {finding.label for finding in findings(clip, 10e6)} == {"analog_video"}


@pytest.mark.parametrize("rate_hz", [10e6, 25e6, 61.44e6])
def test_real_capture_is_found_below_the_noise(fpv, rate_hz):
    samples = shifted(resampled(fpv.conj(), rate_hz / 10e6), 0.13)
    found = findings(with_noise(samples, rate_hz / 5.3e6 * 10**0.3), rate_hz)
    assert {finding.label for finding in found} == {"analog_video"}


@pytest.mark.parametrize("standard", ["ntsc", "pal"])
@pytest.mark.parametrize("seed", range(5))
def test_sidebands_and_shards_are_not_reported_again(standard, seed):
    found = scene_findings([emitter("analog_video", 30, standard=standard)], 4e-3, seed, 40e6)
    assert [finding.evidence.split()[0] for finding in found] == [standard.upper()]


def test_two_transmitters_on_neighbouring_channels_are_both_found():
    pair = [emitter("analog_video", 20, center_hz=CENTER_HZ + offset_hz) for offset_hz in (-10e6, 9e6)]
    assert len(scene_findings(pair, 6e-3, rate_hz=40e6)) == 2


def test_video_is_reported_for_as_long_as_it_lasts():
    found = timed_scene_findings([emitter("analog_video", 10, 0.15, deviation_hz=4e6)], 0.8, rate_hz=10e6)
    times_s = [time_s for time_s, _ in found]
    assert 0.1 < times_s[0] < 0.2
    assert np.diff([*times_s, 0.8]).max() < 0.1


@pytest.mark.parametrize(
    "shape",
    [
        lambda phase: phase,
        lambda phase: abs(2 * phase - 1),
        lambda phase: np.sin(np.pi * phase) ** 2,
        lambda phase: 1.0 * (phase < 0.5),
        lambda phase: 0.3 * (phase * 7 % 1 < 0.5),
        lambda phase: 0 * phase,
    ],
    ids=["sawtooth", "triangle", "sine", "square", "fsk preamble", "carrier"],
)
@pytest.mark.parametrize("width_hz", [0.5e6, 3e6, 7e6])
@pytest.mark.parametrize("noise", [1e-3, 1])
def test_other_signals_that_repeat_at_the_line_rate_are_not_video(shape, width_hz, noise):
    samples = frequency_modulate(width_hz * (shape(np.arange(40_000) / 512 % 1) - 0.5), 8e6)
    assert find_line_sync(with_noise(samples, noise), 8e6).score < 6
