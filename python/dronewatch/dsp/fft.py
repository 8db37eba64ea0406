# SPDX-License-Identifier: GPL-3.0-or-later
"""Single-precision FFTs through FFTW, with plans kept for reuse."""

from functools import lru_cache
from threading import get_ident

import numpy as np
import pyfftw


@lru_cache(maxsize=512)
def _plan(shape: tuple[int, ...], inverse: bool, thread: int) -> pyfftw.FFTW:
    source, target = (pyfftw.zeros_aligned(shape, np.complex64, n=64) for _ in range(2))
    direction = "FFTW_BACKWARD" if inverse else "FFTW_FORWARD"
    # Measured plans differ from run to run, and so would the last bits of every result.
    return pyfftw.FFTW(source, target, direction=direction, flags=("FFTW_ESTIMATE", "FFTW_DESTROY_INPUT"))


def fft_plan(*shape: int, inverse: bool = False) -> pyfftw.FFTW:
    """This thread's unscaled transform of the last axis, from `input_array` to `output_array`."""
    return _plan(shape, inverse, get_ident())
