# SPDX-License-Identifier: GPL-3.0-or-later
"""Puts one or two bands on one time line, from the marks that a radio leaves on its samples."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dronewatch.arrays import Samples
from dronewatch.errors import InputError
from dronewatch.stream import Chunk

Timestamp = tuple[
    int, float
]  # whole seconds and their fraction: one double cannot place a sample in an epoch
MAX_START_SKEW_S = 10.0


@dataclass(frozen=True, slots=True)
class Mark:
    """What a radio says about the sample at `offset`, counted from the band's first."""

    offset: int
    timestamp: Timestamp | None = None
    center_hz: float | None = None


@dataclass(slots=True)
class _Band:
    center_hz: float
    used: int = 0  # samples taken from the input
    position: int = 0  # where the next of them stands on the time line
    marked: int = -1  # offset of the last mark obeyed


class BandAligner:
    """Pairs the samples of equal time. Time zero is the first sample of the earliest band.

    `lost` counts samples that never arrived, and `discarded` those whose partner was lost.
    """

    def __init__(self, sample_rate_hz: float, centers_hz: Sequence[float]) -> None:
        self._rate_hz = sample_rate_hz
        self._bands = [_Band(center_hz) for center_hz in centers_hz]
        self._origin: Timestamp | None = None
        self._broken = False
        self.lost = 0
        self.discarded = 0

    @property
    def used(self) -> list[int]:
        """How many samples of each band have been taken so far. The rest must be offered again."""
        return [band.used for band in self._bands]

    def break_stream(self) -> None:
        """Make the next chunk follow a gap."""
        self._broken = True

    def align(self, samples: Sequence[Samples], marks: Sequence[Sequence[Mark]]) -> Iterator[Chunk]:
        """Views of `samples`, which start at `used`, until one band runs out. Marks are in order."""
        bands, starts = self._bands, self.used
        ends = [start + len(part) for start, part in zip(starts, samples, strict=True)]
        waiting = [
            deque(mark for mark in own if mark.offset > band.marked)
            for band, own in zip(bands, marks, strict=True)
        ]
        while all(band.used < end for band, end in zip(bands, ends, strict=True)):
            due = [
                (b, q.popleft()) for b, q in zip(bands, waiting, strict=True) if q and q[0].offset <= b.used
            ]
            for band, mark in sorted(due, key=lambda pair: pair[1].timestamp or (0, 0.0)):
                self._obey(band, mark)
            runs = [
                (q[0].offset if q else end) - b.used for b, q, end in zip(bands, waiting, ends, strict=True)
            ]
            position = max(band.position for band in bands)
            steps = [min(position - band.position, run) for band, run in zip(bands, runs, strict=True)]
            if any(steps):
                self.discarded += sum(steps)
            else:
                steps = [min(runs)] * len(bands)
                parts = zip(samples, bands, starts, strict=True)
                views = tuple(part[band.used - start :][: steps[0]] for part, band, start in parts)
                centers_hz = tuple(band.center_hz for band in bands)
                follows_gap, self._broken = self._broken, False
                yield Chunk(views, position / self._rate_hz, centers_hz, follows_gap)
            for band, step in zip(bands, steps, strict=True):
                band.used += step
                band.position += step

    def _obey(self, band: _Band, mark: Mark) -> None:
        band.marked = mark.offset
        retuned = mark.center_hz not in (None, band.center_hz)
        if mark.center_hz is not None:
            band.center_hz = mark.center_hz
        if mark.timestamp is None:
            # A radio without a clock repeats its tags after an overflow of unknown length.
            self._broken |= retuned or band.used > 0
            return
        jump = self._jump(band, mark.timestamp)
        self._broken |= retuned or jump != 0
        if jump > 0:
            band.position += jump
            self.lost += 0 if retuned or band.used == 0 else jump

    def _jump(self, band: _Band, timestamp: Timestamp) -> int:
        """How many samples later than expected the timestamp is."""
        seconds, fraction = timestamp
        jump = 0
        if self._origin is not None:
            elapsed_s = (seconds - self._origin[0]) + (fraction - self._origin[1])
            if band.used == 0 and elapsed_s > MAX_START_SKEW_S:
                raise InputError(
                    f"the two bands' clocks are {elapsed_s:.0f} s apart. Set both on one PPS edge."
                )
            jump = round(elapsed_s * self._rate_hz) - band.position
        if self._origin is None or jump < 0:  # the radio's clock was set back, but signal time runs on
            self._origin = (seconds, fraction - band.position / self._rate_hz)
        return jump
