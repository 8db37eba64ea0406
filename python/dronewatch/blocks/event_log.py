# SPDX-License-Identifier: GPL-3.0-or-later
"""The event log block."""

from pathlib import Path

from dronewatch.blocks.event_block import EventListener
from dronewatch.blocks.messages import EVENTS
from dronewatch.outputs.json_lines import EventLog
from dronewatch.reports import Event


class event_log(EventListener):
    """Appends the events on its `events` port to a file of JSON lines; bursts only if asked."""

    def __init__(self, path: Path | str, bursts: bool = False) -> None:
        log = EventLog(Path(path), bursts)
        super().__init__("event_log", EVENTS)
        self._log = log

    def handle(self, events: list[Event]) -> None:
        self._log.write(events)
