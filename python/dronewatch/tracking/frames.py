# SPDX-License-Identifier: GPL-3.0-or-later
"""Turns the verdicts of a frame model into alerts: k of the last n frames must agree."""

import math
from collections import deque
from statistics import fmean

from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection, Progress
from dronewatch.inference.card import ModelCard
from dronewatch.tracking.book import AlertBook, Sighting

# One Wi-Fi packet spans several short frames, which err together, so a vote must span several packets.
AGREEING = 12
WINDOW = 16
HOLD_S = 1.0

_Band = tuple[float, float]  # centre and width


class FrameTracker:
    """One alert for each drone label in each band, with the band's centre and width.

    An alert ends once its frames have not agreed for `hold_s`, or for `window` frames if that is longer.
    A clip that ends before `window` frames needs the same share of the frames that it has.
    """

    def __init__(
        self, card: ModelCard, agreeing: int = AGREEING, window: int = WINDOW, hold_s: float = HOLD_S
    ) -> None:
        if not 1 <= agreeing <= window:
            raise InputError(f"{agreeing} of {window} frames cannot agree: choose from 1 to {window} of them")
        if not hold_s > 0:
            raise InputError("the hold time must be more than 0 s")
        self._card, self._agreeing, self._window, self._hold_s = card, agreeing, window, hold_s
        self._recent: dict[_Band, deque[Detection]] = {}
        self._book = AlertBook()
        self._frames_seen = 0
        self._first_s = math.inf
        self._heard_until_s = 0.0

    def add(self, detection: Detection) -> None:
        """Take the next frame. Frames come in order of time."""
        self._move_to(detection.time_s)
        self._frames_seen += 1
        band = (detection.center_hz, detection.bandwidth_hz)
        frames = self._recent.setdefault(band, deque(maxlen=self._window))
        frames.append(detection)
        while detection.time_s - frames[0].time_s > self._memory_s(detection):
            frames.popleft()
        self._weigh(band, detection.label, self._agreeing)

    def advance(self, progress: Progress) -> list[Alert]:
        self._move_to(progress.time_s)
        return self._book.take()

    def finish(self) -> list[Alert]:
        """The stream has ended, and with it every alert."""
        for band, frames in self._recent.items():
            # A long stream from which a gate passed few frames is no short clip.
            is_short = self._book.now_s - self._first_s <= self._memory_s(frames[-1])
            if is_short and self._frames_seen < self._window:
                for label in self._card.drone_labels:
                    self._weigh(band, label, math.ceil(self._agreeing * len(frames) / self._window))
        self._move_to(self._heard_until_s)
        self._book.end_all()
        self._recent.clear()
        return self._book.take()

    def _memory_s(self, frame: Detection) -> float:
        return max(self._hold_s, self._window * frame.duration_s)

    def _move_to(self, time_s: float) -> None:
        self._first_s = min(self._first_s, time_s)
        self._book.expire(time_s)

    def _weigh(self, band: _Band, label: str, needed: int) -> None:
        votes = [frame for frame in self._recent[band] if frame.label == label]
        if label not in self._card.drone_labels or len(votes) < needed:
            return
        last = votes[-1]
        self._heard_until_s = last.time_s + last.duration_s
        sighting = Sighting(
            label,
            fmean(vote.confidence for vote in votes),
            last.time_s,
            *band,
            fmean(vote.snr_db for vote in votes),
            f"{len(votes)} of {len(self._recent[band])} frames by {self._card.architecture}",
            last.duration_s + self._memory_s(last),
        )
        self._book.report((band, label), sighting)
