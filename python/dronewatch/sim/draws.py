# SPDX-License-Identifier: GPL-3.0-or-later
"""Random choices that simulated transmitters share."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from dronewatch.errors import InputError
from dronewatch.sim.transmission import Band

Item = TypeVar("Item")
Position = tuple[float, float]  # latitude and longitude


def pick(rng: np.random.Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.random() * len(items))]


def picks(rng: np.random.Generator, items: Sequence[Item]) -> Iterator[Item]:
    """Without end, and faster than one draw at a time."""
    while True:
        for index in rng.integers(len(items), size=256).tolist():
            yield items[index]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * math.exp(rng.random() * math.log(high / low))


def pick_mode(rng: np.random.Generator, modes: Sequence[str], mode: str | None) -> str:
    """`mode` if it is given, and otherwise any."""
    if mode is not None and mode not in modes:
        raise InputError(f"there is no mode {mode!r}; choose from {', '.join(dict.fromkeys(modes))}")
    return mode or pick(rng, modes)


def drone_and_pilot(rng: np.random.Generator, position: Position | None) -> tuple[Position, Position]:
    """`position` if it is given, and otherwise any; then a place about 250 m from it."""
    latitude, longitude = position or (rng.uniform(-60, 60), rng.uniform(-170, 170))
    return (latitude, longitude), (latitude - 0.002, longitude + 0.001)


def _fitting(band: Band, centers_hz: Sequence[float], bandwidth_hz: float) -> list[float]:
    return [hz for hz in centers_hz if abs(hz - band.center_hz) <= (band.width_hz - bandwidth_hz) / 2]


def anywhere_in(rng: np.random.Generator, band: Band, bandwidth_hz: float) -> float:
    """A centre at which the signal fits the band, or fills it."""
    return band.center_hz + rng.uniform(-0.5, 0.5) * max(
        0.9 * band.width_hz - bandwidth_hz, 0.02 * band.width_hz
    )


def channel_or_anywhere(
    rng: np.random.Generator, band: Band, centers_hz: Sequence[float], bandwidth_hz: float
) -> float:
    """One of the centres at which the signal fits the band, or else any place in the band."""
    fitting = _fitting(band, centers_hz, bandwidth_hz)
    return float(rng.choice(fitting)) if fitting else anywhere_in(rng, band, bandwidth_hz)


def channel_in(
    rng: np.random.Generator, band: Band, centers_hz: Sequence[float], bandwidth_hz: float = 0
) -> float:
    """One of the centres at which the signal fits the band, or else the nearest."""
    fitting = _fitting(band, centers_hz, bandwidth_hz)
    return pick(rng, fitting) if fitting else min(centers_hz, key=lambda hz: abs(hz - band.center_hz))
