# SPDX-License-Identifier: GPL-3.0-or-later
"""Cuts a burst's samples out of the held stream by slicing spectra."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.fft
from numba import njit
from numpy.typing import NDArray

from dronewatch.arrays import Floats, Samples
from dronewatch.dsp.burst_grid import BurstGrid
from dronewatch.dsp.fft import Plan, fft_plan, run_plan

# Digest of the compiled code that this file calls, for numba's cache: fb4b6d5a

_LEAST_THINNING = 8
_GUARD_SAMPLES = 32  # at the output rate: keeps the transform's wrap-around out of the result
# Fast sizes, and few enough to keep a plan for each.
_LADDER = np.array([8, 16, 24, *(steps << power for power in range(3, 30) for steps in (4, 5, 6))])


class Bands(NamedTuple):
    """Held samples in the form that compiled code takes. A single band is both the lower and the upper."""

    samples: tuple[Samples, Samples]
    centers_hz: NDArray[np.float64]
    edges_hz: NDArray[np.float64]
    start_s: float
    sample_rate_hz: float


@njit(cache=True)
def ladder_size(least: float) -> int:
    return _LADDER[np.searchsorted(_LADDER, least)]


@njit(cache=True)
def thinned_size(size: int, bins: int) -> int:
    """The transform that a slice of `bins` needs: a narrow one does not need the whole."""
    factor = math.gcd(size, 1 << int(math.log2(max(size // (4 * bins), 1))))
    return size // factor if factor >= _LEAST_THINNING else size


@njit(cache=True, nogil=True)
def _copy(source: Samples, target: Samples) -> None:
    """Several times faster than numba's assignment to a slice."""
    values, copied = source.view(np.float32), target.view(np.float32)
    for index in range(min(len(values), len(copied))):
        copied[index] = values[index]


@njit(cache=True, nogil=True, fastmath=True)
def _remove_mean(samples: Samples) -> None:
    values, real, imaginary = samples.view(np.float32), np.float32(0), np.float32(0)
    for index in range(len(samples)):
        real += values[2 * index]
        imaginary += values[2 * index + 1]
    share = np.float32(1 / max(len(samples), 1))
    for index in range(len(samples)):
        values[2 * index] -= real * share
        values[2 * index + 1] -= imaginary * share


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


@njit(cache=True, nogil=True)
def slice_spectrum(
    bands: Bands,
    time_s: float,
    count: int,
    size: int,
    center_hz: float,
    bins: int,
    plan: Plan,
    without_dc: bool = False,
) -> Samples:
    """`bins` bins around `center_hz`, lowest first, of `count` samples padded to `size`.

    `plan` is for the `thinned_size`. Beyond the edge of a single band the spectrum wraps round, as an
    aliased signal does.
    """
    source = np.empty(thinned_size(size, bins), np.complex64)
    spectrum, result = np.empty_like(source), np.zeros(bins, np.complex64)
    factor, bin_hz = size // len(source), bands.sample_rate_hz / size
    first = round((time_s - bands.start_s) * bands.sample_rate_hz)
    lowest_hz = center_hz - bins // 2 * bin_hz
    held_bins = round((bands.edges_hz[-1] - bands.edges_hz[0]) / bin_hz)
    for band in range(len(bands.centers_hz)):
        samples, offset = bands.samples[band], round((lowest_hz - bands.centers_hz[band]) / bin_hz)
        low, high = max((bins - held_bins) // 2, 0), min((bins + held_bins) // 2, bins)
        if band > 0:
            low = max(low, math.ceil((bands.edges_hz[band] - lowest_hz) / bin_hz))
            high = min(high, low + size)
        if band < len(bands.centers_hz) - 1:
            high = min(high, math.ceil((bands.edges_hz[band + 1] - lowest_hz) / bin_hz))
            low = max(low, high - size)
        if low >= high:
            continue
        if factor > 1:
            lead, used = 0, count // factor
            _thin(samples.view(np.float32), first, (offset + bins // 2) / size, factor, source[:used])
        else:
            held, lead = samples[max(first, 0) : max(first + count, 0)], min(max(-first, 0), size)
            used = lead + len(held)
            source[:lead] = 0
            _copy(held, source[lead:])
        if without_dc and offset + low <= 0 < offset + high:
            _remove_mean(source[lead:used])
        source[used:] = 0
        run_plan(plan, source, spectrum)
        start = (offset + low) % len(source)
        _copy(spectrum[start:], result[low:high])
        _copy(spectrum, result[low + len(source) - start : high])
    return result


@njit(cache=True, nogil=True)
def _to_samples(spectrum: Samples, scale: float, size: int, plan: Plan) -> Samples:
    padded, samples = np.zeros(size, np.complex64), np.empty(size, np.complex64)
    values, middle = spectrum.view(np.float32), len(spectrum) // 2
    for index in range(len(values)):
        values[index] *= np.float32(scale)
    _copy(spectrum[middle:], padded)
    _copy(spectrum[:middle], padded[size - middle :])
    run_plan(plan, padded, samples)
    return samples


@lru_cache(maxsize=1024)
def _resampling_size(count: int, ratio: float) -> int:
    """The rate comes out as a ratio of two whole sizes: of a few, take the pair that is nearest."""
    sizes = [ladder_size(float(count))]
    if abs(sizes[0] * ratio - round(sizes[0] * ratio)) > 0.02:
        sizes = [scipy.fft.next_fast_len(count)]
        while sizes[-1] < 1.25 * count and len(sizes) < 24:
            sizes.append(scipy.fft.next_fast_len(sizes[-1] + 1))
    return min(sizes, key=lambda size: abs(size * ratio - round(size * ratio)))


class HeldSamples:
    """The samples of one window, for every band of a grid. A `BasebandReader`."""

    def __init__(self, grid: BurstGrid, bands: Sequence[Samples], start_s: float) -> None:
        self.grid = grid
        self.start_s = start_s
        self.end_s = start_s + len(bands[0]) / grid.sample_rate_hz
        self.low_hz, self.high_hz = grid.edges_hz[0], grid.edges_hz[-1]
        centers_hz, edges_hz = np.array(grid.centers_hz, float), np.array(grid.edges_hz, float)
        self.bands = Bands(
            (bands[0], bands[-1]), centers_hz, edges_hz, float(start_s), float(grid.sample_rate_hz)
        )

    def baseband(
        self, time_s: float, duration_s: float, center_hz: float, rate_hz: float, bandwidth_hz: float
    ) -> Samples:
        """`bandwidth_hz` around `center_hz`, moved to zero and sampled at `rate_hz`. Zeros where not held.

        The receiver's DC offset is taken out, since it may be stronger than the signal.
        """
        wanted = round(duration_s * rate_hz)
        ratio = rate_hz / self.grid.sample_rate_hz
        count = math.ceil((wanted + 2 * _GUARD_SAMPLES) / ratio)
        size = _resampling_size(count, ratio)
        output_size = round(size * ratio)
        bins = max(min(round(bandwidth_hz / rate_hz * output_size), output_size), 1)
        first_s, plan = time_s - _GUARD_SAMPLES / rate_hz, fft_plan(thinned_size(size, bins))
        spectrum = slice_spectrum(
            self.bands, first_s, count, size, float(center_hz), bins, plan, without_dc=True
        )
        samples = _to_samples(spectrum, 1 / size, output_size, fft_plan(output_size, inverse=True))
        return samples[_GUARD_SAMPLES : _GUARD_SAMPLES + wanted]
