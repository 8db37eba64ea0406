# SPDX-License-Identifier: GPL-3.0-or-later
"""Puts a running radio's samples on a true time line, and moves a scanning radio from stop to stop."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from dronewatch.arrays import Samples
from dronewatch.dsp.alignment import BandAligner, Mark
from dronewatch.radios.scan_plan import Sweep

SETTLE_S = 0.02  # discarded after the start and after a retune, on top of what the driver still held
CATCH_UP_S = 0.05  # discarded after a gap of unknown length, while that is measured
OVERDUE_S = 0.5  # from a radio without a clock, samples this late may follow a gap that no tag marks
RECKONING_S = 1.0  # how often such a radio is checked for smaller losses
MAX_DRIFT = 200e-6  # between the radio's oscillator and the computer's

Fate = Literal["kept", "settling", "shed", "lost"]


class Stretch(NamedTuple):
    """`length` samples of each band, from `position` on the time line. Only those kept have `bands`."""

    fate: Fate
    position: int
    length: int
    centers_hz: tuple[float, ...]
    bands: tuple[Samples, ...] = ()


class Reception:
    """Accounts for every sample time since a radio was opened. `tune` moves the radio.

    Tags cannot say where a retune took effect: they are missing, or land on older samples. So the wall clock
    decides, through the least delay with which samples have been seen to arrive.
    """

    def __init__(
        self,
        sample_rate_hz: float,
        sweep: Sweep,
        tune: Callable[[Sequence[float]], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.aligner = BandAligner(sample_rate_hz, sweep.centers_hz)
        self._rate_hz, self._sweep, self._tune, self._clock = sample_rate_hz, sweep, tune, clock
        self._has_clock = False
        self._position = 0
        self._settled = round(SETTLE_S * sample_rate_hz)
        self._zero_s = math.inf  # on the wall clock: when the first sample would have come with least delay
        self._guessed = 0  # samples that the wall clock shows to be lost, where no time stamp does
        self._least_late_s, self._judge_at_s, self._is_adrift = math.inf, 0.0, False

    def take(self, bands: Sequence[Samples], marks: Sequence[Sequence[Mark]]) -> Iterator[Stretch]:
        """Samples that have just arrived, from `aligner.used` on. Retunes after the last stretch, if due."""
        now_s, rate_hz = self._clock(), self._rate_hz
        self._has_clock |= any(mark.timestamp for own in marks for mark in own)
        chunks = list(self.aligner.align(bands, [[replace(m, center_hz=None) for m in own] for own in marks]))
        if not chunks:
            return
        starts = [round(chunk.time_s * rate_hz) + self._guessed for chunk in chunks]
        end = starts[-1] + len(chunks[-1].bands[0])
        self._zero_s = min(self._zero_s + MAX_DRIFT * (end - starts[0]) / rate_hz, now_s - end / rate_hz)
        late_s = now_s - self._zero_s - end / rate_hz
        for chunk, start in zip(chunks, starts, strict=True):
            # Newer gr-soapy tags a retune exactly as it tags an overflow.
            is_unmeasured_gap = chunk.follows_gap and self._settled <= start == self._position
            if not self._is_adrift and (is_unmeasured_gap or (late_s > OVERDUE_S and not self._has_clock)):
                self._least_late_s, self._judge_at_s, self._is_adrift = math.inf, now_s + CATCH_UP_S, True
            if not self._is_adrift:
                yield from self._sort(chunk.bands, start)
        self._reckon_loss(now_s, late_s)
        if not self._is_adrift and self._position - self._settled >= self._sweep.dwell_s * rate_hz:
            self._sweep.advance()
            self._tune(self._sweep.centers_hz)
            self._settled = round((self._clock() - self._zero_s + SETTLE_S) * rate_hz)

    def _reckon_loss(self, now_s: float, late_s: float) -> None:
        """A backlog drains in moments. The delay that is left after it is what was lost."""
        self._least_late_s = min(self._least_late_s, late_s)
        if now_s >= self._judge_at_s:
            if self._is_adrift or (self._least_late_s > SETTLE_S and not self._has_clock):
                self._guessed += round(self._least_late_s * self._rate_hz)
            self._least_late_s, self._judge_at_s, self._is_adrift = math.inf, now_s + RECKONING_S, False

    def _sort(self, bands: tuple[Samples, ...], start: int) -> Iterator[Stretch]:
        centers_hz, end = self._sweep.centers_hz, start + len(bands[0])
        if start > max(self._position, self._settled):
            yield Stretch("lost", self._position, start - self._position, centers_hz)
            self._position = start
        first = min(max(start, self._settled), end)
        if first > self._position:
            yield Stretch("settling", self._position, first - self._position, centers_hz)
        if first < end:
            yield Stretch(
                "kept", first, end - first, centers_hz, tuple(band[first - start :] for band in bands)
            )
        self._position = end
