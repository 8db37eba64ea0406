# SPDX-License-Identifier: GPL-3.0-or-later
"""Signals that carry no packets: microwave ovens, carriers, sweeps, sparks and noise."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from dronewatch.labels import OTHER
from dronewatch.sim import modulation
from dronewatch.sim.draws import anywhere_in, log_uniform, pick, picks
from dronewatch.sim.transmission import Band, Transmission, Waveform

_CARRIER_PIECE_S = 5e-3


def microwave_oven(rng: np.random.Generator, band: Band) -> Iterator[Transmission]:
    """A magnetron fires once a mains cycle, at a frequency that follows its anode voltage."""
    period_s = 1 / pick(rng, (50, 50, 60, 60, 100, 120))
    duration_s = period_s * rng.uniform(0.35, 0.55)
    width_hz = log_uniform(rng, 1.5e6, 14e6)
    low_hz, high_hz = max(band.low_hz, 2425e6), min(band.high_hz, 2475e6)
    center_hz = rng.uniform(low_hz, high_hz) if low_hz < high_hz else 2455e6
    rate_hz, direction, flatness = 1.5 * width_hz, pick(rng, (-1, 1, 1)), rng.uniform(0.3, 1)
    ripple, ripple_hz = rng.uniform(0, 0.1), pick(rng, (rng.uniform(300, 2e3), rng.uniform(20e3, 45e3)))
    jitter = log_uniform(rng, 0.003, 0.08)

    def modulate(rng: np.random.Generator) -> Waveform:
        knots = np.linspace(0, 1, round(duration_s / 1e-6))
        voltage = np.abs(np.sin(np.pi * knots)) ** flatness
        wander = ripple * np.sin(2 * np.pi * (ripple_hz * duration_s * knots + rng.random()))
        wander += jitter * rng.normal(size=len(knots)) * (1 + 5 * (1 - voltage) ** 2)
        time = np.linspace(0, 1, round(duration_s * rate_hz))
        frequency_hz = np.interp(time, knots, direction * 0.85 * width_hz * (voltage - 0.55 + wander))
        envelope = np.interp(time, knots, 0.3 + voltage).astype(np.float32)
        samples = modulation.frequency_modulate(frequency_hz, rate_hz) * envelope
        return modulation.ramped(Waveform(modulation.unit_power(samples), rate_hz), 30e-6)

    cycles = picks(rng, modulation.variants(rng, modulate, 4))
    for start_s in itertools.count(-rng.uniform(0, period_s), period_s):
        yield Transmission(
            "microwave", start_s, duration_s, center_hz, width_hz, next(cycles), rng.normal(0, 1)
        )


def carrier(rng: np.random.Generator, band: Band) -> Iterator[Transmission]:
    """A steady tone, or narrow FM such as a wireless microphone's."""
    deviation_hz = pick(rng, (0, 0, log_uniform(rng, 3e3, 75e3)))
    width_hz = 2 * deviation_hz + 20e3
    center_hz, count = anywhere_in(rng, band, width_hz), round(_CARRIER_PIECE_S * 8 * width_hz)

    def modulate(rng: np.random.Generator) -> Waveform:
        # Whole cycles of each tone end on the phase at which the next piece starts.
        time = np.arange(count) / count
        audio = np.sin(2 * np.pi * rng.integers(1, 40, (4, 1)) * time).sum(axis=0) / 3
        rate_hz = count / _CARRIER_PIECE_S
        return Waveform(modulation.frequency_modulate(deviation_hz * audio, rate_hz), rate_hz)

    for index, piece in enumerate(picks(rng, modulation.variants(rng, modulate, 6))):
        start_s = (index - 0.5) * _CARRIER_PIECE_S
        yield Transmission(OTHER, start_s, _CARRIER_PIECE_S, center_hz, width_hz, piece, continues=index > 0)


def sweep(rng: np.random.Generator, band: Band) -> Iterator[Transmission]:
    """A tone swept as a sawtooth, triangle or sine: radar, a jammer, or a dithered clock."""
    width_hz = min(log_uniform(rng, 2e6, 20e6), 0.8 * band.width_hz)
    sweep_s, duration_s = log_uniform(rng, 8e-6, 500e-6), log_uniform(rng, 0.4e-3, 6e-3)
    shape, rate_hz = pick(rng, ("sawtooth", "triangle", "triangle", "sine")), 1.5 * width_hz

    def modulate(rng: np.random.Generator) -> Waveform:
        cycle = (np.arange(round(duration_s * rate_hz)) / (sweep_s * rate_hz) + rng.random()) % 1
        position = cycle if shape == "sawtooth" else np.abs(2 * cycle - 1)
        position = np.sin(np.pi / 2 * position) ** 2 if shape == "sine" else position
        samples = modulation.frequency_modulate((position - 0.5) * width_hz, rate_hz)
        return modulation.ramped(Waveform(samples, rate_hz), 2e-6)

    center_hz, pause_s = anywhere_in(rng, band, width_hz), log_uniform(rng, 0.3e-3, 50e-3)
    start_s = rng.uniform(-duration_s / 2, 2e-3)
    for burst in picks(rng, modulation.variants(rng, modulate, 3)):
        yield Transmission(OTHER, start_s, duration_s, center_hz, width_hz, burst)
        start_s += duration_s + rng.exponential(pause_s)


def impulsive_noise(rng: np.random.Generator, band: Band) -> Iterator[Transmission]:
    """Sparks and switching supplies: decaying bursts of wide noise, at random or in step with the mains."""
    width_hz = band.width_hz * pick(rng, (1.0, rng.uniform(0.2, 1)))
    center_hz, rate_hz = anywhere_in(rng, band, width_hz), 2 * width_hz
    count = 2 * max(round(log_uniform(rng, 3e-6, 300e-6) * width_hz), 16)

    def modulate(rng: np.random.Generator) -> Waveform:
        noise = rng.standard_normal(count, np.float32).view(np.complex64)
        noise *= np.exp(-np.linspace(0, rng.uniform(0.5, 3), len(noise)))
        return Waveform(modulation.root_raised_cosine(noise, 2, 0.2), rate_hz)

    interval_s, is_periodic = log_uniform(rng, 1e-3, 50e-3), rng.random() < 0.3
    start_s = rng.uniform(0, 2e-3)
    for spark in picks(rng, modulation.variants(rng, modulate, 8)):
        yield Transmission(OTHER, start_s, count / rate_hz, center_hz, width_hz, spark, rng.normal(0, 3))
        start_s += 10e-3 if is_periodic else count / rate_hz + rng.exponential(interval_s)


def noise_bursts(rng: np.random.Generator, band: Band) -> Iterator[Transmission]:
    """Flat, steady noise in bursts, as from a jammer. Any dense modulation that is not known looks so."""
    width_hz = min(pick(rng, (log_uniform(rng, 1e6, 40e6), 9e6, 16.6e6, 18e6)), 0.9 * band.width_hz)
    center_hz, roll_off = anywhere_in(rng, band, width_hz), rng.uniform(0.02, 0.2)

    def modulate(count: int, rng: np.random.Generator) -> Waveform:
        noise = rng.standard_normal(2 * count, np.float32).view(np.complex64)
        return Waveform(modulation.root_raised_cosine(noise, 2, roll_off), 2 * width_hz)

    counts = [round(log_uniform(rng, 0.2e-3, 4e-3) * width_hz) for _ in range(3)]
    bursts = [
        (count / width_hz, modulation.variants(rng, partial(modulate, count), 1)[0]) for count in counts
    ]
    start_s, pause_s = rng.uniform(0, 2e-3), log_uniform(rng, 0.5e-3, 20e-3)
    for duration_s, burst in picks(rng, bursts):
        yield Transmission(OTHER, start_s, duration_s, center_hz, width_hz, burst)
        start_s += duration_s + rng.exponential(pause_s)
