# SPDX-License-Identifier: GPL-3.0-or-later
"""Picks the bursts that may be DroneID, and reports those that are."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from dronewatch.dsp.burst import BasebandReader, Burst
from dronewatch.events import Finding
from dronewatch.links.budget import Budget, burst_kind, likely_centers, strongest_first
from dronewatch.links.droneid import receiver, turbo
from dronewatch.links.droneid.format import RATE_HZ, WIDTH_HZ
from dronewatch.links.droneid.message import parse_message

_SHORTEST_S, _LONGEST_S = 572e-6, 644e-6
_CHIRP_FROM_S, _CHIRP_UNTIL_S = 90e-6, 340e-6  # after the burst's start, with room for a rough edge
_LONGEST_SEARCH_S = 528e-6  # too short to hold the chirps of two bursts
_SEARCH_OVERLAP_S = 75e-6
_SAME_BURST_S = 50e-6
_MOST_PLACES = 16  # in one box
_CHIRP_COST_S, _SYNC_COST_S, _DECODE_COST_S = 400e-6, 1.2e-3, 4e-3


class DroneIdCheck:
    """Bursts of DroneID's shape have one budget. Boxes that may hide one, or be part of one, have another."""

    def __init__(self) -> None:
        self._shaped, self._hidden = self.budgets = Budget(0.02), Budget(0.007)

    def examine(self, bursts: Sequence[Burst], reader: BasebandReader) -> Iterator[tuple[int, Finding]]:
        found_s: list[float] = []
        shaped = [index for index, burst in enumerate(bursts) if _has_shape(burst)]
        others = [index for index, burst in enumerate(bursts) if _may_hide_one(burst) and index not in shaped]
        for budget, indices, most in ((self._shaped, shaped, 64), (self._hidden, others, 3)):
            for index in strongest_first(bursts, budget.sample(indices, most)):
                burst = bursts[index]
                places = product(likely_centers(burst, WIDTH_HZ, 4e6, reader), _searches(burst))
                for center_hz, (time_s, duration_s) in budget.sample(
                    list(places), 8 if budget is self._shaped else 2
                )[:_MOST_PLACES]:
                    if not budget.grant(burst_kind(burst, center_hz)):
                        continue
                    finding = _search(reader, budget, time_s, duration_s, center_hz, found_s)
                    if finding:
                        budget.favour(burst_kind(burst, center_hz))
                        yield index, finding


def _searches(burst: Burst) -> list[tuple[float, float]]:
    """The start and length of each stretch in which the chirp may lie."""
    first_s = burst.time_s + min(burst.duration_s - _LONGEST_S, 0) + _CHIRP_FROM_S
    last_s = burst.time_s + max(burst.duration_s - _SHORTEST_S, 0) + _CHIRP_UNTIL_S
    if last_s - first_s <= _LONGEST_SEARCH_S:
        return [(first_s, last_s - first_s)]
    starts_s = np.arange(first_s, last_s - _SEARCH_OVERLAP_S, _LONGEST_SEARCH_S - _SEARCH_OVERLAP_S)
    return [(start_s, _LONGEST_SEARCH_S) for start_s in starts_s.tolist()]


def _may_hide_one(burst: Burst) -> bool:
    is_faint_piece = burst.truncated and burst.snr_db < 1  # a burst inside would have had a box of its own
    return burst.bandwidth_hz > 3e6 and burst.duration_s > 150e-6 and not is_faint_piece


def _has_shape(burst: Burst) -> bool:
    """One burst, its width perhaps cut by fading; or a few in a row."""
    if 500e-6 < burst.duration_s < 740e-6:
        return 5.5e6 < burst.bandwidth_hz < 11.5e6
    return 500e-6 < burst.duration_s < 3e-3 and 8e6 < burst.bandwidth_hz < 10.1e6


def _search(
    reader: BasebandReader,
    budget: Budget,
    time_s: float,
    duration_s: float,
    center_hz: float,
    found_s: list[float],
) -> Finding | None:
    budget.spend(_CHIRP_COST_S)
    chirp = receiver.find_chirp(budget.read(reader, time_s, duration_s, center_hz, RATE_HZ))
    if chirp is None:
        return None
    start, mirrored = chirp
    chirp_s = time_s + start / RATE_HZ
    if any(abs(chirp_s - other_s) < _SAME_BURST_S for other_s in found_s):
        return None
    samples = budget.read(
        reader, chirp_s - receiver.LEAD / RATE_HZ, receiver.SPAN / RATE_HZ, center_hz, RATE_HZ
    )
    samples = samples.conj() if mirrored else samples
    budget.spend(_SYNC_COST_S)
    lock = receiver.synchronise(samples)
    if lock is None:
        return None
    found_s.append(chirp_s)
    budget.spend(_DECODE_COST_S)
    payload = turbo.decode(receiver.soft_bits(samples, lock))
    if payload is None:
        return Finding(
            "dji_droneid", 0.99, "DroneID's two synchronisation symbols; the message did not decode"
        )
    identity = parse_message(payload)
    content = "position message" if identity else "message of another type, or an encrypted one,"
    return Finding(
        "dji_droneid", 1.0, f"a DroneID {content} with a valid checksum", {"vendor": "DJI"} | identity
    )
