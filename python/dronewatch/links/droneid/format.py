# SPDX-License-Identifier: GPL-3.0-or-later
"""The numerology and coding of a DroneID burst, shared by the simulator and the receiver."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from dronewatch.arrays import Bits, Samples
from dronewatch.links.bits import crc, feed_back, feed_forward, int_to_bits, shift_register

RATE_HZ = 15.36e6
SPACING_HZ = 15e3
WIDTH_HZ = 9.015e6
FFT_SIZE = 1024
CARRIERS = np.delete(np.arange(-300, 301), 300)

# Symbols count from 0 in the nine-symbol form. The eight-symbol form lacks symbol 0, which holds no data.
PREFIXES = (80, 72, 72, 72, 72, 72, 72, 72, 80)
REFERENCE_ROOTS = {3: 600, 5: 147}
DATA_SYMBOLS = (1, 2, 4, 6, 7, 8)

PAYLOAD_BYTES = 173
BLOCK_BITS = 1408
STREAM_BITS = BLOCK_BITS + 4
SENT_BITS = 2 * len(CARRIERS) * len(DATA_SYMBOLS)
_CRC24A_TAPS = (1, 6, 7, 10, 13, 14, 17, 18, 19, 20, 21, 23, 24)
FEEDBACK_TAPS, PARITY_TAPS = (2, 3), (1, 3)
INTERLEAVER = (43 * np.arange(BLOCK_BITS) + 88 * np.arange(BLOCK_BITS) ** 2) % BLOCK_BITS


@cache
def reference_symbol(root: int) -> Samples:
    """A Zadoff-Chu sequence of length 601 on CARRIERS."""
    index = CARRIERS + 300
    return np.exp(-1j * np.pi * root * index * (index + 1) / 601).astype(np.complex64)


@cache
def scrambler() -> Bits:
    """LTE's Gold sequence."""
    skipped = 1600
    first = shift_register(int_to_bits(1, 31), (28, 31), skipped + SENT_BITS)
    second = shift_register(int_to_bits(0x12345678, 31), (28, 29, 30, 31), skipped + SENT_BITS)
    return (first ^ second)[skipped:]


@cache
def rate_matching() -> NDArray[np.intp]:
    """For each bit sent, its index in the turbo code's three streams laid end to end, as in LTE."""
    rows = -(-STREAM_BITS // 32)
    columns = np.array([int(f"{column:05b}"[::-1], 2) for column in range(32)])
    order = (columns[:, None] + 32 * np.arange(rows)).ravel()
    streams = np.pad(
        np.arange(3 * STREAM_BITS).reshape(3, -1), ((0, 0), (len(order) - STREAM_BITS, 0)), constant_values=-1
    )
    parity = np.stack([streams[1, order], streams[2, (order + 1) % len(order)]], axis=1).ravel()
    ring = np.roll(np.concatenate([streams[0, order], parity]), -2 * rows)
    return np.resize(ring[ring >= 0], SENT_BITS)


def with_crc(payload: Bits) -> Bits:
    return np.concatenate([payload, crc(payload, _CRC24A_TAPS)])


def encode(payload: bytes) -> Samples:
    """The QPSK points of the data symbols, as (symbols, carriers)."""
    block = with_crc(np.unpackbits(np.frombuffer(payload.ljust(PAYLOAD_BYTES, b"\0"), np.uint8)))
    parities, tails = [], []
    for bits in (block, block[INTERLEAVER]):
        register = np.pad(feed_back(bits, FEEDBACK_TAPS), (0, 3))
        both = np.stack([feed_forward(register, FEEDBACK_TAPS), feed_forward(register, PARITY_TAPS)], axis=1)
        parities.append(both[:BLOCK_BITS, 1])
        tails.append(both[BLOCK_BITS:].ravel())
    streams = np.hstack([np.stack([block, *parities]), np.concatenate(tails).reshape(4, 3).T])
    sent = streams.ravel()[rate_matching()] ^ scrambler()
    axes = np.where(sent, np.float32(-(0.5**0.5)), np.float32(0.5**0.5))
    return axes.view(np.complex64).reshape(len(DATA_SYMBOLS), -1)
