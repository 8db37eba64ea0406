# SPDX-License-Identifier: GPL-3.0-or-later
"""Events as strict JSON, one a line."""

import json
import math
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from dronewatch.errors import InputError
from dronewatch.events import Detection, Progress
from dronewatch.outputs.output import Output
from dronewatch.reports import Event, event_to_dict

EVENT_VERSION = 1
_LINE_START = b'{"type": '
_DECIMALS = {
    "confidence": 4,
    "time_s": 7,
    "duration_s": 7,
    "center_hz": 0,
    "bandwidth_hz": 0,
    "snr_db": 1,
    "noise_floor_db": 1,
}


def _strict(value: Any, key: str = "") -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return round(value, _DECIMALS[key]) + 0.0 if key in _DECIMALS else value
    if isinstance(value, dict):
        return {name: _strict(item, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return value


def json_line(event: Event, **extra: Any) -> str:
    """ASCII only, so that text from the air cannot act on a terminal. What is not finite becomes null."""
    keys = event_to_dict(event)
    keys.pop("probabilities", None)
    return json.dumps({**_strict(keys), **extra, "version": EVENT_VERSION}, allow_nan=False) + "\n"


def _json_lines(events: Sequence[Event], bursts: bool, **extra: Any) -> str:
    hidden = Progress if bursts else (Progress, Detection)
    return "".join(json_line(event, **extra) for event in events if not isinstance(event, hidden))


class JsonLines(Output):
    def __init__(self, file: TextIO, bursts: bool = False) -> None:
        self._file, self._bursts = file, bursts

    def write(self, events: Sequence[Event]) -> None:
        if text := _json_lines(events, self._bursts):
            self._file.write(text)
            self._file.flush()


class EventLog(Output):
    """Appends to a file. Each line gains `logged_at`, since `time_s` starts again with every run."""

    def __init__(self, path: Path, bursts: bool = False) -> None:
        self._path, self._bursts = path.expanduser().absolute(), bursts
        try:
            with self._path.open("a+b") as file:
                if file.seekable() and file.tell():
                    file.seek(0)
                    if not _LINE_START.startswith(file.read(len(_LINE_START))):
                        raise InputError(f"{path} exists and is not an event log. Choose another name.")
                    file.seek(-1, 2)
                    if file.read() != b"\n":  # the last run was cut off in mid-line
                        file.write(b"\n")
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}. Choose another path.") from error

    def write(self, events: Sequence[Event]) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        if text := _json_lines(events, self._bursts, logged_at=now):
            with self._path.open("a", encoding="ascii") as file:  # opened each time, so it can be rotated
                file.write(text)
