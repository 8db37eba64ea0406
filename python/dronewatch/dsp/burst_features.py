# SPDX-License-Identifier: GPL-3.0-or-later
"""What the burst model sees: 2x2048 levelled baseband samples, and measurements of a longer excerpt."""

import math
from typing import Any

import numpy as np
from numba import njit

from dronewatch.arrays import Floats, Samples
from dronewatch.dsp.fft import Plan, run_plan

# Digest of the compiled code that this file calls, for numba's cache: fb4b6d5a

IQ_SAMPLES = 2048
MARGIN_S = 12e-6  # on either side of the burst

# OFDM's useful symbol and prefix: Wi-Fi's short preamble, Wi-Fi, Wi-Fi 6, 30 kHz and 15 kHz numerologies.
# The last is no prefix but the comb of LTE's reference symbols.
_PREFIXES_S = (
    (0.8e-6, 6e-6),
    (3.2e-6, 6e-6),
    (12.8e-6, 1.2e-6),
    (1 / 30e3, 2.4e-6),
    (1 / 15e3, 4.7e-6),
    (1 / 90e3, 30e-6),
)
_PREFIX_SYMBOLS = 40
_TURN_LAGS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64)
_LINE_DELAYS = (0, 2, 19)  # samples: symbol rates show in the first two products and chirps in the last
CYCLIC_ROWS = len(_LINE_DELAYS)
_LOWEST_LINE_HZ = 4e3
_LINE_STEP = math.log(2) / 4

_SHAPE_BINS = 32
_RIPPLE_SCALES = 6
_ENVELOPE_SCALES = 6
_PROFILE_PARTS = 16
_TURN_BINS = 12
_LINE_BINS = 48
GEOMETRY = slice(0, 6)
_SHAPE = slice(GEOMETRY.stop, GEOMETRY.stop + _SHAPE_BINS + _RIPPLE_SCALES)
_ENVELOPE = slice(_SHAPE.stop, _SHAPE.stop + _ENVELOPE_SCALES + _PROFILE_PARTS + 2)
_PREFIX = slice(_ENVELOPE.stop, _ENVELOPE.stop + 3 * len(_PREFIXES_S))
_TURNS = slice(_PREFIX.stop, _PREFIX.stop + len(_TURN_LAGS) + _TURN_BINS)
_LINES = slice(_TURNS.stop, _TURNS.stop + len(_LINE_DELAYS) * _LINE_BINS)
FEATURE_COUNT = _LINES.stop
TENSOR_SIZE = 2 * IQ_SAMPLES + FEATURE_COUNT  # a multiple of 64 keeps GNU Radio's buffers small
_SPANS = tuple((part.start, part.stop) for part in (_SHAPE, _ENVELOPE, _PREFIX, _TURNS, _LINES))


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _sum(values: Floats) -> Any:
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index]
    return total


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _dot(one: Floats, other: Floats) -> Any:
    total = np.float32(0)
    for index in range(min(len(one), len(other))):
        total += one[index] * other[index]
    return total


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _unevenness(power: Floats, result: Floats) -> None:
    """Constant, Gaussian or peaky, one by one and over longer stretches. The mean is about one."""
    result[0] = math.log2(max(_dot(power, power) / max(len(power), 1), 0.5))
    pooled = power
    for scale in range(1, len(result)):
        count = len(pooled) // 4
        if count < 2:
            result[scale] = 0
            continue
        finer, pooled = pooled, np.empty(count, np.float32)
        for index in range(count):
            pooled[index] = (
                finer[4 * index] + finer[4 * index + 1] + finer[4 * index + 2] + finer[4 * index + 3]
            ) / 4
        variance = max(_dot(pooled, pooled) / count - (_sum(pooled) / count) ** 2, 0)
        result[scale] = math.log10(variance * 4**scale + 0.01)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _shape_and_filter(spectrum: Samples, passband_bins: int, shape: Floats, padded: Samples) -> None:
    """Describe the spectrum over twice the burst's width, and lay its passband out for the inverse FFT."""
    values = spectrum.view(np.float32)
    total = 1e-300
    scale = np.float32(1 / len(padded))
    for index in range(len(values)):
        values[index] *= scale
    for part in range(_SHAPE_BINS):
        piece = values[
            part * len(spectrum) // _SHAPE_BINS * 2 : (part + 1) * len(spectrum) // _SHAPE_BINS * 2
        ]
        shape[part] = _dot(piece, piece) / max(len(piece), 1)
        total += shape[part]
    for part in range(_SHAPE_BINS):
        shape[part] = math.log10(shape[part] / total * _SHAPE_BINS + 0.01)
    middle, half = len(spectrum) // 2, min(passband_bins, len(padded), len(spectrum)) // 2
    core = values[2 * (middle - half * 2 // 3) : 2 * (middle + half * 2 // 3)]
    power, level = (
        np.empty(len(core) // 2, np.float32),
        np.float32(len(core) / 2 / (_dot(core, core) + 1e-37)),
    )
    for index in range(len(power)):
        power[index] = (core[2 * index] ** 2 + core[2 * index + 1] ** 2) * level
    _unevenness(power, shape[_SHAPE_BINS:])  # spreading codes and combs ripple the spectrum
    target = padded.view(np.float32)
    target[2 * half : len(target) - 2 * half] = 0
    for source, place in (
        (values[2 * middle :], target),
        (values[2 * (middle - half) :], target[len(target) - 2 * half :]),
    ):
        for index in range(2 * half):
            place[index] = source[index]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _envelope(power: Floats, result: Floats) -> None:
    """Its unevenness, its course, and its steadiest and least steady part. Reference symbols are steady."""
    _unevenness(power, result[:_ENVELOPE_SCALES])
    least, most = 3.0, 1.0
    for part in range(_PROFILE_PARTS):
        piece = power[part * len(power) // _PROFILE_PARTS : (part + 1) * len(power) // _PROFILE_PARTS]
        total = _sum(piece) + 1e-6
        result[_ENVELOPE_SCALES + part] = math.log2(total / max(len(piece), 1) + 0.05)
        kurtosis = _dot(piece, piece) * len(piece) / total**2
        least, most = min(least, kurtosis), max(most, kurtosis)
    result[-2], result[-1] = least, math.log2(most)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _lag_product(i: Floats, q: Floats, lag: int, real: Floats, imaginary: Floats) -> int:
    late_i, late_q = i[lag:], q[lag:]
    for index in range(len(late_i)):
        real[index] = late_i[index] * i[index] + late_q[index] * q[index]
    for index in range(len(late_i)):
        imaginary[index] = late_q[index] * i[index] - late_i[index] * q[index]
    return len(late_i)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _prefixes(i: Floats, q: Floats, power: Floats, rate_hz: float, result: Floats) -> None:
    """For each symbol length: the correlation overall, that in sigmas, and that of the best prefix."""
    result[:] = 0
    for kind, (symbol_s, prefix_s) in enumerate(_PREFIXES_S):
        lag, half = round(symbol_s * rate_hz), max(round(prefix_s * rate_hz / 2), 16)
        count = min(len(i) - lag, _PREFIX_SYMBOLS * lag)
        if lag < 3 or count < 2 * half:
            continue
        total_real, total_imaginary, spread = 0.0, 0.0, 1e-9
        best, last_real, last_imaginary, last_power = 0.0, 0.0, 0.0, 1e9
        for first in range(0, count - half + 1, half):
            real, imaginary, both_powers, products = (
                np.float32(0),
                np.float32(0),
                np.float32(0),
                np.float32(0),
            )
            for early in range(np.uint64(first), np.uint64(first + half)):
                late = early + np.uint64(lag)
                real += i[late] * i[early] + q[late] * q[early]
                imaginary += q[late] * i[early] - i[late] * q[early]
                both_powers += power[early] + power[late]
                products += power[early] * power[late]
            size = (real + last_real) ** 2 + (imaginary + last_imaginary) ** 2
            best = max(best, float(size / (both_powers + last_power + 0.1 * half) ** 2))
            last_real, last_imaginary, last_power = float(real), float(imaginary), float(both_powers)
            total_real, total_imaginary, spread = (
                total_real + last_real,
                total_imaginary + last_imaginary,
                spread + float(products),
            )
        overall = math.hypot(total_real, total_imaginary)
        result[3 * kind] = math.sqrt(overall / count)
        result[3 * kind + 1] = math.log1p(overall / math.sqrt(spread))
        result[3 * kind + 2] = 2 * math.sqrt(best)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _turns(i: Floats, q: Floats, work: Floats, result: Floats) -> None:
    """The sine of the phase step: its autocorrelation and its histogram."""
    count = _lag_product(i[:3072], q[:3072], 1, work[0], work[1])
    real, turn = work[0, :count], work[1, :count]
    for index in range(count):
        turn[index] /= np.sqrt(real[index] * real[index] + turn[index] * turn[index] + np.float32(0.01))
    histogram = result[len(_TURN_LAGS) :]
    below_last = np.int32(0)
    for step in range(_TURN_BINS):
        edge, below = np.float32(2 * (step + 1) / _TURN_BINS - 1), np.int32(0)
        for index in range(count):
            below = np.int32(below + np.int32(turn[index] < edge))
        histogram[step], below_last = (below - below_last) * _TURN_BINS / count, below
    mean = np.float32(_sum(turn) / count)
    for index in range(count):
        turn[index] -= mean
    variance = _dot(turn, turn) + 1e-6
    for index, lag in enumerate(_TURN_LAGS):
        result[index] = _dot(turn, turn[lag:]) / variance


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _measure(excerpt: Samples, rate_hz: float, lead: int, tensor: Floats, products: Samples) -> None:
    count = len(excerpt)
    work = np.empty((5, count), np.float32)
    i, q, power = work[2], work[3], work[4]
    values = excerpt.view(np.float32)
    scale = np.float32(1 / math.sqrt(_dot(values, values) / count + 1e-37))
    for index in range(count):
        i[index], q[index] = values[2 * index] * scale, values[2 * index + 1] * scale
    for index in range(count):
        power[index] = i[index] * i[index] + q[index] * q[index]
    shown = min(count - lead, IQ_SAMPLES)
    for index in range(shown):
        tensor[index], tensor[IQ_SAMPLES + index] = i[lead + index], q[lead + index]
    features = tensor[2 * IQ_SAMPLES :]
    _envelope(power[lead : count - lead], features[_SPANS[1][0] : _SPANS[1][1]])
    _prefixes(i, q, power, rate_hz, features[_SPANS[2][0] : _SPANS[2][1]])
    _turns(i, q, work, features[_SPANS[3][0] : _SPANS[3][1]])
    for row, delay in enumerate(_LINE_DELAYS):
        used = min(
            _lag_product(i[: products.shape[1]], q[: products.shape[1]], delay, work[0], work[1]),
            products.shape[1],
        )
        mean_real, mean_imaginary = (
            np.float32(_sum(work[0, :used]) / used),
            np.float32(_sum(work[1, :used]) / used),
        )
        product = products[row].view(np.float32)
        for index in range(used):
            product[2 * index], product[2 * index + 1] = (
                work[0, index] - mean_real,
                work[1, index] - mean_imaginary,
            )
        product[2 * used :] = 0


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _lines(spectra: Samples, rate_hz: float, result: Floats) -> None:
    """The strongest cyclic line in each quarter octave from 4 kHz up, over the product's mean power."""
    size = spectra.shape[1]
    powers = np.empty(size, np.float32)
    result[:] = 0
    for row in range(len(spectra)):
        values = spectra[row].view(np.float32)
        scale = size / (_dot(values, values) + 1e-9)
        for index in range(size):
            powers[index] = values[2 * index] ** 2 + values[2 * index + 1] ** 2
        edge = _LOWEST_LINE_HZ / rate_hz * size
        for line in range(_LINE_BINS):
            low, edge = max(round(edge), 1), edge * math.exp(_LINE_STEP)
            peak = np.float32(0)
            for index in range(np.uint64(low), np.uint64(min(max(round(edge), low + 1), size // 2))):
                peak = max(peak, powers[index], powers[np.uint64(size) - index])
            result[row * _LINE_BINS + line] = math.log10(1 + peak * scale)


@njit(cache=True, nogil=True)
def measure(
    spectrum: Samples,
    passband_bins: int,
    count: int,
    rate_hz: float,
    sizes: tuple[int, int],
    plans: tuple[Plan, Plan],
    tensor: Floats,
) -> None:
    """Fill a zeroed tensor, but for its geometry, from a spectrum over twice the burst's width.

    Its passband becomes `count` samples at `rate_hz`. `sizes` and `plans` are for that inverse transform,
    and for the `CYCLIC_ROWS` transforms that show cyclic lines.
    """
    features = tensor[2 * IQ_SAMPLES :]
    padded, excerpt = np.empty(sizes[0], np.complex64), np.empty(sizes[0], np.complex64)
    _shape_and_filter(spectrum, passband_bins, features[_SPANS[0][0] : _SPANS[0][1]], padded)
    run_plan(plans[0], padded, excerpt)
    products = np.empty((CYCLIC_ROWS, sizes[1]), np.complex64)
    spectra = np.empty_like(products)
    _measure(excerpt[:count], rate_hz, min(round(2 * MARGIN_S * rate_hz), count // 4), tensor, products)
    run_plan(plans[1], products, spectra)
    _lines(spectra, rate_hz, features[_SPANS[4][0] :])


def is_more_than_noise(tensor: Floats, bandwidth_hz: float, samples: float) -> bool:
    """Whether so many independent samples have an envelope, a prefix or a symbol rate that noise has not."""
    features = tensor[2 * IQ_SAMPLES :]
    prefix_sigmas = np.expm1(features[_PREFIX][1::3])
    long_enough = bandwidth_hz * np.array(_PREFIXES_S)[:, 0] > 30  # or the floor's shape correlates
    prefix_samples = np.maximum(bandwidth_hz * np.array(_PREFIXES_S)[:, 1], 22)
    best_prefix_sigmas = features[_PREFIX][2::3] * np.sqrt(prefix_samples)
    return bool(
        features[_ENVELOPE][0] < 0.93 - 6 / math.sqrt(samples)
        or (long_enough & ((prefix_sigmas > 4.5) | (best_prefix_sigmas > 4.6))).any()
        or features[_LINES].max() > 1.9
    )
