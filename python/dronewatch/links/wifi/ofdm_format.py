# SPDX-License-Identifier: GPL-3.0-or-later
"""The tables and coding of 802.11 legacy OFDM, shared by the simulator and the receiver."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dronewatch.arrays import Bits, Floats
from dronewatch.links.bits import feed_forward, int_to_bits, shift_register

RATE_HZ = 20e6
WIDTH_HZ = 16.6e6
FFT_SIZE = 64
GUARD = 16
SYMBOL = FFT_SIZE + GUARD
PREAMBLE = 320
SERVICE_BITS = 16
TAIL_BITS = 6
SCRAMBLER_TAPS = (4, 7)
CODE_TAPS = ((2, 3, 5, 6), (1, 2, 3, 6))


def signs(pattern: str) -> Floats:
    return np.array([{"+": 1, "-": -1, "0": 0}[letter] for letter in pattern], np.float32)


CARRIERS = np.arange(-26, 27)
PILOT_CARRIERS = np.array([-21, -7, 7, 21])
DATA_CARRIERS = np.setdiff1d(CARRIERS, [0, *PILOT_CARRIERS])
PILOTS = signs("+++-")
PILOT_POLARITY = 1 - 2 * shift_register(np.ones(7, np.uint8), SCRAMBLER_TAPS, 134)[7:].astype(np.float32)
SHORT_TRAINING = signs("00+000-000+000-000-000+0000000-000-000+000+000+000+00") * (13 / 6) ** 0.5 * (1 + 1j)
LONG_TRAINING = signs("++--++-+-++++++--++-+-++++0+--++-+-+-----++--+-+-++++")


@dataclass(frozen=True, slots=True)
class Rate:
    megabits: int
    code: int  # in the SIGNAL field, with the first bit sent as the least significant
    carrier_bits: int
    puncturing: tuple[int, ...]  # 1 for each coded bit that is sent

    @property
    def symbol_bits(self) -> int:
        return 4 * self.megabits

    def symbol_count(self, length: int) -> int:
        return -(-(SERVICE_BITS + 8 * length + TAIL_BITS) // self.symbol_bits)

    def sent_mask(self, bit_count: int) -> NDArray[np.bool_]:
        return np.tile(np.array(self.puncturing, bool), 2 * bit_count // len(self.puncturing))


_HALF, _TWO_THIRDS, _THREE_QUARTERS = (1, 1), (1, 1, 1, 0), (1, 1, 1, 0, 0, 1)
RATES = {
    rate.megabits: rate
    for rate in (
        Rate(6, 0b1011, 1, _HALF),
        Rate(9, 0b1111, 1, _THREE_QUARTERS),
        Rate(12, 0b1010, 2, _HALF),
        Rate(18, 0b1110, 2, _THREE_QUARTERS),
        Rate(24, 0b1001, 4, _HALF),
        Rate(36, 0b1101, 4, _THREE_QUARTERS),
        Rate(48, 0b1000, 6, _TWO_THIRDS),
        Rate(54, 0b1100, 6, _THREE_QUARTERS),
    )
}


def signal_word(rate: Rate, length: int) -> int:
    """The 24 bits of the SIGNAL field, with the first sent as the least significant."""
    word = rate.code | length << 5
    return word | (word.bit_count() & 1) << 17


@cache
def interleaver(carrier_bits: int) -> NDArray[np.intp]:
    """Where each coded bit of a symbol goes."""
    count, group = len(DATA_CARRIERS) * carrier_bits, max(carrier_bits // 2, 1)
    coded = np.arange(count)
    spread = count // 16 * (coded % 16) + coded // 16
    return group * (spread // group) + (spread + count - 16 * spread // count) % group


@cache
def axis_levels(carrier_bits: int) -> Floats:
    """The Gray-coded amplitudes of one axis, by the value of its bits with the first as the highest."""
    count = 1 << max(carrier_bits // 2, 1)
    rank = np.arange(count)
    levels = np.empty(count, np.float32)
    levels[rank ^ rank >> 1] = 2 * rank - (count - 1)
    return levels / np.float32(np.sqrt(np.mean(levels**2) * min(carrier_bits, 2)))


@cache
def _scrambler(seed: int) -> Bits:
    return shift_register(int_to_bits(seed, 7), SCRAMBLER_TAPS, 127)


def scramble(bits: Bits, seed: int) -> Bits:
    """Add the scrambler sequence that begins with the seven bits of `seed`. Its own inverse."""
    return bits ^ np.resize(_scrambler(seed), len(bits))


def encode(bits: Bits, rate: Rate) -> NDArray[np.complex64]:
    """Code, puncture, interleave and map whole symbols of bits to (symbols, data carriers)."""
    coded = np.stack([feed_forward(bits, taps) for taps in CODE_TAPS], axis=1).ravel()
    sent = coded[rate.sent_mask(len(bits))].reshape(len(bits) // rate.symbol_bits, -1)
    interleaved = sent[:, np.argsort(interleaver(rate.carrier_bits))]
    axis_bits = max(rate.carrier_bits // 2, 1)
    axes = axis_levels(rate.carrier_bits)[
        interleaved.reshape(-1, axis_bits) @ (1 << np.arange(axis_bits)[::-1])
    ]
    points = axes.astype(np.complex64) if rate.carrier_bits == 1 else axes.view(np.complex64)
    return points.reshape(len(sent), -1)
