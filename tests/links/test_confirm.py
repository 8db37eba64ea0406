# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from dronewatch.dsp.burst import Burst
from dronewatch.dsp.burst_grid import BurstGrid
from dronewatch.dsp.burst_samples import HeldSamples
from dronewatch.links import bits, budget
from dronewatch.links.confirm import Confirmer
from dronewatch.sim.catalogue import BACKGROUNDS
from dronewatch.sim.scene import Receiver, Scene
from hypothesis import given
from hypothesis import strategies as st
from link_kit import CENTER_HZ, emitter, findings, read_samples, scene_findings, timed_scene_findings

NOISE = np.random.default_rng(0).standard_normal(200_000, np.float32).view(np.complex64)


@pytest.mark.parametrize("name", [*BACKGROUNDS, "dji_video", "dji_control"])
def test_other_transmitters_give_no_finding(name):
    assert scene_findings([emitter(name, 25)] * 2, 0.03) == []


@pytest.mark.parametrize(
    ("name", "rate_hz"),
    [("lte_1815.cs8", 19.2e6), ("lte_2360.cs8", 19.2e6), ("802154_84b.cf32", 10e6), ("meter_868.cu8", 1.6e6)],
)
def test_real_backgrounds_give_no_finding(recordings, name, rate_hz):
    assert findings(read_samples(recordings / "background" / name, rate_hz), rate_hz) == []


@pytest.mark.filterwarnings("error")
@given(
    st.builds(
        Burst,
        st.floats(-1e-3, 6e-3),
        st.sampled_from([0, 30e-6, 0.6e-3, 1.2e-3, 3e-3]),
        st.floats(-10e6, 10e6),
        st.sampled_from([1e3, 1e6, 9e6, 17e6, 20e6]),
        st.floats(-20, 80),
        st.booleans(),
        st.booleans(),
    ),
    st.sampled_from([0 * NOISE, 0 * NOISE + 1, NOISE, NOISE * np.float32(1e13), NOISE * np.float32(1e-15)]),
)
def test_any_box_on_empty_samples_gives_nothing(burst, samples):
    assert Confirmer().examine([burst], HeldSamples(BurstGrid(20e6, [0.0]), [samples], 0.0)) == [[]]


def test_drones_are_named_in_saturated_wifi_on_the_running_allowance(monkeypatch):
    monkeypatch.setattr(budget, "_STARTING_S", 0.1)
    costs_s, spend = [], budget.Budget.spend
    monkeypatch.setattr(
        budget.Budget, "spend", lambda self, cost_s: (costs_s.append(cost_s), spend(self, cost_s))
    )
    emitters = [
        emitter("wifi", 15, mode="g", duty=1.0),
        emitter("remote_id", 30, megabits=6, serial="RID"),
        emitter("dji_droneid", 28, serial="DJI", center_hz=CENTER_HZ, first_s=0.5, period_s=0.6),
    ]
    found = scene_findings(emitters, 1.0)
    assert {finding.identity["serial"] for finding in found} == {"RID", "DJI"}
    assert sum(costs_s) < 0.1


@pytest.mark.parametrize("name", ["dji_droneid", "remote_id", "analog_video"])
def test_image_in_the_receiver_is_not_reported_too(name):
    timing = {} if name == "analog_video" else {"first_s": 1e-3}
    drone = emitter(name, 45, center_hz=CENTER_HZ + 10e6, **timing)
    (samples,) = Scene(40e6, (CENTER_HZ,), 5e-3, [drone], Receiver(image=0.04)).render()
    assert [finding.label for finding in findings(samples, 40e6)] == [name]


def test_findings_are_the_same_on_every_run(monkeypatch):
    monkeypatch.setattr(budget, "_STARTING_S", 0.3)
    emitters = [emitter("wifi", 15, duty=0.4), emitter("wifi_drone", 25, duty=0.3)]
    first, second = (timed_scene_findings(emitters, 0.15) for _ in range(2))
    assert first
    assert first == second


def test_rare_kind_is_served_while_a_common_one_takes_the_rest():
    allowance, granted = budget.Budget(0.01), []
    for window in range(600):
        allowance.advance(window / 30)
        for kind in ["common"] * 50 + ["rare"] * (window % 30 == 0):
            if allowance.grant(kind):
                allowance.spend(2e-4)
                granted.append(kind)
    assert granted.count("rare") == 20
    assert len(granted) * 2e-4 == pytest.approx(0.01 * (20 + 4), rel=0.05)


@given(st.binary(min_size=1, max_size=60), st.sets(st.integers(1, 31), min_size=1))
def test_feed_back_undoes_feed_forward(data, taps):
    assert bits.to_bytes(bits.feed_back(bits.feed_forward(bits.to_bits(data), taps), taps)) == data


def test_crc_gives_the_check_value_of_x25():
    assert bits.bits_to_int(bits.crc(bits.to_bits(b"123456789"), bits.CCITT_TAPS, 0xFFFF) ^ 1) == 0x906E
