# SPDX-License-Identifier: GPL-3.0-or-later
"""802.11 packets as waveforms.

Legacy OFDM and 802.11b carry the frame that they are given. 802.11n and 802.11ax packets have a valid legacy
header and then random points, since nothing here decodes them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from dronewatch.arrays import Bits, Samples
from dronewatch.links.bits import feed_back, int_to_bits, to_bits
from dronewatch.links.wifi import dsss_format as dsss
from dronewatch.links.wifi import ofdm_format as ofdm
from dronewatch.sim.transmission import Waveform

_DSSS_WIDTH_HZ = 15.5e6
_HT_EDGES, _HE_EDGES = {1: (1, 28), 2: (2, 58)}, {1: (2, 122), 2: (3, 244)}  # by number of 20 MHz channels


@dataclass(frozen=True, slots=True)
class Packet:
    duration_s: float
    bandwidth_hz: float
    modulate: Callable[[], Waveform]


def legacy_packet(frame: bytes, megabits: int, scrambler_seed: int = 93, channels: int = 1) -> Packet:
    """802.11a/g. With two `channels` the packet is duplicated in both halves of 40 MHz."""
    rate = ofdm.RATES[megabits]
    count = rate.symbol_count(len(frame))

    def modulate() -> Waveform:
        bits = np.zeros(count * rate.symbol_bits, np.uint8)
        end = ofdm.SERVICE_BITS + 8 * len(frame)
        bits[ofdm.SERVICE_BITS : end] = to_bits(frame)
        bits = ofdm.scramble(bits, scrambler_seed)
        bits[end : end + ofdm.TAIL_BITS] = 0
        data = _legacy_symbols(_with_pilots(ofdm.encode(bits, rate), 1), channels)
        return Waveform(
            np.concatenate([_legacy_header(rate, len(frame), channels), data]), channels * ofdm.RATE_HZ
        )

    return Packet((20 + 4 * count) * 1e-6, ofdm.WIDTH_HZ + (channels - 1) * 20e6, modulate)


def ht_packet(seed: int, duration_s: float, carrier_bits: int, channels: int, short_guard: bool) -> Packet:
    """802.11n mixed format, of about the given length."""
    return _modern_packet(seed, duration_s, carrier_bits, channels, False, 8 if short_guard else 16)


def he_packet(seed: int, duration_s: float, carrier_bits: int, channels: int, guard_us: float) -> Packet:
    """Like an 802.11ax single-user packet, with carriers 78.125 kHz apart."""
    return _modern_packet(seed, duration_s, carrier_bits, channels, True, round(20 * guard_us))


def _modern_packet(
    seed: int, duration_s: float, carrier_bits: int, channels: int, high_efficiency: bool, guard: int
) -> Packet:
    size = ofdm.FFT_SIZE * (4 if high_efficiency else 1)
    inner, outer = (_HE_EDGES if high_efficiency else _HT_EDGES)[channels]
    carriers = np.r_[-outer : 1 - inner, inner : outer + 1]
    signal_count = 3 if high_efficiency else 2
    training_guard = max(guard, ofdm.GUARD)
    header = ofdm.PREAMBLE + (signal_count + 2) * ofdm.SYMBOL + size + training_guard
    count = max(1, round((duration_s * ofdm.RATE_HZ - header) / (size + guard)))
    total = header + count * (size + guard)

    def modulate() -> Waveform:
        rng = np.random.default_rng(seed)
        # The legacy header makes older stations keep quiet for the whole packet.
        spoofed_length = min(3 * -(-(total - ofdm.PREAMBLE - ofdm.SYMBOL) // ofdm.SYMBOL) - 3, 4095)
        signal = rng.choice([-1, 1], (signal_count, len(ofdm.DATA_CARRIERS))) * (1 if high_efficiency else 1j)
        levels = ofdm.axis_levels(carrier_bits)
        axes = levels[rng.integers(len(levels), size=(count, len(carriers) * min(carrier_bits, 2)))]
        points = axes.view(np.complex64) if carrier_bits > 1 else axes
        training = np.resize(ofdm.LONG_TRAINING[ofdm.CARRIERS != 0], (1, len(carriers)))
        parts = [
            _legacy_header(ofdm.RATES[6], spoofed_length, channels),
            _legacy_symbols(_with_pilots(signal, 1), channels),
            _legacy_symbols(ofdm.SHORT_TRAINING[None], channels),
            _symbols(training, carriers, channels * size, channels * training_guard),
            _symbols(points, carriers, channels * size, channels * guard),
        ]
        return Waveform(np.concatenate(parts), channels * ofdm.RATE_HZ)

    return Packet(total / ofdm.RATE_HZ, (2 * outer + 1) * ofdm.RATE_HZ / size, modulate)


def _symbols(points: NDArray[np.generic], carriers: NDArray[np.intp], size: int, guard: int) -> Samples:
    grid = np.zeros((len(points), size), np.complex64)
    grid[:, carriers] = points
    bodies = fft.ifft(grid, norm="forward") / np.float32(len(carriers) ** 0.5)
    return bodies[:, np.arange(-guard, size) % size].ravel()


def _legacy_symbols(points: NDArray[np.complex64], channels: int, guard: int = ofdm.GUARD) -> Samples:
    carriers = ofdm.CARRIERS
    if channels == 2:
        points, carriers = np.hstack([points, 1j * points]), np.r_[carriers - 32, carriers + 32]
    return _symbols(points, carriers, channels * ofdm.FFT_SIZE, channels * guard)


def _with_pilots(data: NDArray[np.complex64], first_symbol: int) -> NDArray[np.complex64]:
    points = np.zeros((len(data), len(ofdm.CARRIERS)), np.complex64)
    polarity = ofdm.PILOT_POLARITY.take(first_symbol + np.arange(len(data)), mode="wrap")
    points[:, ofdm.DATA_CARRIERS - ofdm.CARRIERS[0]] = data
    points[:, ofdm.PILOT_CARRIERS - ofdm.CARRIERS[0]] = polarity[:, None] * ofdm.PILOTS
    return points


def _legacy_header(rate: ofdm.Rate, length: int, channels: int) -> Samples:
    training = np.stack([ofdm.SHORT_TRAINING, ofdm.LONG_TRAINING])
    signal = _with_pilots(ofdm.encode(int_to_bits(ofdm.signal_word(rate, length), 24), ofdm.RATES[6]), 0)
    long_guard = ofdm.PREAMBLE // 2 - ofdm.FFT_SIZE
    return np.concatenate(
        [_legacy_symbols(training, channels, long_guard), _legacy_symbols(signal, channels)]
    )


def dsss_packet(frame: bytes, megabits: float = 1, smoothing: float = 0.1) -> Packet:
    """802.11b: Barker chips at 1 and 2 Mb/s, CCK at 5.5 and 11. `smoothing` lowers the skirts."""
    length_us = int(np.ceil(8 * len(frame) / megabits))

    def modulate() -> Waveform:
        plain = [
            np.ones(dsss.SYNC_BITS, np.uint8),
            dsss.DELIMITER,
            dsss.header(megabits, length_us),
            to_bits(frame),
        ]
        bits = feed_back(np.concatenate(plain), ofdm.SCRAMBLER_TAPS)
        header_turns, header_chips = _dsss_symbols(bits[: dsss.PREAMBLE_US], 1)
        data_turns, data_chips = _dsss_symbols(bits[dsss.PREAMBLE_US :], megabits)
        phases = _QUARTER_TURNS[np.cumsum(np.r_[header_turns, data_turns]) % 4, None]
        header, data = np.split(phases, [dsss.PREAMBLE_US])
        held = np.repeat(np.r_[(header * header_chips).ravel(), (data * data_chips).ravel()], 2)
        held[1:-1] += np.float32(smoothing) * (held[:-2] + held[2:])
        return Waveform(held / np.float32(np.sqrt(1 + 2 * smoothing + 2 * smoothing**2)), dsss.RATE_HZ)

    return Packet((dsss.PREAMBLE_US + length_us) * 1e-6, _DSSS_WIDTH_HZ, modulate)


_QUARTER_TURNS = np.array([1, 1j, -1, -1j], np.complex64)
_CCK_PHASE_USE = np.array([[1, 0, 1, 0, 1, 0, 1, 0], [1, 1, 0, 0, 1, 1, 0, 0], [1, 1, 1, 1, 0, 0, 0, 0]])
_CCK_COVER = ofdm.signs("+++-++-+")


def _dsss_symbols(bits: Bits, megabits: float) -> tuple[NDArray[np.intp], NDArray[np.generic]]:
    """Each symbol's step of phase in quarter turns, and its chips."""
    groups = bits.reshape(-1, {1: 1, 2: 2, 5.5: 4, 11: 8}[megabits]).astype(np.intp)
    if megabits == 1:
        return 2 * groups[:, 0], dsss.BARKER
    turns = 2 * groups[:, 0] + (groups[:, 0] ^ groups[:, 1])
    if megabits == 2:
        return turns, dsss.BARKER
    if megabits == 11:
        phases = 2 * groups[:, 2::2] + groups[:, 3::2]
    else:
        phases = np.stack([2 * groups[:, 2] + 1, 0 * turns, 2 * groups[:, 3]], axis=1)
    return turns + 2 * np.arange(len(turns)), _QUARTER_TURNS[phases @ _CCK_PHASE_USE % 4] * _CCK_COVER
