# SPDX-License-Identifier: GPL-3.0-or-later
"""Single-precision FFTs through pyFFTW's copy of FFTW.

pyFFTW's own objects need Python's lock for every transform, which would stall the threads that work
side by side. Compiled code calls the library directly.
"""

import ctypes
from functools import cache
from typing import Any

import llvmlite.binding
import numpy as np
import pyfftw
from numba import types

from dronewatch.arrays import Floats, Samples
from dronewatch.dsp.compiled import lean_kernel

Plan = int  # an address, which any thread may use

_FFTW = ctypes.PyDLL(pyfftw.pyfftw.__file__)  # holds Python's lock: the planner is not thread-safe
_FFTW.fftwf_plan_many_dft.restype = ctypes.c_void_p
_DESTROY_INPUT, _ESTIMATE = 1, 64
llvmlite.binding.add_symbol("fftwf_execute_dft", ctypes.cast(_FFTW.fftwf_execute_dft, ctypes.c_void_p).value)
_execute: Any = types.ExternalFunction("fftwf_execute_dft", types.void(types.intp, types.intp, types.intp))


@cache
def fft_plan(size: int, rows: int = 1, inverse: bool = False) -> Plan:
    """For unscaled transforms of `rows` rows that follow each other in memory."""
    source, target = ((np.empty(size * rows, np.complex64).ctypes, None, 1, size) for _ in range(2))
    # Measured plans differ from run to run, and so would the last bits of every result.
    flags = _ESTIMATE | _DESTROY_INPUT
    sizes = (ctypes.c_int * 1)(size)
    return _FFTW.fftwf_plan_many_dft(1, sizes, rows, *source, *target, 1 if inverse else -1, flags)


@lean_kernel
def run_plan(plan: Plan, source: Samples | Floats, target: Samples | Floats) -> None:
    """Spoils `source`. Both arrays have the plan's size, and start where they were allocated."""
    _execute(plan, source.ctypes.data, target.ctypes.data)


class Fft:
    """A transform of each row, from `inputs` to `outputs`, for one thread."""

    def __init__(self, size: int, rows: int = 1, inverse: bool = False) -> None:
        self._plan = fft_plan(size, rows, inverse)
        self.inputs, self.outputs = (pyfftw.zeros_aligned((rows, size), np.complex64, n=64) for _ in range(2))

    def execute(self) -> None:
        run_plan(self._plan, self.inputs, self.outputs)
