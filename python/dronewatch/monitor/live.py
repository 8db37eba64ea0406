# SPDX-License-Identifier: GPL-3.0-or-later
"""Streams that run by the wall clock: what the monitor asks of them, and those that are not radios."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from dronewatch.radios.bands import share_heard
from dronewatch.reports import Health
from dronewatch.stream import CHUNK_SAMPLES, Annotation, Chunk, SampleStream

PIPE_STALL_S = 5.0
LONGEST_CHUNK_S = 0.05  # a chunk waits for its last sample
MAX_CATCH_UP_S = 0.5


class Live(Protocol):
    """A stream whose health is also a matter of when its samples come."""

    def start(self, warm_up: Callable[[], None]) -> None:
        """Returns at once. A stream that cannot wait for the pipeline calls `warm_up` before it begins."""

    def amend(self, health: Health) -> Health:
        """Add what only the stream knows to what its samples show."""

    def heard(self, centers_hz: Sequence[float]) -> None:
        """Something like a drone is at these frequencies."""

    def silent_until_s(self, delivered: int) -> float | None:
        """If the stream has broken off after `delivered` samples: a time before which it will not resume."""

    def counts(self, delivered: int, lost: int) -> tuple[int, int, int]:
        """From what reached the framer and what it missed: the samples read, lost, and dropped on the way."""

    def close(self) -> None:
        """Soon ends the stream, and frees what it holds."""


class ClockedStream:
    """A pipe, or with `paced` any stream played in real time. It waits for the pipeline."""

    def __init__(self, stream: SampleStream, paced: bool) -> None:
        self._stream, self._paced = stream, paced
        self.sample_rate_hz, self.centers_hz = stream.sample_rate_hz, stream.centers_hz
        self.sample_count, self.full_scale = stream.sample_count, stream.full_scale
        self._tuned_hz = stream.centers_hz
        self._reading_since_s: float | None = None
        self._closed = threading.Event()

    @property
    def annotations(self) -> Sequence[Annotation]:
        return self._stream.annotations

    def chunks(self, chunk_samples: int = CHUNK_SAMPLES) -> Iterator[Chunk]:
        chunk_samples = min(chunk_samples, round(LONGEST_CHUNK_S * self.sample_rate_hz))
        due_s = self._reading_since_s = time.monotonic()
        for chunk in self._stream.chunks(chunk_samples):
            self._reading_since_s, self._tuned_hz = None, chunk.centers_hz
            if self._paced:
                now_s = time.monotonic()
                due_s = max(due_s, now_s - MAX_CATCH_UP_S) + len(chunk.bands[0]) / self.sample_rate_hz
                if self._closed.wait(due_s - now_s):
                    return
            yield chunk
            self._reading_since_s = time.monotonic()
        self._reading_since_s = None

    def amend(self, health: Health) -> Health:
        since_s = self._reading_since_s
        if not self._paced and since_s and time.monotonic() - since_s > PIPE_STALL_S:
            detail = f"the pipe has sent nothing for {PIPE_STALL_S:g} s"
            return health.deaf("stalled", detail)
        return replace(
            health,
            band_coverage=share_heard(self._tuned_hz, self.sample_rate_hz),
            time_coverage=1.0,
            centers_hz=self._tuned_hz,
            bandwidth_hz=self.sample_rate_hz,
        )

    def start(self, warm_up: Callable[[], None]) -> None:
        """It can wait while the pipeline compiles."""

    def heard(self, centers_hz: Sequence[float]) -> None:
        """It cannot be retuned."""

    def silent_until_s(self, delivered: int) -> float | None:
        return None  # a pipe goes on where it stopped

    def counts(self, delivered: int, lost: int) -> tuple[int, int, int]:
        return delivered, lost, 0

    def close(self) -> None:
        self._closed.set()
