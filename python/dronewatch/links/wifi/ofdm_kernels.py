# SPDX-License-Identifier: GPL-3.0-or-later
"""The inner loops of the legacy OFDM receiver. Frequencies are in radians a sample."""

import cmath
import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dronewatch.arrays import Floats, Samples
from dronewatch.links.wifi import ofdm_format as ofdm
from dronewatch.links.wifi.ofdm_format import FFT_SIZE, GUARD, SYMBOL

_SHORT = 16  # the period of the short training field
_SHORT_BLOCKS = 9
_EARLY = 5  # transforms start this far inside the guard
_MIDDLE = FFT_SIZE // 2  # spectra have the carrier at this index
_angles = -2 * np.pi * np.outer(np.arange(FFT_SIZE), np.arange(FFT_SIZE) - _MIDDLE) / FFT_SIZE
_COSINES, _SINES = np.cos(_angles).astype(np.float32), np.sin(_angles).astype(np.float32)
_LONG, _PILOTS = np.zeros((2, FFT_SIZE), np.float32)
_LONG[_MIDDLE + ofdm.CARRIERS], _PILOTS[_MIDDLE + ofdm.PILOT_CARRIERS] = ofdm.LONG_TRAINING, ofdm.PILOTS
_LONG_STEPS = np.stack([long * np.roll(long, -1) for long in (_LONG, np.roll(_LONG[::-1], 1))])
_DATA = _MIDDLE + ofdm.DATA_CARRIERS
_POLARITY = ofdm.PILOT_POLARITY
_jit: dict[str, Any] = {"cache": True, "nogil": True, "fastmath": True, "error_model": "numpy"}


@njit("c16(c8[::1], i8, i8, i8)", **_jit)
def _correlate(samples: Samples, start: int, count: int, lag: int) -> complex:
    early, late = samples[start : start + count], samples[start + lag : start + lag + count]
    real = imag = np.float32(0)
    for index in range(count):
        real += late[index].real * early[index].real + late[index].imag * early[index].imag
        imag += late[index].imag * early[index].real - late[index].real * early[index].imag
    return complex(real, imag)


@njit("c16[::1](c8[::1], i8, f8)", **_jit)
def _spectrum(samples: Samples, start: int, offset: float) -> NDArray[np.complex128]:
    real, imag = np.zeros(FFT_SIZE, np.float32), np.zeros(FFT_SIZE, np.float32)
    turn, step = cmath.exp(-1j * offset * start), cmath.exp(-1j * offset)
    for tick in range(FFT_SIZE):
        value = np.complex64(samples[start + tick] * turn)
        turn *= step
        for index in range(FFT_SIZE):
            real[index] += value.real * _COSINES[tick, index] - value.imag * _SINES[tick, index]
            imag[index] += value.real * _SINES[tick, index] + value.imag * _COSINES[tick, index]
    result = np.empty(FFT_SIZE, np.complex128)
    for index in range(FFT_SIZE):
        result[index] = complex(real[index], imag[index])
    return result


@njit("Tuple((i8, f8, b1))(c8[::1], i8, f8)", **_jit)
def _lock_to_long(samples: Samples, short_end: int, offset: float) -> tuple[int, float, bool]:
    """The short field gives the offset only up to four carriers. The long field's pattern gives the rest."""
    at = short_end + 3 * GUARD
    spectrum = _spectrum(samples, at, offset)
    best, best_shift, mirrored = 0j, 0, False
    for mirror in range(2):
        for shift in range(-28, 29, 4):
            total = 0j
            for index in range(max(-shift, 0), min(FFT_SIZE - shift, FFT_SIZE) - 1):
                total += (
                    spectrum[index + shift + 1]
                    * spectrum[index + shift].conjugate()
                    * _LONG_STEPS[mirror, index]
                )
            if abs(total) > abs(best):
                best, best_shift, mirrored = total, shift, mirror == 1
    late = round(cmath.phase(best * cmath.exp(-2j * math.pi * GUARD / FFT_SIZE)) / (2 * math.pi) * FFT_SIZE)
    start = short_end + 2 * GUARD - late
    repeat = _correlate(samples, start - GUARD, SYMBOL, FFT_SIZE)
    if abs(best) <= 0.3 * FFT_SIZE * _correlate(samples, at, FFT_SIZE, 0).real:
        return -1, 0.0, False
    if abs(repeat) <= 0.3 * _correlate(samples, start - GUARD, SYMBOL, 0).real:
        return -1, 0.0, False
    offset += cmath.phase(repeat * cmath.exp(-1j * offset * FFT_SIZE)) / FFT_SIZE
    return start, offset + 2 * math.pi * best_shift / FFT_SIZE, mirrored


@njit("Tuple((i8, f8, b1))(c8[::1], i8)", **_jit)
def find_preamble(samples: Samples, first: int) -> tuple[int, float, bool]:
    """The next long training symbol (-1 if none), the frequency offset, and whether I and Q are swapped.

    There is room for the SIGNAL field after any that is returned.
    """
    window = _SHORT * _SHORT_BLOCKS
    peak, peak_at, peak_repeat = 0.0, -1, 0j
    for at in range(first, len(samples) - window - _SHORT - 2 * SYMBOL - 2 * FFT_SIZE, _SHORT):
        repeat = _correlate(samples, at, window, _SHORT)
        likeness = abs(repeat) / (_correlate(samples, at, window + _SHORT, 0).real + 1e-30)
        # A carrier or a narrow signal also repeats after half the period, which the short field does not.
        if likeness > max(peak, 0.3) and abs(_correlate(samples, at, window, _SHORT // 2)) < 0.8 * abs(
            repeat
        ):
            peak, peak_at, peak_repeat = likeness, at, repeat
        elif peak_at >= 0 and at > peak_at + _SHORT:
            lock = _lock_to_long(samples, peak_at + window + _SHORT, cmath.phase(peak_repeat) / _SHORT)
            if lock[0] >= 0:
                return lock
            peak, peak_at = 0.0, -1
    return -1, 0.0, False


@njit("f8(f8, f4[::1])", **_jit)
def _nearest(value: float, levels: Floats) -> float:
    best = levels[0]
    for level in levels:
        if abs(level - value) < abs(best - value):
            best = level
    return float(best)


@njit("f4[:, ::1](c8[::1], i8, f8, i8, i8, f4[::1])", **_jit)
def demodulate(
    samples: Samples, start: int, offset: float, count: int, carrier_bits: int, levels: Floats
) -> Floats:
    """Interleaved soft bits: of SIGNAL if `count` is 0, and otherwise of the `count` symbols after it."""
    start -= _EARLY
    channel, second = _spectrum(samples, start, offset), _spectrum(samples, start + FFT_SIZE, offset)
    for index in range(FFT_SIZE):
        channel[index] = (channel[index] + second[index]) * _LONG[index] / 2 + 1e-15
    first, count = min(count, 1), max(count, 1)
    axes = min(carrier_bits, 2)
    axis_bits = carrier_bits // axes
    soft = np.empty((count, len(_DATA) * carrier_bits), np.float32)
    decided, noise = np.zeros(FFT_SIZE, np.complex128), np.zeros(len(_DATA))
    for row in range(count):
        spectrum = _spectrum(samples, start + 2 * FFT_SIZE + GUARD + (first + row) * SYMBOL, offset)
        # The pilots hold the phase roughly; then all decisions refine it, and follow the sample clock.
        total = 0j
        for index in range(FFT_SIZE):
            decided[index] = _PILOTS[index] * _POLARITY[(first + row) % len(_POLARITY)]
            total += spectrum[index] * (channel[index] * decided[index]).conjugate()
        rough = cmath.exp(0.6j * cmath.phase(total))
        for index in _DATA:
            point = spectrum[index] / (channel[index] * rough)
            decided[index] = complex(_nearest(point.real, levels), _nearest(point.imag, levels) * (axes - 1))
        total, tilt, inertia = 0j, 0j, 1e-30
        for index in range(FFT_SIZE):
            error = spectrum[index] * (channel[index] * decided[index]).conjugate()
            total, tilt = total + error, tilt + error * (index - _MIDDLE)
            inertia += abs(error.real) * (index - _MIDDLE) ** 2
        turn = cmath.exp(1j * cmath.phase(total))
        slope = 0.25 * (tilt * turn.conjugate()).imag / inertia
        turn, step = turn * cmath.exp(-1j * slope * _MIDDLE), cmath.exp(1j * slope)
        for index in range(FFT_SIZE):
            channel[index] *= turn
            turn *= step
        for carrier, index in enumerate(_DATA):
            point, strength = (
                spectrum[index] / channel[index],
                channel[index].real ** 2 + channel[index].imag ** 2,
            )
            for bit in range(carrier_bits):
                value, mask = (
                    point.imag if bit >= axis_bits else point.real,
                    1 << axis_bits - 1 - bit % axis_bits,
                )
                to_zero = to_one = 1e30
                for label in range(len(levels)):
                    if label & mask:
                        to_one = min(to_one, (value - levels[label]) ** 2)
                    else:
                        to_zero = min(to_zero, (value - levels[label]) ** 2)
                soft[row, carrier * carrier_bits + bit] = strength * (to_zero - to_one)
            error = spectrum[index] - channel[index] * decided[index]
            noise[carrier] += error.real**2 + error.imag**2
            channel[index] += 0.06 * error * decided[index].conjugate()
    # Trust a carrier less if a spur or a narrow signal sits on it.
    usual = 1e-30
    for power in noise:
        usual += power / len(noise)
    for row in range(count):
        for bit in range(soft.shape[1]):
            soft[row, bit] /= max(noise[bit // carrier_bits], 1.5 * usual)
    return soft
