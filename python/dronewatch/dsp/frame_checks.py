# SPDX-License-Identifier: GPL-3.0-or-later
"""Checks of framer parameters, which come from model cards and flowgraphs."""

from collections.abc import Collection, Sequence
from numbers import Real
from typing import cast

from dronewatch.errors import InputError


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and -1e300 < cast(float, value) < 1e300


def checked_count(name: str, value: float, lowest: int, highest: int) -> int:
    """Accepts 5e6 as well as 5000000."""
    if not (is_number(value) and value == int(value) and lowest <= value <= highest):
        raise InputError(f"{name} is {value!r}: give a whole number from {lowest:,} to {highest:,}")
    return int(value)


def checked_power_of_two(name: str, value: float, lowest: int, highest: int) -> int:
    count = checked_count(name, value, lowest, highest)
    if count.bit_count() != 1:
        raise InputError(f"{name} is {value!r}: give a power of two")
    return count


def checked_choice(name: str, value: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {value!r}: choose {', '.join(choices)}")
    return value


def checked_rate(sample_rate_hz: float) -> float:
    if not is_number(sample_rate_hz) or sample_rate_hz <= 0:
        raise InputError(f"the sample rate is {sample_rate_hz!r}: give a positive number of hertz")
    return float(sample_rate_hz)


def checked_centers(centers_hz: Sequence[float]) -> tuple[float, ...]:
    listed = isinstance(centers_hz, Collection) and len(centers_hz) in (1, 2)
    if not listed or not all(map(is_number, centers_hz)):
        raise InputError(f"the centres are {centers_hz!r}: give one frequency for each of one or two bands")
    return tuple(map(float, centers_hz))
