# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds and decodes 802.11 legacy OFDM packets in samples at 20 MS/s."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dronewatch.arrays import Bits, Samples
from dronewatch.links.bits import bits_to_int, to_bytes
from dronewatch.links.wifi import ofdm_format as ofdm
from dronewatch.links.wifi.ofdm_kernels import demodulate, find_preamble
from dronewatch.links.wifi.viterbi import viterbi

_RATES_BY_CODE = {rate.code: rate for rate in ofdm.RATES.values()}
_LONG_AT = ofdm.PREAMBLE - 2 * ofdm.FFT_SIZE
_SETTLING_BYTES = 3  # the decoder's last bits are unsure unless the code's tail follows


@dataclass(frozen=True, slots=True)
class Header:
    """A packet's preamble and SIGNAL field. Those of 802.11n and later give the right duration too."""

    start: int
    offset_hz: float
    mirrored: bool
    rate: ofdm.Rate
    length: int

    def end(self, byte_count: int | None = None) -> int:
        """The sample after the packet, or after what is needed to read its first bytes."""
        return self.start + ofdm.PREAMBLE + ofdm.SYMBOL * (1 + self.symbol_count(byte_count))

    def symbol_count(self, byte_count: int | None) -> int:
        wanted = self.length if byte_count is None else min(byte_count + _SETTLING_BYTES, self.length)
        return self.rate.symbol_count(wanted)


def next_header(samples: Samples, first: int = 0) -> Header | None:
    while True:
        long_at, offset, mirrored = find_preamble(samples, first)
        if long_at < 0:
            return None
        bits = _decode(samples, long_at, offset, mirrored, ofdm.RATES[6], 0, 24)
        word = bits_to_int(bits)
        rate, length = _RATES_BY_CODE.get(word & 15), word >> 5 & 4095
        if rate and length and word == ofdm.signal_word(rate, length):
            return Header(long_at - _LONG_AT, offset / (2 * math.pi) * ofdm.RATE_HZ, mirrored, rate, length)
        first = long_at


def read_frame(samples: Samples, header: Header, byte_count: int | None = None) -> bytes:
    """The frame or its first bytes, unchecked. Empty if the samples end too soon."""
    if header.end(byte_count) > len(samples):
        return b""
    rate, count = header.rate, header.symbol_count(byte_count)
    offset = 2 * math.pi * header.offset_hz / ofdm.RATE_HZ
    bits = _decode(
        samples, header.start + _LONG_AT, offset, header.mirrored, rate, count, count * rate.symbol_bits
    )
    # The service field starts with zeros, so its first bits are the scrambler's own.
    frame = to_bytes(ofdm.scramble(bits, bits_to_int(bits[:7]))[ofdm.SERVICE_BITS :])
    return frame[: header.length][:byte_count]


def _decode(
    samples: Samples, long_at: int, offset: float, mirrored: bool, rate: ofdm.Rate, count: int, bit_count: int
) -> Bits:
    if mirrored:
        samples, offset = samples.conj(), -offset
    soft = demodulate(samples, long_at, offset, count, rate.carrier_bits, ofdm.axis_levels(rate.carrier_bits))
    coded = np.zeros((len(soft), 2 * rate.symbol_bits), np.float32)
    coded[:, _coded_places(rate)] = soft
    return viterbi(coded.ravel()[: 2 * bit_count])


@cache
def _coded_places(rate: ofdm.Rate) -> NDArray[np.intp]:
    """Undoes the interleaving and puncturing of one symbol."""
    return np.flatnonzero(rate.sent_mask(rate.symbol_bits))[np.argsort(ofdm.interleaver(rate.carrier_bits))]
