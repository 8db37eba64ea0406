# SPDX-License-Identifier: GPL-3.0-or-later
"""The first paper's 2x2048 input: a joined complex spectrum, I/Q samples, or DroneRF's own spectrum."""

from collections.abc import Sequence

import numpy as np

from dronewatch.arrays import Floats
from dronewatch.dsp.compiled import kernel, lean_kernel, usable
from dronewatch.dsp.fft import Plan, fft_plan, run_plan
from dronewatch.dsp.fixed_framer import FixedFramer
from dronewatch.dsp.frame_checks import checked_centers, checked_choice
from dronewatch.dsp.frame_levels import measure_parts
from dronewatch.dsp.frame_pieces import (
    TINY,
    Indices,
    Span,
    load_piece,
    values_from,
)
from dronewatch.dsp.records import HEADER_FLOATS

# Digest of the compiled code that this file calls, for numba's cache: 657f4526

FORMS = ("spectrum", "iq", "authors")
COLUMNS = 2048
AUTHORS_CHUNK_SAMPLES = 50_000
AUTHORS_SEAM_BINS = 10


@lean_kernel
def _store_planar(values: Floats, band_count: int, centered: bool, normalize: bool, tensor: Floats) -> None:
    """Write the bands' interleaved values: all real parts, then all imaginary parts."""
    half = COLUMNS // band_count // 2  # half of one band's columns
    scale = np.float32(1 / np.sqrt(2 * half) if centered else 1)
    if normalize:
        energy = np.float32(0)
        for index in range(2 * COLUMNS):
            energy += values[index] * values[index]
        scale = np.float32(np.sqrt(COLUMNS / np.float64(max(energy, TINY))))
    for part in range(COLUMNS // half):
        source = values[2 * half * (part ^ 1 if centered else part) :]
        real, imaginary = tensor[half * part :], tensor[COLUMNS + half * part :]
        for index in range(half):
            real[index] = source[2 * index] * scale
            imaginary[index] = source[2 * index + 1] * scale


@kernel
def _make_frames(
    spans: tuple[Span, ...],
    starts: Indices,
    plan: Plan,
    is_iq: bool,
    normalize: bool,
    tensors: Floats,
    slots: Indices,
    levels: Floats,
) -> None:
    samples = np.empty((len(spans), 2 * COLUMNS // len(spans)), np.float32)
    spectra = np.empty_like(samples)
    for frame in range(len(slots)):
        tensor = tensors[slots[frame], HEADER_FLOATS:]
        for band in range(len(spans)):
            load_piece(spans[band], starts[frame], samples[band])
        if is_iq:
            _store_planar(samples.ravel(), len(spans), False, normalize, tensor)
        run_plan(plan, samples, spectra)
        measure_parts(spectra, levels[frame])
        if not is_iq:
            _store_planar(spectra.ravel(), len(spans), True, normalize, tensor)


@kernel
def _centered_heads(span: Span, starts: Indices, size: int) -> np.ndarray:
    """The first `size` values of each chunk, less the mean of all its values."""
    heads = np.empty((len(starts), size))
    for frame in range(len(starts)):
        values, total = values_from(span, starts[frame]), 0.0
        for index in range(2 * AUTHORS_CHUNK_SAMPLES):
            total += float(usable(values[index]))
        for index in range(size):
            heads[frame, index] = usable(values[index]) - total / (2 * AUTHORS_CHUNK_SAMPLES)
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
        plan, is_iq = fft_plan(self._size, len(spans)), self._form == "iq"
        _make_frames(tuple(spans), starts, plan, is_iq, self._normalize, tensors, slots, levels)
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
