# SPDX-License-Identifier: GPL-3.0-or-later
from functools import partial

import pytest
from dronewatch.errors import InputError
from dronewatch.radios.bands import parse_bands
from dronewatch.radios.settings import radio_settings
from dronewatch.radios.soapy import SoapyRadio
from gnuradio import soapy
from radio_kit import StandInSoapy


@pytest.fixture
def open_radio(monkeypatch):
    def opened(driver="hackrf", rate_hz=20e6, center_hz=2440e6, gain_db=None, antenna="", **answers):
        monkeypatch.setattr(soapy, "source", partial(StandInSoapy, **answers))
        return SoapyRadio(f"driver={driver}", rate_hz, [center_hz], gain_db, antenna).source

    return opened


def test_a_hackrf_starts_with_its_amplifier_off(open_radio):
    calls = set(open_radio(antenna="TX/RX").calls)
    assert {("set_gain", 0, "AMP", 0), ("set_bandwidth", 0, 20e6), ("set_antenna", 0, "TX/RX")} <= calls


def test_other_radios_get_a_fixed_gain_in_mid_range(open_radio):
    calls = set(open_radio("plutosdr", has_gain_mode=True, has_dc_offset_mode=True).calls)
    assert {("set_gain_mode", 0, False), ("set_gain", 0, 58), ("set_dc_offset_mode", 0, True)} <= calls
    assert ("set_gain", 0, 0) in open_radio(gain_db=0).calls


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rate_hz": 40e6}, "nearest rate, 20 MS/s"),
        ({"get_sample_rate": 19.9e6}, "nearest rate, 19.9 MS/s"),
        ({"center_hz": 7e9}, "no nearer than 6 GHz"),
        ({"get_frequency": 1766e6}, "no nearer than 1.766 GHz"),
        ({"gain_db": 200}, "0 to 116 dB"),
        ({"antenna": "RX2"}, "TX/RX"),
    ],
)
def test_what_the_radio_cannot_do_is_refused(changes, message, open_radio):
    with pytest.raises(InputError, match=message):
        open_radio(**changes)


def test_a_missing_radio_is_bad_input(monkeypatch):
    def no_match(*_):
        raise RuntimeError("SoapySDR::Device::make() no match")

    monkeypatch.setattr(soapy, "source", no_match)
    with pytest.raises(InputError, match=r"no match\. Check the cable"):
        SoapyRadio("driver=hackrf", 20e6, [2440e6])


@pytest.mark.parametrize(
    ("name", "centers_hz", "device_args", "rate_hz"),
    [
        ("uhd:", [2440e6], "", 20e6),
        ("uhd:type=x300", [2462e6, 2422e6], "type=x300", 40e6),
        ("soapy:hackrf,serial=1", [2440e6], "driver=hackrf,serial=1", 20e6),
        ("soapy:serial=1, driver=rtlsdr", [915e6], "serial=1, driver=rtlsdr", 2.4e6),
    ],
)
def test_each_radio_has_a_default_rate(name, centers_hz, device_args, rate_hz):
    settings = radio_settings(name, None, centers_hz)
    assert (settings.device_args, settings.sample_rate_hz) == (device_args, rate_hz)
    assert list(settings.centers_hz) == sorted(centers_hz)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("uhd:", {}, "where to listen"),
        ("uhd:", {"centers_hz": [0]}, "where to listen"),
        ("uhd:", {"centers_hz": [2440]}, "with its unit"),
        ("uhd:", {"centers_hz": [2440e6], "bands": parse_bands("2.4")}, "one of them"),
        ("uhd:", {"centers_hz": [2440e6] * 2}, "two different"),
        ("uhd:", {"centers_hz": [2440e6], "gain_db": float("nan")}, "not a number"),
        ("soapy:lime", {"centers_hz": [2422e6, 2462e6]}, "one --center"),
        ("soapy:", {"centers_hz": [2440e6]}, "name the driver"),
        ("soapy:airspy", {"centers_hz": [915e6]}, "give --rate"),
    ],
)
def test_bad_settings_are_refused_before_any_radio_is_sought(name, options, message):
    with pytest.raises(InputError, match=message):
        radio_settings(name, **options)
