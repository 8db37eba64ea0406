# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the pieces of fixed frames in a chunked stream."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dronewatch.arrays import Floats, Samples
from dronewatch.dsp.compiled import kernel, lean_kernel, usable

# Digest of the compiled code that this file calls, for numba's cache: e2637003

Indices = NDArray[np.int64]

BATCH_SAMPLES = 1 << 11  # stays in the processor's nearest cache
TINY = np.float32(1e-36)


class Span(NamedTuple):
    """One band's chunk as interleaved I and Q. `bridge` holds `reach` samples each side of its start."""

    bridge: Floats
    chunk: Floats
    reach: int


def _read_only_values(samples: Samples) -> Floats:
    """Writable and read-only arrays would each need their own compiled kernels."""
    values = samples.view(np.float32)
    values.flags.writeable = False
    return values


class BandHistory:
    """Keeps just enough of a band for a piece that began in an earlier chunk."""

    def __init__(self, piece_samples: int) -> None:
        self._tail = np.zeros(piece_samples, np.complex64)

    def extend(self, samples: Samples) -> Span:
        reach = len(self._tail)
        bridge = np.concatenate([self._tail, samples[:reach]])
        self._tail[:] = (samples if len(samples) >= reach else bridge)[-reach:]
        return Span(_read_only_values(bridge), _read_only_values(samples), reach)


@njit(cache=True, nogil=True, inline="always")
def values_from(span: Span, start: int) -> Floats:
    """The values from sample `start` on. A negative start lies before the chunk."""
    return span.chunk[2 * start :] if start >= 0 else span.bridge[2 * (span.reach + start) :]


@kernel
def pieces_ending(ends: Indices, hop: int, after: int, until: int) -> tuple[Indices, Indices]:
    """Frame and piece numbers of the pieces that end in (after, until]. `ends` are offsets in a frame."""
    first_frame = max(0, (after - ends[-1]) // hop + 1)
    frame_count = max(0, (until - ends[0]) // hop + 1 - first_frame)
    most = frame_count * min(len(ends), until - after)
    frames, pieces, count = np.empty(most, np.int64), np.empty(most, np.int64), 0
    for frame in range(first_frame, first_frame + frame_count):
        first = np.searchsorted(ends, after - frame * hop, side="right")
        for piece in range(first, np.searchsorted(ends, until - frame * hop, side="right")):
            frames[count], pieces[count] = frame, piece
            count += 1
    return frames[:count], pieces[:count]


@lean_kernel
def load_piece(span: Span, start: int, target: Floats) -> None:
    values = values_from(span, start)
    for index in range(len(target)):
        target[index] = usable(values[index])


def batch_rows(size: int) -> int:
    """A batch always runs whole, through the same plan, so that no bit depends on the chunking."""
    return max(1, BATCH_SAMPLES // size)
