# SPDX-License-Identifier: GPL-3.0-or-later
"""Synchronises to a DroneID burst and turns it into soft bits.

The first reference symbol is a plain chirp, which shows whatever the tuning error: that only moves it in
time. The second moves by another amount, so the two together give both the time and the frequency.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from dronewatch.arrays import Floats, Samples
from dronewatch.links.droneid import format as droneid
from dronewatch.links.droneid.format import CARRIERS, FFT_SIZE, reference_symbol

(_CHIRP, _CHIRP_ROOT), (_SECOND, _SECOND_ROOT) = droneid.REFERENCE_ROOTS.items()
_LENGTH = len(CARRIERS) + 1
_BODIES = np.cumsum(droneid.PREFIXES) + FFT_SIZE * np.arange(len(droneid.PREFIXES))
_BODIES -= _BODIES[_CHIRP]  # where each symbol starts after its prefix, from the chirp's start
_MOST_SHIFT = 200  # carriers
_MARGIN = 2 * _MOST_SHIFT + 150
LEAD = int(-_BODIES[1]) + _MARGIN  # samples wanted before the chirp
SPAN = LEAD + int(_BODIES[-1]) + FFT_SIZE + _MARGIN
_EARLY = 24  # transforms start this far inside the prefix

# Scores are correlation powers over their mean for noise, which exceeds a score s with probability exp(-s).
_CHIRP_SCORE, _SECOND_SCORE = 15.0, 26.0


@dataclass(frozen=True, slots=True)
class Lock:
    start: int  # of the chirp
    offset_hz: float
    score: float


@cache
def _chirp_filters(size: int) -> NDArray[np.complex64]:
    """Matched filters for the chirp as sent and with I and Q swapped."""
    grid = np.zeros(FFT_SIZE, np.complex64)
    grid[CARRIERS] = reference_symbol(_CHIRP_ROOT) / len(CARRIERS) ** 0.5
    chirp = fft.ifft(grid, norm="ortho")
    return fft.fft(np.stack([chirp, chirp.conj()]), size).conj()


def find_chirp(samples: Samples) -> tuple[int, bool] | None:
    """Where the likeliest chirp starts, and whether the spectrum is mirrored."""
    size = 1 << (len(samples) - 1).bit_length()
    spectrum = fft.fft(_levelled(samples), size).reshape(64, -1)
    # Turn down any narrow signal that stands above the rest.
    levels = np.abs(spectrum).mean(axis=1, keepdims=True) + np.float32(1e-9)
    spectrum *= np.minimum(np.sort(levels, axis=0)[44] / levels, 1) ** 2
    power = np.abs(fft.ifft(spectrum.ravel() * _chirp_filters(size))[:, : len(samples) - FFT_SIZE]) ** 2
    mirrored, start = divmod(int(power.argmax()), power.shape[1])
    # The other filter's output is a fair sample of what noise and data give at that time.
    usual = power[1 - mirrored, max(start - FFT_SIZE // 2, 0) : start + FFT_SIZE // 2].mean()
    return (start, bool(mirrored)) if power[mirrored, start] > _CHIRP_SCORE * usual > 0 else None


def synchronise(samples: Samples) -> Lock | None:
    """Look for the second reference symbol in SPAN samples whose chirp seems to start at LEAD."""
    fractions = np.arange(4) / 4
    bodies = _bodies(_levelled(samples), LEAD, [_CHIRP, _SECOND])
    turned = bodies * _phasors(-fractions[:, None, None] * np.arange(FFT_SIZE) / FFT_SIZE)
    points = fft.fft(turned)[..., CARRIERS]
    points /= np.sqrt(_local_power(points))
    channel = _denoised(points[:, 0] * reference_symbol(_CHIRP_ROOT).conj())
    products = points[:, 1] * (reference_symbol(_SECOND_ROOT) * channel).conj()
    shifts = np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)
    lags = fft.fft(np.insert(products, _LENGTH // 2, 0, axis=1))[
        :, (_SECOND_ROOT - _CHIRP_ROOT) * shifts % _LENGTH
    ]
    scores = np.abs(lags) ** 2 / (np.sum(np.abs(products) ** 2, axis=1, keepdims=True) + 1e-20)
    fraction, shift = divmod(int(scores.argmax()), len(shifts))
    if scores[fraction, shift] < _SECOND_SCORE:
        return None
    carriers = fractions[fraction] + shifts[shift]
    start = LEAD - round(carriers * FFT_SIZE / _LENGTH)
    return Lock(start, carriers * droneid.SPACING_HZ, float(scores[fraction, shift]))


def soft_bits(samples: Samples, lock: Lock) -> Floats:
    ticks = np.arange(len(samples))
    samples = _levelled(samples) * _phasors(-lock.offset_hz / droneid.RATE_HZ * ticks)
    prefixes = lock.start + _BODIES[1:, None] - np.arange(8, 64)
    echo = np.sum(samples[prefixes + FFT_SIZE] * samples[prefixes].conj(), axis=1)
    echo /= np.sum(np.abs(samples[prefixes]) ** 2, axis=1) + 1e-20
    samples *= _phasors(-np.angle(echo.sum()) / (2 * np.pi * FFT_SIZE) * ticks)

    symbols = [_CHIRP, _SECOND, *droneid.DATA_SYMBOLS]
    points = fft.fft(_bodies(samples, lock.start, symbols))[:, CARRIERS]
    weights = 1 / _local_power(points)  # so that another signal only blots out the points that it covers
    points[:2] *= np.stack([reference_symbol(_CHIRP_ROOT), reference_symbol(_SECOND_ROOT)]).conj()
    elapsed = np.array(symbols)[:, None] - (_CHIRP + _SECOND) / 2
    first, second = _denoised(points[:2] * np.sqrt(weights[:2]))
    points *= _phasors(-np.angle(np.vdot(first, second)) / (2 * np.pi * (_SECOND - _CHIRP)) * elapsed)
    channel = _denoised(np.average(points[:2], axis=0, weights=weights[:2]))
    data = points[2:] * channel.conj() * weights[2:]

    # The drift of the sample clock, and then of the carrier, that puts the data nearest to QPSK.
    for drifts in _drifts():
        trials = np.ascontiguousarray(data * drifts)
        data = trials[np.abs(trials.view(np.float32)).sum(axis=(1, 2)).argmax()]
    return data.view(np.float32).ravel()


@cache
def _drifts() -> list[NDArray[np.complex64]]:
    elapsed = np.array(droneid.DATA_SYMBOLS)[:, None] - (_CHIRP + _SECOND) / 2
    clock_errors, symbol = np.linspace(-120e-6, 120e-6, 9)[:, None, None], _BODIES[1] - _BODIES[0]
    turns_per_symbol = (
        clock_errors * CARRIERS * symbol / FFT_SIZE,
        np.linspace(-0.012, 0.012, 7)[:, None, None],
    )
    return [_phasors(turns * elapsed) for turns in turns_per_symbol]


def _levelled(samples: Samples) -> Samples:
    return samples / max(np.abs(samples).max(), np.float32(1e-30))


def _phasors(turns: NDArray[np.floating]) -> NDArray[np.complex64]:
    return np.exp((2j * np.pi * turns).astype(np.complex64))


def _bodies(samples: Samples, start: int, symbols: list[int]) -> NDArray[np.complex64]:
    return samples[start - _EARLY + _BODIES[symbols, None] + np.arange(FFT_SIZE)]


def _local_power(points: NDArray[np.complex64]) -> Floats:
    """The mean power of each group of carriers, but no less than is usual in its symbol."""
    group = 30
    power = (np.abs(points) ** 2).reshape(*points.shape[:-1], -1, group).mean(axis=-1)
    return np.repeat(
        np.maximum(power, np.median(power, axis=-1, keepdims=True)), group, axis=-1
    ) + np.float32(1e-12)


def _denoised(channel: NDArray[np.complex64]) -> NDArray[np.complex64]:
    """Keep the delays that lie within a prefix or so and stand above the noise."""
    taps = fft.ifft(np.insert(channel, _LENGTH // 2, 0, axis=-1))
    power = np.abs(taps) ** 2 + np.float32(1e-20)
    noise = power[..., _LENGTH // 4 : -_LENGTH // 4].mean(axis=-1, keepdims=True)
    delays = fft.fftfreq(_LENGTH, 1 / FFT_SIZE) - _EARLY
    gains = np.maximum(1 - 3 * noise / power, 0) * (abs(delays) < droneid.PREFIXES[0])
    return np.delete(fft.fft(taps * gains), _LENGTH // 2, axis=-1)
