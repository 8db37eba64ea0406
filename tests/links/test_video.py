# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from dronewatch.dsp.burst import Burst
from dronewatch.dsp.burst_grid import BurstGrid
from dronewatch.dsp.burst_samples import HeldSamples
from dronewatch.links.video import find_line_sync
from dronewatch.links.video_check import VideoCheck
from dronewatch.sim.modulation import frequency_modulate
from link_kit import (
    CENTER_HZ,
    emitter,
    findings,
    read_samples,
    resampled,
    scene_findings,
    shifted,
    timed_findings,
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


def plain_picture(duration_s, rate_hz):
    """PAL of an even grey, which is a narrow line but for its pulses and the blanking between fields."""
    time_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    in_line_us, is_blank = time_s * 1e6 % 64, time_s % 20e-3 > 18.4e-3
    level = np.select([in_line_us < 4.7, (in_line_us < 10) | (in_line_us > 62.2) | is_blank], [-0.4, 0], 0.6)
    return frequency_modulate(3e6 * level, rate_hz)


@pytest.mark.parametrize("dc", [0, 4])
def test_a_plain_picture_is_found_also_beside_a_stronger_dc_offset(dc):
    samples = np.r_[np.zeros(2_000_000), plain_picture(0.1, 20e6)]
    found = timed_findings([with_noise(samples + dc, 2)], 20e6)
    assert found and {finding.label for _, finding in found} == {"analog_video"}


@pytest.mark.parametrize("sign", [1, -1])
def test_the_sweep_runs_from_the_sync_pulse_to_white(sign):
    samples = with_noise(plain_picture(3e-3, 16e6), 0.01)
    swept_hz = find_line_sync(samples if sign > 0 else samples.conj(), 16e6).swept_hz
    assert swept_hz == pytest.approx(sorted([-1.2e6 * sign, 3e6 * sign]), abs=0.2e6)


@pytest.mark.parametrize(("center_hz", "count"), [(1.8e6, 1), (-5e6, 0)])
def test_a_neighbour_s_box_is_not_taken_for_the_video(center_hz, count):
    held = HeldSamples(BurstGrid(20e6, [0]), [with_noise(plain_picture(0.02, 20e6), 0.1)], 0.0)
    box = Burst(0.0, 0.018, center_hz, 0.5e6, 10.0)
    assert len(list(VideoCheck().examine([box], held))) == count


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
