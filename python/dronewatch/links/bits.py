# SPDX-License-Identifier: GPL-3.0-or-later
"""Shift registers as polynomial arithmetic on arrays of bits. `taps` are the delays other than zero."""

from collections.abc import Sequence

import numpy as np

from dronewatch.arrays import Bits


def to_bits(data: bytes) -> Bits:
    """The least significant bit of each byte first."""
    return np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")


def to_bytes(bits: Bits) -> bytes:
    return np.packbits(bits, bitorder="little").tobytes()


def int_to_bits(value: int, count: int) -> Bits:
    return to_bits(value.to_bytes(-(-count // 8), "little"))[:count]


def bits_to_int(bits: Bits) -> int:
    return int.from_bytes(to_bytes(bits), "little")


def feed_forward(bits: Bits, taps: Sequence[int]) -> Bits:
    """Each bit plus the input bits `taps` before it."""
    result = bits.copy()
    for tap in taps:
        result[tap:] ^= bits[:-tap]
    return result


def feed_back(bits: Bits, taps: Sequence[int]) -> Bits:
    """Each bit plus the output bits `taps` before it: the inverse of `feed_forward`."""
    # 1/p = p * p^2 * p^4 ..., and squaring p doubles its delays.
    while min(taps) < len(bits):
        bits = feed_forward(bits, taps)
        taps = [2 * tap for tap in taps]
    return bits


def shift_register(first_bits: Bits, taps: Sequence[int], count: int) -> Bits:
    """The sequence of a free-running register, which begins with `first_bits`."""
    return feed_back(np.pad(feed_forward(first_bits, taps), (0, count - len(first_bits))), taps)


def crc(bits: Bits, taps: Sequence[int], initial: int = 0) -> Bits:
    """The check bits in the order sent. Bit 0 of `initial` meets the first message bit."""
    width = max(taps)
    message = bits.copy()
    message[:width] ^= int_to_bits(initial, width)
    return feed_forward(np.pad(feed_back(message, taps), (0, width)), taps)[-width:]


CCITT_TAPS = (4, 11, 16)
