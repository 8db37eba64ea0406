# SPDX-License-Identifier: GPL-3.0-or-later
"""Cuts a burst's samples out of the held stream by slicing spectra."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.fft
from numba import njit

from dronewatch.arrays import Floats, Samples
from dronewatch.dsp.burst_grid import BurstGrid
from dronewatch.dsp.fft import fft_plan

_LEAST_THINNING = 8
_GUARD_SAMPLES = 32  # at the output rate: keeps the transform's wrap-around out of the result


def ladder_size(least: float) -> int:
    """The next of 4, 5 or 6 times a power of two: fast sizes, and few enough to keep a plan for each."""
    step = 1 << max(math.ceil(least).bit_length() - 3, 3)
    steps = math.ceil(least / step)
    return (8 if steps == 7 else steps) * step


@njit(cache=True, nogil=True, fastmath=True)
def _thin(values: Floats, first: int, turns_per_sample: float, factor: int, thinned: Samples) -> None:
    """Every `factor`th sample from `first` on, through a band-pass at the given frequency.

    The filter is a cubic spline, whose nulls lie on all the frequencies that would fold onto that one.
    """
    taps = np.empty((2, 8 * factor), np.float32)
    for index in range(4 * factor):
        x = abs(index / factor - 2)
        weight = (2 / 3 - x * x + x**3 / 2) if x < 1 else (2 - x) ** 3 / 6
        angle = -2 * math.pi * turns_per_sample * (index - 2 * factor)
        real, imaginary = weight * math.cos(angle), weight * math.sin(angle)
        taps[0, 2 * index], taps[0, 2 * index + 1] = real, -imaginary
        taps[1, 2 * index], taps[1, 2 * index + 1] = imaginary, real
    for index in range(len(thinned)):
        start = 2 * (first + (index - 2) * factor)
        total_real, total_imaginary = np.float32(0), np.float32(0)
        if 0 <= start <= len(values) - 8 * factor:
            for tap in range(np.uint64(8 * factor)):
                total_real += values[np.uint64(start) + tap] * taps[0, tap]
                total_imaginary += values[np.uint64(start) + tap] * taps[1, tap]
        thinned[index] = complex(total_real, total_imaginary)


class HeldSamples:
    """The samples of one window, for every band of a grid. A `BasebandReader`."""

    def __init__(self, grid: BurstGrid, bands: Sequence[Samples], start_s: float) -> None:
        self.grid = grid
        self._bands = bands
        self.start_s = start_s
        self.end_s = start_s + len(bands[0]) / grid.sample_rate_hz
        self.low_hz, self.high_hz = grid.edges_hz[0], grid.edges_hz[-1]

    def spectrum(self, time_s: float, count: int, size: int, center_hz: float, bins: int) -> Samples:
        """`bins` bins around `center_hz`, lowest first, of `count` samples padded to `size`.

        Beyond the edge of a single band the spectrum wraps round, as an aliased signal does.
        """
        # A narrow slice does not need the whole transform.
        factor = math.gcd(size, 1 << max((size // (4 * bins)).bit_length() - 1, 0))
        factor = factor if factor >= _LEAST_THINNING else 1
        grid, plan = self.grid, fft_plan(size // factor)
        bin_hz = grid.sample_rate_hz / size
        first = round((time_s - self.start_s) * grid.sample_rate_hz)
        result = np.zeros(bins, np.complex64)
        lowest_hz = center_hz - bins // 2 * bin_hz
        for band, samples in enumerate(self._bands):
            offset = round((lowest_hz - grid.centers_hz[band]) / bin_hz)
            low, high = max((bins - size) // 2, 0), min((bins + size) // 2, bins)
            if band > 0:
                low = max(low, math.ceil((grid.edges_hz[band] - lowest_hz) / bin_hz))
            if band < len(self._bands) - 1:
                high = min(high, math.ceil((grid.edges_hz[band + 1] - lowest_hz) / bin_hz))
            if low >= high:
                continue
            source = plan.input_array
            if factor > 1:
                used = count // factor
                _thin(samples.view(np.float32), first, (offset + bins // 2) / size, factor, source[:used])
            else:
                held, lead = samples[max(first, 0) : max(first + count, 0)], min(max(-first, 0), size)
                used = lead + len(held)
                source[:lead], source[lead:used] = 0, held
            source[used:] = 0
            plan.execute()
            start = (offset + low) % len(source)
            straight = min(high - low, len(source) - start)
            result[low : low + straight] = plan.output_array[start : start + straight]
            result[low + straight : high] = plan.output_array[: high - low - straight]
        return result

    def baseband(
        self, time_s: float, duration_s: float, center_hz: float, rate_hz: float, bandwidth_hz: float
    ) -> Samples:
        """`bandwidth_hz` around `center_hz`, moved to zero and sampled at `rate_hz`. Zeros where not held."""
        wanted = round(duration_s * rate_hz)
        ratio = rate_hz / self.grid.sample_rate_hz
        count = math.ceil((wanted + 2 * _GUARD_SAMPLES) / ratio)
        # The rate comes out as a ratio of two whole sizes: of a few, take the pair that is nearest.
        sizes = [ladder_size(count)]
        if abs(sizes[0] * ratio - round(sizes[0] * ratio)) > 0.02:
            sizes = [scipy.fft.next_fast_len(count)]
            while sizes[-1] < 1.25 * count and len(sizes) < 24:
                sizes.append(scipy.fft.next_fast_len(sizes[-1] + 1))
        size = min(sizes, key=lambda size: abs(size * ratio - round(size * ratio)))
        output_size = round(size * ratio)
        bins = max(min(round(bandwidth_hz / rate_hz * output_size), output_size), 1)
        spectrum = self.spectrum(time_s - _GUARD_SAMPLES / rate_hz, count, size, center_hz, bins)
        padded = np.zeros(output_size, np.complex64)
        padded[: bins - bins // 2], padded[output_size - bins // 2 :] = (
            spectrum[bins // 2 :],
            spectrum[: bins // 2],
        )
        padded *= np.float32(1 / size)
        return scipy.fft.ifft(padded, norm="forward", overwrite_x=True)[
            _GUARD_SAMPLES : _GUARD_SAMPLES + wanted
        ]
