# SPDX-License-Identifier: GPL-3.0-or-later
"""Sensor networks and gadgets: 802.15.4, LoRaWAN, meters, and wireless mice and keyboards."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from dronewatch.labels import OTHER
from dronewatch.sim import modulation
from dronewatch.sim.draws import anywhere_in, channel_in, log_uniform, pick, pick_mode, picks
from dronewatch.sim.transmission import Band, Transmission, Waveform

_ZIGBEE_SYMBOL_ZERO = np.array([int(chip) for chip in "11011001110000110101001000101110"])
_ZIGBEE_ROTATIONS = np.array([np.roll(_ZIGBEE_SYMBOL_ZERO, 4 * shift) for shift in range(8)])
ZIGBEE_CHIPS = np.concatenate([_ZIGBEE_ROTATIONS, _ZIGBEE_ROTATIONS ^ (np.arange(32) % 2)])
_ZIGBEE_BYTE_S = 32e-6
_ZIGBEE_HEADER_BYTES = 6
_ZIGBEE_TURNAROUND_S = 192e-6
_ZIGBEE_WIDTH_HZ = 2.4e6


def _zigbee_packet(payload_bytes: int, ramp_s: float, rng: np.random.Generator) -> Waveform:
    """Offset QPSK with half-sine pulses, at 2 Mchip/s."""
    header = [0] * 8 + [0x7, 0xA, payload_bytes & 15, payload_bytes >> 4]
    chips = 2.0 * ZIGBEE_CHIPS[np.concatenate([header, rng.integers(16, size=2 * payload_bytes)])].ravel() - 1
    pulse = np.sin(np.pi * np.arange(12) / 12)
    samples = np.zeros(6 * len(chips) + 6, np.complex64)
    samples.real[:-6] = np.outer(chips[::2], pulse).ravel()
    samples.imag[6:] = np.outer(chips[1::2], pulse).ravel()
    return modulation.ramped(Waveform(samples, 12e6), ramp_s)


def zigbee(
    rng: np.random.Generator, band: Band, *, interval_s: float | None = None
) -> Iterator[Transmission]:
    """802.15.4 frames and their acknowledgements on one channel."""
    center_hz = channel_in(rng, band, [hz * 1e6 for hz in range(2405, 2481, 5)])
    interval_s = interval_s or log_uniform(rng, 4e-3, 100e-3)
    ramp_s, peer_db, answer_chance = rng.uniform(0.5e-6, 8e-6), rng.uniform(-15, 3), rng.random()
    answer, *frames = [
        (
            (size + _ZIGBEE_HEADER_BYTES) * _ZIGBEE_BYTE_S,
            modulation.variants(rng, partial(_zigbee_packet, size, ramp_s), 1)[0],
        )
        for size in [5, *rng.integers(10, 128, 6).tolist()]
    ]
    start_s = rng.uniform(0, 0.3 * interval_s)
    for duration_s, modulate in picks(rng, frames):
        yield Transmission("zigbee", start_s, duration_s, center_hz, _ZIGBEE_WIDTH_HZ, modulate)
        start_s += duration_s + _ZIGBEE_TURNAROUND_S
        if rng.random() < answer_chance:
            yield Transmission("zigbee", start_s, answer[0], center_hz, _ZIGBEE_WIDTH_HZ, answer[1], peer_db)
        start_s += answer[0] + _ZIGBEE_TURNAROUND_S + rng.exponential(interval_s)


def _lorawan_packet(
    width_hz: float, factor: int, duration_s: float, inverts: bool, rng: np.random.Generator
) -> Waveform:
    waveform = modulation.ramped(modulation.lora(rng, width_hz, factor, duration_s), 40e-6)
    return Waveform(waveform.samples.conj(), waveform.sample_rate_hz) if inverts else waveform


def lorawan(
    rng: np.random.Generator, band: Band, *, interval_s: float | None = None
) -> Iterator[Transmission]:
    """Long packets from several devices and a gateway, at random times on eight channels."""
    first_hz = anywhere_in(rng, band, 3e6) - 0.7e6
    interval_s = interval_s or log_uniform(rng, 50e-3, 1.0)
    packets = []
    for _ in range(4):
        width_hz = pick(rng, (125e3, 125e3, 125e3, 250e3, 500e3))
        factor = int(rng.integers(7, 10)) + (width_hz == 500e3)
        duration_s = (12.25 + int(rng.integers(23, 60))) * (1 << factor) / width_hz
        duration_s = min(duration_s, 0.15)  # a packet is held whole, at the scene's rate
        modulator = partial(_lorawan_packet, width_hz, factor, duration_s, rng.random() < 0.25)
        packets.append((duration_s, width_hz, modulation.variants(rng, modulator, 1)[0], rng.uniform(-10, 2)))
    start_s = rng.uniform(-5e-3, 5e-3)
    for duration_s, width_hz, modulate, gain_db in picks(rng, packets):
        center_hz = first_hz + 200e3 * int(rng.integers(8))
        yield Transmission("lora", start_s, duration_s, center_hz, width_hz, modulate, gain_db)
        start_s += duration_s + rng.exponential(interval_s)


def meter(
    rng: np.random.Generator, band: Band, *, mode: str | None = None, interval_s: float | None = None
) -> Iterator[Transmission]:
    """Wireless M-Bus and its like in FSK, or a Manchester-coded on-off keyed meter or remote control."""
    is_keyed = pick_mode(rng, ("fsk", "fsk", "ook"), mode) == "ook"
    rate_hz = pick(rng, (16384, 32768) if is_keyed else (19.2e3, 32768, 38.4e3, 50e3, 100e3, 100e3))
    deviation_hz = rng.uniform(40e3, 60e3) if rate_hz in (32768, 100e3) else rate_hz * rng.uniform(0.25, 1)
    bt, is_manchester = pick(rng, (None, 0.5, 1.0)), is_keyed or rng.random() < 0.3
    width_hz = 4 * rate_hz if is_keyed else modulation.fsk_bandwidth_hz(rate_hz, deviation_hz, bt)

    def modulate(count: int, rng: np.random.Generator) -> Waveform:
        data = modulation.random_bits(rng, count)
        data = np.column_stack([data, 1 - data]).ravel() if is_manchester else data
        bits = np.concatenate([modulation.alternating_bits(40), data])[:count]
        if is_keyed:
            envelope = np.convolve(np.repeat(bits, 16), [0.25, 0.5, 0.25], "same")
            return Waveform(modulation.unit_power(envelope.astype(np.complex64)), 16 * rate_hz)
        return modulation.ramped(modulation.fsk(bits, rate_hz, deviation_hz, bt), 20e-6)

    counts = [int(rate_hz * rng.uniform(5e-3, 20e-3)) for _ in range(3)]
    packets = [
        (count / rate_hz, modulation.variants(rng, partial(modulate, count), 1)[0]) for count in counts
    ]
    centers_hz = [anywhere_in(rng, band, width_hz) for _ in range(pick(rng, (1, 1, 12)))]
    interval_s = interval_s or log_uniform(rng, 30e-3, 1.0)
    start_s = rng.uniform(0, 10e-3)
    for duration_s, packet in picks(rng, packets):
        yield Transmission(OTHER, start_s, duration_s, pick(rng, centers_hz), width_hz, packet)
        start_s += duration_s + rng.exponential(interval_s)


def wireless_mouse(rng: np.random.Generator, band: Band) -> Iterator[Transmission]:
    """Short GFSK reports at the polling rate while the hand moves, on a channel that seldom changes."""
    rate_hz, deviation_hz = pick(rng, ((2e6, 320e3), (2e6, 320e3), (2e6, 500e3), (1e6, 160e3)))
    width_hz = modulation.fsk_bandwidth_hz(rate_hz, deviation_hz, 0.5)
    header = np.concatenate([modulation.alternating_bits(8), modulation.random_bits(rng, 40)])
    lead_s, peer_db = rng.uniform(0, 20e-6), rng.uniform(-12, 3)

    def modulate(count: int, rng: np.random.Generator) -> Waveform:
        bits = np.concatenate([header, (rng.random(count - len(header)) < 0.35).astype(np.uint8)])
        return modulation.ramped(modulation.fsk(bits, rate_hz, deviation_hz, 0.5, lead_s), 3e-6)

    report_bits, answer_bits = 73 + 8 * pick(rng, (5, 10, 10, 22, 32)), 73
    report_s, answer_s = report_bits / rate_hz + lead_s, answer_bits / rate_hz + lead_s
    reports = picks(rng, modulation.variants(rng, partial(modulate, report_bits), 4))
    (answer,) = modulation.variants(rng, partial(modulate, answer_bits), 1)
    period_s, centers_hz = pick(rng, (1e-3, 2e-3, 4e-3, 8e-3, 8e-3)), [hz * 1e6 for hz in range(2402, 2481)]
    center_hz, start_s = channel_in(rng, band, centers_hz), rng.uniform(0, period_s)
    while True:
        for packet in itertools.islice(reports, int(log_uniform(rng, 0.05, 2) / period_s)):
            yield Transmission(OTHER, start_s, report_s, center_hz, width_hz, packet)
            yield Transmission(
                OTHER, start_s + report_s + 130e-6, answer_s, center_hz, width_hz, answer, peer_db
            )
            start_s += period_s
        start_s += rng.exponential(0.5)
        if rng.random() < 0.2:
            center_hz = pick(rng, centers_hz)
