# SPDX-License-Identifier: GPL-3.0-or-later
"""Alerts on links with no fixed grid, where many bursts that the network names alike are the evidence."""

from collections import deque
from collections.abc import Callable
from statistics import fmean, median

from dronewatch.events import Detection
from dronewatch.tracking.book import AlertBook, Sighting
from dronewatch.tracking.packets import STAYING_SHARE, staying_put

_MEMORY_S = 1.0
_HOLD_S = 2.0
_REPORT_S = 0.2
_SURE = 0.9
_LEAST_VOTES, _LEAST_CHANNELS = 16, 3


def sighting_of(
    label: str, votes: list[Detection], center_hz: float, bandwidth_hz: float, evidence: str
) -> Sighting:
    confidence = min(fmean(vote.probabilities[label] for vote in votes), 0.99)
    snr_db = median(vote.snr_db for vote in votes)
    return Sighting(label, confidence, votes[-1].time_s, center_hz, bandwidth_hz, snr_db, evidence, _HOLD_S)


def spanning_sighting(label: str, votes: list[Detection], peer_count: int) -> Sighting:
    """Over all the channels of the votes."""
    low_hz = min(each.center_hz - each.bandwidth_hz / 2 for each in votes)
    high_hz = max(each.center_hz + each.bandwidth_hz / 2 for each in votes)
    evidence = (
        f"{len(votes)} of {peer_count} bursts of {median(each.duration_s for each in votes) * 1e3:.2f} ms by "
        f"{median(each.bandwidth_hz for each in votes) / 1e6:.2f} MHz match the model's {label}"
    )
    return sighting_of(label, votes, (low_hz + high_hz) / 2, high_hz - low_hz, evidence)


def is_as_wide(one: Detection | Sighting, other: Detection) -> bool:
    return 0.75 < one.bandwidth_hz / other.bandwidth_hz < 1.33


def is_as_long(one: Detection, other: Detection) -> bool:
    return 0.8 < one.duration_s / other.duration_s < 1.25


class VoteTracker:
    """A hopper whose link file gives no grid. Its key in the book is the label."""

    def __init__(self, book: AlertBook, label: str, is_explained: Callable[[], bool]) -> None:
        self._book, self._label, self._is_explained = book, label, is_explained
        self._recent: deque[Detection] = deque(maxlen=400)

    def add(self, detection: Detection) -> None:
        self._recent.append(detection)
        if self._is_vote(detection) and not self._is_explained():
            self._weigh(detection)

    def _is_vote(self, detection: Detection) -> bool:
        return detection.label == self._label and detection.confidence > _SURE

    def _weigh(self, latest: Detection) -> None:
        if self._label in self._book and latest.time_s - self._book.latest(self._label).time_s < _REPORT_S:
            return
        # A few look-alikes among many bursts of one shape are the network's mistakes.
        peers = [
            each
            for each in self._recent
            if each.time_s > latest.time_s - _MEMORY_S
            and is_as_wide(each, latest)
            and is_as_long(each, latest)
        ]
        votes = [each for each in peers if self._is_vote(each)]
        if len(votes) < max(_LEAST_VOTES, 0.4 * len(peers)):
            return
        channels = {round(each.center_hz / latest.bandwidth_hz) for each in votes}
        if len(channels) >= _LEAST_CHANNELS and staying_put(votes) <= STAYING_SHARE * len(votes):
            self._book.report(self._label, spanning_sighting(self._label, votes, len(peers)))
