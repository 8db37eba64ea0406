# SPDX-License-Identifier: GPL-3.0-or-later
"""Reuses the memory of output arrays that their receiver has let go of."""

import weakref
from collections import deque

import numpy as np
import pyfftw

from dronewatch.arrays import Floats

SMALLEST_BYTES, LARGEST_BYTES = 1 << 17, 1 << 23
MOST_SPARES = 8


class Recycler:
    """malloc returns freed megabytes to the system, and faulting them in again costs more than an FFT."""

    def __init__(self) -> None:
        self._spares: deque[memoryview] = deque(maxlen=MOST_SPARES)

    def empty(self, rows: int, columns: int) -> Floats:
        size = 4 * rows * columns
        if not SMALLEST_BYTES <= size <= LARGEST_BYTES:
            return np.empty((rows, columns), np.float32)
        memory = self._spares.pop() if self._spares else None
        if memory is None or len(memory) < size:
            memory = pyfftw.empty_aligned(size, np.uint8, n=64).data
        # Every view keeps this array alive, because its own base is not an array.
        array = np.frombuffer(memory, np.float32, rows * columns)
        weakref.finalize(array, self._spares.append, memory)
        return array.reshape(rows, columns)
