# SPDX-License-Identifier: GPL-3.0-or-later
"""Modulators that several simulated transmitters share."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike, NDArray

from dronewatch.arrays import Bits, Floats, Samples
from dronewatch.sim.transmission import Waveform

Modulator = Callable[[np.random.Generator], Waveform]


def variants(rng: np.random.Generator, modulator: Modulator, count: int) -> list[Callable[[], Waveform]]:
    """`count` repeatable packets of one kind. Sending these again and again lets a scene cache them."""
    return [partial(_modulate, modulator, seed) for seed in rng.integers(1 << 62, size=count).tolist()]


def _modulate(modulator: Modulator, seed: int) -> Waveform:
    return modulator(np.random.default_rng(seed))


def random_bits(rng: np.random.Generator, count: int) -> Bits:
    return rng.integers(0, 2, max(count, 0), dtype=np.uint8)


def alternating_bits(count: int) -> Bits:
    return (np.arange(count) % 2).astype(np.uint8)


def phasors(turns: ArrayLike) -> Samples:
    """exp(2 pi j turns), several times faster than the complex exponential."""
    turns = np.asarray(turns, np.float64)
    angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def frequency_modulate(frequency_hz: NDArray[np.floating], sample_rate_hz: float) -> Samples:
    return phasors(np.cumsum(frequency_hz, dtype=np.float64) / sample_rate_hz)


def unit_power(samples: Samples) -> Samples:
    return samples * np.float32(math.sqrt(len(samples) / np.vdot(samples, samples).real))


def ramped(waveform: Waveform, ramp_s: float) -> Waveform:
    """Turns the amplifier on and off with raised-cosine edges."""
    samples = waveform.samples.copy()
    count = min(round(ramp_s * waveform.sample_rate_hz), len(samples) // 4)
    samples[:count] *= _rising_edge(count)
    samples[len(samples) - count :] *= _rising_edge(count)[::-1]
    return Waveform(samples, waveform.sample_rate_hz)


def _rising_edge(count: int) -> Floats:
    return (np.sin(np.pi / 2 * (np.arange(count) + 0.5) / max(count, 1)) ** 2).astype(np.float32)


def fsk(
    bits: Bits, bit_rate_hz: float, deviation_hz: float, bt: float | None = None, lead_s: float = 0.0
) -> Waveform:
    """Continuous-phase FSK, Gaussian if `bt` is given, after `lead_s` of bare carrier.

    It is MSK when the deviation is a quarter of the bit rate.
    """
    samples_per_bit = max(8, math.ceil(8 * deviation_hz / bit_rate_hz))
    rate_hz = bit_rate_hz * samples_per_bit
    levels = np.repeat(2 * bits.astype(np.float32) - 1, samples_per_bit)
    levels = np.concatenate([np.zeros(round(lead_s * rate_hz), np.float32), levels])
    if bt:
        time_bits = np.arange(-2 * samples_per_bit, 2 * samples_per_bit + 1) / samples_per_bit
        pulse = np.exp(-2 * (np.pi * bt * time_bits) ** 2 / np.log(2))
        levels = np.convolve(levels, (pulse / pulse.sum()).astype(np.float32), "same")
    return Waveform(frequency_modulate(levels * deviation_hz, rate_hz), rate_hz)


def fsk_bandwidth_hz(bit_rate_hz: float, deviation_hz: float, bt: float | None = None) -> float:
    """About the width that holds 99% of the power."""
    return 2 * deviation_hz + (0.65 if bt else 0.85) * bit_rate_hz


def lora(
    rng: np.random.Generator,
    bandwidth_hz: float,
    spreading_factor: int,
    duration_s: float,
    preamble_symbols: int = 8,
) -> Waveform:
    """Up-chirps, two sync symbols, two and a quarter down-chirps, then random data until the time is up."""
    chips, oversampling = 1 << spreading_factor, 4
    sample_count = round(duration_s * bandwidth_hz * oversampling)
    sweep = (np.arange(chips * oversampling) + 0.5) / (chips * oversampling)
    header = np.array([0] * preamble_symbols + [8, 16])
    data = rng.integers(chips, size=sample_count // len(sweep) + 1)
    up = [((sweep + shifts[:, None] / chips) % 1 - 0.5).ravel() for shifts in (header, data)]
    down = np.tile(0.5 - sweep, 3)[: len(sweep) * 9 // 4]
    frequency = np.concatenate([up[0], down, up[1]])[:sample_count]
    return Waveform(frequency_modulate(frequency, oversampling), bandwidth_hz * oversampling)


def root_raised_cosine(symbols: Samples, samples_per_symbol: int, roll_off: float) -> Samples:
    """Linear modulation at unit power. The pulse tails wrap round, which a power ramp hides."""
    spectrum = np.tile(scipy.fft.fft(symbols.astype(np.complex64)), samples_per_symbol)
    frequency = np.abs(scipy.fft.fftfreq(len(spectrum), 1 / samples_per_symbol))
    spectrum *= np.cos(np.pi / 2 * np.clip((frequency - (1 - roll_off) / 2) / roll_off, 0, 1))
    return unit_power(scipy.fft.ifft(spectrum))


def qam(rng: np.random.Generator, shape: int | tuple[int, ...], bits_per_symbol: int = 2) -> Samples:
    """Random points of a square constellation of unit mean power."""
    side = 1 << bits_per_symbol // 2
    levels = (2 * np.arange(side) - side + 1) / math.sqrt(2 * (side**2 - 1) / 3)
    points = (levels[:, None] + 1j * levels).ravel().astype(np.complex64)
    return points[rng.integers(len(points), size=shape, dtype=np.uint8)]


def zadoff_chu(root: int, length: int) -> Samples:
    index = np.arange(length)
    return phasors(-(root * index * (index + length % 2) % (2 * length)) / (2 * length))


def ofdm(grid: Samples, fft_size: int, prefixes: Sequence[int], overlap: int = 0) -> Samples:
    """One symbol per row of `grid`, whose middle column lies at 0 Hz. A full grid gives unit power.

    Neighbouring symbols cross-fade over the first `overlap` samples of each prefix, and the last symbol
    fades out over as many extra samples.
    """
    carriers = grid.shape[1]
    below = carriers // 2
    spectra = np.zeros((len(grid), fft_size), np.complex64)
    spectra[:, : carriers - below], spectra[:, fft_size - below :] = grid[:, below:], grid[:, :below]
    bodies = scipy.fft.ifft(spectra, overwrite_x=True) * np.float32(fft_size / math.sqrt(carriers))
    samples = np.zeros(len(grid) * fft_size + sum(prefixes) + overlap, np.complex64)
    edge = _rising_edge(overlap)
    start = 0
    for body, prefix in zip(bodies, prefixes, strict=True):
        symbol = np.concatenate([body[fft_size - prefix :], body, body[:overlap] * edge[::-1]])
        symbol[:overlap] *= edge
        samples[start : start + len(symbol)] += symbol
        start += prefix + fft_size
    return samples
