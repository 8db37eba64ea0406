# SPDX-License-Identifier: GPL-3.0-or-later
"""What the sensor knows now: its open alerts, its health and a short history."""

import heapq
import json
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any

from dronewatch.events import Alert, Detection, Progress
from dronewatch.outputs.json_lines import json_line
from dronewatch.outputs.sensor import utc_text
from dronewatch.outputs.wording import ADVICE, DEAFENING, advice
from dronewatch.reports import Event, Health, Summary

STATE_VERSION = 1
MAX_LISTED_ALERTS = 100
MAX_HISTORY = 100  # of ended alerts, and again of changes in health, so that neither crowds the other out
STALL_S = 5.0
START_S = 30.0
_IMPAIRMENTS = ADVICE.keys() - DEAFENING  # so a problem that nothing describes counts as deafness
_STALLED = {"name": "stalled", "text": "no samples are being examined. Check the radio and the monitor's log"}


def _keys(event: Event) -> dict[str, Any]:
    return {key: value for key, value in json.loads(json_line(event)).items() if key != "version"}


class Board:
    """Written by the monitor's thread and read by the server's. A stored entry is never changed."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self.started_at = utc_text()
        self._deaf_after_s = clock() + START_S
        self._time_s: float | None = None
        self._stopped = False
        self._active: dict[int, dict[str, Any]] = {}
        self._ended: deque[dict[str, Any]] = deque(maxlen=MAX_HISTORY)
        self._changes: deque[dict[str, Any]] = deque(maxlen=MAX_HISTORY)
        self._health: dict[str, Any] | None = None
        self._bursts: Counter[str] = Counter()

    def write(self, events: Sequence[Event]) -> None:
        with self._lock:
            for event in events:
                if isinstance(event, Detection):
                    self._bursts[event.label] += 1
                elif isinstance(event, Progress):
                    if self._time_s is None or event.time_s > self._time_s:
                        self._time_s, self._deaf_after_s = float(event.time_s), self._clock() + STALL_S
                elif isinstance(event, Alert):
                    self._note_alert(event)
                elif isinstance(event, Health):
                    self._note_health(event)
                elif isinstance(event, Summary):
                    self._stopped = True

    def state(self) -> dict[str, Any]:
        with self._lock:
            status, problems = self._status()
            active, history = list(self._active.values()), [*self._ended, *self._changes]
            state = {
                "version": STATE_VERSION,
                "status": status,
                "problems": problems,
                "started_at": self.started_at,
                "now": utc_text(),
                "time_s": self._time_s,
                "health": self._health,
                "bursts": dict(self._bursts.most_common()),
            }
        return state | {
            "alert_count": len(active),
            "alerts": heapq.nlargest(
                MAX_LISTED_ALERTS, active, key=lambda alert: (alert["severity"] == "high", alert["id"])
            ),
            "history": sorted(history, key=lambda entry: entry["logged_at"])[::-1],
        }

    def _status(self) -> tuple[str, list[dict[str, str]]]:
        names = self._health["problems"] if self._health else []
        problems = [{"name": name, "text": advice(name)} for name in names]
        if self._stopped:
            return "stopped", problems
        if not _IMPAIRMENTS.issuperset(names):
            return "deaf", problems
        if self._clock() > self._deaf_after_s:
            return "deaf", [_STALLED, *problems]
        if self._time_s is None:
            return "starting", problems
        return "impaired" if problems else "listening", problems

    def _note_alert(self, alert: Alert) -> None:
        now, before = utc_text(), self._active.pop(alert.id, None)
        entry = _keys(alert) | {"started_at": before["started_at"] if before else now, "logged_at": now}
        if alert.state == "end":
            self._ended.append(entry)
        else:
            self._active[alert.id] = entry

    def _note_health(self, health: Health) -> None:
        before, self._health = self._health, _keys(health)
        if self._health["problems"] != (before["problems"] if before else []):
            self._changes.append({"type": "health", "problems": health.problems, "logged_at": utc_text()})
