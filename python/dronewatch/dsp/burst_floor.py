# SPDX-License-Identifier: GPL-3.0-or-later
"""The level that bursts stand out from: noise, spurs and whatever else never stops."""

from collections import deque

import numpy as np
from numba import njit
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from dronewatch.arrays import Floats
from dronewatch.dsp.burst_grid import POOLED_ROWS

_TILE_COLUMNS = 16
_QUIET_SHARE = 0.12  # a signal that leaves less of the time idle counts as floor
_QUIET_LIMIT = 1.5  # three and a half standard deviations of a tile of noise
_MEMORY_BLOCKS = 20
_COMBINING_BLOCKS = 3  # once the memory is full, one more block changes little
_SMOOTH_ROWS = 100
_DYNAMIC_RANGE = 1e-8  # keeps the floor of a noiseless signal above rounding errors


@njit(cache=True, nogil=True, fastmath=True)
def _strip_tiles(pooled: Floats, step: int) -> Floats:
    """The power in each strip of every `step`th row, as (row, strip)."""
    columns = pooled.shape[1]
    tiles = np.zeros((-(-len(pooled) // step), -(-columns // _TILE_COLUMNS)), np.float32)
    for row in range(len(tiles)):
        for strip in range(columns // _TILE_COLUMNS):
            total = np.float32(0)
            for column in range(_TILE_COLUMNS):
                total += pooled[row * step, np.uint64(strip * _TILE_COLUMNS + column)]
            tiles[row, strip] = total
        for column in range(columns - columns % _TILE_COLUMNS, columns):
            tiles[row, -1] += pooled[row * step, column]
    return tiles


@njit(cache=True, nogil=True, fastmath=True)
def _quiet_spectrum(pooled: Floats, rows: np.ndarray, tiles: Floats, levels: Floats) -> tuple[Floats, Floats]:
    """Mean spectrum of each strip's quiet tiles, and how many there are. `levels` is a first guess."""
    limits, counts = levels, levels
    for turn in range(3):
        # The first guess is from the low tail, and a tight limit would keep it there.
        limits = levels * np.float32(_QUIET_LIMIT if turn else 1.2 * _QUIET_LIMIT)
        totals, counts = np.zeros_like(levels), np.zeros_like(levels)
        for row in range(len(tiles)):
            for strip in range(len(levels)):
                quiet = np.float32(tiles[row, strip] <= limits[strip])
                totals[strip] += quiet * tiles[row, strip]
                counts[strip] += quiet
        levels = totals / counts
    spectrum = np.zeros(pooled.shape[1], np.float32)
    weights = np.empty(len(levels) * _TILE_COLUMNS, np.float32)
    for index, row in enumerate(rows):
        for strip in range(len(levels)):
            weight = np.float32(tiles[index, strip] <= limits[strip]) / counts[strip]
            for column in range(_TILE_COLUMNS):
                weights[np.uint64(strip * _TILE_COLUMNS + column)] = weight
        for column in range(len(spectrum)):
            spectrum[column] += weights[column] * pooled[row, column]
    return spectrum, counts


class NoiseFloor:
    """Averages each strip of the band over the moments when it was quietest in the last 0.6 s."""

    def __init__(self, columns: int) -> None:
        self._strip_starts = np.arange(0, columns, _TILE_COLUMNS)
        self._strip_of_column = np.arange(columns) // _TILE_COLUMNS
        self._history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY_BLOCKS)
        self._gain = 1.0  # history is stored at the gain that the radio had at first
        self._blocks = 0
        self.spectrum: Floats | None = None
        self.averaged_rows = 1.0

    def update(self, pooled: Floats) -> None:
        """Take the next block of pooled rows."""
        step = min(1 + len(self._history) // 3, 5)  # a long history needs less of each block
        tiles = _strip_tiles(pooled, step)
        if not tiles.any():
            return
        strip_means = tiles.mean(axis=0)
        rows = np.arange(len(tiles))
        # Digital silence is a dropout where there is noise otherwise, and the true floor where there is none.
        if not tiles.all() and np.median(strip_means) > 1e-4 * strip_means.mean():
            rows = np.flatnonzero(tiles.any(axis=1))
            tiles = tiles[rows]
        sampled = tiles[:: 1 + len(rows) // 72]
        rank = int(_QUIET_SHARE * len(sampled))
        spectrum, counts = _quiet_spectrum(
            pooled, rows * step, tiles, np.partition(sampled, rank, axis=0)[rank]
        )
        spectrum = np.maximum(spectrum, max(_DYNAMIC_RANGE * strip_means.max() / _TILE_COLUMNS, 1e-35))
        gain, self._blocks = self._gain, self._blocks + 1
        self._follow_gain(spectrum)
        self._history.append((spectrum / np.float32(self._gain), counts))
        if self._blocks <= _MEMORY_BLOCKS or self._gain != gain or self._blocks % _COMBINING_BLOCKS == 0:
            self._combine()

    def _follow_gain(self, spectrum: Floats) -> None:
        if self.spectrum is None:
            return
        ratios = np.add.reduceat(spectrum, self._strip_starts) / np.add.reduceat(
            self.spectrum, self._strip_starts
        )
        low, middle, high = np.sort(ratios)[(np.array([0.15, 0.5, 0.85]) * len(ratios)).astype(int)]
        if high < 1.2 * low and abs(middle - 1) > 0.02:
            self._gain *= float(middle)

    def _combine(self) -> None:
        spectra, counts = (np.array(part) for part in zip(*self._history, strict=True))
        levels = np.add.reduceat(spectra, self._strip_starts, axis=1)
        margins = 1.04 + 0.4 / np.sqrt(counts)
        weights = np.where(levels / margins <= (levels * margins).min(axis=0), counts, 0)
        by_column = weights[:, self._strip_of_column]
        spectrum = self._gain * (spectra * by_column).sum(axis=0, dtype=float) / by_column.sum(axis=0)
        averaged_rows = POOLED_ROWS * weights.sum(axis=0)
        # A column seen only briefly may be far too low by chance.
        is_rough = (averaged_rows < _SMOOTH_ROWS)[self._strip_of_column]
        if is_rough.any():
            spectrum = np.where(is_rough, np.maximum(spectrum, uniform_filter1d(spectrum, 9)), spectrum)
        # Beside a cliff, such as a filter's edge, what leaks over would look like a strong burst.
        cliffs = maximum_filter1d(minimum_filter1d(spectrum, 5), 17)
        self.spectrum = np.maximum(spectrum, cliffs / 4).astype(np.float32)
        self.averaged_rows = float(np.median(averaged_rows))
