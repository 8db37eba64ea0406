# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the packet grid, if there is one, that runs back from a burst through earlier ones."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dronewatch.dsp.compiled import lean_kernel

Times = NDArray[np.float64]
OFF_GRID = -1

_PARTNERS = 7  # earlier bursts that are tried as the second point of the grid
_MOST_MULTIPLES = 24
_OFFSET_ERROR = 0.015


@lean_kernel
def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


@lean_kernel
def _chain(
    ages_s: Times,
    slack_s: Times,
    shifts_s: Times,
    partner: int,
    periods: int,
    phase: int,
    places: NDArray[np.int64],
) -> tuple[float, float]:
    """Follow the grid through the anchor and its partner. Returns the surprise, and the refined period.

    `places` gets each burst's number of periods back times the number of phases, plus its phase.
    """
    phases = len(shifts_s)
    period_s = (ages_s[partner] - shifts_s[phase]) / periods
    far_periods, far_slack_s = periods, slack_s[partner]
    places[:] = OFF_GRID
    places[partner] = last_place = periods * phases + phase
    surprise, members = 0.0, 1
    best, best_period_s, best_end = -_log_choose(partner, 1), period_s, partner + 1
    for index in range(1, len(ages_s)):
        for each in range(phases if index != partner else 0):
            back = round((ages_s[index] - shifts_s[each]) / period_s)
            reach = back / far_periods
            window_s = math.sqrt(
                slack_s[index] ** 2 + (reach * far_slack_s) ** 2 + ((reach - 1) * slack_s[0]) ** 2
            )
            window_s += _OFFSET_ERROR * abs(shifts_s[each])
            chance = 2 * window_s * phases / period_s
            place = back * phases + each
            is_taken = place == last_place or place == places[partner] or (back == 0 and shifts_s[each] <= 0)
            if (
                back >= 0
                and chance < 0.7
                and not is_taken
                and abs(ages_s[index] - shifts_s[each] - back * period_s) < window_s
            ):
                places[index] = last_place = place
                surprise -= math.log(chance)
                members += 1
                if back > far_periods and shifts_s[each] == 0:
                    far_periods, far_slack_s, period_s = back, slack_s[index], ages_s[index] / back
                end = max(index, partner) + 1
                if surprise - _log_choose(end - 1, members) > best:
                    best, best_period_s, best_end = surprise - _log_choose(end - 1, members), period_s, end
                break
    places[best_end:] = OFF_GRID
    return best, best_period_s


@njit(cache=True, error_model="numpy")  # too brief to be worth letting go of Python's lock
def fit_grid(
    ages_s: Times, slack_s: Times, shortest_s: float, longest_s: float, offsets_s: Times
) -> tuple[float, float, NDArray[np.int64], NDArray[np.int64]]:
    """The least likely coincidence among grids with a period in the range and packets at `offsets_s`.

    `ages_s` starts with the anchor's zero and grows; `slack_s` is the doubt in each. Returns the surprise
    (minus the log of the chance that random bursts would do as well), the period, and for each burst how
    many periods back it lies, or OFF_GRID, and at which offset.
    """
    phases = len(offsets_s)
    places, best_places = np.empty(len(ages_s), np.int64), np.full(len(ages_s), OFF_GRID)
    best, best_period_s, best_phase = -np.inf, 0.0, 0
    for anchor_phase in range(phases):
        shifts_s = offsets_s[anchor_phase] - offsets_s
        for partner in range(1, min(_PARTNERS + 1, len(ages_s))):
            window_s = math.hypot(slack_s[0], slack_s[partner])
            for phase in range(phases):
                gap_s = ages_s[partner] - shifts_s[phase]
                fewest = max(math.ceil((gap_s - window_s) / longest_s), 1)
                for periods in range(
                    fewest, min(int((gap_s + window_s) / shortest_s) + 1, fewest + _MOST_MULTIPLES)
                ):
                    surprise, period_s = _chain(ages_s, slack_s, shifts_s, partner, periods, phase, places)
                    surprise -= math.log(
                        (2 * window_s + periods * (longest_s - shortest_s)) * phases**2 / period_s
                    )
                    if surprise > best and 0.997 * shortest_s <= period_s <= 1.003 * longest_s:
                        best, best_period_s, best_phase = surprise, period_s, anchor_phase
                        best_places[:] = places
    best_places[0] = best_phase
    return (
        best,
        best_period_s,
        np.where(best_places == OFF_GRID, OFF_GRID, best_places // phases),
        best_places % phases,
    )
