# SPDX-License-Identifier: GPL-3.0-or-later
"""Turns the alerts of an empty site into a proposed ignore list."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from dronewatch.events import Alert
from dronewatch.outputs.ignore import NAMED_LINKS, REACH_HZ
from dronewatch.outputs.output import Output
from dronewatch.outputs.wording import counted, printable
from dronewatch.reports import Event, Health, Summary
from dronewatch.units import format_hz


@dataclass
class _Emitter:
    latest: Alert
    start_s: float
    low_hz: float = math.inf
    high_hz: float = -math.inf

    @property
    def name(self) -> tuple[str, str] | None:
        identity = self.latest.identity
        return next(((key, str(identity[key])) for key in ("serial", "address") if key in identity), None)


class Survey(Output):
    """With `offsets`, the centre is not known, so no rule can state a frequency."""

    def __init__(self, offsets: bool = False) -> None:
        self._offsets = offsets
        self._emitters: dict[int, _Emitter] = {}
        self._problems: set[str] = set()
        self._duration_s = 0.0

    def write(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, Alert):
                emitter = self._emitters.setdefault(event.id, _Emitter(event, event.time_s))
                emitter.latest = event
                reach_hz = max(event.bandwidth_hz / 2, REACH_HZ)  # a centre wanders within its band
                emitter.low_hz = min(emitter.low_hz, event.center_hz - reach_hz)
                emitter.high_hz = max(emitter.high_hz, event.center_hz + reach_hz)
            elif isinstance(event, Health):
                self._problems.update(event.problems)
            elif isinstance(event, Summary):
                self._duration_s = event.duration_s

    def proposal(self) -> str:
        """TOML for the end of a site file."""
        lines = [f"# {counted(len(self._emitters), 'alert')} in {self._duration_s:.4g} s of listening."]
        if self._problems:
            lines.append(f"# Emitters may be missing: the input had {', '.join(sorted(self._problems))}.")
        lines.append(
            "# Keep a rule only if you know its emitter." if self._emitters else "# Nothing to ignore."
        )
        for group in self._groups():
            lines += ["", *self._rule(group)]
        return "\n".join(lines) + "\n"

    def _groups(self) -> list[list[_Emitter]]:
        """Those of one name, or without any and of one label at frequencies that touch."""
        groups: dict[object, list[list[_Emitter]]] = {}
        for emitter in sorted(self._emitters.values(), key=lambda each: each.low_hz):
            alike = groups.setdefault(emitter.name or emitter.latest.label, [])
            if alike and (emitter.name or emitter.low_hz <= _band_hz(alike[-1])[1]):
                alike[-1].append(emitter)
            else:
                alike.append([emitter])
        return [group for alike in groups.values() for group in alike]

    def _rule(self, group: list[_Emitter]) -> list[str]:
        name, alert = group[0].name, group[0].latest
        keys = dict([name]) if name else {"label": alert.label}
        if not name and not self._offsets:
            keys["frequency"] = "..".join(format_hz(round(edge_hz, -5)) for edge_hz in _band_hz(group))
        open_s = sum(each.latest.time_s - each.start_s for each in group)
        what = " ".join(str(alert.identity[key]) for key in ("vendor", "model") if key in alert.identity)
        keys["note"] = f"{what or alert.label}: {counted(len(group), 'alert')}, open for {open_s:.3g} s"
        lines = ["[[ignore]]", *(f"{key} = {_toml(text)}" for key, text in keys.items())]
        if not name and (self._offsets or alert.label in NAMED_LINKS):
            return [
                "# Left out, since it would hide every drone of this kind:",
                *(f"# {line}" for line in lines),
            ]
        return lines


def _band_hz(group: list[_Emitter]) -> tuple[float, float]:
    return min(each.low_hz for each in group), max(each.high_hz for each in group)


def _toml(text: str) -> str:
    return json.dumps(printable(text), ensure_ascii=False)
