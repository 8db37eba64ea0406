# SPDX-License-Identifier: GPL-3.0-or-later
"""Grows a seed into the box that best explains it.

`cells` is power over the floor. A negative cell belongs to a stronger burst and counts neither for nor
against, so that a weak burst is followed underneath a strong one. Ranges are half open.
"""

import math

import numpy as np
from numba import njit

from dronewatch.arrays import Floats

TAKEN = np.float32(-1)
CELLS_PER_DEGREE = 1.35  # the window correlates neighbouring bins
_GAP_ROWS = 1.6


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _line_sum(line: Floats) -> tuple[float, float]:
    total, count = np.float32(0), np.float32(0)
    for index in range(len(line)):
        total += max(line[index], np.float32(0))
        count += np.float32(line[index] >= 0)
    return total, count


@njit(cache=True, nogil=True, fastmath=True)
def box_level(cells: Floats, top: int, bottom: int, left: int, right: int) -> tuple[float, float]:
    """Mean and number of the free cells in a box, which may overhang the grid."""
    total, count = 0.0, 0.0
    for row in range(max(top, 0), min(bottom, len(cells))):
        line_total, line_count = _line_sum(cells[row, max(left, 0) : max(right, 0)])
        total += line_total
        count += line_count
    return (total / count if count else 1.0), count


@njit(cache=True, nogil=True, fastmath=True)
def column_sums(cells: Floats, top: int, bottom: int, left: int, totals: Floats, counts: Floats) -> None:
    totals[:] = 0
    counts[:] = 0
    for row in range(max(top, 0), min(bottom, len(cells))):
        line = cells[row, left : left + len(totals)]
        for index in range(len(line)):
            totals[index] += max(line[index], np.float32(0))
            counts[index] += np.float32(line[index] >= 0)


@njit(cache=True, nogil=True, fastmath=True)
def significance(level: float, count: float, width: float, floor_rows: float) -> float:
    """Standard deviations by which a box stands above noise, allowing for errors in the floor."""
    if count < 1:
        return 0.0
    variance = CELLS_PER_DEGREE * (1 / count + 1 / (width * floor_rows)) + 1e-4
    return 3 * (np.cbrt(level) - 1 + variance / 9) / math.sqrt(variance)


@njit(cache=True, nogil=True, fastmath=True)
def _threshold(level: float, range_ratio: float) -> tuple[float, float]:
    """The level that divides on from off, and how much score chance can lose inside a burst."""
    level = max(level, 1.02)
    threshold = max(level * math.log(level) / (level - 1), level / range_ratio)
    return threshold, 4.5 * CELLS_PER_DEGREE * level * threshold / ((threshold - 1) * (level - threshold))


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _score(total: float, count: float, threshold: float) -> float:
    """About -1 for each cell that is off and +1 for each that is on, however strongly."""
    ceiling = max(count, 3 * threshold * math.sqrt(count) / (threshold - 1)) if threshold < 4 else count
    return min((total - threshold * count) / (threshold - 1), ceiling)


@njit(cache=True, nogil=True, fastmath=True)
def _last_row(cells: Floats, row: int, step: int, left: int, right: int, level: float) -> int:
    threshold, slack = _threshold(level, 7.0)
    slack += _GAP_ROWS * (right - left)
    score, best, best_row = 0.0, 0.0, row
    while 0 <= row + step < len(cells) and score > best - slack:
        row += step
        total, count = _line_sum(cells[row, left:right])
        # Hidden cells cost a little, or any two bursts on either side of a long one would join.
        score += _score(total, count, threshold) - (right - left - count) * slack / (right - left) / 100
        if score > best:
            best, best_row = score, row
    return best_row


@njit(cache=True, nogil=True, fastmath=True)
def _last_column(
    cells: Floats, column: int, step: int, top: int, bottom: int, level: float, scratch: Floats
) -> int:
    threshold, slack = _threshold(level, 10.0)
    start, score, best, best_column = column, 0.0, 0.0, column
    totals, counts = scratch[0], scratch[1]
    while True:
        left = column + 1 if step > 0 else max(column - len(totals), 0)
        width = min(len(totals), cells.shape[1] - left) if step > 0 else column - left
        if width <= 0:
            return best_column
        column_sums(cells, top, bottom, left, totals[:width], counts[:width])
        for _ in range(width):
            column += step
            total, count = totals[column - left], counts[column - left]
            score += _score(total, count, threshold) - (bottom - top - count) * slack / (bottom - top) / 60
            if score > best:
                best, best_column = score, column
            elif score < best - slack - (bottom - top) * (2.2 + 0.1 * abs(best_column - start)):
                return best_column


@njit(cache=True, nogil=True, fastmath=True)
def grow(
    cells: Floats, top: int, bottom: int, left: int, right: int, level: float
) -> tuple[int, int, int, int, float, float]:
    """Alternate between time and frequency until the box holds still. Returns it, its level and free cells."""
    scratch = np.empty((2, 32), np.float32)
    row, column = (top + bottom) // 2, (left + right) // 2
    count = 0.0
    for _ in range(12):
        before = (top, bottom, left, right)
        # The margins let a box climb along a slow chirp.
        margin = 1 if level > 6 and right - left < 32 else 0
        wide_left, wide_right = max(left - margin, 0), min(right + margin, cells.shape[1])
        top = _last_row(cells, row, -1, wide_left, wide_right, level)
        bottom = _last_row(cells, row, 1, wide_left, wide_right, level) + 1
        if bottom - top > 2 * (before[1] - before[0]) or level > 6:
            level, _ = box_level(cells, top, bottom, left, right)
        left = _last_column(cells, column, -1, top, bottom, level, scratch)
        right = _last_column(cells, column, 1, top, bottom, level, scratch) + 1
        level, count = box_level(cells, top, bottom, left, right)
        row, column = (top + bottom) // 2, (left + right) // 2
        moved_rows = abs(top - before[0]) + abs(bottom - before[1])
        moved_columns = abs(left - before[2]) + abs(right - before[3])
        if moved_rows <= (bottom - top) // 16 and moved_columns <= (right - left) // 8:
            break
    return top, bottom, left, right, level, count


@njit(cache=True, nogil=True, fastmath=True)
def _is_skirt(cells: Floats, top: int, bottom: int, left: int, right: int, burst_level: float) -> bool:
    """Whether a strip beside a burst is weaker than it, yet starts and stops with it."""
    level, count = box_level(cells, top, bottom, left, right)
    excess = level - 1
    if excess * math.sqrt(count) < 3 or excess > (burst_level - 1) / 3:
        return False
    rows = min(max((bottom - top) // 3, 2), 24)
    for inside, outside in ((top, top - 1 - rows), (bottom - rows, bottom + 1)):
        level, count = box_level(cells, inside, inside + rows, left, right)
        if count and level + 3 * level / math.sqrt(count) < 1 + 0.25 * excess:
            return False
        level, count = box_level(cells, outside, outside + rows, left, right)
        if count and level - 2 * level / math.sqrt(count) > 1 + 0.5 * excess and level < 1 + 2 * excess:
            return False
    return True


@njit(cache=True, nogil=True, fastmath=True)
def skirts(cells: Floats, top: int, bottom: int, left: int, right: int, level: float) -> tuple[int, int]:
    """The columns that a burst spoils, its side lobes and splatter included."""
    step = max((right - left) // 5, 2)
    while left > 0 and _is_skirt(cells, top, bottom, left - step, left, level):
        left = max(left - step, 0)
    while right < cells.shape[1] and _is_skirt(cells, top, bottom, right, right + step, level):
        right = min(right + step, cells.shape[1])
    return left, right
