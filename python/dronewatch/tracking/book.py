# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps the open alerts, and decides when one has started, changed or ended."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, field

from dronewatch.events import Alert, Identity, Progress
from dronewatch.labels import UNKNOWN_LINK

UPDATE_INTERVAL_S = 1.0
CONFIDENCE_STEP = 0.1
SNR_STEP_DB = 6.0
_LONGEST_ABSENCE_S = 60.0  # ends an alert even if a scanning radio never came back to its band


@dataclass(frozen=True, slots=True)
class Sighting:
    """What is known of an emitter now. Its alert ends `hold_s` of listening after the last sighting."""

    label: str
    confidence: float
    time_s: float
    center_hz: float
    bandwidth_hz: float
    snr_db: float
    evidence: str
    hold_s: float
    identity: Identity = field(default_factory=dict)


@dataclass(slots=True)
class _Entry:
    reported: Alert
    latest: Sighting
    expires_s: float


def _alert(state: str, alert_id: int, sighting: Sighting, time_s: float) -> Alert:
    return Alert(
        state,  # type: ignore[arg-type]
        alert_id,
        sighting.label,
        "low" if sighting.label == UNKNOWN_LINK else "high",
        sighting.confidence,
        time_s,
        sighting.center_hz,
        sighting.bandwidth_hz,
        sighting.snr_db,
        sighting.evidence,
        dict(sighting.identity),
    )


def _is_news(sighting: Sighting, reported: Alert) -> bool:
    if sighting.label != reported.label or sighting.identity.keys() != reported.identity.keys():
        return True
    return sighting.time_s - reported.time_s >= UPDATE_INTERVAL_S and (
        sighting.identity != reported.identity
        or abs(sighting.confidence - reported.confidence) >= CONFIDENCE_STEP
        or abs(sighting.snr_db - reported.snr_db) >= SNR_STEP_DB
    )


class AlertBook:
    """One alert for each key, with a start, updates and an end."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._pending: list[Alert] = []
        self._ids = itertools.count(1)
        self._listened: list[Progress] = []
        self.now_s = 0.0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def latest(self, key: Hashable) -> Sighting:
        return self._entries[key].latest

    def report(self, key: Hashable, sighting: Sighting) -> None:
        entry = self._entries.get(key)
        if entry is None:
            self._pending.append(reported := _alert("start", next(self._ids), sighting, sighting.time_s))
        elif _is_news(sighting, reported := entry.reported):
            time_s = max(sighting.time_s, reported.time_s)
            self._pending.append(reported := _alert("update", reported.id, sighting, time_s))
        self._entries[key] = _Entry(reported, sighting, sighting.time_s + sighting.hold_s)

    def hand_over(self, key: Hashable, new_key: Hashable) -> None:
        """The alert goes on under another key."""
        self._entries[new_key] = self._entries.pop(key)

    def end(self, key: Hashable, time_s: float) -> None:
        entry = self._entries.pop(key)
        self._pending.append(
            _alert("end", entry.reported.id, entry.latest, max(time_s, entry.reported.time_s))
        )

    def listened(self, progress: Progress) -> None:
        """Time spent on other bands does not count as an emitter's silence."""
        # Bands that are heard together report one by one, so those of the step before still count.
        self._listened = [*(band for band in self._listened if band.time_s >= self.now_s), progress]

    def expire(self, time_s: float) -> None:
        """Move on to `time_s`, and end the alerts whose emitters have been silent for long enough."""
        elapsed_s, self.now_s = max(time_s - self.now_s, 0), max(time_s, self.now_s)
        for entry in self._entries.values():
            if not self._hears(entry.latest):
                entry.expires_s = min(entry.expires_s + elapsed_s, entry.latest.time_s + _LONGEST_ABSENCE_S)
        for key, entry in sorted(self._entries.items(), key=lambda item: item[1].expires_s):
            if entry.expires_s <= time_s:
                self.end(key, entry.expires_s)

    def end_all(self) -> None:
        for key, entry in list(self._entries.items()):
            self.end(key, max(self.now_s, entry.latest.time_s))

    def take(self) -> list[Alert]:
        """What has happened since the last call."""
        alerts, self._pending = self._pending, []
        return sorted(alerts, key=lambda alert: alert.time_s)

    def _hears(self, sighting: Sighting) -> bool:
        return not self._listened or any(
            abs(sighting.center_hz - band.center_hz) <= (band.bandwidth_hz + sighting.bandwidth_hz) / 2
            for band in self._listened
        )
