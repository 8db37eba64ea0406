# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds boxes in a grid, strongest first, then at ever larger scales in what is left."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dronewatch.arrays import Floats
from dronewatch.dsp.box_cells import Cells, box_level, column_sums, noise_variance, significance, take_cells
from dronewatch.dsp.box_growth import grow, skirts

# Digest of the compiled code that this file calls, for numba's cache: d1519b85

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
        ("host", "i8"),  # the box that this is part of; its own index if none
    ],
    align=True,
)
MOST_BOXES = 2048  # per window: bounds the work in a storm of impulses

_TILE = 4  # rows and columns
_STRONG_TILE_LEVEL = 4.2
_SEED_SIGMAS = 3.9
_BOX_SIGMAS = 4.9
_SETTLED = np.float32(1)  # the level of plain noise, which no sum of cells gives exactly
_LARGE_CELLS = 4000
# In tiles of 0.1 ms by 160 kHz: from a narrow FSK packet to a Wi-Fi frame.
_SCALES = (
    (4, 4), (5, 7), (12, 2), (12, 5), (36, 2), (36, 5), (90, 5), (16, 12), (5, 14), (4, 30),
    (1, 48), (6, 56), (4, 100), (24, 64),
)  # fmt: skip


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def tile_levels(pooled: Floats, inverse_floor: Floats) -> Floats:
    """Each tile's mean over the floor. `pooled` is the power already averaged over a tile's rows."""
    tiles = np.empty((len(pooled), pooled.shape[1] // _TILE), np.float32)
    line = np.empty(pooled.shape[1], np.float32)
    for row in range(len(tiles)):
        for column in range(len(line)):
            line[column] = pooled[row, column] * inverse_floor[column]
        for tile in range(tiles.shape[1]):
            tiles[row, tile] = (
                line[4 * tile] + line[4 * tile + 1] + line[4 * tile + 2] + line[4 * tile + 3]
            ) * np.float32(0.25)
    return tiles


@njit(cache=True, nogil=True)
def _settle(tiles: Floats, top: int, bottom: int, left: int, right: int) -> None:
    """The tiles that the box touches seed nothing more."""
    tiles[max(top, 0) // _TILE : -(-bottom // _TILE), max(left, 0) // _TILE : -(-right // _TILE)] = _SETTLED


@njit(cache=True, nogil=True)
def take_box(cells: Cells, tiles: Floats, top: int, bottom: int, left: int, right: int) -> None:
    """Take a burst's cells and the column on either side."""
    take_cells(cells, top, bottom, left - 1, right + 1)
    _settle(tiles, top, bottom, left - 1, right + 1)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _strong_seeds(tiles: Floats) -> NDArray[np.int32]:
    """Flat indices of the tiles that stand out alone, in falling steps of 3 dB."""
    flat = tiles.ravel()
    strong, count = np.empty(len(flat) + 1, np.int32), 0
    for index in range(len(flat)):
        strong[count] = index
        count += flat[index] > _STRONG_TILE_LEVEL
    # A float's exponent is its level in steps of 3 dB, which makes this a counting sort.
    bits, starts = flat.view(np.int32), np.zeros(257, np.int32)
    for index in strong[:count]:
        starts[256 - (bits[index] >> 23)] += 1
    for step in range(256):
        starts[step + 1] += starts[step]
    seeds = np.empty(count, np.int32)
    for index in strong[:count]:
        step = 255 - (bits[index] >> 23)
        seeds[starts[step]] = index
        starts[step] += 1
    return seeds


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _running_excess(tiles: Floats) -> Floats:
    """The excess above and to the left of each corner. Capping the tiles keeps single precision enough."""
    rows, columns = tiles.shape
    table = np.zeros((rows + 1, columns + 1), np.float32)
    for row in range(rows):
        running = np.float32(0)
        for column in range(columns):
            running += min(tiles[row, column], np.float32(_STRONG_TILE_LEVEL)) - np.float32(1)
            table[row + 1, column + 1] = table[row, column + 1] + running
    return table


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _weak_seeds(tiles: Floats, floor_rows: float) -> list[tuple[float, int, int, int, int]]:
    """(-significance, top, bottom, left, right) of the boxes that stand out at some scale."""
    rows, columns = tiles.shape
    table, sums = _running_excess(tiles), np.zeros(columns + 1, np.float32)
    seeds = [(0.0, 0, 0, 0, 0) for _ in range(0)]
    for scale_rows, scale_columns in _SCALES:
        height, width = min(scale_rows, rows), min(scale_columns, columns)
        area, places = height * width, columns - width + 1
        variance = noise_variance(area * _TILE**2, width * _TILE, floor_rows)
        least = np.float32(area * ((1 - variance / 9 + _SEED_SIGMAS * math.sqrt(variance) / 3) ** 3 - 1))
        for top in range(0, rows - height + 1, (height + 2) // 3):
            bottom, above = top + height, 0
            for left in range(np.uint64(places)):
                right = left + np.uint64(width)
                sums[left] = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
                above += sums[left] > least
            sums[places] = 0
            for left in range(places if above else 0):
                if sums[left] > least and sums[max(left - 1, 0)] <= sums[left] > sums[left + 1]:
                    sigmas = significance(1 + sums[left] / area, area * _TILE**2, width * _TILE, floor_rows)
                    seeds.append((-sigmas, top * _TILE, bottom * _TILE, left * _TILE, (left + width) * _TILE))
    return seeds


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _edge_share(cells: Cells, row: int, left: int, right: int, level: float) -> float:
    """How much of a row the burst was on for."""
    row_level, count = box_level(cells, row, row + 1, left, right)
    return min(max((row_level - 1) / (level - 1), 0.2), 1.0) if count and level > 4 else 1.0


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _prove(
    cells: Cells,
    tiles: Floats,
    seed: tuple[int, int, int, int],
    floor_rows: float,
    sums: Floats,
    box: np.void,
    spectrum: Floats,
) -> bool:
    """Grow a seed. If it proves to be a burst, describe it in `box` and `spectrum` and take its cells."""
    top, bottom, left, right = seed
    bottom = min(bottom, len(cells.power))
    row, column = (top + bottom) // 2, (left + right) // 2
    if cells.power[row, column] < 0 or tiles[row // _TILE, column // _TILE] == _SETTLED:
        return False
    level, count = box_level(cells, top, bottom, left, right)
    if significance(level, count, right - left, floor_rows) < _SEED_SIGMAS:
        return False
    top, bottom, left, right, level, count = grow(cells, top, bottom, left, right, level, sums)
    # Few cells can be fitted to noise in more ways than many.
    if significance(level, count, right - left, floor_rows) < _BOX_SIGMAS + (1.0 if count < 150 else 0.0):
        if count > _LARGE_CELLS:  # or each of its many seeds would grow to the same box again
            _settle(tiles, top, bottom, left, right)
        return False
    skirt_left, skirt_right = skirts(cells, top, bottom, left, right, level)
    box["top"], box["bottom"], box["left"], box["right"], box["level"] = top, bottom, left, right, level
    box["skirt_left"], box["skirt_right"] = skirt_left, skirt_right
    box["start"] = top + 1 - _edge_share(cells, top, left, right, level)
    box["end"] = max(bottom - 1 + _edge_share(cells, bottom - 1, left, right, level), box["start"] + 0.5)
    free_before = box_level(cells, top - 2, top, left, right)[1]
    free_after = box_level(cells, bottom, bottom + 2, left, right)[1]
    box["hidden_edge"] = min(free_before, free_after) < (right - left) * 0.6
    column_sums(cells, top, bottom, skirt_left, skirt_right, sums)
    for column in range(skirt_left, skirt_right):
        spectrum[column] = sums[0, column] / sums[1, column] - 1 if sums[1, column] else 0
    take_box(cells, tiles, top, bottom, skirt_left, skirt_right)
    return True


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def find_boxes(cells: Cells, tiles: Floats, floor_rows: float, boxes: Boxes, spectra: Floats) -> int:
    """Fill `boxes`, and `spectra` with each one's excess over the floor. Returns how many were found."""
    sums, flat, found = np.empty((2, len(cells.inverse_floor)), np.float32), tiles.ravel(), 0
    for index in _strong_seeds(tiles):
        if flat[index] > _STRONG_TILE_LEVEL and found < len(boxes):
            row, column = divmod(int(index), tiles.shape[1])
            seed = (row * _TILE, (row + 1) * _TILE, column * _TILE, (column + 1) * _TILE)
            found += _prove(cells, tiles, seed, floor_rows, sums, boxes[found], spectra[found])
    seeds = _weak_seeds(tiles, floor_rows)
    for index in np.argsort(np.array([each[0] for each in seeds])):
        if found < len(boxes):
            found += _prove(cells, tiles, seeds[index][1:], floor_rows, sums, boxes[found], spectra[found])
    return found
