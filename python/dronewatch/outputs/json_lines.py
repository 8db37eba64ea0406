# SPDX-License-Identifier: GPL-3.0-or-later
"""Events as strict JSON, one a line."""

import json
import math
import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from dronewatch.disk import home_path
from dronewatch.errors import InputError
from dronewatch.events import Detection, Progress
from dronewatch.outputs.output import Output
from dronewatch.outputs.sensor import utc_text
from dronewatch.reports import Event, event_to_dict

EVENT_VERSION = 1
OLD_LOGS = 9
_LINE_START = b'{"type": '
_DECIMALS = {
    "confidence": 4,
    "time_s": 7,
    "duration_s": 7,
    "center_hz": 0,
    "bandwidth_hz": 0,
    "snr_db": 1,
    "noise_floor_db": 1,
    "band_coverage": 4,
    "time_coverage": 4,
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
    """`stamp` gives keys to add to the lines that are about to be written."""

    def __init__(self, file: TextIO, bursts: bool = False, stamp: Callable[[], dict] = dict) -> None:
        self._file, self._bursts, self._stamp = file, bursts, stamp

    def write(self, events: Sequence[Event]) -> None:
        if text := _json_lines(events, self._bursts, **self._stamp()):
            self._file.write(text)
            self._file.flush()


class EventLog(Output):
    """Appends to a file. Each line gains `logged_at`, since `time_s` starts again with every run.

    A file that would grow past `max_bytes` is first renamed to NAME.1, that one to NAME.2, and so on.
    """

    def __init__(self, path: Path, bursts: bool = False, max_bytes: float = math.inf) -> None:
        self.path, self._bursts, self._max_bytes = home_path(path).absolute(), bursts, max_bytes
        old = [Path(f"{self.path}.{age}") for age in range(1, OLD_LOGS + 1) if math.isfinite(max_bytes)]
        try:
            for each in filter(Path.is_file, [self.path, *old]):
                with each.open("rb") as file:
                    if not _LINE_START.startswith(file.read(len(_LINE_START))):
                        raise InputError(f"{each} exists and is not an event log. Choose another name.")
            with self.path.open("a+b", buffering=0) as file:
                if self.path.is_file() and file.tell():
                    file.seek(-1, 2)
                    if file.read() != b"\n":  # the last run was cut off in mid-line
                        file.write(b"\n")
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}. Choose another path.") from error

    def write(self, events: Sequence[Event]) -> None:
        if text := _json_lines(events, self._bursts, **self.stamp()):
            self.append(text)

    def stamp(self) -> dict[str, str]:
        return {"logged_at": utc_text()}

    def append(self, lines: str) -> None:
        """Writes all of them or, on a full disk, none."""
        size = self.path.stat().st_size if self.path.is_file() else 0
        if size and size + len(lines) > self._max_bytes and not self.path.is_symlink():
            with closing(RotatingFileHandler(self.path, backupCount=OLD_LOGS, delay=True)) as rotation:
                rotation.doRollover()
            size = 0
        try:
            with self.path.open("a", encoding="ascii") as file:  # opened each time, so it can be rotated
                file.write(lines)
        except OSError:
            with suppress(OSError):
                if self.path.is_file():
                    os.truncate(self.path, size)
            raise
