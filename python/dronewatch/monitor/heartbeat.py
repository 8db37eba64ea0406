# SPDX-License-Identifier: GPL-3.0-or-later
"""Decides when a live run reports its health: on every change, and by the wall clock in between."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from dronewatch.reports import Event, Health

HEARTBEAT_S = 5.0


class Heartbeat:
    """`measure` gives the present health, from the last that the samples showed."""

    def __init__(
        self, measure: Callable[[Health], Health], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._measure, self._clock = measure, clock
        self._shown = self._sent = Health(0.0, (), 0, 0, 0)
        self._due_s = math.inf

    def weave(self, events: Sequence[Event]) -> list[Event]:
        """The events with the health reports that are due in their places. Call often, even with none."""
        woven: list[Event] = []
        for event in events:
            if isinstance(event, Health):
                # A scanner's floor moves at every retune, so a new floor alone waits for the next beat.
                is_first = self._due_s == math.inf or self._sent.noise_floor_db is None
                self._shown = event
                woven += self._report(is_first)
            else:
                woven.append(event)
        return woven + self._report(self._clock() >= self._due_s)

    def _report(self, is_due: bool) -> list[Event]:
        health = self._measure(self._shown)
        if not is_due and health.problems == self._sent.problems:
            return []
        self._sent = replace(health, time_s=max(health.time_s, self._sent.time_s))
        self._due_s = self._clock() + HEARTBEAT_S
        return [self._sent]
