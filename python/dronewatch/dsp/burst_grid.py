# SPDX-License-Identifier: GPL-3.0-or-later
"""The time-frequency grid that bursts are found on, over one band or two that touch."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyfftw

from dronewatch.arrays import Floats, Samples
from dronewatch.dsp.compiled import lean_kernel, usable
from dronewatch.dsp.fft import Plan, fft_plan, run_plan
from dronewatch.dsp.uncached import copy_uncached

# Digest of the compiled code that this file calls, for numba's cache: 66f89bd5

NOMINAL_BIN_HZ = 40e3
POOLED_ROWS = 4
_STAGGER = 256  # floats: arrays a whole number of pages apart would get in each other's way in the cache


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


@lean_kernel
def _measure_power(spectrum: Floats, power: Floats, mean: Floats, is_first: bool) -> None:
    kept = np.float32(not is_first)
    for column in range(len(power)):
        value = spectrum[2 * column] ** 2 + spectrum[2 * column + 1] ** 2
        power[column], mean[column] = value, kept * mean[column] + value * np.float32(1 / POOLED_ROWS)


@lean_kernel
def _take(
    values: Floats,
    held: Floats,
    filled: int,
    window: Floats,
    work: Floats,
    plan: Plan,
    place: tuple[int, int, int],
    power: Floats,
    pooled: Floats,
) -> None:
    """One frame at a time, in the processor's nearest cache. `work` keeps what is unfinished."""
    (first_bin, left, columns), size, end = place, len(window), filled + len(values)
    frame, spectrum, line, mean = work[0], work[1], work[0, :columns], work[2]
    bins = spectrum[2 * first_bin :]
    for row in range(filled // size, -(-end // size)):
        done = max(filled - row * size, 0)
        source = values[row * size + done - filled : (row + 1) * size - filled]
        weights, windowed = window[done:], frame[done:]
        for index in range(len(source)):
            value = usable(source[index])
            spectrum[index], windowed[index] = value, value * weights[index]
        copy_uncached(spectrum[: len(source)], held[row * size + done :])
        if done + len(source) == size:
            run_plan(plan, frame, spectrum)
            _measure_power(bins, line, mean, row % POOLED_ROWS == 0)
            copy_uncached(line, power[row, left:])
            if row % POOLED_ROWS == POOLED_ROWS - 1 or row == end // size - 1:
                copy_uncached(mean[:columns], pooled[row // POOLED_ROWS, left:])


class BurstGrid:
    """Rows are frames of about 25 us and columns are bins of about 40 kHz, at any rate above 1 MS/s.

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
        self._work = pyfftw.zeros_aligned(
            (len(centers_hz), 3, 2 * self.fft_size + _STAGGER), np.float32, n=64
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

    def take(
        self, band: int, samples: Samples, held: Samples, filled: int, power: Floats, pooled: Floats
    ) -> None:
        """Append the band's samples to the `filled` that are held, and transform the frames thus completed.

        Each becomes a row of `power`, where white noise keeps its power per cell. `pooled` has means of rows.
        """
        bins, left = self._bins[band], sum(map(len, self._bins[:band]))
        place, plan = (bins.start, left, len(bins)), fft_plan(self.fft_size)
        _take(
            samples.view(np.float32),
            held.view(np.float32),
            2 * filled,
            self._window,
            self._work[band],
            plan,
            place,
            power,
            pooled,
        )
