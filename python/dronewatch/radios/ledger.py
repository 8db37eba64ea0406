# SPDX-License-Identifier: GPL-3.0-or-later
"""One time line for all openings of a radio, and what became of each sample on it."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable

from dronewatch.dsp.health import HOLD_S
from dronewatch.radios.reception import Fate, Stretch

COVERAGE_S = 10
OVERLOAD_HOLD_S = 5.0  # shedding comes in spells, with the time that the queue takes to fill between them


class Ledger:
    """`samples` counts one band. Time zero is the first sample kept. The wall clock bridges a silence."""

    def __init__(self, sample_rate_hz: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate_hz, self._clock = sample_rate_hz, clock
        self.samples: Counter[Fate] = Counter()
        self.overflows = self.reopened = 0
        self._end = 0
        self._shift: int | None = None
        self._entered_s: float | None = None
        self._last_s: dict[Fate, float] = {}
        self._kept: deque[tuple[float, int]] = deque([(0.0, 0)], 10 * COVERAGE_S)

    @property
    def silent_s(self) -> float:
        return 0.0 if self._entered_s is None else self._clock() - self._entered_s

    @property
    def time_s(self) -> float:
        return self._end / self._rate_hz + self.silent_s

    @property
    def problems(self) -> tuple[str, ...]:
        holds_s: dict[Fate, tuple[str, float]] = {
            "lost": ("lost_samples", HOLD_S),
            "shed": ("overload", OVERLOAD_HOLD_S),
        }
        now_s = self._clock()
        return tuple(
            name
            for fate, (name, hold_s) in holds_s.items()
            if now_s - self._last_s.get(fate, -math.inf) < hold_s
        )

    @property
    def time_coverage(self) -> float:
        """The share of about the last ten seconds whose samples were kept."""
        since_s, kept_before = self._kept[0]
        elapsed = (self._end / self._rate_hz - since_s) * self._rate_hz
        return (self.samples["kept"] - kept_before) / elapsed if elapsed > 0 else 0.0

    def new_opening(self) -> None:
        """The next stretch counts from zero again."""
        self._shift = None

    def enter(self, stretch: Stretch) -> Stretch:
        """The stretch as it stands on the whole time line."""
        if not self.samples["kept"] and stretch.fate != "kept":
            self.samples[stretch.fate] += stretch.length
            return stretch
        if not self.samples["kept"]:
            self._shift = -stretch.position
        elif self._shift is None:
            self.reopened += 1
            self._shift = max(round(self.time_s * self._rate_hz) - stretch.length, self._end)
            self.samples["lost"] += self._shift - self._end
        stretch = stretch._replace(position=stretch.position + self._shift)
        self._end = stretch.position + stretch.length
        self._entered_s = self._last_s[stretch.fate] = self._clock()
        self.samples[stretch.fate] += stretch.length
        self.overflows += stretch.fate == "lost"
        if (end_s := self._end / self._rate_hz) >= self._kept[-1][0] + 0.1:
            self._kept.append((end_s, self.samples["kept"]))
        return stretch
