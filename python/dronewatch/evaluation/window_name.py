# SPDX-License-Identifier: GPL-3.0-or-later
"""A forced choice for a window too short to alert on: which control link is in it, if any."""

import math
from collections.abc import Sequence

from dronewatch.evaluation.trials import NO_DRONE
from dronewatch.events import Detection
from dronewatch.inference.card import ModelCard
from dronewatch.labels import CONTROL_LINKS
from dronewatch.links.family import load_families
from dronewatch.tracking.bursts import BurstTracker
from dronewatch.tracking.packets import Packet
from dronewatch.tracking.patterns import hop_patterns

_CHANCE_BELIEF = 0.2  # what the network gives a family on bursts that merely look like it
_BEST_BURSTS = 2
_GRID_WEIGHT = 0.5
_GRID_OFFSET = 4.0
_LEAST_SCORE = 2.5


def family_scores(detections: Sequence[Detection], card: ModelCard) -> dict[str, float]:
    """Each family's few likeliest bursts, plus whatever grid the tracker could fit to them."""
    tracker = BurstTracker(card)
    for detection in detections:
        tracker.add(detection)
    tracker.finish()
    scores, packets = {}, [Packet.of(each) for each in detections]
    for label in CONTROL_LINKS:
        patterns = hop_patterns([load_families()[label]])
        fitting = (each.detection for each in packets if any(pattern.admits(each) for pattern in patterns))
        beliefs = sorted((each.probabilities.get(label, 0.0) for each in fitting), reverse=True)
        odds = [
            math.log(belief / (1.01 - belief) / _CHANCE_BELIEF * (1 - _CHANCE_BELIEF))
            for belief in beliefs[:_BEST_BURSTS]
            if belief > _CHANCE_BELIEF
        ]
        scores[label] = sum(odds) + _GRID_WEIGHT * max(tracker.hoppers.best.get(label, 0.0) - _GRID_OFFSET, 0)
    return scores


def name_window(detections: Sequence[Detection], card: ModelCard) -> str:
    if card.framer != "burst":
        drones = [each.label for each in detections if each.label in card.drone_labels]
        return max(drones, key=drones.count, default=NO_DRONE)
    scores = family_scores(detections, card) | {NO_DRONE: _LEAST_SCORE}
    return max(scores, key=scores.__getitem__)
