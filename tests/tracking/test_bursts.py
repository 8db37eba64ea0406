# SPDX-License-Identifier: GPL-3.0-or-later
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from dronewatch.events import Detection, Finding, Progress
from dronewatch.inference.card import ModelCard
from dronewatch.labels import BACKGROUND, DRONE_WAVEFORMS
from dronewatch.links.family import load_families
from dronewatch.tracking.grid_fit import OFF_GRID, fit_grid
from dronewatch.tracking.kinship import is_same_link
from dronewatch.tracking.packets import Packet
from dronewatch.tracking.patterns import hop_patterns
from dronewatch.tracking.tracker import Tracker
from dronewatch.tracking.trains import Train
from hypothesis import given
from hypothesis import strategies as st

DRONES = (*DRONE_WAVEFORMS, "my_quad")
CARD = ModelCard("test", (*DRONES, *BACKGROUND), DRONES, "burst", (1e6, 1e8), "nothing")
BAND = (2440e6, 80e6)


def burst(label, time_s, duration_s=1e-3, center_hz=2440e6, width_hz=1e6, snr_db=20.0, findings=()):
    probabilities = dict.fromkeys(CARD.labels, 0.002) | {label: 0.96}
    return Detection(
        label, 0.96, time_s, duration_s, center_hz, width_hz, snr_db, False, probabilities, findings
    )


def hopper(
    label,
    period_s=9e-3,
    duration_s=4.3e-3,
    width_hz=0.25e6,
    spacing_hz=1.5e6,
    first_s=0.01,
    stop_s=1.0,
    seed=0,
    **keywords,
):
    rng = np.random.default_rng(seed)
    channels_hz = 2404e6 + spacing_hz * rng.permutation(47)
    return [
        burst(label, time_s + rng.normal(0, 8e-6), duration_s, channels_hz[index % 47], width_hz, **keywords)
        for index, time_s in enumerate(np.arange(first_s, stop_s, period_s))
    ]


def track(detections, until_s=1.2, band_at=lambda time_s: BAND):
    tracker, alerts, waiting = Tracker(CARD), [], sorted(detections, key=lambda each: -each.time_s)
    for time_s in np.arange(0.03, until_s, 0.03).tolist():
        while waiting and waiting[-1].time_s < time_s:
            tracker.add(waiting.pop())
        alerts += tracker.advance(Progress(time_s, *band_at(time_s)))
    return alerts + tracker.finish()


def started(alerts):
    return [alert.label for alert in alerts if alert.state == "start"]


def proof(label, time_s, center_hz=2440e6, **identity):
    return burst(
        label, time_s, center_hz=center_hz, width_hz=9e6, findings=(Finding(label, 0.99, "proof", identity),)
    )


@given(st.floats(2e-3, 20e-3), st.sets(st.integers(2, 12), min_size=4, max_size=8))
def test_a_grid_is_recovered_from_some_of_its_slots(period_s, slots):
    backs = np.array([0, 1, *sorted(slots)])
    _, found_s, found, _ = fit_grid(backs * period_s, np.full(len(backs), 40e-6), 1e-3, 45e-3, np.zeros(1))
    assert found_s == pytest.approx(period_s, rel=1e-6)
    assert found.tolist() == backs.tolist()


def test_a_burst_off_the_grid_is_left_out():
    ages_s = np.array([0, 9, 13.3, 18, 27, 36]) * 1e-3
    assert fit_grid(ages_s, np.full(6, 40e-6), 8.9e-3, 9.1e-3, np.zeros(1))[2].tolist() == [
        0,
        1,
        OFF_GRID,
        2,
        3,
        4,
    ]


def test_a_hopper_has_one_alert_that_says_why_and_ends_in_silence():
    start, end = track(hopper("frsky"), until_s=4)
    assert (start.state, end.state, start.id, start.label) == ("start", "end", end.id, "frsky")
    assert start.time_s < 0.05 and 2 < end.time_s < 3
    assert "on a 9.00 ms grid" in end.evidence and "1.5 MHz apart" in end.evidence
    assert int(end.evidence.split()[0]) > 80


def test_three_hops_in_a_narrow_receiver_are_enough():
    heard = [each for each in hopper("frsky") if abs(each.center_hz - 2440e6) < 4e6]
    assert track(heard)[0].time_s == heard[2].time_s


def test_two_interleaved_links_of_one_family_are_two_alerts():
    assert started(track(hopper("frsky") + hopper("frsky", first_s=0.0121, seed=1))) == ["frsky", "frsky"]


def test_replies_and_the_mirror_image_add_no_alert():
    uplink = hopper("frsky")
    replies = [burst("frsky", each.time_s + 5.3e-3, 3.1e-3, each.center_hz, 0.25e6, 10) for each in uplink]
    images = [burst("frsky", each.time_s, 4.3e-3, 4880.4e6 - each.center_hz, 0.25e6, -3) for each in uplink]
    assert started(track(uplink + replies + images)) == ["frsky"]


def test_a_steady_hopper_of_no_family_is_unknown_whatever_the_network_says():
    alerts = track(hopper("frsky", period_s=7.31e-3))
    assert {(alert.label, alert.severity) for alert in alerts} == {("unknown_link", "low")}


def test_the_network_alone_raises_no_alert():
    times_s = np.sort(np.random.default_rng(0).uniform(0, 1, 60))
    assert not track(
        [
            burst("frsky", time_s, 4.3e-3, 2404e6 + 1.5e6 * (index % 40), 0.25e6)
            for index, time_s in enumerate(times_s)
        ]
    )


def test_bluetooth_and_a_beacon_on_one_channel_raise_no_alert():
    assert not track(hopper("bluetooth", 7.5e-3, 0.4e-3, 1e6, 1e6))
    assert not track(hopper("frsky", spacing_hz=0))


def test_an_alert_outlasts_a_scanner_s_absence():
    detections = hopper("frsky", stop_s=0.3) + hopper("frsky", first_s=4.0037, stop_s=4.3)
    alerts = track(detections, 4.4, lambda time_s: (5800e6, 20e6) if 0.35 < time_s < 4 else BAND)
    assert [alert.state for alert in alerts] == ["start", "end"]


def test_video_needs_several_bursts_and_lte_outvotes_it():
    video = [burst("dji_video", time_s, width_hz=9e6) for time_s in np.arange(0.01, 0.5, 0.01)]
    lte = [burst("lte", time_s, width_hz=9e6) for time_s in np.arange(0, 0.5, 0.002)]
    assert started(track(video)) == ["dji_video"]
    assert not track(video[:2]) and not track(video + lte)


def test_a_user_s_label_alerts_with_no_link_file():
    assert started(track(hopper("my_quad"))) == ["my_quad"]


def test_an_identity_decoded_later_updates_the_same_alert():
    alerts = track(
        [proof("dji_droneid", 0.1), proof("dji_droneid", 0.7, serial="A"), proof("dji_droneid", 0.9)]
    )
    assert [(alert.state, alert.id, alert.identity) for alert in alerts] == [
        ("start", 1, {}),
        ("update", 1, {"serial": "A"}),
        ("end", 1, {"serial": "A"}),
    ]


def test_two_serials_are_two_drones_and_one_serial_is_one():
    assert (
        len(started(track([proof("dji_droneid", 0.1, serial="A"), proof("dji_droneid", 0.2, serial="B")])))
        == 2
    )
    alerts = track(
        [
            proof("wifi_drone", 0.1, address="x", vendor="V"),
            proof("remote_id", 0.2, address="x", serial="A"),
            proof("dji_droneid", 0.3, serial="A"),
        ]
    )
    assert {alert.id for alert in alerts} == {1}
    assert alerts[-1].identity == {"address": "x", "vendor": "V", "serial": "A"}


def test_video_transmitters_are_told_apart_by_frequency():
    proofs = [
        proof("analog_video", 0.1, 5788e6),
        proof("analog_video", 0.2, 5801e6),
        proof("analog_video", 0.3, 5820e6),
    ]
    assert len(started(track(proofs))) == 2


def test_a_named_drone_does_not_hide_a_nameless_one_at_another_level():
    stranger = replace(proof("dji_droneid", 0.3), snr_db=6.0)
    assert len(started(track([proof("dji_droneid", 0.1, serial="A"), stranger]))) == 2


def test_one_channel_heard_once_a_round_is_enough():
    assert started(track(hopper("flysky", 16 * 3.85e-3, 1.3e-3, 0.7e6, spacing_hz=0))) == ["flysky"]


def test_spektrum_s_grid_overrules_a_network_that_hears_bluetooth():
    first, second = (
        hopper("bluetooth", 22e-3, 1.2e-3, 1e6, 1e6, 0.01 + offset_s, seed=seed)
        for seed, offset_s in enumerate((0, 4.01e-3))
    )
    assert started(track(first + second)) == ["spektrum"]


@pytest.mark.parametrize(("period_s", "alerts"), [(5e-3, ["dji_video"]), (102.4e-3, [])])
def test_faint_bursts_that_look_like_wifi_are_video_only_on_a_frame_grid(period_s, alerts):
    doubtful = dict.fromkeys(CARD.labels, 0.0) | {"wifi": 0.7, "dji_video": 0.3}
    bursts = [
        replace(burst("wifi", time_s, 1.9e-3, width_hz=10e6, snr_db=-2), probabilities=doubtful)
        for time_s in np.arange(0.01, 2, period_s)
    ]
    assert started(track(bursts, 2.1)) == alerts


def test_two_links_with_one_period_are_two_alerts_even_where_the_link_file_gives_a_range():
    fasst = {"period_s": 7.5e-3, "duration_s": 1.8e-3, "width_hz": 2e6, "spacing_hz": 2.048e6}
    links = hopper("futaba", **fasst) + hopper("futaba", **fasst, first_s=0.0133, seed=1)
    assert started(track(links)) == ["futaba", "futaba"]


def test_replies_of_an_odd_length_are_no_unknown_link():
    packets = hopper("frsky", duration_s=7e-3, width_hz=0.15e6, stop_s=2.0)
    slots = [
        replace(each, duration_s=2.9e-3) if index % 4 == 3 else each for index, each in enumerate(packets)
    ]
    shifted = [replace(each, time_s=each.time_s + 1e-3) if each.duration_s < 3e-3 else each for each in slots]
    assert started(track(shifted, 2.2)) == ["frsky"]


def test_a_ble_connection_with_several_exchanges_an_event_raises_no_alert():
    rng = np.random.default_rng(3)
    events = [(0.01 + 11.25e-3 * index, 2404e6 + 2e6 * rng.integers(37)) for index in range(170)]
    packets = [
        burst("bluetooth", time_s + exchange * 11.25e-3 / 8, 1.03e-3, center_hz)
        for time_s, center_hz in events
        for exchange in range(rng.integers(1, 3))
    ]
    assert started(track(packets, 2.0)) == []


def test_lora_that_hops_with_every_packet_is_not_expresslrs():
    packets = hopper("expresslrs", 10e-3, 7.5e-3, 0.8e6, spacing_hz=1.3e6)
    assert "expresslrs" not in started(track(packets))


def long_symbols(beliefs, center_hz=2440e6, width_hz=18e6, snr_db=15.0):
    """At random times, so that no grid helps."""
    probabilities = dict.fromkeys(CARD.labels, 0.0) | beliefs
    return [
        replace(
            burst(max(beliefs, key=beliefs.get), time_s, 1e-3, center_hz, width_hz, snr_db),
            probabilities=probabilities,
            subcarrier_spacing_hz=15e3,
        )
        for time_s in np.random.default_rng(0).uniform(0, 1, 30)
    ]


@pytest.mark.parametrize(
    ("beliefs", "center_hz", "snr_db", "alerts"),
    [
        ({"wifi": 0.98}, 2440e6, 15, 1),
        ({"wifi": 0.98}, 0, 15, 1),
        ({"wifi": 0.98}, 1815e6, 15, 0),
        ({"dji_video": 0.45, "lte": 0.55}, 2440e6, 15, 1),
        ({"dji_video": 0.45, "lte": 0.55}, 2440e6, 3, 0),
        ({"dji_video": 0.45, "lte": 0.55}, 0, 15, 0),
        ({"dji_video": 0.1, "lte": 0.9}, 2440e6, 15, 0),
    ],
)
def test_long_symbols_are_video_unless_they_may_be_lte(beliefs, center_hz, snr_db, alerts):
    assert started(track(long_symbols(beliefs, center_hz, snr_db=snr_db))) == ["dji_video"] * alerts


@pytest.mark.parametrize(("delay_s", "alerts"), [(0, []), (1.25e-3, ["dji_video"])])
def test_an_uplink_inside_a_wifi_box_is_not_video(delay_s, alerts):
    uplink = hopper("dji_control", 2.5e-3, 0.43e-3, 5.5e6, 2e6)
    boxes = [
        replace(box, time_s=packet.time_s + delay_s, duration_s=0.7e-3, subcarrier_spacing_hz=30e3)
        for box, packet in zip(long_symbols({"wifi": 0.98}), uplink[20::10], strict=False)
    ]
    assert started(track(uplink + boxes)) == ["dji_control", *alerts]


def test_wifi_on_the_same_channel_does_not_hide_video():
    doubtful = dict.fromkeys(CARD.labels, 0.0) | {"wifi": 0.8, "dji_video": 0.05}
    wifi = [
        replace(burst("wifi", time_s, 2e-3, width_hz=17e6), probabilities=doubtful)
        for time_s in np.arange(0, 1, 0.007)
    ]
    assert started(track(wifi + long_symbols({"dji_video": 0.9}, width_hz=9e6))) == ["dji_video"]


@pytest.mark.parametrize(("delay_s", "alerts"), [(0, 1), (2e-3, 2)])
def test_lobes_that_start_together_are_one_link(delay_s, alerts):
    lower, upper = (long_symbols({"dji_video": 0.9}, center_hz, 9e6) for center_hz in (2430e6, 2441e6))
    upper = [replace(each, time_s=each.time_s + delay_s) for each in upper]
    assert len(started(track(lower + upper))) == alerts


def test_sparse_bluetooth_that_drifts_across_piconets_is_no_unknown_link():
    rng = np.random.default_rng(0)
    times_s = 1.8772e-3 * np.cumsum(rng.integers(4, 16, 120))
    doubtful = dict.fromkeys(CARD.labels, 0.0) | {"bluetooth": 0.75, "other": 0.25}
    packets = [
        replace(
            burst("bluetooth", time_s, 1.8e-3, 2431e6 + 1e6 * rng.integers(19), 0.7e6),
            probabilities=doubtful,
        )
        for time_s in times_s
    ]
    assert not track(packets, 2.5)


@pytest.mark.parametrize(("duration_s", "is_one"), [(1.66e-3, True), (1.2e-3, False)])
def test_packets_that_noise_runs_together_belong_to_their_link(duration_s, is_one):
    patterns = {each.name: each for each in reversed(hop_patterns([load_families()["expresslrs"]]))}

    def train(mode, period_s, duration_s, first_s, seed):
        bursts = hopper("expresslrs", period_s, duration_s, 0.4e6, 1e6, first_s, first_s + 0.03, seed)
        return Train.find(patterns[mode], [Packet.of(each) for each in reversed(bursts)])

    single, paired = (
        train("gfsk_1000hz", 1e-3, 0.66e-3, 0.01, 0),
        train("lora_500hz", 2e-3, duration_s, 0.042, 1),
    )
    assert is_same_link(paired, single) == is_one


@pytest.mark.parametrize(("period_s", "alerts"), [(7.5e-3, []), (7.8e-3, ["dji_control"])])
def test_a_doubtful_uplink_on_bluetooth_s_slots_is_bluetooth(period_s, alerts):
    doubtful = dict.fromkeys(CARD.labels, 0.0) | {"dji_control": 0.5, "bluetooth": 0.25, "other": 0.25}
    packets = hopper("dji_control", period_s, 0.45e-3, 1.5e6, 2e6, snr_db=-2.0)
    assert (
        started(track([replace(each, probabilities=doubtful, confidence=0.5) for each in packets])) == alerts
    )


def test_ofdm_that_hops_is_not_video():
    packets = hopper("dji_video", 3.1e-3, 0.45e-3, 6e6, spacing_hz=0.7e6)
    assert "dji_video" not in started(track(packets))


def test_lte_s_broadcast_block_and_a_stray_box_are_no_uplink():
    blocks = [burst("dji_control", 0.01 * frame, 0.52e-3, width_hz=2.2e6) for frame in range(1, 30)]
    strays = [
        burst("dji_control", time_s, 0.52e-3, hz, 2.2e6) for time_s, hz in [(0.054, 2444e6), (0.074, 2450e6)]
    ]
    assert started(track(blocks + strays)) == []


def test_an_alert_in_the_upper_of_two_distant_bands_ends_on_time():
    tracker, alerts = Tracker(CARD), []
    tracker.add(proof("analog_video", 0.01, 5800e6))
    for time_s, center_hz in product(np.arange(0.03, 3, 0.03).tolist(), (2440e6, 5800e6)):
        alerts += tracker.advance(Progress(time_s, center_hz, 40e6))
    assert [alert.state for alert in alerts] == ["start", "end"] and alerts[1].time_s < 1.7


def test_the_image_of_strong_video_adds_no_alert():
    video = [
        burst("dji_video", time_s + delay_s, 1e-3, center_hz, 9e6, snr_db)
        for time_s in np.arange(0.01, 1.1, 0.004)
        for delay_s, center_hz, snr_db in [(0, 2452e6, 36), (1e-5 * np.sin(999 * time_s), 2428e6, 8)]
    ]
    assert {alert.center_hz for alert in track(video)} == {2452e6} and started(track(video)) == ["dji_video"]


def test_faint_video_in_a_cellular_band_raises_no_alert_in_a_clip_either():
    clip = [burst("dji_video", time_s, 1e-3, 1815e6, 9e6, 0) for time_s in (0.002, 0.006, 0.01)]
    assert track(clip, 0.031, lambda time_s: (1815e6, 20e6)) == []


def test_a_mouse_and_stray_boxes_on_its_grid_are_no_unknown_link():
    centers_hz = [2433e6] * 24 + [2422e6 + 3e6 * index for index in range(8)]
    times_s = [*(0.01 + 2.013e-3 * np.arange(24)), *(0.01 + 2.013e-3 * (26 + 9 * np.arange(8)))]
    assert (
        track([burst("other", time_s, 0.25e-3, hz) for time_s, hz in zip(times_s, centers_hz, strict=True)])
        == []
    )
