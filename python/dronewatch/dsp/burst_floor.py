# SPDX-License-Identifier: GPL-3.0-or-later
"""The level that bursts stand out from: noise, spurs and whatever else never stops."""

from collections import deque

import numpy as np
from numba import njit

from dronewatch.arrays import Floats

_TILE_ROWS = 4
_TILE_COLUMNS = 16
_QUIET_SHARE = 0.12  # a signal that leaves less of the time idle counts as floor
_QUIET_LIMIT = 1.5  # three and a half standard deviations of a tile of noise
_MEMORY_BLOCKS = 16
_DYNAMIC_RANGE = 1e-8  # keeps the floor of a noiseless signal above rounding errors


@njit(cache=True, nogil=True, fastmath=True)
def _pool(power: Floats, pooled: Floats, tiles: Floats) -> None:
    columns = power.shape[1]
    for row in range(len(pooled)):
        line = pooled[row]
        a, b, c, d = power[4 * row], power[4 * row + 1], power[4 * row + 2], power[4 * row + 3]
        for column in range(columns):
            line[column] = (a[column] + b[column] + c[column] + d[column]) * np.float32(0.25)
        for strip in range(len(tiles)):
            part = line[strip * _TILE_COLUMNS : (strip + 1) * _TILE_COLUMNS]
            total = np.float32(0)
            for column in range(len(part)):
                total += part[column]
            tiles[strip, row] = total


@njit(cache=True, nogil=True, fastmath=True)
def _quiet_spectrum(pooled: Floats, tiles: Floats, starts: Floats, rows: np.ndarray) -> tuple[Floats, Floats]:
    """Mean spectrum of each strip's quiet tiles, and how many there are."""
    limits = starts * np.float32(_QUIET_LIMIT)
    counts = np.zeros(len(tiles), np.float32)
    for strip in range(len(tiles)):
        line = tiles[strip]
        for _ in range(2):
            total, count, limit = np.float32(0), np.float32(0), limits[strip]
            for row in range(len(line)):
                quiet = np.float32(line[row] <= limit)
                total += quiet * line[row]
                count += quiet
            limits[strip] = _QUIET_LIMIT * total / count
    spectrum = np.zeros(pooled.shape[1], np.float32)
    for index, row in enumerate(rows):
        for strip in range(len(tiles)):
            if tiles[strip, index] <= limits[strip]:
                counts[strip] += 1
                source = pooled[row, strip * _TILE_COLUMNS : (strip + 1) * _TILE_COLUMNS]
                target = spectrum[strip * _TILE_COLUMNS : (strip + 1) * _TILE_COLUMNS]
                for column in range(len(source)):
                    target[column] += source[column]
    for column in range(len(spectrum)):
        spectrum[column] /= counts[column // _TILE_COLUMNS]
    return spectrum, counts


class NoiseFloor:
    """Averages each strip of the band over the moments when it was quietest in the last half second."""

    def __init__(self, columns: int) -> None:
        self._strip_starts = np.arange(0, columns, _TILE_COLUMNS)
        self._strip_of_column = np.arange(columns) // _TILE_COLUMNS
        self._history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY_BLOCKS)
        self._gain = 1.0  # history is stored at the gain that the radio had at first
        self.spectrum: Floats | None = None
        self.averaged_rows = 1.0

    def update(self, power: Floats) -> None:
        """Take the next block of rows."""
        pooled = np.empty((len(power) // _TILE_ROWS, power.shape[1]), np.float32)
        tiles = np.empty((len(self._strip_starts), len(pooled)), np.float32)
        _pool(power, pooled, tiles)
        if not tiles.any():
            return
        strip_means = tiles.mean(axis=1)
        rows = np.arange(len(pooled))
        # Digital silence is a dropout where there is noise otherwise, and the true floor where there is none.
        if np.median(strip_means) > 1e-4 * strip_means.mean():
            rows = np.flatnonzero(tiles.any(axis=0))
            tiles = np.ascontiguousarray(tiles[:, rows]) if len(rows) < len(pooled) else tiles
        sampled = tiles[:, :: 1 + len(rows) // 128]
        starts = np.sort(sampled, axis=1)[:, int(_QUIET_SHARE * sampled.shape[1])].copy()
        spectrum, counts = _quiet_spectrum(pooled, tiles, starts, rows)
        spectrum = np.maximum(spectrum, max(_DYNAMIC_RANGE * strip_means.max() / _TILE_COLUMNS, 1e-35))
        self._follow_gain(spectrum)
        self._history.append((spectrum / np.float32(self._gain), counts))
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
        self.spectrum = (self._gain * (spectra * by_column).sum(axis=0) / by_column.sum(axis=0)).astype(
            np.float32
        )
        self.averaged_rows = _TILE_ROWS * float(np.median(weights.sum(axis=0)))
