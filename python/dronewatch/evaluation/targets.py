# SPDX-License-Identifier: GPL-3.0-or-later
"""The detection targets. Each returns its figures as plain data."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from dronewatch.evaluation import trials
from dronewatch.evaluation.outcome import Runner
from dronewatch.evaluation.scores import balanced_accuracy, calibration_error, poisson_upper_bound
from dronewatch.evaluation.window_name import name_window
from dronewatch.inference.card import ModelCard
from dronewatch.labels import CONTROL_LINKS, UNKNOWN_LINK
from dronewatch.sim.scene import Scene

Figures = dict[str, Any]
WEAK_SNR_DB = -15
DEADLINE_S = 0.25
BACKGROUND_SCENE_S = 10.0
_SWITCH_ON_S = 0.1


@dataclass(frozen=True)
class Bench:
    """`track` wraps the list of trials, to show progress."""

    run: Runner
    card: ModelCard
    first_seed: int = trials.FIRST_TEST_SEED
    track: Callable[[Sequence[Any]], Iterable[Any]] = iter

    def cases(self, count: int, *factors: Sequence[Any]) -> Iterable[tuple[Any, ...]]:
        """`count` rounds of every combination of the factors, each with a seed of its own in front."""
        combinations = itertools.product(range(count), *factors)
        return self.track([(seed, *case[1:]) for seed, case in enumerate(combinations, self.first_seed)])


def _shares(results: dict[str, list[bool]]) -> dict[str, float]:
    return {label: fmean(each) for label, each in results.items()}


def naming(
    bench: Bench, count: int, snrs_db: Sequence[int] = (*trials.NAMING_SNRS_DB, *[WEAK_SNR_DB] * 4)
) -> Figures:
    """Which control link, if any, is in 75 ms of 40 MHz? `count` windows for each class and SNR.

    Half of all windows hold traffic. The `link_alone` figures leave out those where it meets a link.
    """
    answers = []
    for seed, snr_db, label in bench.cases(count, snrs_db, trials.NAMING_CLASSES):
        scene = trials.naming_scene(seed, label, snr_db)
        is_alone = label == trials.NO_DRONE or len(scene.emitters) == 1
        answers.append((snr_db, is_alone, (label, name_window(bench.run(scene).detections, bench.card))))

    def pairs(among_db: Sequence[int], alone: bool = False) -> list[tuple[str, str]]:
        return [pair for snr_db, is_alone, pair in answers if snr_db in among_db and is_alone >= alone]

    sweep = pairs(trials.NAMING_SNRS_DB)
    return {
        "windows": len(answers),
        "balanced_accuracy": balanced_accuracy(sweep),
        "balanced_accuracy_link_alone": balanced_accuracy(pairs(trials.NAMING_SNRS_DB, True)),
        "by_snr_db": {snr_db: balanced_accuracy(pairs([snr_db])) for snr_db in sorted(set(snrs_db))},
        "by_snr_db_link_alone": {
            snr_db: balanced_accuracy(pairs([snr_db], True)) for snr_db in sorted(set(snrs_db))
        },
        "confusion": {
            truth: dict(Counter(said for each, said in sweep if each == truth))
            for truth in trials.NAMING_CLASSES
        },
    }


def weak(bench: Bench, count: int) -> Figures:
    """Does half a second of a hopper at -15 dB give one alert, rightly named? `count` for each family."""
    right: dict[str, list[bool]] = {label: [] for label in CONTROL_LINKS}
    failures: list[dict[str, Any]] = []
    for seed, label in bench.cases(count, CONTROL_LINKS):
        names = list(bench.run(trials.link_scene(seed, label, WEAK_SNR_DB, 0.5)).names.values())
        right[label].append(len(names) == 1 and set(names[0]) == {label})
        failures += (
            []
            if right[label][-1]
            else [{"seed": seed, "truth": label, "alerts": [each[0] for each in names]}]
        )
    return {
        "scenes": count * len(right),
        "share_right": fmean(_shares(right).values()),
        "by_family": _shares(right),
        "failures": failures,
    }


def false_alarms(bench: Bench, count: int, scene_s: float = BACKGROUND_SCENE_S) -> Figures:
    """How many alerts in `count` different backgrounds of 10 s at 20 MS/s?"""
    alerts, bursts = [], 0
    for (seed,) in bench.cases(count):
        outcome = bench.run(trials.background_scene(seed, scene_s))
        alerts += [
            {"seed": seed, "label": alert.label, "evidence": alert.evidence} for alert in outcome.starts
        ]
        bursts += len(outcome.detections)
    hours = count * scene_s / 3600
    return {
        "hours": hours,
        "bursts": bursts,
        "alerts": alerts,
        "per_hour_95_percent_bound": poisson_upper_bound(len(alerts)) / hours,
    }


def _third_hop_s(scene: Scene) -> float:
    """When the third stay on a channel in the band is over."""
    packets = trials.whole_packets(scene)
    strongest_db = max(each.snr_db or 0 for each in packets)
    ends_s: list[float] = []
    for before, packet in itertools.pairwise(
        [None, *(each for each in packets if (each.snr_db or 0) > strongest_db - 8)]
    ):
        assert packet
        stays = (
            before
            and abs(packet.center_hz - before.center_hz) < 1e5
            and packet.time_s - ends_s[-1] < max(6e-3, before.duration_s)
        )
        ends_s[len(ends_s) - bool(stays) :] = [packet.time_s + packet.duration_s]
    return ends_s[2] if len(ends_s) > 2 else math.inf


def latency(bench: Bench, count: int) -> Figures:
    """How soon after a link at 0 dB comes on is it named? `count` scenes for each family."""
    labels = (*CONTROL_LINKS, "dji_video", "analog_video", "dji_droneid")
    delays_s: dict[str, list[float]] = {label: [] for label in labels}
    in_time: dict[str, list[bool]] = {label: [] for label in labels}
    for seed, label in bench.cases(count, labels):
        scene = trials.link_scene(seed, label, 0, 0.8, start_s=_SWITCH_ON_S)
        outcome = bench.run(scene)
        alert = next((alert for alert in outcome.starts if alert.label == label), None)
        known_s = outcome.known_s.get(alert.id, 0.8) if alert else math.inf
        if label == "dji_droneid":
            first_s = trials.whole_packets(scene)[0].time_s
            delays_s[label].append(known_s - first_s if alert else math.inf)
            in_time[label].append(alert is not None and alert.time_s < first_s + 1e-3)
        else:
            delays_s[label].append(known_s - _SWITCH_ON_S)
            hops_s = _third_hop_s(scene) if label in CONTROL_LINKS else 0
            in_time[label].append(
                alert is not None and (known_s <= _SWITCH_ON_S + DEADLINE_S or alert.time_s <= hops_s)
            )

    def percentile_s(values: list[float], share: float) -> float | None:
        value = sorted(values)[math.ceil(share * len(values)) - 1]
        return value if math.isfinite(value) else None

    links = [label for label in labels if label != "dji_droneid"]
    return {
        "scenes": count * len(labels),
        "share_in_time": fmean(each for label in links for each in in_time[label]),
        "p95_s": percentile_s([each for label in links for each in delays_s[label]], 0.95),
        "by_family": _shares(in_time),
        "median_s_by_family": {label: percentile_s(each, 0.5) for label, each in delays_s.items()},
        "p95_s_by_family": {label: percentile_s(each, 0.95) for label, each in delays_s.items()},
    }


def crowd(bench: Bench, count: int) -> Figures:
    """Are three links in 50% Wi-Fi, two of one family, each reported once? `count` scenes."""
    failures = []
    for (seed,) in bench.cases(count):
        scene, labels = trials.crowd_scene(seed)
        said = sorted(names[-1] for names in bench.run(scene).names.values())
        failures += (
            [{"seed": seed, "truth": sorted(labels), "alerts": said}] if said != sorted(labels) else []
        )
    return {"scenes": count, "share_right": 1 - len(failures) / count, "failures": failures}


def strangers(bench: Bench, count: int) -> Figures:
    """Is a hopper that the model does not know given another family's name? `count` scenes of each.

    The strangers are the families missing from the model's card, or else links that no link file describes.
    """
    labels = [label for label in CONTROL_LINKS if label not in bench.card.drone_labels] or [UNKNOWN_LINK]
    misnamed: dict[str, list[bool]] = {label: [] for label in labels}
    noticed, failures = [], []
    for seed, label in bench.cases(count, labels):
        snr_db = np.random.default_rng([seed, 14]).uniform(-10, 25)
        outcome = bench.run(trials.link_scene(seed, label, snr_db, 1.0, traffic=0.5))
        names = {name for each in outcome.names.values() for name in each}
        misnamed[label].append(bool(names - {UNKNOWN_LINK}))
        noticed.append(UNKNOWN_LINK in names)
        failures += [{"seed": seed, "truth": label, "alerts": sorted(names)}] if misnamed[label][-1] else []
    return {
        "scenes": len(noticed),
        "share_misnamed": len(failures) / len(noticed),
        "share_unknown_link": fmean(noticed),
        "by_family": _shares(misnamed),
        "failures": failures,
    }


def confidence(bench: Bench, count: int) -> Figures:
    """Are alerts right as often as their confidence says? `count` scenes of each family and of strangers."""
    confidences, right = [], []
    for seed, label in bench.cases(count, (*CONTROL_LINKS, UNKNOWN_LINK, "dji_video")):
        snr_db = np.random.default_rng([seed, 15]).uniform(-20, 20)
        for alert in bench.run(trials.link_scene(seed, label, snr_db, 0.5, traffic=0.5)).starts:
            confidences.append(alert.confidence)
            right.append(alert.label == label)
    return {
        "alerts": len(right),
        "share_right": fmean(right or [0]),
        "mean_confidence": fmean(confidences or [0]),
        "calibration_error": calibration_error(confidences, right),
    }


# Each with the count behind the published figures.
TARGETS: dict[str, tuple[Callable[[Bench, int], Figures], int]] = {
    "naming": (naming, 10),
    "weak": (weak, 40),
    "false-alarms": (false_alarms, 360),
    "latency": (latency, 20),
    "crowd": (crowd, 100),
    "strangers": (strangers, 100),
    "confidence": (confidence, 20),
}
