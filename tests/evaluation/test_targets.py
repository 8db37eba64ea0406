# SPDX-License-Identifier: GPL-3.0-or-later
"""A small version of each detection target, on seeds that the published figures do not use."""

import pytest
from dronewatch.evaluation import targets, trials
from dronewatch.evaluation.outcome import Outcome
from dronewatch.inference.classifier import Classifier
from dronewatch.monitor import watch

FIRST_SEED = 2_000_000


@pytest.fixture(scope="module")
def bench():
    model = Classifier()
    return targets.Bench(lambda scene: Outcome.of(watch(scene, model=model)), model.card, FIRST_SEED)


def test_links_are_named_from_one_window(bench):
    figures = targets.naming(bench, 2, (-14, 0, 20))
    assert figures["windows"] == 48 and figures["balanced_accuracy"] >= 0.85


def test_a_weak_hopper_gives_one_alert_with_its_name(bench):
    assert len(targets.weak(bench, 1)["failures"]) <= 1


@pytest.mark.parametrize("seed", [230128, 230129, 230161])
def test_long_lora_packets_near_the_noise_do_not_fall_apart(bench, seed):
    scene = trials.link_scene(seed, "expresslrs", targets.WEAK_SNR_DB, 0.5)
    assert trials.whole_packets(scene)[0].duration_s > 0.025
    assert bench.run(scene).labels == ["expresslrs"]


def test_busy_backgrounds_give_no_alert(bench):
    figures = targets.false_alarms(bench, 8, 1.0)
    assert figures["bursts"] > 3000 and figures["alerts"] == []


def test_alerts_come_in_time(bench):
    figures = targets.latency(bench, 1)
    assert figures["share_in_time"] >= 8 / 9 and figures["by_family"]["dji_droneid"] == 1


def test_three_links_in_wifi_are_three_alerts(bench):
    assert len(targets.crowd(bench, 4)["failures"]) <= 1


def test_strangers_get_no_family_s_name(bench):
    figures = targets.strangers(bench, 5)
    assert figures["share_misnamed"] == 0 and figures["share_unknown_link"] >= 0.6


@pytest.mark.parametrize("seed", [100_015, 100_017])
def test_spektrum_in_wifi_is_no_video(bench, seed):
    """Its code repeats at PAL's line rate, and its packets cut Wi-Fi's into boxes on a grid."""
    scene, labels = trials.crowd_scene(seed)
    assert "spektrum" in labels and not {"analog_video", "dji_video"} & set(bench.run(scene).labels)
