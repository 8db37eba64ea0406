# SPDX-License-Identifier: GPL-3.0-or-later
"""Alerts on DJI's video, which keeps to one channel and follows no fixed grid."""

import math
from collections import deque
from collections.abc import Hashable
from statistics import median

from dronewatch.events import Detection
from dronewatch.tracking.book import AlertBook, Sighting
from dronewatch.tracking.votes import sighting_of

_MEMORY_S = 1.0
_REPORT_S = 0.2
_SURE = 0.9
_MOST_WEIGHT = 4.0  # log odds that one burst can add


def _log_odds(detection: Detection, label: str) -> float:
    belief = min(max(detection.probabilities.get(label, 0.0), 1e-6), 1 - 1e-6)
    return max(min(math.log(belief / (1 - belief)), _MOST_WEIGHT), -_MOST_WEIGHT)


def _same_channel(one: Detection | Sighting, other: Detection | Sighting) -> bool:
    """Whether the narrower lies mostly within the wider."""
    return abs(one.center_hz - other.center_hz) < max(one.bandwidth_hz, other.bandwidth_hz) / 2


class VideoTracker:
    """DJI's video: wide OFDM bursts on one channel. LTE on that channel outvotes it, and Wi-Fi may share it."""

    LABEL = "dji_video"
    _NARROWEST_HZ = 4e6
    _LEAST_ODDS = 22.0
    _LEAST_ODDS_OF_A_CLIP = 7.0

    def __init__(self, book: AlertBook) -> None:
        self._book = book
        self._recent: deque[Detection] = deque(maxlen=160)
        self._keys: list[Hashable] = []

    def add(self, detection: Detection) -> None:
        if detection.bandwidth_hz < self._NARROWEST_HZ or detection.probabilities.get("wifi", 0.0) > _SURE:
            return
        self._recent.append(detection)
        if detection.label == self.LABEL:
            self._weigh(detection, self._LEAST_ODDS)

    def finish_clip(self) -> None:
        """A clip of a few milliseconds holds only a burst or two."""
        for detection in self._recent:
            if detection.label == self.LABEL:
                self._weigh(detection, self._LEAST_ODDS_OF_A_CLIP)

    def _weigh(self, latest: Detection, least_odds: float) -> None:
        self._keys = [key for key in self._keys if key in self._book]
        key = next((key for key in self._keys if self._continues(self._book.latest(key), latest)), None)
        if key and latest.time_s - self._book.latest(key).time_s < _REPORT_S:
            return
        peers = [
            each
            for each in self._recent
            if each.time_s > latest.time_s - _MEMORY_S and _same_channel(each, latest)
        ]
        votes = [each for each in peers if each.label == self.LABEL]
        odds = sum(_log_odds(each, self.LABEL) for each in peers if each.label in (self.LABEL, "lte"))
        airtime_s = sum(each.duration_s for each in peers)
        belief = sum(each.duration_s * each.probabilities[self.LABEL] for each in peers) / airtime_s
        if odds < (least_odds / 2 if key else least_odds) or belief < 0.6:
            return
        center_hz, bandwidth_hz = (
            median(each.center_hz for each in votes),
            median(each.bandwidth_hz for each in votes),
        )
        evidence = (
            f"{len(votes)} OFDM bursts of {median(each.duration_s for each in votes) * 1e3:.2f} ms, "
            f"{bandwidth_hz / 1e6:.1f} MHz wide on one channel, unlike Wi-Fi or LTE"
        )
        if not key:
            self._keys.append(key := object())
        self._book.report(key, sighting_of(self.LABEL, votes, center_hz, bandwidth_hz, evidence))

    @staticmethod
    def _continues(known: Sighting, latest: Detection) -> bool:
        """On the same channel, or so much weaker as to be the known one's image or splatter."""
        return _same_channel(known, latest) or known.snr_db > latest.snr_db + 22
