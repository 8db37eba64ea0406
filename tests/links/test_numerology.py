# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from dronewatch.dsp.burst_framer import BurstFramer
from dronewatch.dsp.records import flagged_spacing_hz
from dronewatch.links.numerology import prefix_sigmas
from dronewatch.sim.scene import Scene
from hypothesis import given, settings
from hypothesis import strategies as st
from link_kit import CENTER_HZ, emitter, read_samples, shifted, with_noise


def spacings_hz(samples, rate_hz):
    framer = BurstFramer(rate_hz, [CENTER_HZ])
    flags = np.r_[framer.push(samples)["flags"], framer.flush()["flags"]]
    return [spacing_hz for spacing_hz in map(flagged_spacing_hz, flags.tolist()) if spacing_hz]


def heard(name, snr_db, **keywords):
    scene = Scene(40e6, (CENTER_HZ,), 0.06, [emitter(name, snr_db, center_hz=CENTER_HZ + 3e6, **keywords)])
    return spacings_hz(scene.render()[0], 40e6)


@pytest.mark.parametrize("snr_db", [0, 25])
@pytest.mark.parametrize(("mode", "spacing_hz"), [("ocusync_10mhz", 15e3), ("o4_20mhz", 30e3)])
def test_video_shows_its_spacing(mode, spacing_hz, snr_db):
    found = heard("dji_video", snr_db, mode=mode, duty=0.5)
    assert len(found) >= 4 and set(found) == {spacing_hz}


@pytest.mark.parametrize("mode", ["b", "g", "n20"])
def test_wifi_shows_none(mode):
    assert not heard("wifi", 25, mode=mode, duty=0.6)


def test_real_droneid_bursts_show_15_khz(recordings):
    assert spacings_hz(read_samples(recordings / "drones/dji_mavic_air_2.cf32", 50e6), 50e6) == [15e3] * 2


@settings(deadline=None, max_examples=25, derandomize=True)
@given(st.floats(1e-6, 1e6), st.floats(-0.5, 0.5), st.floats(0, 30))
def test_neither_gain_nor_a_tone_makes_a_prefix(gain, turns_per_sample, amplitude):
    samples = with_noise(shifted(np.full(6000, amplitude), turns_per_sample), 1) * np.float32(gain)
    assert max(prefix_sigmas(samples, spacing_hz) for spacing_hz in (15e3, 30e3)) < 3.4


@pytest.mark.parametrize("count", [0, 700, 6000])
def test_silence_and_scraps_score_nothing(count):
    assert prefix_sigmas(np.zeros(count, np.complex64), 15e3) == 0
