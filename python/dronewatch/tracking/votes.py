# SPDX-License-Identifier: GPL-3.0-or-later
"""Alerts on links with no fixed grid, where many bursts that the network names alike are the evidence."""

import math
from collections import deque
from collections.abc import Callable, Hashable
from statistics import fmean, median

from dronewatch.events import Detection
from dronewatch.tracking.book import AlertBook, Sighting

_MEMORY_S = 1.0
_HOLD_S = 2.0
_REPORT_S = 0.2
_SURE = 0.9
_MOST_WEIGHT = 4.0  # log odds that one burst can add


def _log_odds(detection: Detection, label: str) -> float:
    belief = min(max(detection.probabilities.get(label, 0.0), 1e-6), 1 - 1e-6)
    return max(min(math.log(belief / (1 - belief)), _MOST_WEIGHT), -_MOST_WEIGHT)


def _sighting(
    label: str, votes: list[Detection], center_hz: float, bandwidth_hz: float, evidence: str
) -> Sighting:
    confidence = min(fmean(vote.probabilities[label] for vote in votes), 0.99)
    snr_db = median(vote.snr_db for vote in votes)
    return Sighting(label, confidence, votes[-1].time_s, center_hz, bandwidth_hz, snr_db, evidence, _HOLD_S)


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
        self._book.report(key, _sighting(self.LABEL, votes, center_hz, bandwidth_hz, evidence))

    @staticmethod
    def _continues(known: Sighting, latest: Detection) -> bool:
        """On the same channel, or so much weaker as to be the known one's image or splatter."""
        return _same_channel(known, latest) or known.snr_db > latest.snr_db + 22


class VoteTracker:
    """One label that needs no link file, such as a user's own. Its key in the book is the label."""

    def __init__(
        self,
        book: AlertBook,
        label: str,
        least_votes: int,
        least_channels: int = 1,
        is_explained: Callable[[], bool] = lambda: False,
    ) -> None:
        self._book, self._label, self._is_explained = book, label, is_explained
        self._least_votes, self._least_channels = least_votes, least_channels
        self._recent: deque[Detection] = deque(maxlen=400)

    def add(self, detection: Detection) -> None:
        self._recent.append(detection)
        if detection.label == self._label and detection.confidence > _SURE and not self._is_explained():
            self._weigh(detection, self._least_votes)

    def finish_clip(self) -> None:
        """A clip of a few milliseconds holds only a burst or two."""
        votes = [each for each in self._recent if each.label == self._label and each.confidence > _SURE]
        if votes and self._least_channels == 1:
            self._weigh(votes[-1], 1)

    def _weigh(self, latest: Detection, least_votes: int) -> None:
        if self._label in self._book and latest.time_s - self._book.latest(self._label).time_s < _REPORT_S:
            return
        # A few look-alikes among many bursts of one shape are the network's mistakes.
        peers = [
            each
            for each in self._recent
            if each.time_s > latest.time_s - _MEMORY_S
            and 0.75 < each.bandwidth_hz / latest.bandwidth_hz < 1.33
            and 0.8 < each.duration_s / latest.duration_s < 1.25
        ]
        votes = [each for each in peers if each.label == self._label and each.confidence > _SURE]
        channels = len({round(each.center_hz / latest.bandwidth_hz) for each in votes})
        if len(votes) < max(least_votes, 0.4 * len(peers)) or channels < self._least_channels:
            return
        low_hz = min(each.center_hz - each.bandwidth_hz / 2 for each in votes)
        high_hz = max(each.center_hz + each.bandwidth_hz / 2 for each in votes)
        evidence = (
            f"{len(votes)} of {len(peers)} bursts of {latest.duration_s * 1e3:.2f} ms by "
            f"{latest.bandwidth_hz / 1e6:.2f} MHz match the model's {self._label}"
        )
        self._book.report(
            self._label, _sighting(self._label, votes, (low_hz + high_hz) / 2, high_hz - low_hz, evidence)
        )
