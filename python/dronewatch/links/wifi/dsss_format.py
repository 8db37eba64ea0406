# SPDX-License-Identifier: GPL-3.0-or-later
"""The tables and coding of 802.11b with the long preamble, shared by the simulator and the receiver."""

import struct

import numpy as np

from dronewatch.arrays import Bits
from dronewatch.links.bits import CCITT_TAPS, crc, int_to_bits, to_bits
from dronewatch.links.wifi.ofdm_format import signs

RATE_HZ = 22e6  # two samples a chip
BARKER = signs("+-++-+++---")
SYNC_BITS = 128
DELIMITER = int_to_bits(0xF3A0, 16)
HEADER_BITS = 48
PREAMBLE_US = SYNC_BITS + len(DELIMITER) + HEADER_BITS
HEADER_FIELDS = struct.Struct("<BBH")  # rate in 100 kb/s, service flags, length in microseconds


def with_header_crc(fields: Bits) -> Bits:
    return np.concatenate([fields, crc(fields, CCITT_TAPS, 0xFFFF) ^ 1])


def header(megabits: float, length_us: int) -> Bits:
    return with_header_crc(to_bits(HEADER_FIELDS.pack(round(10 * megabits), 0, length_us)))
