# SPDX-License-Identifier: GPL-3.0-or-later
"""Grows a seed into the box that best explains it."""

import math

from dronewatch.arrays import Floats
from dronewatch.dsp.box_cells import CELLS_PER_DEGREE, Cells, box_level, box_sum, column_sums
from dronewatch.dsp.compiled import lean_kernel

# Digest of the compiled code that this file calls, for numba's cache: f1e44a03

_GAP_ROWS = 1.6
_COLUMNS_AT_ONCE = 64
_SPARE_COLUMNS = 14


@lean_kernel
def _threshold(level: float, range_ratio: float) -> tuple[float, float]:
    """The level that divides on from off, and how much score chance can lose inside a burst."""
    level = max(level, 1.02)
    threshold = max(level * math.log(level) / (level - 1), level / range_ratio)
    return threshold, 4.5 * CELLS_PER_DEGREE * level * threshold / ((threshold - 1) * (level - threshold))


@lean_kernel
def _score(total: float, count: float, threshold: float) -> float:
    """About -1 for each cell that is off and +1 for each that is on, however strongly."""
    ceiling = max(count, 3 * threshold * math.sqrt(count) / (threshold - 1)) if threshold < 4 else count
    return min((total - threshold * count) / (threshold - 1), ceiling)


@lean_kernel
def _last_row(cells: Cells, row: int, step: int, left: int, right: int, level: float) -> int:
    threshold, slack = _threshold(level, 7.0)
    slack += _GAP_ROWS * (right - left)
    score, best, best_row = 0.0, 0.0, row
    while 0 <= row + step < len(cells.power) and score > best - slack:
        row += step
        total, count = box_sum(cells, row, row + 1, left, right)
        # Hidden cells cost a little, or any two bursts on either side of a long one would join.
        score += _score(total, count, threshold) - (right - left - count) * slack / (right - left) / 100
        if score > best:
            best, best_row = score, row
    return best_row


@lean_kernel
def _last_column(
    cells: Cells, column: int, step: int, top: int, bottom: int, level: float, sums: Floats, unsummed: int
) -> int:
    """`sums` is filled from `column` up to `unsummed`."""
    threshold, slack = _threshold(level, 10.0)
    start, score, best, best_column = column, 0.0, 0.0, column
    while 0 <= column + step < len(cells.inverse_floor):
        column += step
        if column == unsummed:
            # Each pass down the rows waits on memory, so a wide box takes ever wider ones.
            unsummed += step * _COLUMNS_AT_ONCE * (1 + abs(column - start) // _COLUMNS_AT_ONCE)
            column_sums(cells, top, bottom, min(column, unsummed + 1), max(column + 1, unsummed), sums)
        total, count = sums[0, column], sums[1, column]
        score += _score(total, count, threshold) - (bottom - top - count) * slack / (bottom - top) / 60
        if score > best:
            best, best_column = score, column
        elif score < best - slack - (bottom - top) * (2.2 + 0.1 * abs(best_column - start)):
            break
    return best_column


@lean_kernel
def grow(
    cells: Cells, top: int, bottom: int, left: int, right: int, level: float, sums: Floats
) -> tuple[int, int, int, int, float, float]:
    """Alternate between time and frequency until the box holds still. Also gives its level and size."""
    # The seed stays the anchor: the middle of the box may be a hole, from which it would collapse.
    row, column = (top + bottom) // 2, (left + right) // 2
    count = 0.0
    for _ in range(12):
        before = (top, bottom, left, right)
        # The margins let a box climb along a slow chirp.
        margin = 1 if level > 6 and right - left < 32 else 0
        wide_left, wide_right = max(left - margin, 0), min(right + margin, len(cells.inverse_floor))
        top = _last_row(cells, row, -1, wide_left, wide_right, level)
        bottom = _last_row(cells, row, 1, wide_left, wide_right, level) + 1
        if bottom - top > 2 * (before[1] - before[0]) or level > 6:
            level, _ = box_level(cells, top, bottom, left, right)
        low, high = left - _SPARE_COLUMNS, right + _SPARE_COLUMNS
        column_sums(cells, top, bottom, low, high, sums)
        left = _last_column(cells, column, -1, top, bottom, level, sums, low - 1)
        right = _last_column(cells, column, 1, top, bottom, level, sums, high) + 1
        count = float(sums[1, left:right].sum())
        level = sums[0, left:right].sum() / count if count else 1.0
        moved_rows = abs(top - before[0]) + abs(bottom - before[1])
        moved_columns = abs(left - before[2]) + abs(right - before[3])
        if moved_rows <= (bottom - top) // 16 and moved_columns <= (right - left) // 8:
            break
    if level > 6:  # the anchor itself may lie just outside a click
        while bottom - top > 1 and box_level(cells, top, top + 1, left, right)[0] < level / 7:
            top += 1
        while bottom - top > 1 and box_level(cells, bottom - 1, bottom, left, right)[0] < level / 7:
            bottom -= 1
        level, count = box_level(cells, top, bottom, left, right) if bottom - top < 8 else (level, count)
    return top, bottom, left, right, level, count


@lean_kernel
def _is_skirt(cells: Cells, top: int, bottom: int, left: int, right: int, burst_level: float) -> bool:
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


@lean_kernel
def skirts(cells: Cells, top: int, bottom: int, left: int, right: int, level: float) -> tuple[int, int]:
    """The columns that a burst spoils, its side lobes and splatter included."""
    step = max((right - left) // 5, 2)
    while left > 0 and _is_skirt(cells, top, bottom, left - step, left, level):
        left = max(left - step, 0)
    while right < len(cells.inverse_floor) and _is_skirt(cells, top, bottom, right, right + step, level):
        right = min(right + step, len(cells.inverse_floor))
    return left, right
