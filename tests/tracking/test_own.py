# SPDX-License-Identifier: GPL-3.0-or-later
from dataclasses import replace

import numpy as np
import pytest
from dronewatch.events import Detection, Finding, Progress
from dronewatch.inference.card import ModelCard
from dronewatch.labels import BACKGROUND, DRONE_WAVEFORMS
from dronewatch.tracking.tracker import Tracker

LABELS = ("mine", "yours", *DRONE_WAVEFORMS, *BACKGROUND)


def burst(label, time_s, duration_s=1e-3, center_hz=2440e6, width_hz=1e6, confidence=0.99, findings=()):
    probabilities = dict.fromkeys(LABELS, 0.0005) | {label: confidence}
    return Detection(
        label, confidence, time_s, duration_s, center_hz, width_hz, 20.0, False, probabilities, findings
    )


def hopper(label_of, period_s=9e-3, duration_s=4.3e-3, first_s=0.01, seed=0, **keywords):
    """By default on FrSky's grid."""
    channels_hz = 2404e6 + 1.5e6 * np.random.default_rng(seed).permutation(47)
    return [
        burst(label_of(index), time_s, duration_s, channels_hz[index % 47], 0.25e6, **keywords)
        for index, time_s in enumerate(np.arange(first_s, 2.0, period_s))
    ]


def track(detections, until_s=2.1, own=("mine", "yours")):
    drones = ("mine", "yours", *DRONE_WAVEFORMS)
    tracker = Tracker(ModelCard("test", LABELS, drones, "burst", (1e6, 1e8), "nothing", own_labels=own))
    alerts, waiting = [], sorted(detections, key=lambda each: -each.time_s)
    for time_s in np.linspace(0, until_s, 70)[1:].tolist():
        while waiting and waiting[-1].time_s < time_s:
            tracker.add(waiting.pop())
        alerts += tracker.advance(Progress(time_s, 2440e6, 80e6))
    return alerts + tracker.finish()


def names(alerts):
    """The last label of each alert."""
    assert sum(each.state == "start" for each in alerts) == sum(each.state == "end" for each in alerts)
    return sorted({each.id: each.label for each in alerts}.values())


def droneid(label, time_s, serial):
    finding = Finding("dji_droneid", 0.99, "checksum", {"serial": serial})
    return burst(label, time_s, 0.6e-3, width_hz=9e6, findings=(finding,))


@pytest.mark.parametrize("period_s", [9e-3, 7.31e-3])
@pytest.mark.parametrize("misread", [2, 3, 10])
def test_misread_bursts_raise_no_twin(period_s, misread):
    alerts = track(hopper(lambda index: "mine" if index % misread else "frsky", period_s))
    assert names(alerts) == ["mine"]
    assert {each.label for each in alerts} == {"mine"}


def test_an_alert_that_began_under_another_name_is_taken_over():
    alerts = track(hopper(lambda index: "other" if index < 60 else "mine", 7.31e-3))
    assert alerts[0].label == "unknown_link"
    assert (alerts[-1].label, alerts[-1].severity) == ("mine", "high")
    assert len({each.id for each in alerts}) == 1


def test_a_built_in_family_of_the_same_shape_keeps_its_own_alert():
    both = hopper(lambda _: "mine", 7.31e-3) + hopper(lambda _: "frsky", first_s=0.013, seed=1)
    assert names(track(both)) == ["frsky", "mine"]


def test_a_busier_label_of_nearly_the_same_shape_does_not_outvote_another():
    times_s = np.random.default_rng(0).uniform(0, 2, 100)
    bursts = [burst("mine", each, 9.4e-3) for each in times_s[:15]]
    assert names(track(bursts + [burst("yours", each, 8.1e-3) for each in times_s[15:]])) == ["mine", "yours"]


def test_a_built_in_name_gives_one_alert_and_the_built_in_network_alone_gives_none():
    assert names(track(hopper(lambda _: "frsky"), own=("frsky",))) == ["frsky"]
    times_s = np.random.default_rng(0).uniform(0, 2, 30)
    assert names(track([burst("frsky", each) for each in times_s], own=("frsky",))) == ["frsky"]
    assert not track([burst("frsky", each, confidence=0.95) for each in times_s], own=("frsky",))


def test_video_under_a_user_s_name_has_no_twin():
    video = [burst("mine" if n > 10 else "dji_video", n * 4e-3, 2e-3, width_hz=9e6) for n in range(400)]
    assert names(track(video)) == ["mine"]


def test_an_identity_joins_the_label_and_another_serial_stands_alone():
    bursts = [droneid("dji_droneid", 0.1, "A"), droneid("mine", 0.7, "A"), droneid("dji_droneid", 1.3, "A")]
    alerts = track([*bursts, droneid("mine", 1.5, "B")])
    assert {each.id: (each.label, each.identity["serial"]) for each in alerts} == {
        1: ("mine", "A"),
        2: ("dji_droneid", "B"),
    }


@pytest.mark.parametrize("misread", [0, 3, 9])
def test_one_misread_burst_does_not_give_a_stranger_the_user_s_label(misread):
    bursts = [droneid("mine" if n == misread else "dji_droneid", 0.1 * n, "A") for n in range(20)]
    labels = names(track(bursts))
    assert "dji_droneid" in labels and ("mine" in labels) == (misread == 0)


def test_a_few_look_alikes_among_many_raise_nothing():
    times_s = np.sort(np.random.default_rng(0).uniform(0, 2, 600))
    assert not track([burst("bluetooth" if (n + 1) % 8 else "mine", each) for n, each in enumerate(times_s)])


def test_sparse_bursts_and_bursts_of_any_length_alert():
    assert names(track([burst("mine", 0.6 * n) for n in range(12)], 7.0)) == ["mine"]
    assert names(track([burst("mine", 0.1 * n, 1e-4 * 1.3**n) for n in range(12)])) == ["mine"]


def test_one_burst_is_enough_only_in_a_clip_and_a_stray_beside_it_is_not():
    one = burst("mine", 1e-3, 2e-3)
    assert names(track([one, replace(burst("yours", 0, 1e-4), bandwidth_hz=5e6)], 5e-3)) == ["mine"]
    assert not track([one], 0.3)
