# SPDX-License-Identifier: GPL-3.0-or-later
"""Framers that stand before another, to fit a stream to what its model was trained on."""

from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.dsp.fft import Fft
from dronewatch.dsp.records import PROGRESS, Framer, Records

MakeFramer = Callable[[float, Sequence[float]], Framer]

_LARGEST_DECIMATION = 4096
_SHORTEST_SPECTRUM = 8192
_TAPER_SHARE = 0.02  # of the new rate, at each edge


class DownsampledFramer:
    """Keeps the middle `new_rate_hz` of each band, by slicing the spectra of overlapping blocks."""

    def __init__(
        self, make: MakeFramer, sample_rate_hz: float, centers_hz: Sequence[float], new_rate_hz: float
    ) -> None:
        self._ratio = ratio = Fraction(new_rate_hz / sample_rate_hz).limit_denominator(_LARGEST_DECIMATION)
        self._inner = make(sample_rate_hz * ratio.numerator / ratio.denominator, centers_hz)
        self.tensor_size = self._inner.tensor_size
        scale = max(16, 1 << (_SHORTEST_SPECTRUM // ratio.numerator).bit_length())
        self._size, self._new_size = scale * ratio.denominator, scale * ratio.numerator
        self._forward, self._inverse = Fft(self._size), Fft(self._new_size, inverse=True)
        self._bins = np.fft.ifftshift(np.arange(self._new_size) - self._new_size // 2)
        from_edge = np.minimum((0.5 - np.abs(self._bins) / self._new_size) / _TAPER_SHARE, 1)
        self._gains = (np.sin(np.pi / 2 * from_edge) ** 2 / self._size).astype(np.float32)
        self._margin = self._size // 16  # at each end of a block, where the filter wraps around
        self._block = np.zeros((len(centers_hz), self._size), np.complex64)
        self._filled = self._margin

    @property
    def noise_floor_db(self) -> float | None:
        return getattr(self._inner, "noise_floor_db", None)

    def push(self, *bands: Samples) -> Records:
        parts, position = [np.zeros((len(bands), 0), np.complex64)], 0
        while count := min(len(bands[0]) - position, self._size - self._filled):
            for row, band in zip(self._block, bands, strict=True):
                row[self._filled : self._filled + count] = band[position : position + count]
            position, self._filled = position + count, self._filled + count
            if self._filled == self._size:
                parts.append(self._convert())
        return self._inner.push(*np.hstack(parts))

    def flush(self) -> Records:
        return np.concatenate([self._push_tail(), self._inner.flush()])

    def restart(self, time_s: float, centers_hz: Sequence[float]) -> Records:
        return np.concatenate([self._push_tail(), self._inner.restart(time_s, centers_hz)])

    def _convert(self) -> Samples:
        forward, inverse = self._forward, self._inverse
        margin = self._new_size // 16
        result = np.empty((len(self._block), self._new_size - 2 * margin), np.complex64)
        for row, target in zip(self._block, result, strict=True):
            forward.inputs[0] = row
            forward.execute()
            inverse.inputs[0] = forward.outputs[0, self._bins] * self._gains
            inverse.execute()
            target[:] = inverse.outputs[0, margin:-margin]
        self._filled = 2 * self._margin
        self._block[:, : self._filled] = self._block[:, -self._filled :]
        return result

    def _push_tail(self) -> Records:
        count, parts = int((self._filled - self._margin) * self._ratio), []
        for _ in range(2):  # the tail can reach into the block's far margin
            self._block[:, self._filled :] = 0
            parts.append(self._convert())
        self._block[:], self._filled = 0, self._margin
        return self._inner.push(*np.hstack(parts)[:, :count])


class PerBandFramer:
    """Frames each band by itself, for a model that reads one."""

    def __init__(self, make: MakeFramer, sample_rate_hz: float, centers_hz: Sequence[float]) -> None:
        self._framers = [make(sample_rate_hz, [center_hz]) for center_hz in centers_hz]
        self.tensor_size = self._framers[0].tensor_size

    def push(self, *bands: Samples) -> Records:
        return _in_order([framer.push(band) for framer, band in zip(self._framers, bands, strict=True)])

    def flush(self) -> Records:
        return _in_order([framer.flush() for framer in self._framers])

    def restart(self, time_s: float, centers_hz: Sequence[float]) -> Records:
        pairs = zip(self._framers, centers_hz, strict=True)
        return _in_order([framer.restart(time_s, [center_hz]) for framer, center_hz in pairs])


def _in_order(parts: list[Records]) -> Records:
    records: Records = np.concatenate(parts)
    return records[np.lexsort((np.bitwise_and(records["flags"], PROGRESS) == 0, records["time_s"]))]
