# SPDX-License-Identifier: GPL-3.0-or-later
"""Soft decoding of DroneID's turbo code, which is LTE's."""

import numpy as np
from numba import njit

from dronewatch.arrays import Floats
from dronewatch.links.droneid import format as droneid

_MOST_ITERATIONS = 8
_DAMPING = np.float32(0.75)  # max-log messages are overconfident


@njit("f4[::1](f4[::1], f4[::1])", cache=True, nogil=True, fastmath=True)
def _extrinsic(systematic: Floats, parity: Floats) -> Floats:
    """Max-log BCJR over one encoder's trellis, from state 0 to state 0. The state's bit 0 is its newest."""
    steps, never = len(systematic), np.float32(-1e30)
    forward = np.empty((steps + 1, 8), np.float32)
    backward = np.empty((steps + 1, 8), np.float32)
    result = np.empty(steps, np.float32)
    for step in range(steps + 1):
        for state in range(8):
            forward[step, state] = backward[step, state] = never
    forward[0, 0] = backward[steps, 0] = 0
    for step in range(steps):
        for branch in range(16):  # the state, then the bit that enters the register
            bit, check = (branch ^ branch >> 2 ^ branch >> 3) & 1, (branch ^ branch >> 1 ^ branch >> 3) & 1
            cost = np.float32(bit) * systematic[step] + np.float32(check) * parity[step]
            forward[step + 1, branch & 7] = max(
                forward[step + 1, branch & 7], forward[step, branch >> 1] - cost
            )
    for step in range(steps - 1, -1, -1):
        best_zero = best_one = never
        for branch in range(16):
            bit, check = (branch ^ branch >> 2 ^ branch >> 3) & 1, (branch ^ branch >> 1 ^ branch >> 3) & 1
            onward = backward[step + 1, branch & 7] - np.float32(check) * parity[step]
            if bit:
                best_one = max(best_one, forward[step, branch >> 1] + onward)
                onward -= systematic[step]
            else:
                best_zero = max(best_zero, forward[step, branch >> 1] + onward)
            backward[step, branch >> 1] = max(backward[step, branch >> 1], onward)
        result[step] = best_zero - best_one
    return result


def decode(soft_bits: Floats) -> bytes | None:
    """The payload, if its CRC-24 is valid. A positive soft bit means 0."""
    descrambled = np.where(droneid.scrambler(), -soft_bits, soft_bits)
    streams = np.bincount(droneid.rate_matching(), descrambled).astype(np.float32).reshape(3, -1)
    size, order = droneid.BLOCK_BITS, droneid.INTERLEAVER
    systematic, tails = streams[0, :size], streams[:, size:].T.reshape(2, 3, 2)
    parities = [np.concatenate([streams[1 + half, :size], tails[half, :, 1]]) for half in range(2)]

    def learn(half: int, known: Floats) -> Floats:
        return _DAMPING * _extrinsic(np.concatenate([known, tails[half, :, 0]]), parities[half])[:size]

    second = np.zeros(size, np.float32)
    for _ in range(_MOST_ITERATIONS):
        first = learn(0, systematic + second)
        second[order] = learn(1, (systematic + first)[order])
        block = (systematic + first + second < 0).astype(np.uint8)
        payload = block[: 8 * droneid.PAYLOAD_BYTES]
        if block.any() and np.array_equal(droneid.with_crc(payload), block):
            return np.packbits(payload).tobytes()
    return None
