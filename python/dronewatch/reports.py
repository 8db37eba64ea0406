# SPDX-License-Identifier: GPL-3.0-or-later
"""What the monitor says about itself, and the public form of every event."""

from dataclasses import dataclass, fields, replace
from typing import Any

from dronewatch.events import Alert, Detection, Finding, Progress


@dataclass(frozen=True, slots=True)
class Health:
    """The state of the input at `time_s`. Counts are totals since the start, bands together.

    `problems` holds any of `no_signal`, `low_gain`, `clipping`, `non_finite` and `lost_samples`, and when
    live also `overload`, `starting`, `stalled` and `unplugged`. The fields from `shed` on are only for then.
    """

    time_s: float
    problems: tuple[str, ...]
    clipped: int
    non_finite: int
    lost: int
    noise_floor_db: float | None = None
    shed: int = 0  # samples thrown away because the computer was behind
    overflows: int = 0
    reopened: int = 0
    band_coverage: float | None = None  # share of the watched bands that is heard at one moment
    time_coverage: float | None = None  # share of the last seconds whose samples were examined
    centers_hz: tuple[float, ...] = ()  # what is being listened to; empty while nothing is
    bandwidth_hz: float | None = None  # around each centre
    detail: str = ""  # why the radio is silent

    def deaf(self, problem: str, detail: str) -> "Health":
        """The same totals, while no samples come."""
        nothing = replace(self, noise_floor_db=None, band_coverage=0.0, time_coverage=0.0)
        return replace(nothing, problems=(problem,), detail=detail)


INITIAL_HEALTH = Health(time_s=0.0, problems=(), clipped=0, non_finite=0, lost=0)


@dataclass(frozen=True, slots=True)
class Summary:
    """The last event of a run. `alerts` counts emitters; `complete` is false after an interrupt."""

    samples: int
    dropped: int
    bursts: int
    alerts: int
    duration_s: float
    clipped: int
    non_finite: int
    lost: int
    labels: dict[str, int]
    provider: str
    complete: bool
    shed: int = 0


Event = Detection | Progress | Alert | Health | Summary
EVENT_TYPES: dict[str, type[Event]] = {
    "burst": Detection,
    "progress": Progress,
    "alert": Alert,
    "health": Health,
    "summary": Summary,
}
_TYPE_NAMES = {kind: name for name, kind in EVENT_TYPES.items()}


def _attributes(instance: Event | Finding) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def event_to_dict(event: Event) -> dict[str, Any]:
    """The keys of the event's JSON line and PMT message."""
    result = {"type": _TYPE_NAMES[type(event)], **_attributes(event)}
    if isinstance(event, Detection):
        result["findings"] = [_attributes(finding) for finding in event.findings]
    if isinstance(event, Alert) and not event.identity:
        del result["identity"]
    return result


def event_from_dict(keys: dict[str, Any]) -> Event:
    """Keys that the event does not have are ignored, since more may be added."""
    kind = EVENT_TYPES[keys["type"]]
    known = {field.name: keys[field.name] for field in fields(kind) if field.name in keys}
    if "findings" in known:
        known["findings"] = tuple(Finding(**finding) for finding in known["findings"])
    for name in known.keys() & {"problems", "centers_hz"}:
        known[name] = tuple(known[name])
    return kind(**known)
