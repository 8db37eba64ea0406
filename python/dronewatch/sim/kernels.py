# SPDX-License-Identifier: GPL-3.0-or-later
"""The simulator's inner loops."""

import numpy as np
from numba import njit

from dronewatch.arrays import Floats, Samples

_TAPS = 8
_PHASES = 2048
_MIXER_STEP = 256
_compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


def _interpolator_taps() -> Floats:
    time = np.arange(_TAPS) - (_TAPS // 2 - 1) - (np.arange(_PHASES)[:, None] + 0.5) / _PHASES
    taps = np.sinc(time) * np.i0(6.5 * np.sqrt(1 - (2 * time / _TAPS) ** 2))
    return (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)


_INTERPOLATOR = _interpolator_taps()


def resample(samples: Samples, first: float, step: float) -> Samples:
    """Values at `first`, `first + step`, ... of a signal that fills at most half of its band.

    Positions count from the fourth sample, the earliest with enough neighbours.
    """
    result = np.empty(int((len(samples) - _TAPS - first) / step), np.complex64)
    real, imag = np.ascontiguousarray(samples.real), np.ascontiguousarray(samples.imag)
    _resample(real, imag, round(first * 2**32), round(step * 2**32), _INTERPOLATOR, result)
    return result


RESAMPLE_DELAY = _TAPS // 2 - 1


@_compiled
def _resample(real: Floats, imag: Floats, first: int, step: int, taps: Floats, result: Samples) -> None:
    for index in range(len(result)):
        position = first + index * step
        whole, phase = np.uint64(position >> 32), np.uint64((position & 0xFFFFFFFF) * _PHASES >> 32)
        sum_real = sum_imag = np.float32(0)
        for tap in range(_TAPS):
            sum_real += real[whole + np.uint64(tap)] * taps[phase, tap]
            sum_imag += imag[whole + np.uint64(tap)] * taps[phase, tap]
        result[index] = complex(sum_real, sum_imag)


@_compiled
def mix_add(
    target: Samples, source: Samples, turns: float, turns_per_sample: float, gain: float, gain_step: float
) -> None:
    """Adds `source` to `target`, shifted in frequency, at a gain that changes by `gain_step` a sample."""
    ramp = np.empty(_MIXER_STEP, np.complex64)
    rotation = np.exp(2j * np.pi * turns_per_sample)
    leap = 1 + 0j
    for index in range(_MIXER_STEP):
        ramp[index] = leap
        leap *= rotation
    carrier = np.exp(2j * np.pi * (turns % 1))
    for start in range(0, len(target), _MIXER_STEP):
        scale = np.complex64(carrier * (gain + gain_step * start))
        targets, sources = target[start : start + _MIXER_STEP], source[start : start + _MIXER_STEP]
        for index in range(len(targets)):
            targets[index] += sources[index] * (ramp[index] * scale)
        carrier *= leap


@_compiled
def amplify(samples: Samples, drive: float, phase_knots: Samples) -> None:
    """In place: soft saturation at a power of 1/`drive`, then a phase that wanders between the knots."""
    span = len(samples) // (len(phase_knots) - 1) + 1
    one, squeeze = np.float32(1), np.float32(drive)
    for knot in range(len(phase_knots) - 1):
        part = samples[knot * span : (knot + 1) * span]
        first = phase_knots[knot]
        slope = np.complex64((phase_knots[knot + 1] - first) / span)
        for index in range(len(part)):
            value = part[index]
            load = squeeze * (value.real * value.real + value.imag * value.imag)
            gain = one / np.sqrt(np.sqrt(one + load * load))
            part[index] = value * (first + slope * np.float32(index)) * gain


@_compiled
def digitise(
    samples: Samples,
    noise_a: Samples,
    noise_b: Samples,
    weight_a: np.complex64,
    weight_b: np.complex64,
    tones: Samples,
    gain: np.complex64,
    image: np.complex64,
    limit: np.float32,
    levels: np.float32,
) -> None:
    """In place: noise, gain, IQ imbalance, DC and spurs, clipping, and rounding unless `levels` is zero."""
    for index in range(len(samples)):
        value = gain * (samples[index] + weight_a * noise_a[index] + weight_b * noise_b[index])
        value += image * value.conjugate() + tones[index]
        real, imag = min(max(value.real, -limit), limit), min(max(value.imag, -limit), limit)
        if levels:
            real, imag = np.rint(real * levels) / levels, np.rint(imag * levels) / levels
        samples[index] = complex(real, imag)
