# SPDX-License-Identifier: GPL-3.0-or-later
"""Sums over the grid of powers, measured against the floor.

A negative cell has been taken by a stronger burst and counts neither for nor against, so that a weak
burst is followed underneath a strong one. Ranges are half open, and may overhang the grid.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from dronewatch.arrays import Floats
from dronewatch.dsp.compiled import lean_kernel

CELLS_PER_DEGREE = 1.35  # the window correlates neighbouring bins


class Cells(NamedTuple):
    power: Floats
    inverse_floor: Floats


@njit(cache=True, nogil=True, inline="always")
def _columns(cells: Cells, left: int, right: int) -> range:
    # Unsigned indices need no check for wrapping round, which lets the loops be vectorised.
    return range(np.uint64(max(left, 0)), np.uint64(min(max(right, 0), len(cells.inverse_floor))))


@lean_kernel
def box_sum(cells: Cells, top: int, bottom: int, left: int, right: int) -> tuple[float, float]:
    """Sum and number of the free cells."""
    power, inverse_floor = cells
    total, count = np.float32(0), np.float32(0)
    for row in range(max(top, 0), min(bottom, len(power))):
        for column in _columns(cells, left, right):
            total += max(power[row, column], np.float32(0)) * inverse_floor[column]
            count += np.float32(power[row, column] >= 0)
    return float(total), float(count)


@lean_kernel
def box_level(cells: Cells, top: int, bottom: int, left: int, right: int) -> tuple[float, float]:
    """Mean and number of the free cells."""
    total, count = box_sum(cells, top, bottom, left, right)
    return (total / count if count else 1.0), count


@lean_kernel
def column_sums(cells: Cells, top: int, bottom: int, left: int, right: int, sums: Floats) -> None:
    """Each column's sum in `sums[0]` and its number of free cells in `sums[1]`, at the column's index."""
    power, inverse_floor = cells
    for column in _columns(cells, left, right):
        sums[0, column] = 0
    for column in _columns(cells, left, right):
        sums[1, column] = 0
    for row in range(max(top, 0), min(bottom, len(power))):
        for column in _columns(cells, left, right):
            sums[0, column] += max(power[row, column], np.float32(0)) * inverse_floor[column]
        for column in _columns(cells, left, right):
            sums[1, column] += np.float32(power[row, column] >= 0)


@lean_kernel
def take_cells(cells: Cells, top: int, bottom: int, left: int, right: int) -> None:
    """Taking a cell only turns its sign, so that it can be given back."""
    power = cells.power
    for row in range(max(top, 0), min(bottom, len(power))):
        for column in _columns(cells, left, right):
            power[row, column] = min(-abs(power[row, column]), np.float32(-1e-37))


@lean_kernel
def noise_variance(count: float, width: float, floor_rows: float) -> float:
    """Of a box's mean, allowing for errors in the floor."""
    return CELLS_PER_DEGREE * (1 / count + 1 / (width * floor_rows)) + 1e-4


@lean_kernel
def significance(level: float, count: float, width: float, floor_rows: float) -> float:
    """Standard deviations by which a box stands above noise. The cube root makes the mean nearly normal."""
    if count < 1:
        return 0.0
    variance = noise_variance(count, width, floor_rows)
    return 3 * (np.cbrt(level) - 1 + variance / 9) / math.sqrt(variance)
