# SPDX-License-Identifier: GPL-3.0-or-later
"""Soft Viterbi decoding of 802.11's convolutional code."""

import numpy as np
from numba import njit

from dronewatch.arrays import Bits, Floats
from dronewatch.links.wifi.ofdm_format import CODE_TAPS

# The two coded bits, as +-1, when a 0 enters each state of the lower half. A state's bit 0 is its newest.
# Both codes tap the newest and the oldest bit, so a butterfly's other three branches differ only in sign.
_FIRST, _SECOND = (
    np.array([2 * (sum(state >> tap - 1 for tap in taps) & 1) - 1 for state in range(32)], np.float32)
    for taps in CODE_TAPS
)


@njit("u1[::1](f4[::1])", cache=True, nogil=True, fastmath=True)
def viterbi(soft: Floats) -> Bits:
    """The likeliest bits from state 0 on. A positive soft bit means 1, and zero a punctured one."""
    count = len(soft) // 2
    from_upper = np.empty((count, 64), np.uint8)
    scores, even, odd = np.empty(64, np.float32), np.empty(32, np.float32), np.empty(32, np.float32)
    for state in range(64):
        scores[state] = -1e30 if state else 0
    for step in range(count):
        first, second, chosen = soft[2 * step], soft[2 * step + 1], from_upper[step]
        for state in range(32):
            gain = first * _FIRST[state] + second * _SECOND[state]
            lower, upper = scores[state], scores[state + 32]
            even[state], odd[state] = max(lower + gain, upper - gain), max(lower - gain, upper + gain)
            chosen[state], chosen[state + 32] = upper - gain > lower + gain, upper + gain > lower - gain
        for state in range(32):
            scores[2 * state], scores[2 * state + 1] = even[state], odd[state]
    last = 0
    for state in range(64):
        if scores[state] > scores[last]:
            last = state
    bits = np.empty(count, np.uint8)
    for step in range(count - 1, -1, -1):
        bits[step] = last & 1
        last = last >> 1 | from_upper[step, (last & 1) * 32 + (last >> 1)] << 5
    return bits
