# SPDX-License-Identifier: GPL-3.0-or-later
"""One run of the monitor, reduced to what the scores need."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from dronewatch.events import Alert, Detection, Progress
from dronewatch.reports import Event
from dronewatch.stream import SampleStream


@dataclass
class Outcome:
    """By alert: `names` has every label that it bore, and `known_s` the signal time at which it came out."""

    detections: list[Detection] = field(default_factory=list)
    starts: list[Alert] = field(default_factory=list)
    names: dict[int, list[str]] = field(default_factory=dict)
    known_s: dict[int, float] = field(default_factory=dict)

    @classmethod
    def of(cls, events: Iterable[Event]) -> "Outcome":
        outcome = cls()
        for event in events:
            if isinstance(event, Detection):
                outcome.detections.append(event)
            elif isinstance(event, Alert):
                outcome.starts += [event] if event.state == "start" else []
                outcome.names.setdefault(event.id, []).append(event.label)
            elif isinstance(event, Progress):
                for alert in outcome.starts:
                    outcome.known_s.setdefault(alert.id, event.time_s)
        return outcome

    @property
    def labels(self) -> list[str]:
        """The label with which each alert started."""
        return [alert.label for alert in self.starts]


Runner = Callable[[SampleStream], Outcome]
