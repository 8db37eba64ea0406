# SPDX-License-Identifier: GPL-3.0-or-later
"""The ignore list: takes alerts out of the events before any output sees them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dronewatch.errors import InputError
from dronewatch.events import Alert, Progress
from dronewatch.labels import DECODED_LINKS
from dronewatch.outputs.wording import DEAFENING
from dronewatch.reports import Event, Health, Summary
from dronewatch.units import check_center, parse_hz

RULE_KEYS = ("label", "frequency", "serial", "address", "note")
NAMED_LINKS = ("dji_droneid", *DECODED_LINKS)
REACH_HZ = 1e6  # of a rule that gives a single frequency
NAMING_S = 2.0  # how long an alert may wait for its serial: three DroneID bursts


def names(alert: Alert) -> dict[str, set[str]]:
    """What the alert's emitter calls itself, by the key of a rule."""
    found = {
        "serial": [alert.identity.get("serial"), alert.identity.get("remote_id_serial")],
        "address": [alert.identity.get("address")],
    }
    return {key: {_plain(key, str(name)) for name in known if name} for key, known in found.items()}


def _plain(key: str, name: str) -> str:
    return (name.replace("-", ":") if key == "address" else name).strip().casefold()


@dataclass(frozen=True)
class Rule:
    """Matches an alert that fits all that it states."""

    label: str | None = None
    band_hz: tuple[float, float] = (-math.inf, math.inf)
    names: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_keys(cls, keys: Mapping[str, str]) -> "Rule":
        stated = {key: text.strip() for key, text in keys.items() if key != "note"}
        if not stated or not all(stated.values()):
            raise InputError(
                "a rule needs a label, a frequency, a serial or an address, and none may be empty"
            )
        rule = cls(
            stated.get("label"),
            names={key: _plain(key, stated[key]) for key in ("serial", "address") if key in stated},
        )
        if "frequency" not in stated:
            return rule
        edges_hz = sorted(check_center(parse_hz(text)) for text in stated["frequency"].split("..", 1))
        reach_hz = REACH_HZ if len(edges_hz) == 1 else 0.0
        return replace(rule, band_hz=(edges_hz[0] - reach_hz, edges_hz[-1] + reach_hz))

    def matches(self, alert: Alert) -> bool | None:
        """None if that turns on a name which may yet be decoded."""
        if self.label not in (None, alert.label) or not self.band_hz[0] <= alert.center_hz <= self.band_hz[1]:
            return False
        known = names(alert)
        if any(known[key] and name not in known[key] for key, name in self.names.items()):
            return False
        if all(known[key] for key in self.names):
            return True
        can_be_named = alert.label in (DECODED_LINKS if "address" in self.names else NAMED_LINKS)
        return None if can_be_named else False


def _has_waited_enough(alert: Alert, event: Event) -> bool:
    if isinstance(event, Health):  # signal time stands still while the radio is silent
        return not DEAFENING.isdisjoint(event.problems)
    return isinstance(event, Progress) and event.time_s - alert.time_s >= NAMING_S


class IgnoreList:
    """Whatever it takes out, each alert that passes has a start and an end."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._shown: dict[int, Alert] = {}
        self._held: dict[int, list[Alert]] = {}
        self._started = 0

    def sift(self, batches: Iterable[Sequence[Event]]) -> Iterator[list[Event]]:
        for events in batches:
            yield [passed for event in events for passed in self._pass(event)]

    def _pass(self, event: Event) -> Sequence[Event]:
        if isinstance(event, Alert):
            return self._judge(event)
        if isinstance(event, Summary):
            return [replace(event, alerts=self._started)]
        due = [key for key, held in self._held.items() if _has_waited_enough(held[0], event)]
        return [*(alert for key in due for alert in self._show(self._held.pop(key))), event]

    def _judge(self, alert: Alert) -> list[Alert]:
        verdicts = {rule.matches(alert) for rule in self._rules}
        if before := self._shown.pop(alert.id, None):
            # A drone that merely moves into an ignored band stays in view.
            if True in verdicts and (before.label, names(before)) != (alert.label, names(alert)):
                return [replace(before, state="end", time_s=alert.time_s, evidence="on the ignore list")]
            if alert.state != "end":
                self._shown[alert.id] = alert
            return [alert]
        story = [*self._held.pop(alert.id, ()), alert]
        if True in verdicts:
            return []
        if None in verdicts and alert.state != "end":
            self._held[alert.id] = story
            return []
        return self._show(story)

    def _show(self, story: list[Alert]) -> list[Alert]:
        first, last = story[0], story[-1]
        self._started += 1
        if last.state != "end":
            self._shown[last.id] = last
        return [replace(first, state="start"), *(story if first.state == "end" else story[1:])]
