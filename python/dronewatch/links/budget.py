# SPDX-License-Identifier: GPL-3.0-or-later
"""Rations decoding work by signal time, so that a recording gives the same result on any computer."""

import math
from collections.abc import Hashable, Sequence
from typing import TypeVar

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.dsp.burst import BasebandReader, Burst

Item = TypeVar("Item")

_SAVED_S = 0.6  # of signal time: how much unspent allowance is kept
_STARTING_S = 4.0  # of signal time: the allowance that a stream starts with, so that a clip is read whole
_STARTING_FOR_S = 0.15  # after which the stream is no clip, and what is left of that allowance lapses
_FORGETTING_S = 1.0


class Budget:
    """An allowance of `share` of one core. Costs are nominal CPU seconds, never readings of a clock.

    When work is short, it goes to the kinds of burst that have had least: the more often a kind has been
    tried lately, the more of the allowance must be left for it to be tried again.
    """

    def __init__(self, share: float) -> None:
        self._share = share
        self._capacity_s = share * _SAVED_S
        self._balance_s = share * _STARTING_S
        self._rng = np.random.default_rng(0)
        self._time_s: float | None = None
        self._age_s = self._since_forgetting_s = 0.0
        self._tries: dict[Hashable, float] = {}

    def advance(self, time_s: float) -> None:
        elapsed_s = 0.0 if self._time_s is None else time_s - self._time_s
        if -_SAVED_S < elapsed_s < 0:  # an earlier burst of the same window, not a new start
            return
        self._time_s = time_s
        self._age_s += abs(elapsed_s)
        if self._age_s > _STARTING_FOR_S:
            self._balance_s = min(self._balance_s, self._capacity_s)
        self._balance_s = max(
            self._balance_s, min(self._balance_s + self._share * abs(elapsed_s), self._capacity_s)
        )
        self._since_forgetting_s += abs(elapsed_s)
        if self._since_forgetting_s >= _FORGETTING_S:
            self._since_forgetting_s = 0.0
            self._tries = {kind: tries / 2 for kind, tries in self._tries.items() if tries > 0.2}

    @property
    def exhausted(self) -> bool:
        return self._balance_s <= 0

    @property
    def plentiful(self) -> bool:
        return self._balance_s > self._capacity_s

    def sample(self, items: Sequence[Item], most: int) -> list[Item]:
        """In a seeded random order, as a period can keep step with the windows. Few when work is short."""
        order = self._rng.permutation(len(items))[: None if self.plentiful else most]
        return [items[index] for index in order.tolist()]

    def grant(self, kind: Hashable) -> bool:
        """Whether to try a burst of this kind now."""
        tries = self._tries.get(kind, 0.0)
        if self._balance_s <= 0.8 * self._capacity_s * tries / (tries + 4):
            return False
        self._tries[kind] = tries + 1
        return True

    def favour(self, kind: Hashable) -> None:
        """This kind of burst has just told of a drone."""
        self._tries.pop(kind, None)

    def spend(self, cost_s: float) -> None:
        self._balance_s -= cost_s

    def read(
        self, reader: BasebandReader, time_s: float, duration_s: float, center_hz: float, rate_hz: float
    ) -> Samples:
        """All that `rate_hz` holds around `center_hz`, paid for from the allowance."""
        self.spend(35e-6 + duration_s * (4e-9 * (reader.high_hz - reader.low_hz) + 6e-9 * rate_hz))
        return reader.baseband(time_s, duration_s, center_hz, rate_hz, rate_hz)


def burst_kind(burst: Burst, center_hz: float) -> tuple[int, ...]:
    """Roughly the same for the bursts that one transmitter repeats."""
    return round(center_hz / 4e6), round(burst.snr_db / 5), round(2 * math.log2(max(burst.duration_s, 1e-5)))


def strongest_first(bursts: Sequence[Burst], indices: list[int]) -> list[int]:
    """So that a packet is credited to its own box, and not to its splatter or its image in the receiver."""
    return sorted(indices, key=lambda index: -bursts[index].snr_db)


def likely_centers(burst: Burst, width_hz: float, step_hz: float, reader: BasebandReader) -> list[float]:
    """Where a signal of this width may be centred, in a box that may be cut short or hold others too."""
    room_hz = burst.bandwidth_hz - width_hz
    below_hz = burst.center_hz - burst.bandwidth_hz / 2 - reader.low_hz
    above_hz = reader.high_hz - burst.center_hz - burst.bandwidth_hz / 2
    if burst.at_band_edge and room_hz < 0 and max(below_hz, above_hz) > 1e6:  # only its inner edge is its own
        return [burst.center_hz + math.copysign(room_hz / 2, below_hz - above_hz)]
    if room_hz <= step_hz:
        return [burst.center_hz]
    steps = math.ceil(room_hz / step_hz)
    return [burst.center_hz + room_hz * (step / steps - 0.5) for step in range(steps + 1)]
