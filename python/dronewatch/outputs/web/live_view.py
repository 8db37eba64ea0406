# SPDX-License-Identifier: GPL-3.0-or-later
"""The waterfall's latest rows and bursts, gathered only while somebody watches."""

import base64
import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dronewatch.arrays import Floats
from dronewatch.dsp.waterfall import Waterfall
from dronewatch.events import Detection
from dronewatch.labels import OTHER
from dronewatch.reports import Event
from dronewatch.stream import Chunk

ROW_S = 0.01
SHOWN_ROWS = 300
LOOKS_PER_ROW = 8
LOOK_SAMPLES = 2048  # four frames
RANGE_DB = 40.0
WATCH_S = 3.0  # how long one request keeps the tap at work
MAX_TUNINGS = 64
MAX_BURSTS = 500  # of each label, so that busy Wi-Fi cannot crowd a drone out
NAMING_CONFIDENCE = 0.75
_FLOOR_ROWS = 100
_SILENCE_DB = -299.0

_Numbered = deque[tuple[int, list[Any]]]


def _since(entries: _Numbered, cursor: int) -> list[list[Any]]:
    return [entry for _, entry in itertools.takewhile(lambda each: each[0] > cursor, reversed(entries))][::-1]


def _name(burst: Detection) -> str:
    if burst.findings:
        return burst.findings[0].label
    return burst.label if burst.confidence >= NAMING_CONFIDENCE else OTHER


class LiveView:
    """A row is the peak of a few short looks, spread evenly over its time. The rest is never touched.

    `see`, `write` and `read` may each run in a thread of their own.
    """

    def __init__(self, sample_rate_hz: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate_hz, self._clock = sample_rate_hz, clock
        self._stride = max(LOOK_SAMPLES, round(ROW_S * sample_rate_hz / LOOKS_PER_ROW))
        self.row_s = self._stride * LOOKS_PER_ROW / sample_rate_hz
        self._spectra = Waterfall(LOOK_SAMPLES, 1.0)  # a made-up rate, at which one look is exactly one row
        self._looks = np.empty((0, LOOKS_PER_ROW, LOOK_SAMPLES), np.complex64)  # by band
        self._row, self._look_count = 0, 0
        self._copied_to = -1  # where the look in hand goes on, on the time line
        self._centers_hz: tuple[float, ...] = ()
        self._watched_until_s = -math.inf
        self._lock = threading.Lock()
        self._floors_db: dict[float, deque[float]] = {}  # by centre, the latest tuning last
        self._cursor = 0
        self._rows: _Numbered = deque(maxlen=2 * SHOWN_ROWS)
        self._bursts: dict[str, _Numbered] = {}

    @property
    def tunings_hz(self) -> list[float]:
        with self._lock:
            return sorted(map(float, self._floors_db))

    def see(self, chunk: Chunk) -> None:
        if chunk.follows_gap or chunk.centers_hz != self._centers_hz:
            self._finish_row()
            self._retune(chunk.centers_hz)
        if self._clock() > self._watched_until_s:
            return
        first = round(chunk.time_s * self._rate_hz)
        end = first + len(chunk.bands[0])
        for look in range(first // self._stride, (end - 1) // self._stride + 1):
            start = look * self._stride
            low, high = max(start, first), min(start + LOOK_SAMPLES, end)
            if low >= high or low not in (start, self._copied_to):
                continue
            if look // LOOKS_PER_ROW != self._row:
                self._finish_row()
                self._row = look // LOOKS_PER_ROW
            for looks, band in zip(self._looks, chunk.bands, strict=True):
                looks[self._look_count, low - start : high - start] = band[low - first : high - first]
            self._copied_to = high
            self._look_count += high - start == LOOK_SAMPLES
            if self._look_count == LOOKS_PER_ROW:
                self._finish_row()

    def write(self, events: Sequence[Event]) -> None:
        if self._clock() > self._watched_until_s:
            return
        with self._lock:
            for burst in events:
                if not isinstance(burst, Detection):
                    continue
                if not math.isfinite(burst.time_s + burst.duration_s + burst.center_hz + burst.bandwidth_hz):
                    continue
                times_s = [round(float(value), 5) for value in (burst.time_s, burst.duration_s)]
                box = [*times_s, round(burst.center_hz), round(burst.bandwidth_hz)]
                self._append(self._bursts.setdefault(_name(burst), deque(maxlen=MAX_BURSTS)), box)

    def read(self, cursor: int) -> dict[str, Any]:
        """What has come since the reply that gave `cursor`. Asking counts as watching."""
        with self._lock:
            if self._clock() > self._watched_until_s:  # what is kept is no longer live
                self._rows.clear()
                self._bursts.clear()
            self._watched_until_s = self._clock() + WATCH_S
            return {
                "cursor": self._cursor,
                "rows": _since(self._rows, cursor),
                "bursts": {label: _since(boxes, cursor) for label, boxes in self._bursts.items()},
            }

    def _append(self, entries: _Numbered, entry: list[Any]) -> None:
        self._cursor += 1
        entries.append((self._cursor, entry))

    def _retune(self, centers_hz: tuple[float, ...]) -> None:
        self._centers_hz, self._copied_to = centers_hz, -1
        if len(centers_hz) != len(self._looks):
            self._looks = np.empty((len(centers_hz), LOOKS_PER_ROW, LOOK_SAMPLES), np.complex64)
        with self._lock:
            for center_hz in centers_hz:
                self._floors_db[center_hz] = self._floors_db.pop(center_hz, deque(maxlen=_FLOOR_ROWS))
            while len(self._floors_db) > MAX_TUNINGS:
                del self._floors_db[next(iter(self._floors_db))]

    def _finish_row(self) -> None:
        count, self._look_count = self._look_count, 0
        if count == 0:
            return
        bands = tuple(looks[:count].ravel() for looks in self._looks)
        for tile in self._spectra.push(Chunk(bands, 0.0, self._centers_hz, follows_gap=True)):
            levels = self._levels(tile.power_db.max(axis=0), self._floors_db[tile.center_hz])
            with self._lock:
                self._append(
                    self._rows, [self._row, float(tile.center_hz), base64.b64encode(levels).decode()]
                )

    def _levels(self, power_db: Floats, floors_db: deque[float]) -> bytes:
        """From the recent floor to `RANGE_DB` above it, so that gain does not change the picture."""
        low_db = float(np.sort(power_db)[len(power_db) // 5])
        if not low_db > _SILENCE_DB:
            return bytes(len(power_db))
        floors_db.append(low_db)
        floor_db = sorted(floors_db)[len(floors_db) // 4]
        return np.clip((power_db - floor_db) * (255 / RANGE_DB), 0, 255).astype(np.uint8).tobytes()
