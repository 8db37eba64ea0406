# SPDX-License-Identifier: GPL-3.0-or-later
import math

import pytest
from dronewatch.errors import InputError
from dronewatch.radios import uhd as radio
from dronewatch.radios.uhd import Usrp
from uhd_stand_in import Hardware, b210, check_call

CENTERS_HZ = (2422e6, 2462e6)
PAIR = "addr0=first,addr1=second"


def test_the_stand_in_refuses_calls_that_gr_uhd_would():
    check_call("set_gain", (3.0, 1))
    for name, arguments in [("set_gain", ()), ("set_antenna", (0, "RX2")), ("set_time_unknown_pps", (0.0,))]:
        with pytest.raises(TypeError):
            check_call(name, arguments)
    with pytest.raises(AttributeError):
        check_call("set_rx_freq", (1e9,))


def test_an_x310_is_tuned_locked_and_read_back(monkeypatch):
    Hardware().plug_in(monkeypatch)
    usrp = Usrp("type=x300", 40e6, CENTERS_HZ, antenna="RX2")
    assert (usrp.model, usrp.sample_rate_hz) == ("X310", 40e6)
    assert usrp.centers_hz == (2422e6 + 0.004, 2462e6 + 0.004)
    assert usrp.source.gains_db == [15.75, 15.75]
    assert ("set_antenna", "RX2", 1) in usrp.source.calls
    assert usrp.source.calls.count(("get_sensor", "lo_locked", 1)) == 3


def test_two_devices_give_one_tuner_each_on_one_clock(monkeypatch):
    Hardware(boards=2).plug_in(monkeypatch)
    source = Usrp(PAIR, 40e6, CENTERS_HZ).source
    assert (source.specs, source.references, source.clocks_s) == (["A:0"] * 2, ["external"] * 2, [0, 0])
    assert ("set_time_source", "external", 1) in source.calls


@pytest.mark.parametrize(("tuners", "chosen"), [("A:0 A:1 B:0 B:1", "A:0 B:0"), ("A:0 A:1", "A:0 A:1")])
def test_tuners_come_from_different_slots_where_there_are_two(monkeypatch, tuners, chosen):
    Hardware(tuners=tuners).plug_in(monkeypatch)
    assert Usrp("", 40e6, CENTERS_HZ).source.specs == [chosen]


def test_a_b210_hears_one_band_with_its_filter_set(monkeypatch):
    b210().plug_in(monkeypatch)
    assert ("set_bandwidth", 20e6, 0) in Usrp("", 20e6, [915e6]).source.calls


@pytest.mark.parametrize(
    ("hardware", "changes", "reason"),
    [
        (b210(), {}, "B210's two channels share one oscillator"),
        (Hardware(model="other", shared_oscillator=True), {}, "cannot be tuned apart"),
        (Hardware(model="N210", tuners="A:0"), {}, "has one tuner"),
        (Hardware(boards=0), {}, "(?s)No devices found.*cables"),
        (Hardware(boards=3), {}, "name one or two"),
        (Hardware(boards=2), {"reference": "internal"}, "drift apart"),
        (Hardware(boards=2, has_reference=False), {}, "10 MHz"),
        (Hardware(boards=2, boards_with_pps=()), {}, "PPS"),
        (Hardware(boards=2, boards_with_pps=(0,)), {}, "clocks disagree"),
        (Hardware(polls_to_lock=math.inf), {}, "did not lock"),
        (Hardware(), {"sample_rate_hz": 42e6}, "nearest rate, 40 MS/s"),
        (Hardware(), {"centers_hz": (868e6, 908e6)}, "from 1200 to 6000 MHz"),
        (Hardware(), {"gain_db": 60}, "0 to 31.5 dB"),
        (Hardware(), {"antenna": "RX1"}, "TX/RX, RX2"),
        (Hardware(), {"reference": "mimo"}, "internal, external, gpsdo"),
    ],
)
def test_what_a_radio_cannot_do_is_refused_with_the_reason(monkeypatch, hardware, changes, reason):
    hardware.plug_in(monkeypatch)
    if "lock" in reason or hardware.boards == 2:
        monkeypatch.setattr(radio, "LOCK_TIMEOUT_S", 0.01)
    with pytest.raises(InputError, match=reason):
        Usrp(**{"device_args": "", "sample_rate_hz": 40e6, "centers_hz": CENTERS_HZ, **changes})
