# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds 802.11b packets in samples at 20 MS/s, and decodes those sent at 1 Mb/s."""

import cmath
from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy import fft

from dronewatch.arrays import Bits, Floats, Samples
from dronewatch.links.bits import feed_forward, to_bytes
from dronewatch.links.wifi import dsss_format as dsss
from dronewatch.links.wifi.ofdm_format import RATE_HZ, SCRAMBLER_TAPS

_BIT = 20  # samples
_FINGERS = 9
_LINE_SPACING_HZ = 0.5e6
_TRIAL = slice(1500, 3000)  # within the preamble, whether or not the samples start with it
_LINE_SCORE = 18.0  # noise exceeds it in one of 4096 bins once in 16,000 times
_PULSE = (np.sinc((np.arange(_BIT)[:, None] + 0.5) * 11 / _BIT - 0.5 - np.arange(11)) @ dsss.BARKER).astype(
    np.float32
)
_MARKER = np.r_[np.ones(16, np.uint8), dsss.DELIMITER].tobytes()


@dataclass(frozen=True, slots=True)
class Packet:
    start: int  # may be negative: the samples need not hold the start of the preamble
    end: int
    offset_hz: float
    length: int
    content: bytes  # as much of the frame as the samples hold, unchecked; empty at rates above 1 Mb/s


def carrier_offset_hz(samples: Samples) -> float | None:
    """Squaring turns BPSK into a line at twice its carrier. None if there is no line."""
    size = 1 << (len(samples) - 1).bit_length()
    power = np.abs(fft.fft(samples * samples, size, overwrite_x=True)) ** 2
    peak = int(power.argmax())
    if not power[peak] > _LINE_SCORE * power.mean():
        return None
    return ((peak + size // 2) % size - size // 2) / size * RATE_HZ / 2


@njit("Tuple((u1[::1], i8, f8))(c8[::1], f8, f4[::1])", cache=True, nogil=True, fastmath=True)
def _rake(samples: Samples, offset_hz: float, pulse: Floats) -> tuple[Bits, int, float]:
    """The phase reversals from bit to bit, the first bit's sample, and the strongest echo's energy."""
    count = len(samples) - _BIT
    real, imag = np.empty(len(samples), np.float32), np.empty(len(samples), np.float32)
    turn, step = 1 + 0j, cmath.exp(-2j * cmath.pi * offset_hz / RATE_HZ)
    for index in range(len(samples)):
        value = samples[index] * turn
        real[index], imag[index], turn = value.real, value.imag, turn * step
    matched_real, matched_imag = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for tap in range(_BIT):
        late_real, late_imag = real[tap:], imag[tap:]
        for index in range(count):
            matched_real[index] += pulse[tap] * late_real[index]
            matched_imag[index] += pulse[tap] * late_imag[index]
    peak, most = 0, 0.0
    for phase in range(_BIT):
        energy = 0.0
        for index in range(phase, count - _BIT + phase, _BIT):
            energy += matched_real[index] ** 2 + matched_imag[index] ** 2
        if energy > most:
            peak, most = phase, energy
    first = (peak - _FINGERS // 2) % _BIT
    reversals = np.empty((count - first) // _BIT, np.uint8)
    echoes, previous = np.zeros(_FINGERS, np.complex128), 1.0
    for bit in range(len(reversals)):
        at, agreement = first + bit * _BIT, 0.0
        for finger in range(_FINGERS):
            agreement += (
                matched_real[at + finger] * echoes[finger].real
                + matched_imag[at + finger] * echoes[finger].imag
            )
        sign = 1.0 if agreement >= 0 else -1.0
        for finger in range(_FINGERS):
            echoes[finger] += 0.08 * (
                sign * complex(matched_real[at + finger], matched_imag[at + finger]) - echoes[finger]
            )
        reversals[bit], previous = sign != previous, sign
    return reversals, first + _FINGERS // 2, most


def first_packet(samples: Samples) -> Packet | None:
    """The first packet whose header has a valid checksum."""
    offset_hz = carrier_offset_hz(samples[:8192])
    if offset_hz is None or len(samples) < _TRIAL.stop:
        return None
    if packet := _packet_at(samples, offset_hz):
        return packet
    # Echoes can make another line the strongest. Lines come at each multiple of the bit rate.
    others_hz = (offset_hz % _LINE_SPACING_HZ + _LINE_SPACING_HZ * np.arange(-6, 6)).tolist()
    best_hz = max([offset_hz, *others_hz], key=lambda hz: _rake(samples[_TRIAL], hz, _PULSE)[2])
    return _packet_at(samples, best_hz) if abs(best_hz - offset_hz) > _LINE_SPACING_HZ / 2 else None


def _packet_at(samples: Samples, offset_hz: float) -> Packet | None:
    reversals, first, _ = _rake(samples, offset_hz, _PULSE)
    bits = feed_forward(reversals, SCRAMBLER_TAPS)
    marker_at = bits.tobytes().find(_MARKER)
    frame_at = marker_at + len(_MARKER) + dsss.HEADER_BITS
    if marker_at < 0 or frame_at > len(bits):
        return None
    header = bits[frame_at - dsss.HEADER_BITS : frame_at]
    fields = header[: 8 * dsss.HEADER_FIELDS.size]
    if not np.array_equal(dsss.with_header_crc(fields), header):
        return None
    rate, _, length_us = dsss.HEADER_FIELDS.unpack(to_bytes(fields))
    length = length_us * rate // 80
    held = min(length, (len(bits) - frame_at) // 8) if rate == 10 else 0
    start, end = (first + _BIT * (frame_at + bit) for bit in (-dsss.PREAMBLE_US, length_us))
    return Packet(start, end, offset_hz, length, to_bytes(bits[frame_at : frame_at + 8 * held]))
