# SPDX-License-Identifier: GPL-3.0-or-later
"""A train of like packets on one grid: how it is found and followed."""

import cmath
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np

from dronewatch.tracking.grid_fit import OFF_GRID, fit_grid
from dronewatch.tracking.packets import Packet
from dronewatch.tracking.patterns import Pattern

_KEPT_PACKETS = 48


@dataclass(frozen=True, slots=True)
class Member:
    packet: Packet
    period: int
    phase: int


class Train:
    """The latest packets of one grid. `surprise` says how unlikely chance was to line the first ones up."""

    def __init__(self, pattern: Pattern, members: Sequence[Member], period_s: float, surprise: float) -> None:
        self.pattern, self.period_s, self.surprise = pattern, period_s, surprise
        self.members = deque(members, maxlen=_KEPT_PACKETS)
        self.count = len(members)
        self.taken = 0  # since it was found
        self.kinship = 0  # reviews that found it part of a known link, less those that did not
        self.typical = min((member.packet for member in members), key=lambda packet: packet.slack_s)
        self._origin_s = members[-1].packet.middle_s - self._nominal_s(members[-1].period, members[-1].phase)
        self._fitted_at = 0

    @classmethod
    def find(cls, pattern: Pattern, packets: Sequence[Packet]) -> "Train | None":
        """The best train of three or more that ends with `packets[0]`. The rest go back in time."""
        ages_s = np.array([packets[0].middle_s - packet.middle_s for packet in packets])
        slack_s = np.array([packet.slack_s for packet in packets])
        shortest_s = max(pattern.period_s.low, packets[0].duration_s - packets[0].slack_s)
        surprise, period_s, backs, phases = fit_grid(
            ages_s, slack_s, shortest_s, pattern.period_s.high, np.array(pattern.offsets_s)
        )
        if surprise <= 0:
            return None
        members = [
            Member(packet, -back, phase)
            for packet, back, phase in zip(packets, backs.tolist(), phases.tolist(), strict=True)
            if back != OFF_GRID
        ]
        # Each like packet that is off this grid was another chance to find one.
        surprise -= 2 * math.log1p(len(packets) - len(members))
        return cls(pattern, members[::-1], period_s, surprise) if len(members) >= 3 else None

    @property
    def packets(self) -> list[Packet]:
        return [member.packet for member in self.members]

    @property
    def last_s(self) -> float:
        return self.members[-1].packet.middle_s

    @property
    def span_s(self) -> float:
        return self.last_s - self.members[0].packet.middle_s

    @property
    def usual_gap_s(self) -> float:
        """Between the hops that are heard."""
        return self.span_s / (len(self.members) - 1) * self.pattern.packets_per_hop

    def _nominal_s(self, period: int, phase: int) -> float:
        return period * self.period_s + self.pattern.offsets_s[phase]

    def place(self, time_s: float) -> tuple[float, int, int]:
        """The distance from `time_s` to the middle of the nearest slot, and that slot's period and phase."""
        places = []
        for phase, offset_s in enumerate(self.pattern.offsets_s):
            period = round((time_s - self._origin_s - offset_s) / self.period_s)
            places.append((abs(time_s - self._origin_s - self._nominal_s(period, phase)), period, phase))
        return min(places)

    def window_s(self, packet: Packet) -> float:
        """Grows as the grid is carried beyond the packets that fixed it."""
        reach = abs(packet.middle_s - self.last_s) / max(self.span_s, self.period_s)
        return packet.slack_s + self.typical.slack_s * (0.7 + 1.5 * reach)

    def misfit(self, packet: Packet) -> float:
        """How badly the packet fills an empty slot, in log odds. Infinite if it cannot."""
        error_s, period, phase = self.place(packet.middle_s)
        last = self.members[-1]
        window_s = min(self.window_s(packet), 0.25 * self.period_s)
        if (
            error_s > window_s
            or (period, phase) <= (last.period, last.phase)
            or not packet.is_like(self.typical)
        ):
            return math.inf
        return math.log(window_s) + 2 * (error_s / window_s) ** 2

    def extend(self, packet: Packet) -> None:
        _, period, phase = self.place(packet.middle_s)
        self.members.append(Member(packet, period, phase))
        self.count += 1
        self.taken += 1
        if self.count >= min(1.25 * self._fitted_at, self._fitted_at + _KEPT_PACKETS // 3):
            self._refit()

    def _refit(self) -> None:
        periods, times_s, weights = np.array(
            [
                (
                    each.period,
                    each.packet.middle_s - self.pattern.offsets_s[each.phase],
                    each.packet.slack_s**-2,
                )
                for each in self.members
            ]
        ).T
        weights /= weights.sum()
        middle, middle_s = periods @ weights, times_s @ weights
        self.period_s = float(
            (weights * (periods - middle)) @ (times_s - middle_s) / (weights @ (periods - middle) ** 2)
        )
        self._origin_s = float(middle_s - middle * self.period_s)
        self.typical = sorted(self.packets, key=lambda packet: packet.duration_s)[len(self.members) // 2]
        self._fitted_at = self.count

    def belief(self, label: str) -> float:
        return fmean(member.packet.detection.probabilities.get(label, 0.0) for member in self.members)

    def channels(self) -> list[Packet]:
        """One packet from each channel, lowest first."""
        ordered = sorted(self.packets, key=lambda packet: packet.center_hz)
        return ordered[:1] + [upper for lower, upper in pairwise(ordered) if not upper.shares_channel(lower)]

    def hops(self) -> list[tuple[int, bool]]:
        """For each packet after the first, the slots since the one before, and whether it hopped."""
        phases = len(self.pattern.offsets_s)
        return [
            (
                (late.period - early.period) * phases + late.phase - early.phase,
                not late.packet.shares_channel(early.packet),
            )
            for early, late in pairwise(self.members)
        ]

    def raster_evidence(self, spacing_hz: float) -> float:
        """Log odds that the channels lie `spacing_hz` apart, against anywhere."""
        channels = self.channels()
        turns = sum(cmath.exp(2j * math.pi * packet.center_hz / spacing_hz) for packet in channels)
        origin_hz = cmath.phase(turns) / (2 * math.pi) * spacing_hz
        odds = []
        for packet in channels:
            error_hz = math.remainder(packet.center_hz - origin_hz, spacing_hz)
            sigma_hz = 0.5 * packet.slack_hz + 0.02 * spacing_hz
            peak = spacing_hz / (sigma_hz * math.sqrt(2 * math.pi))
            odds.append(
                math.log(0.12 + 0.88 * peak * math.exp(-0.5 * (error_hz / sigma_hz) ** 2))
                if peak > 1.2
                else 0.0
            )
        return sum(odds) - max(odds)  # one channel's worth went into choosing the origin
