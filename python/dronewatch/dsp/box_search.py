# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds boxes in a grid, strongest first, then at ever larger scales in what is left."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dronewatch.arrays import Floats
from dronewatch.dsp.box_growth import (
    CELLS_PER_DEGREE,
    TAKEN,
    box_level,
    column_sums,
    grow,
    significance,
    skirts,
)

Boxes = NDArray[np.void]
BOX = np.dtype(
    [
        ("top", "i8"),
        ("bottom", "i8"),
        ("left", "i8"),
        ("right", "i8"),
        ("skirt_left", "i8"),
        ("skirt_right", "i8"),
        ("level", "f8"),
        ("start", "f8"),  # top and bottom to a fraction of a row
        ("end", "f8"),
        ("low", "f8"),  # the occupied band, to a fraction of a column
        ("high", "f8"),
        ("hidden_edge", "?"),
        ("kept", "?"),
    ],
    align=True,
)
MOST_BOXES = 2048  # per window: bounds the work in a storm of impulses

_TILE = 4  # rows and columns
_STRONG_TILE_LEVEL = 4.2
_SEED_SIGMAS = 4.0
_BOX_SIGMAS = 5.1
# In tiles of 0.1 ms by 160 kHz: from a narrow FSK packet to a Wi-Fi frame.
_SCALES = (
    (4, 4), (5, 7), (12, 2), (12, 5), (36, 2), (36, 5), (90, 5), (16, 12), (5, 14), (4, 30),
    (1, 48), (6, 56), (4, 100), (24, 64),
)  # fmt: skip


@njit(cache=True, nogil=True, fastmath=True)
def normalise(power: Floats, inverse_floor: Floats, cells: Floats) -> None:
    for row in range(len(power)):
        source, target = power[row], cells[row]
        for column in range(len(source)):
            target[column] = source[column] * inverse_floor[column]


@njit(cache=True, nogil=True, fastmath=True)
def _tile_sums(cells: Floats, totals: Floats, counts: Floats) -> None:
    line_totals, line_counts = np.empty(cells.shape[1], np.float32), np.empty(cells.shape[1], np.float32)
    for row in range(len(totals)):
        column_sums(cells, row * _TILE, (row + 1) * _TILE, 0, line_totals, line_counts)
        for source, target in ((line_totals, totals[row]), (line_counts, counts[row])):
            for tile in range(len(target)):
                target[tile] = (
                    source[4 * tile] + source[4 * tile + 1] + source[4 * tile + 2] + source[4 * tile + 3]
                )


@njit(cache=True, nogil=True, fastmath=True)
def _strong_seeds(totals: Floats) -> NDArray[np.int32]:
    """Flat indices of the tiles that stand out alone, in falling steps of 3 dB."""
    flat = totals.ravel()
    # A float's exponent is its level in steps of 3 dB, which makes this a counting sort.
    exponents = flat.view(np.int32)
    threshold = np.float32(_STRONG_TILE_LEVEL * _TILE * _TILE)
    ends = np.zeros(257, np.int32)
    for index in range(len(flat)):
        if flat[index] > threshold:
            ends[256 - (exponents[index] >> 23)] += 1
    ends = np.cumsum(ends).astype(np.int32)
    seeds = np.empty(ends[-1], np.int32)
    for index in range(len(flat)):
        if flat[index] > threshold:
            step = 255 - (exponents[index] >> 23)
            seeds[ends[step]] = index
            ends[step] += 1
    return seeds


@njit(cache=True, nogil=True, fastmath=True)
def _weak_seeds(totals: Floats, counts: Floats, floor_rows: float) -> list[tuple[float, int, int, int, int]]:
    """(-significance, top, bottom, left, right) of the boxes that stand out at some scale."""
    rows, columns = totals.shape
    seeds = [(0.0, 0, 0, 0, 0) for _ in range(0)]
    # Running sums down each column; strong tiles are gone or capped, so single precision will do.
    excess, free = np.zeros((rows + 1, columns), np.float32), np.zeros((rows + 1, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            excess[row + 1, column] = excess[row, column] + min(
                totals[row, column] - counts[row, column], np.float32(60)
            )
            free[row + 1, column] = free[row, column] + counts[row, column]
    across_excess, across_free = np.zeros(columns + 1, np.float32), np.zeros(columns + 1, np.float32)
    for scale_rows, scale_columns in _SCALES:
        height, width = min(scale_rows, rows), min(scale_columns, columns)
        least_excess = 0.75 * _SEED_SIGMAS * _TILE * math.sqrt(CELLS_PER_DEGREE * height * width)
        for top in range(0, rows - height + 1, (height + 2) // 3):
            running_excess, running_free = np.float32(0), np.float32(0)
            for column in range(columns):
                running_excess += excess[top + height, column] - excess[top, column]
                running_free += free[top + height, column] - free[top, column]
                across_excess[column + 1], across_free[column + 1] = running_excess, running_free
            for left in range(0, columns - width + 1, (width + 2) // 3):
                total = across_excess[left + width] - across_excess[left]
                if total > least_excess:
                    count = across_free[left + width] - across_free[left]
                    sigmas = significance(1 + total / count, count, width * _TILE, floor_rows)
                    if sigmas > _SEED_SIGMAS:
                        seeds.append(
                            (
                                -sigmas,
                                top * _TILE,
                                (top + height) * _TILE,
                                left * _TILE,
                                (left + width) * _TILE,
                            )
                        )
    return seeds


@njit(cache=True, nogil=True, fastmath=True)
def _edge_share(cells: Floats, row: int, left: int, right: int, level: float) -> float:
    """How much of a row the burst was on for."""
    row_level, count = box_level(cells, row, row + 1, left, right)
    return min(max((row_level - 1) / (level - 1), 0.2), 1.0) if count and level > 4 else 1.0


@njit(cache=True, nogil=True, fastmath=True)
def _take(
    cells: Floats,
    seed: tuple[int, int, int, int],
    least_sigmas: float,
    floor_rows: float,
    box: np.void,
    spectrum: Floats,
) -> bool:
    """Grow a seed. If it proves to be a burst, describe it in `box` and `spectrum` and take its cells."""
    top, bottom, left, right = seed
    if cells[min((top + bottom) // 2, len(cells) - 1), (left + right) // 2] < 0:
        return False
    level, count = box_level(cells, top, bottom, left, right)
    if significance(level, count, right - left, floor_rows) < least_sigmas:
        return False
    top, bottom, left, right, level, count = grow(cells, top, min(bottom, len(cells)), left, right, level)
    # Few cells can be fitted to noise in more ways than many.
    if significance(level, count, right - left, floor_rows) < _BOX_SIGMAS + (1.0 if count < 150 else 0.0):
        return False
    skirt_left, skirt_right = skirts(cells, top, bottom, left, right, level)
    box["top"], box["bottom"], box["left"], box["right"], box["level"] = top, bottom, left, right, level
    box["skirt_left"], box["skirt_right"], box["kept"] = skirt_left, skirt_right, True
    box["start"] = top + 1 - _edge_share(cells, top, left, right, level)
    box["end"] = max(bottom - 1 + _edge_share(cells, bottom - 1, left, right, level), box["start"] + 0.5)
    free_before = box_level(cells, top - 2, top, left, right)[1]
    free_after = box_level(cells, bottom, bottom + 2, left, right)[1]
    box["hidden_edge"] = min(free_before, free_after) < (right - left) * 0.6
    totals, counts = spectrum[skirt_left:skirt_right], np.empty(skirt_right - skirt_left, np.float32)
    column_sums(cells, top, bottom, skirt_left, totals, counts)
    for index in range(len(totals)):
        totals[index] = totals[index] / counts[index] - 1 if counts[index] else 0
    for row in range(top, bottom):
        cells[row, max(skirt_left - 1, 0) : skirt_right + 1] = TAKEN
    return True


@njit(cache=True, nogil=True, fastmath=True)
def find_boxes(cells: Floats, floor_rows: float, boxes: Boxes, spectra: Floats) -> int:
    """Fill `boxes`, and `spectra` with each one's excess over the floor. Returns how many were found."""
    shape = (-(-len(cells) // _TILE), cells.shape[1] // _TILE)
    totals, counts = np.empty(shape, np.float32), np.empty(shape, np.float32)
    _tile_sums(cells, totals, counts)
    found = 0
    for index in _strong_seeds(totals):
        top, left = index // shape[1] * _TILE, index % shape[1] * _TILE
        if found < len(boxes) and cells[min(top + 2, len(cells) - 1), left + 2] >= 0:
            found += _take(
                cells, (top, top + _TILE, left, left + _TILE), 5.0, floor_rows, boxes[found], spectra[found]
            )
    if found:
        _tile_sums(cells, totals, counts)
    seeds = _weak_seeds(totals, counts, floor_rows)
    for index in np.argsort(np.array([seed[0] for seed in seeds])):
        if found < len(boxes):
            found += _take(cells, seeds[index][1:], _SEED_SIGMAS, floor_rows, boxes[found], spectra[found])
    return found
