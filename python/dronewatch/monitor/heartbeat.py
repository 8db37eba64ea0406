# SPDX-License-Identifier: GPL-3.0-or-later
"""Decides when a live run reports its health: on every change, and by the wall clock in between."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from dronewatch.reports import INITIAL_HEALTH, Event, Health

HEARTBEAT_S = 5.0


class Heartbeat:
    """`refresh` brings a report's time and totals up to date, and `amend` adds what only the source knows.

    A scanner's floor moves at every retune, so with `is_scanning` a new floor alone waits for the next beat.
    """

    def __init__(
        self, refresh: Callable[[Health], Health], amend: Callable[[Health], Health], is_scanning: bool
    ) -> None:
        self._refresh, self._amend, self._is_scanning = refresh, amend, is_scanning
        self._shown = self._sent = INITIAL_HEALTH
        self._due_s = math.inf

    def weave(self, events: Sequence[Event]) -> list[Event]:
        """The events with the health reports that are due in their places. Call often, even with none."""
        woven: list[Event] = []
        for event in events:
            if isinstance(event, Health):
                self._shown = event
                woven += self._report(event, not self._is_scanning or self._due_s == math.inf)
            else:
                woven.append(event)
        return woven + self._report(self._refresh(self._shown), time.monotonic() >= self._due_s)

    def _report(self, shown: Health, is_due: bool) -> list[Event]:
        health = self._amend(shown)
        if not is_due and health.problems == self._sent.problems:
            return []
        totals = ("time_s", "clipped", "non_finite", "lost")  # a beat may have overtaken `shown`
        self._sent = replace(
            health, **{key: max(getattr(health, key), getattr(self._sent, key)) for key in totals}
        )
        self._due_s = time.monotonic() + HEARTBEAT_S
        return [self._sent]
