# SPDX-License-Identifier: GPL-3.0-or-later
"""The first paper's 2x2048 input: a joined complex spectrum, I/Q samples, or DroneRF's own spectrum."""

from collections.abc import Sequence

import numpy as np

from dronewatch.arrays import Floats
from dronewatch.dsp.fixed_framer import FixedFramer
from dronewatch.dsp.frame_checks import checked_centers, checked_choice
from dronewatch.dsp.frame_levels import measure_parts
from dronewatch.dsp.frame_pieces import (
    TINY,
    Indices,
    Span,
    Transform,
    batches,
    finite,
    kernel,
    load_bands,
    values_from,
)
from dronewatch.dsp.records import HEADER_FLOATS

FORMS = ("spectrum", "iq", "authors")
COLUMNS = 2048
AUTHORS_CHUNK_SAMPLES = 50_000
AUTHORS_SEAM_BINS = 10


@kernel
def _store_planar(rows: Floats, centered: bool, normalize: bool, slots: Indices, tensors: Floats) -> None:
    """Write rows of interleaved values as all real parts, then all imaginary parts."""
    half = rows.shape[1] // 4  # of one band's columns
    frames = rows.reshape(-1, 2 * COLUMNS)
    for frame in range(len(slots)):
        values = frames[frame]
        scale = np.float32(1 / np.sqrt(2 * half) if centered else 1)
        if normalize:
            energy = np.float32(0)
            for index in range(2 * COLUMNS):
                energy += values[index] * values[index]
            scale = np.float32(np.sqrt(COLUMNS / np.float64(max(energy, TINY))))
        for part in range(COLUMNS // half):
            source = values[2 * half * (part ^ 1 if centered else part) :]
            real = tensors[slots[frame], HEADER_FLOATS + half * part :]
            imaginary = tensors[slots[frame], HEADER_FLOATS + COLUMNS + half * part :]
            for index in range(half):
                real[index] = source[2 * index] * scale
                imaginary[index] = source[2 * index + 1] * scale


@kernel
def _centered_heads(span: Span, starts: Indices, size: int) -> np.ndarray:
    """The first `size` values of each chunk, less the mean of all its values."""
    heads = np.empty((len(starts), size))
    for frame in range(len(starts)):
        values, total = values_from(span, starts[frame]), 0.0
        for index in range(2 * AUTHORS_CHUNK_SAMPLES):
            total += float(finite(values[index]))
        for index in range(size):
            heads[frame, index] = finite(values[index]) - total / (2 * AUTHORS_CHUNK_SAMPLES)
    return heads


class DftFramer(FixedFramer):
    """Frames of 2048 samples of one band, or 1024 of each of two, side by side with the lower band first.

    - `spectrum`: real and imaginary parts of each band's DFT, lowest frequency first, without a window.
    - `iq`: the I and Q samples themselves.
    - `authors`: the power spectrum of the DroneRF scripts in the first row, and zeros in the second.
      Its frames are 50,000 samples long, of which only the first are transformed.

    `normalize` scales each frame to a mean power of 1, or in the authors' form to a peak of 1.
    """

    def __init__(
        self,
        sample_rate_hz: float,
        centers_hz: Sequence[float],
        form: str = "spectrum",
        hop_samples: int | None = None,
        gate_db: float | None = None,
        normalize: bool = True,
    ) -> None:
        self._form = checked_choice("form", form, FORMS)
        self._size = COLUMNS // len(checked_centers(centers_hz))
        frame_samples = AUTHORS_CHUNK_SAMPLES if form == "authors" else self._size
        super().__init__(
            sample_rate_hz,
            centers_hz,
            shape=(2, COLUMNS),
            frame_samples=frame_samples,
            piece_samples=frame_samples,
            hop_samples=hop_samples,
            gate_db=gate_db,
            normalize=normalize,
        )

    def _fill(self, spans: list[Span], count: int, tensors: Floats, slots: Indices, levels: Floats) -> None:
        starts = self._frame_starts(len(slots))
        transform = Transform(self._size)
        for batch in batches(len(slots), transform.rows // len(spans)):
            for band, span in enumerate(spans):
                load_bands(span, starts[batch], band, len(spans), transform.inputs)
            if self._form == "iq":
                _store_planar(transform.inputs, False, self._normalize, slots[batch], tensors)
            transform.execute()
            measure_parts(transform.outputs, levels[batch])
            if self._form == "spectrum":
                _store_planar(transform.outputs, True, self._normalize, slots[batch], tensors)
        if self._form == "authors" and len(slots):
            tensors[slots, HEADER_FLOATS:-COLUMNS] = self._authors_spectra(spans, starts)
            tensors[slots, -COLUMNS:] = 0

    def _authors_spectra(self, spans: list[Span], starts: Indices) -> np.ndarray:
        bands = [np.abs(np.fft.rfft(_centered_heads(span, starts, 2 * self._size))[:, :-1]) for span in spans]
        if len(bands) == 2:
            lower = bands[0][:, -AUTHORS_SEAM_BINS:].mean(axis=1, keepdims=True)
            upper = bands[1][:, :AUTHORS_SEAM_BINS].mean(axis=1, keepdims=True)
            bands[1] *= np.divide(lower, upper, out=np.ones_like(lower), where=(lower > 0) & (upper > 0))
        power = np.hstack(bands) ** 2
        if self._normalize:
            power /= np.maximum(power.max(axis=1, keepdims=True), TINY)
        return np.minimum(power, np.finfo(np.float32).max)
