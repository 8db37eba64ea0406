# SPDX-License-Identifier: GPL-3.0-or-later
"""Turns the verdicts of a frame model into alerts: k of the last n frames must agree."""

import itertools
import math
from collections import deque
from dataclasses import dataclass, replace
from statistics import fmean

from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection, Progress
from dronewatch.inference.card import ModelCard

# One Wi-Fi packet spans several short frames, which err together, so a vote must span several packets.
AGREEING = 12
WINDOW = 16
HOLD_S = 1.0
UPDATE_INTERVAL_S = 1.0
CONFIDENCE_STEP = 0.1
SNR_STEP_DB = 6.0

_Band = tuple[float, float]  # centre and width


@dataclass(slots=True)
class _Open:
    reported: Alert
    heard_until_s: float
    expires_s: float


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
        self._open: dict[tuple[_Band, str], _Open] = {}
        self._pending: list[Alert] = []
        self._ids = itertools.count(1)
        self._frames_seen = 0
        self._first_s = math.inf
        self._now_s = 0.0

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
        return self._take_pending()

    def finish(self) -> list[Alert]:
        """The stream has ended, and with it every alert."""
        for band, frames in self._recent.items():
            # A long stream from which a gate passed few frames is no short clip.
            is_short = self._now_s - self._first_s <= self._memory_s(frames[-1])
            if is_short and self._frames_seen < self._window:
                for label in self._card.drone_labels:
                    self._weigh(band, label, math.ceil(self._agreeing * len(frames) / self._window))
        for key, alert in list(self._open.items()):
            self._end(key, max(self._now_s, alert.heard_until_s))
        self._recent.clear()
        return self._take_pending()

    def _memory_s(self, frame: Detection) -> float:
        return max(self._hold_s, self._window * frame.duration_s)

    def _take_pending(self) -> list[Alert]:
        alerts, self._pending = self._pending, []
        return alerts

    def _move_to(self, time_s: float) -> None:
        self._first_s, self._now_s = min(self._first_s, time_s), max(self._now_s, time_s)
        expired = [(alert.expires_s, key) for key, alert in self._open.items() if alert.expires_s <= time_s]
        for expires_s, key in sorted(expired):
            self._end(key, expires_s)

    def _end(self, key: tuple[_Band, str], time_s: float) -> None:
        self._pending.append(replace(self._open.pop(key).reported, state="end", time_s=time_s))

    def _weigh(self, band: _Band, label: str, needed: int) -> None:
        if label not in self._card.drone_labels:
            return
        votes = [frame for frame in self._recent[band] if frame.label == label]
        if len(votes) < needed:
            return
        last, known = votes[-1], self._open.get((band, label))
        if known is None:
            reported = self._describe(next(self._ids), band, votes)
            self._pending.append(reported)
        else:
            reported = known.reported
            if last.time_s - reported.time_s >= UPDATE_INTERVAL_S:
                current = replace(self._describe(reported.id, band, votes), state="update")
                if _differ(current, reported):
                    self._pending.append(reported := current)
        heard_until_s = last.time_s + last.duration_s
        self._open[band, label] = _Open(reported, heard_until_s, heard_until_s + self._memory_s(last))

    def _describe(self, alert_id: int, band: _Band, votes: list[Detection]) -> Alert:
        return Alert(
            state="start",
            id=alert_id,
            label=votes[-1].label,
            severity="high",
            confidence=fmean(vote.confidence for vote in votes),
            time_s=votes[-1].time_s,
            center_hz=band[0],
            bandwidth_hz=band[1],
            snr_db=fmean(vote.snr_db for vote in votes),
            evidence=f"{len(votes)} of {len(self._recent[band])} frames by {self._card.architecture}",
        )


def _differ(first: Alert, second: Alert) -> bool:
    return (
        abs(first.confidence - second.confidence) >= CONFIDENCE_STEP
        or abs(first.snr_db - second.snr_db) >= SNR_STEP_DB
    )
