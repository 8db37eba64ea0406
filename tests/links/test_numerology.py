# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from dronewatch.dsp.burst_framer import BurstFramer
from dronewatch.dsp.records import flagged_spacing_hz
from dronewatch.links.numerology import RATE_HZ, measure_spacing_hz
from dronewatch.sim.modulation import frequency_modulate
from dronewatch.sim.scene import Scene
from hypothesis import given, settings
from hypothesis import strategies as st
from link_kit import CENTER_HZ, emitter, read_samples, with_noise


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


@settings(deadline=None, max_examples=200, derandomize=True)
@given(
    st.floats(1e-6, 1e6), st.floats(0, 30), st.floats(0, 20e6), st.sampled_from([20, 35.7, 71.4, 143, 900])
)
def test_no_tone_or_sweep_makes_a_prefix(gain, amplitude, width_hz, period_us):
    phase = np.arange(6000) / RATE_HZ / (period_us * 1e-6) % 1
    sweep = amplitude * frequency_modulate(width_hz * (phase - 0.3), RATE_HZ)
    assert measure_spacing_hz(with_noise(sweep, 1) * np.float32(gain)) is None


@pytest.mark.parametrize("count", [0, 700, 6000])
def test_silence_and_scraps_have_no_prefix(count):
    assert measure_spacing_hz(np.zeros(count, np.complex64)) is None
