# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from dronewatch.errors import InputError
from dronewatch.radios.bands import NAMED_BANDS, Band, around, merged, parse_bands, share_heard
from dronewatch.radios.scan_plan import DWELL_S, LINGER_S, USABLE_SHARE, Sweep, plan_stops
from dronewatch.sim.droneid import CHANNELS_HZ
from hypothesis import given, settings
from hypothesis import strategies as st

ISM = Band(2400e6, 2483.5e6)


@pytest.mark.parametrize(
    "text", ["2.4", " 2.4GHz", "2.4g", "2400M-2483.5M", "2.4e9 - 2450MHz, 2440M-2.4835G"]
)
def test_a_band_may_be_typed_in_many_ways(text):
    assert parse_bands(text) == (ISM,)


def test_bands_come_in_order_and_once():
    assert parse_bands("2.4,915,900MHz") == (Band(863e6, 870e6), Band(902e6, 928e6), ISM)


@pytest.mark.parametrize(
    "text", ["", "2.4,", "2,4", "3.3", "2400-2483.5", "2400-2483M", "2.5G-2.4G", "1G-2G-3G"]
)
def test_what_is_no_band_is_refused(text):
    with pytest.raises(InputError, match=r"2400M-2483\.5M"):
        parse_bands(text)


def test_coverage_is_of_the_band_asked_for_or_else_the_one_tuned_into():
    assert share_heard([2440e6], 56e6) == pytest.approx(56 / 83.5)
    assert share_heard([2422e6, 2442e6], 40e6) == pytest.approx(60 / 83.5)
    assert share_heard([2440e6], 20e6, parse_bands("2.4,915")) == pytest.approx(20 / 109.5)
    assert share_heard([1300e6], 20e6) == share_heard([0.0], 20e6) == 1


@settings(max_examples=40, deadline=None)
@given(st.sets(st.sampled_from(sorted(NAMED_BANDS)), min_size=1), st.floats(4e6, 200e6))
def test_the_stops_hear_every_band_and_each_droneid_channel_whole_for_a_period(names, rate_hz):
    bands = parse_bands(",".join(names))
    stops = plan_stops(bands, rate_hz)
    spans = [around(stop.centers_hz[0], USABLE_SHARE * rate_hz + 2e3) for stop in stops]
    for band in bands:
        assert sum(map(band.overlap_hz, merged(spans))) == pytest.approx(band.width_hz)
    for channel in (around(center_hz, 9e6) for center_hz in CHANNELS_HZ):
        if rate_hz > 10e6 and any(map(channel.overlap_hz, bands)):
            whole = [channel.overlap_hz(span) == channel.width_hz for span in spans]
            assert any(stop.dwell_s > 0.66 for stop, holds in zip(stops, whole, strict=True) if holds)


def test_a_wide_radio_stands_still_with_a_narrow_band_off_its_centre():
    (stop,) = plan_stops(parse_bands("433"), 20e6)
    assert stop.dwell_s == np.inf and 435e6 < stop.centers_hz[0] < 440e6
    assert len(plan_stops([ISM], 100e6)) == 1


def test_an_endless_sweep_is_refused():
    with pytest.raises(InputError, match="stops"):
        plan_stops(parse_bands("1M-6G"), 2.4e6)


def test_a_sweep_lingers_for_two_visits_where_it_heard_something():
    sweep, dwells_s = Sweep(plan_stops(parse_bands("915"), 10e6), 10e6, seed=0), []
    sweep.heard(903e6)
    for _ in range(9):
        dwells_s.append(sweep.dwell_s)
        sweep.advance()
    assert np.flatnonzero(np.array(dwells_s) >= DWELL_S + LINGER_S).tolist() == [0, 3]
    assert len(set(dwells_s)) == 9  # no period can keep step
