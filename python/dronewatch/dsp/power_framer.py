# SPDX-License-Identifier: GPL-3.0-or-later
"""What the STFT and PSD framers share: long frames built up from the periodograms of short pieces."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dronewatch.arrays import Floats
from dronewatch.dsp.fixed_framer import FixedFramer
from dronewatch.dsp.frame_levels import PARTS
from dronewatch.dsp.frame_pieces import (
    TINY,
    Indices,
    Span,
    Transform,
    batches,
    finite,
    kernel,
    pieces_ending,
    values_from,
)
from dronewatch.dsp.records import HEADER_FLOATS

SEGMENT_SAMPLES = 5_000_000  # one DroneRF file
LONGEST_FRAME_SAMPLES = 100_000_000
DYNAMIC_RANGE = np.float32(1e-12)


def hann(size: int) -> np.ndarray:
    return np.hanning(size + 1)[:-1]


@kernel
def _load_windowed(span: Span, starts: Indices, window: Floats, target: Floats) -> None:
    for row in range(len(starts)):
        values = values_from(span, starts[row])
        for index in range(len(window)):
            target[row, index] = finite(values[index]) * window[index]


@kernel
def _load_folded(span: Span, starts: Indices, window: Floats, target: Floats) -> None:
    """Read I and Q as one real signal and wrap it round the FFT's length, as MATLAB's periodogram does."""
    size = target.shape[1] // 2
    folded = np.empty(size, np.float32)
    for row in range(len(starts)):
        folded[:] = 0
        piece = values_from(span, starts[row])
        for first in range(0, len(window), size):
            values, weights = piece[first:], window[first : first + size]
            for index in range(len(weights)):
                folded[index] += finite(values[index]) * weights[index]
        target[row, 0::2], target[row, 1::2] = folded, 0


@kernel
def _add_power(spectra: Floats, targets: Indices, sums: Floats) -> None:
    for row in range(len(targets)):
        target = targets[row]
        for index in range(sums.shape[1]):
            real, imaginary = spectra[row, 2 * index], spectra[row, 2 * index + 1]
            sums[target, index] += real * real + imaginary * imaginary


class PowerFramer(FixedFramer):
    """A tensor of mean power in bels, by frequency and then by column. Only sums are kept, never a frame.

    `offsets` is (column, piece): where in the frame each piece starts. `window` weighs a piece's interleaved
    I and Q. `folded` reads them as one real signal; otherwise a piece has one sample for each bin.
    """

    def __init__(
        self,
        sample_rate_hz: float,
        centers_hz: Sequence[float],
        *,
        shape: tuple[int, ...],
        offsets: Indices,
        window: np.ndarray,
        folded: bool,
        **common: Any,
    ) -> None:
        self._bins = shape[0] // len(centers_hz)
        self._columns, self._pieces_per_column = offsets.shape
        self._piece_samples = len(window) // 2
        self._ends = offsets.ravel() + self._piece_samples
        self._folded = folded
        # White noise of power 1 gives 1 in every cell, or 1/2 when I and Q are read as one signal.
        gain = np.sum(window**2) / (1 if folded else 2) * self._pieces_per_column
        self._window = (window / np.sqrt(gain)).astype(np.float32)
        super().__init__(sample_rate_hz, centers_hz, shape=shape, piece_samples=self._piece_samples, **common)

    def _begin(self, time_s: float, centers_hz: Sequence[float]) -> None:
        super()._begin(time_s, centers_hz)
        self._sums = np.zeros((len(centers_hz), 0, self._columns, self._bins), np.float32)  # of open frames

    def _fill(self, spans: list[Span], count: int, tensors: Floats, slots: Indices, levels: Floats) -> None:
        frames, pieces = pieces_ending(self._ends, self.hop_samples, self._position, self._position + count)
        if len(frames):
            starts = frames * self.hop_samples + self._ends[pieces] - (self._position + self._piece_samples)
            targets = (frames - self._next_frame) * self._columns + pieces // self._pieces_per_column
            opened = frames[-1] + 1 - self._next_frame - self._sums.shape[1]
            if opened > 0:
                self._sums = np.pad(self._sums, [(0, 0), (0, opened), (0, 0), (0, 0)])
            for span, sums in zip(spans, self._sums, strict=True):
                self._add_pieces(span, starts, targets, sums.reshape(-1, self._bins))
        if len(slots):
            tensors[slots, HEADER_FLOATS:] = self._finish(self._sums[:, : len(slots)], levels)
            self._sums = self._sums[:, len(slots) :].copy()

    def _add_pieces(self, span: Span, starts: Indices, targets: Indices, sums: Floats) -> None:
        transform = Transform(2 * self._bins if self._folded else self._bins)
        load = _load_folded if self._folded else _load_windowed
        for batch in batches(len(starts), transform.rows):
            load(span, starts[batch], self._window, transform.inputs)
            transform.execute()
            _add_power(transform.outputs, targets[batch], sums)

    def _finish(self, sums: Floats, levels: Floats) -> Floats:
        by_frame = np.ascontiguousarray(sums.transpose(1, 0, 3, 2))  # frame, band, bin, column
        spectra = by_frame.mean(axis=3)
        spectra[..., [0, 1, -1]] = spectra[..., 2:3]  # the receiver's DC offset is no signal
        levels[:] = spectra.reshape(*levels.shape[:2], PARTS, -1).mean(axis=3)
        power = (by_frame if self._folded else np.fft.fftshift(by_frame, axes=2)).reshape(len(levels), -1)
        bels = np.log10(np.maximum(power, power.max(axis=1, keepdims=True) * DYNAMIC_RANGE + TINY))
        if self._normalize:
            middle = bels.shape[1] // 2
            bels -= np.partition(bels, middle, axis=1)[:, middle, None]
        return bels
