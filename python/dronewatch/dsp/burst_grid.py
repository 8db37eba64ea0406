# SPDX-License-Identifier: GPL-3.0-or-later
"""The time-frequency grid that bursts are found on, over one band or two that touch."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numba import njit

from dronewatch.arrays import Floats, Samples
from dronewatch.dsp.fft import fft_plan

NOMINAL_BIN_HZ = 40e3
POOLED_ROWS = 4
LARGEST_SAMPLE = 1e14  # beyond this, powers overflow single precision
_BATCH_SAMPLES = 1 << 15  # stays in the processor's cache


def touching_groups(sample_rate_hz: float, centers_hz: Sequence[float]) -> list[list[int]]:
    """Indices of the bands that can share a grid, each group in order of frequency."""
    groups: list[list[int]] = []
    for band in np.argsort(centers_hz, kind="stable").tolist():
        step_hz = centers_hz[band] - centers_hz[groups[-1][-1]] if groups else math.inf
        if 0 < step_hz <= 1.01 * sample_rate_hz:
            groups[-1].append(band)
        else:
            groups.append([band])
    return groups


def _tapered_window(size: int) -> Floats:
    """Tukey with half its length tapered: a Hann window would waste a third more of each weak burst."""
    from_edge = np.minimum(np.arange(size) + 0.5, size - 0.5 - np.arange(size)) / size
    window = np.sin(np.pi / 2 * np.minimum(4 * from_edge, 1)) ** 2
    return (window / np.sqrt(np.sum(window**2))).astype(np.float32)


@njit(cache=True, nogil=True)
def copy_finite(source: Floats, target: Floats) -> None:
    for index in range(len(source)):
        value = source[index]
        target[index] = value if abs(value) < np.float32(LARGEST_SAMPLE) else np.float32(0)


@njit(cache=True, nogil=True, fastmath=True)
def _apply_window(values: Floats, window: Floats, frames: Floats) -> None:
    for frame in range(len(values)):
        for index in range(len(window)):
            frames[frame, index] = values[frame, index] * window[index]


@njit(cache=True, nogil=True, fastmath=True)
def _store_power(
    spectra: Floats, first_bin: int, power: Floats, pooled: Floats, first_column: int, columns: int
) -> None:
    shift, start = np.uint64(2 * first_bin), np.uint64(first_column)
    for frame in range(len(power)):
        for index in range(np.uint64(columns)):
            real = shift + index + index
            power[frame, start + index] = spectra[frame, real] ** 2 + spectra[frame, real + np.uint64(1)] ** 2
    last = len(power) - 1
    for row in range(-(-len(power) // POOLED_ROWS)):
        a, b, c, d = 4 * row, min(4 * row + 1, last), min(4 * row + 2, last), min(4 * row + 3, last)
        for column in range(start, start + np.uint64(columns)):
            pooled[row, column] = (
                power[a, column] + power[b, column] + power[c, column] + power[d, column]
            ) * np.float32(0.25)


class BurstGrid:
    """Rows are frames of about 25 us and columns are bins of about 40 kHz, whatever the sample rate.

    Overlapping bands meet half way between their centres.
    """

    def __init__(self, sample_rate_hz: float, centers_hz: Sequence[float]) -> None:
        self.sample_rate_hz = sample_rate_hz
        self.centers_hz = tuple(centers_hz)
        self.fft_size = 2 ** min(max(round(math.log2(sample_rate_hz / NOMINAL_BIN_HZ)), 5), 13)
        self.bin_hz = sample_rate_hz / self.fft_size
        self.frame_s = 1 / self.bin_hz
        seams_hz = [(low + high) / 2 for low, high in pairwise(centers_hz)]
        self.edges_hz = [centers_hz[0] - sample_rate_hz / 2, *seams_hz, centers_hz[-1] + sample_rate_hz / 2]
        self._bins = [self._bins_of(band) for band in range(len(centers_hz))]
        self.column_hz = np.concatenate(
            [
                center_hz + (np.array(bins) - self.fft_size // 2) * self.bin_hz
                for center_hz, bins in zip(centers_hz, self._bins, strict=True)
            ]
        )
        self.columns = len(self.column_hz)
        # Alternating signs put the lowest frequency in the first bin.
        self._window = np.repeat(
            _tapered_window(self.fft_size) * np.resize(np.array([1, -1], np.float32), self.fft_size), 2
        )

    def _bins_of(self, band: int) -> range:
        low, high = (
            round((edge_hz - self.centers_hz[band]) / self.bin_hz) + self.fft_size // 2
            for edge_hz in self.edges_hz[band : band + 2]
        )
        return range(max(low, 0), min(high, self.fft_size))

    def frequency_hz(self, edge: float) -> float:
        """The frequency of a column edge; column c lies between edges c and c + 1."""
        column = min(int(edge), self.columns - 1)
        return float(self.column_hz[column]) + (edge - column - 0.5) * self.bin_hz

    def transform(self, band: int, samples: Samples, power: Floats, pooled: Floats) -> None:
        """Fill the band's columns of `power` from whole frames, and of `pooled` with means of its rows.

        White noise keeps its power per cell.
        """
        batch = max(_BATCH_SAMPLES // self.fft_size, POOLED_ROWS)
        plan = fft_plan(batch, self.fft_size)
        frames, spectra = plan.input_array.view(np.float32), plan.output_array.view(np.float32)
        values = samples.view(np.float32).reshape(len(power), -1)
        bins, first_column = self._bins[band], sum(map(len, self._bins[:band]))
        for row in range(0, len(power), batch):
            _apply_window(values[row : row + batch], self._window, frames)
            plan.execute()
            _store_power(
                spectra,
                bins.start,
                power[row : row + batch],
                pooled[row // POOLED_ROWS :],
                first_column,
                len(bins),
            )
