# SPDX-License-Identifier: GPL-3.0-or-later
"""Stamps events with the time and the sensor, and hands them to the destinations' couriers."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

from dronewatch.events import Alert, Detection, Progress
from dronewatch.outputs.delivery import Courier, Destination
from dronewatch.outputs.json_lines import EventLog, json_line
from dronewatch.outputs.output import Output
from dronewatch.outputs.sensor import Sensor
from dronewatch.reports import INITIAL_HEALTH, Event, Health, Summary

FAILED = "failed"  # the problem that is reported when a run ends in a fault


class Lane(IntEnum):
    NEWS = 0  # an alert starts or ends, the problems change, the run ends
    UPDATE = 1
    HEARTBEAT = 2
    BURST = 3


LANE_SIZES = (10_000, 10_000, 1_000, 50_000)


@dataclass(frozen=True, slots=True)
class Notice:
    """An event, with the state that it left behind: that stays right even if a backlog overflowed."""

    event: Event
    lane: Lane
    time: datetime
    sensor: Sensor
    sequence: int
    open_alerts: tuple[Alert, ...]
    problems: tuple[str, ...]

    def json(self, **extra: Any) -> str:
        return json_line(self.event, **self.sensor.stamp(self.time), sequence=self.sequence, **extra)


class NoticeDestination(Destination[Notice]):
    def wants(self, notice: Notice) -> bool:
        return notice.lane != Lane.BURST


class LogDestination(NoticeDestination):
    kind = "log"
    most_at_once = 2000

    def __init__(self, log: EventLog) -> None:
        self.name = f"The log {log.path}"
        self._log = log

    def wants(self, notice: Notice) -> bool:
        return True

    def send(self, items: Sequence[Notice]) -> None:
        stamp = self._log.stamp()
        self._log.append("".join(notice.json(**stamp) for notice in items))


class Dispatcher(Output):
    """`deadline_s` gives the monotonic time by which `close` must return."""

    def __init__(
        self,
        sensor: Sensor,
        destinations: Sequence[NoticeDestination],
        bursts: bool = False,
        deadline_s: Callable[[], float] = lambda: math.inf,
    ) -> None:
        self._sensor, self._destinations, self._deadline_s = sensor, destinations, deadline_s
        self._hidden = Progress if bursts else (Progress, Detection)
        self.couriers = [Courier(each, LANE_SIZES) for each in destinations]
        self._sequence = itertools.count(1)
        self._open: dict[int, Alert] = {}
        self._health = INITIAL_HEALTH
        self._has_summary = False

    def write(self, events: Sequence[Event]) -> None:
        now = datetime.now(UTC)
        for event in events:
            if isinstance(event, self._hidden):
                continue
            lane = self._follow(event)
            state = (tuple(self._open.values()), self._health.problems)
            notice = Notice(event, lane, now, self._sensor, next(self._sequence), *state)
            for destination, courier in zip(self._destinations, self.couriers, strict=True):
                if destination.wants(notice):
                    courier.put(notice, lane)

    def close(self) -> None:
        if not self._has_summary:
            self.write([replace(alert, state="end") for alert in self._open.values()])
            self.write([replace(self._health, problems=(*self._health.problems, FAILED))])
        for courier in self.couriers:
            courier.end()
        for courier in self.couriers:
            courier.join(self._deadline_s)

    def _follow(self, event: Event) -> Lane:
        if isinstance(event, Detection):
            return Lane.BURST
        if isinstance(event, Alert):
            self._open[event.id] = event
            if event.state == "end":
                del self._open[event.id]
            return Lane.UPDATE if event.state == "update" else Lane.NEWS
        if isinstance(event, Health):
            before, self._health = self._health, event
            return Lane.HEARTBEAT if before.problems == event.problems else Lane.NEWS
        self._has_summary = isinstance(event, Summary)
        return Lane.NEWS
