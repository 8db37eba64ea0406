# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from dronewatch.dsp.burst import Burst
from dronewatch.dsp.burst_grid import BurstGrid
from dronewatch.dsp.burst_samples import HeldSamples
from dronewatch.links.confirm import Confirmer
from dronewatch.links.droneid import format as droneid
from dronewatch.links.droneid import turbo
from dronewatch.links.droneid.message import build_message, parse_message
from dronewatch.sim import modulation
from dronewatch.sim.droneid import droneid_waveform
from hypothesis import given
from hypothesis import strategies as st
from link_kit import (
    CENTER_HZ,
    emitter,
    findings,
    read_samples,
    resampled,
    scene_findings,
    shifted,
    with_noise,
)

MAVIC = {
    "vendor": "DJI",
    "model": "Mavic Air 2",
    "serial": "1WNBH3900201N1",
    "latitude": 51.44633,
    "longitude": 7.26722,
    "pilot_latitude": 51.44621,
    "pilot_longitude": 7.26710,
}
MESSAGE = build_message(7, "SERIAL0001", 63, (-33.9, 151.2), (-33.8, 151.1), (0, 0))


@pytest.fixture(scope="module")
def mavic(recordings):
    return read_samples(recordings / "drones" / "dji_mavic_air_2.cf32", 50e6)


def assert_names_the_mavic(found):
    assert [finding.label for finding in found] == ["dji_droneid"] * 2
    assert found[0].identity == {"vendor": "DJI"}
    assert {key: found[1].identity[key] for key in MAVIC} == pytest.approx(MAVIC, abs=1e-5)


@pytest.mark.parametrize("scale", [1, 1e-4, 1e4])
def test_real_capture_gives_its_identity(mavic, scale):
    assert_names_the_mavic(findings(mavic * np.float32(scale), 50e6))


@pytest.mark.parametrize(("snr_db", "seed"), [(3, 0), (3, 1), (3, 2), (0, 3)])
def test_real_capture_decodes_in_noise(mavic, snr_db, seed):
    power = np.mean(abs(mavic[130_000:160_000]) ** 2) * 50 / 9 / 10 ** (snr_db / 10)
    assert_names_the_mavic(findings(with_noise(mavic, power, seed), 50e6))


@pytest.mark.parametrize(
    ("rate_hz", "center_hz"), [(10e6, 0), (10e6, 0.4e6), (15.36e6, -2.3e6), (33.3e6, 11.1e6), (100e6, -7e6)]
)
@pytest.mark.parametrize("mirrored", [False, True])
def test_real_capture_decodes_from_other_radios(mavic, rate_hz, center_hz, mirrored):
    samples = resampled(shifted(mavic, (center_hz - 2.007e6) / 50e6), rate_hz / 50e6)
    assert_names_the_mavic(findings(samples.conj() if mirrored else samples, rate_hz))


@pytest.mark.parametrize("symbols", [8, 9])
@pytest.mark.parametrize("seed", range(3))
def test_simulated_drone_is_named(symbols, seed):
    drone = emitter("dji_droneid", 2, first_s=1e-3, symbols=symbols, serial="ABC123", position=(48.1, -11.5))
    (finding,) = scene_findings([drone], 4e-3, seed)
    assert finding.identity["serial"] == "ABC123"
    assert [finding.identity["latitude"], finding.identity["longitude"]] == pytest.approx(
        [48.1, -11.5], abs=1e-5
    )


@pytest.mark.parametrize(("snr_db", "identity"), [(15, {"vendor": "DJI"}), (-7, {})])
def test_burst_that_gives_no_message_is_still_found(snr_db, identity):
    (finding,) = scene_findings([emitter("dji_droneid", snr_db, first_s=1e-3, encrypted=True)], 4e-3)
    assert (finding.label, finding.identity) == ("dji_droneid", identity)


def test_burst_under_back_to_back_wifi_is_found():
    drone = emitter("dji_droneid", 22, first_s=2e-3, serial="ABC123", center_hz=CENTER_HZ + 3e6)
    found = scene_findings([drone, emitter("wifi", 20, mode="generator")], 5e-3)
    assert {finding.identity.get("serial") for finding in found} == {"ABC123"}


def test_decodes_with_clock_error_a_rough_box_and_a_stronger_narrow_signal():
    burst = resampled(np.pad(droneid_waveform(MESSAGE).samples, 45_000), 1 + 60e-6)
    burst[47_000:52_000] += 3 * shifted(
        modulation.fsk(np.arange(700) % 3 // 2, 2e6, 0.5e6).samples[:5000], 0.1
    )
    held = HeldSamples(BurstGrid(droneid.RATE_HZ, [0.0]), [with_noise(burst, 0.1)], 0.0)
    (found,) = Confirmer().examine([Burst(2.95e-3, 600e-6, 0.8e6, 8e6, 12)], held)
    assert {finding.identity.get("serial") for finding in found} == {"SERIAL0001"}


@pytest.mark.parametrize("roots", [(600, 146), (599, 147), (600, 600), (147, 600), (1, 147)])
def test_other_zadoff_chu_symbols_are_not_droneid(roots):
    grid = modulation.qam(np.random.default_rng(0), (9, 601))
    grid[[3, 5]] = [modulation.zadoff_chu(root, 601) for root in roots]
    burst = np.pad(modulation.ofdm(grid, droneid.FFT_SIZE, droneid.PREFIXES), 15_000)
    assert findings(with_noise(burst, 1e-3), droneid.RATE_HZ) == []


def test_turbo_code_corrects_a_fifth_of_the_bits():
    soft = droneid.encode(MESSAGE).view(np.float32).ravel()
    noisy = soft + np.random.default_rng(0).normal(0, 0.9, len(soft)).astype(np.float32)
    assert np.mean(soft * noisy < 0) > 0.2
    assert turbo.decode(noisy).startswith(MESSAGE)
    assert turbo.decode(noisy - soft) is None
    assert turbo.decode(0 * soft) is None


def test_absent_position_is_left_out():
    assert set(parse_message(MESSAGE)) == set(MAVIC) - {"vendor"}


@given(st.binary(max_size=200), st.integers(0, len(MESSAGE) - 1), st.integers(1, 255))
def test_random_cut_and_damaged_messages_tell_nothing(noise, at, flip):
    damaged = MESSAGE[:at] + bytes([MESSAGE[at] ^ flip]) + MESSAGE[at + 1 :]
    assert parse_message(noise) == parse_message(MESSAGE[:at]) == parse_message(damaged) == {}


@given(st.text(max_size=16), st.integers(0, 255), st.floats(-1e4, 1e4), st.floats(-1e4, 1e4))
def test_any_valid_message_gives_printable_text_and_a_real_place(serial, device_type, north, east):
    identity = parse_message(build_message(0, serial, device_type, (north, east), (0, 0), (0, 0)))
    assert identity.get("serial", "").isprintable()
    assert abs(identity.get("latitude", 0)) <= 90
    assert (identity.get("latitude"), identity.get("longitude")) != (0, 0)
