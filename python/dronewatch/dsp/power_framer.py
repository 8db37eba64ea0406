# SPDX-License-Identifier: GPL-3.0-or-later
"""What the STFT and PSD framers share: long frames built up from the periodograms of short pieces."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dronewatch.arrays import Floats
from dronewatch.dsp.compiled import kernel, lean_kernel, usable
from dronewatch.dsp.fft import Plan, fft_plan, run_plan
from dronewatch.dsp.fixed_framer import FixedFramer
from dronewatch.dsp.frame_levels import PARTS
from dronewatch.dsp.frame_pieces import (
    TINY,
    Indices,
    Span,
    batch_rows,
    pieces_ending,
    values_from,
)
from dronewatch.dsp.records import HEADER_FLOATS

# Digest of the compiled code that this file calls, for numba's cache: 657f4526

SEGMENT_SAMPLES = 5_000_000  # one DroneRF file
LONGEST_FRAME_SAMPLES = 100_000_000
DYNAMIC_RANGE = np.float32(1e-12)


def hann(size: int) -> np.ndarray:
    return np.hanning(size + 1)[:-1]


@lean_kernel
def _load_windowed(span: Span, starts: Indices, window: Floats, target: Floats) -> None:
    for row in range(len(starts)):
        values = values_from(span, starts[row])
        for index in range(len(window)):
            target[row, index] = usable(values[index]) * window[index]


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
                folded[index] += usable(values[index]) * weights[index]
        target[row, 0::2], target[row, 1::2] = folded, 0


@lean_kernel
def _add_power(spectra: Floats, targets: Indices, sums: Floats) -> None:
    for row in range(len(targets)):
        target = targets[row]
        for index in range(sums.shape[1]):
            real, imaginary = spectra[row, 2 * index], spectra[row, 2 * index + 1]
            sums[target, index] += real * real + imaginary * imaginary


@kernel
def _add_pieces(
    span: Span,
    starts: Indices,
    targets: Indices,
    window: Floats,
    folded: bool,
    fft: tuple[Plan, int],
    sums: Floats,
) -> None:
    """`fft` is the plan, and its number of rows."""
    plan, rows = fft
    pieces = np.zeros((rows, sums.shape[1] * (4 if folded else 2)), np.float32)
    spectra = np.empty_like(pieces)
    for first in range(0, len(starts), rows):
        if folded:
            _load_folded(span, starts[first : first + rows], window, pieces)
        else:
            _load_windowed(span, starts[first : first + rows], window, pieces)
        run_plan(plan, pieces, spectra)
        _add_power(spectra, targets[first : first + rows], sums)


@kernel
def _arrange(sums: Floats, dc_row: int, power: Floats, levels: Floats) -> None:
    """Turn (band, frame, column, bin) into images, lowest frequency first, and measure their parts."""
    band_count, _, columns, bins = sums.shape
    spectrum = np.empty(bins, np.float32)
    for frame in range(len(power)):
        for band in range(band_count):
            spectrum[:] = 0
            for column in range(columns):
                cells, image = sums[band, frame, column], power[frame, band * bins * columns + column :]
                for index in range(bins):
                    spectrum[index] += cells[index] / np.float32(columns)
                for index in range(bins):
                    image[np.uint64((index ^ dc_row) * columns)] = cells[index]
            spectrum[-1] = spectrum[0] = spectrum[1] = spectrum[2]  # the receiver's DC offset is no signal
            for part, row in enumerate(spectrum.reshape(PARTS, -1)):
                levels[frame, band, part] = row.sum()


@kernel
def _median(power: Floats) -> np.float32:
    """Positive floats sort as their bits do, and finding those one by one is faster than partitioning."""
    words, found = power.view(np.int32), np.zeros(1, np.int32)
    for bit in range(30, -1, -1):
        trial, below = np.int32(found[0] | 1 << bit), np.int32(0)
        for index in range(len(words)):
            below = np.int32(below + (words[index] < trial))
        if below <= len(words) // 2:
            found[0] = trial
    return found.view(np.float32)[0]


@kernel
def _limit_range(power: Floats, normalize: bool) -> None:
    for cells in power:
        peak = np.int32(0)
        for word in cells.view(np.int32):
            peak = max(peak, word)
        least = np.int32(peak).view(np.float32) * DYNAMIC_RANGE + TINY
        unit = max(_median(cells), least) if normalize else np.float32(1)
        for index in range(len(cells)):
            cells[index] = max(cells[index], least) / unit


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
        size = 2 * self._bins if folded else self._bins
        self._fft = fft_plan(size, batch_rows(size)), batch_rows(size)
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
                _add_pieces(
                    span, starts, targets, self._window, self._folded, self._fft, sums.reshape(-1, self._bins)
                )
        if len(slots):
            power = np.empty((len(slots), self.tensor_size), np.float32)
            _arrange(self._sums, 0 if self._folded else self._bins // 2, power, levels)
            _limit_range(power, self._normalize)
            tensors[slots, HEADER_FLOATS:] = np.log10(power, out=power)
            self._sums = self._sums[:, len(slots) :].copy()
