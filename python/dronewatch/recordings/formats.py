# SPDX-License-Identifier: GPL-3.0-or-later
"""How I and Q are stored as bytes. Integers are scaled so that their range spans -1 to 1."""

import re
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from dronewatch.arrays import Floats, Samples
from dronewatch.errors import InputError


@numba.njit(cache=True, nogil=True)
def _level(values: NDArray[Any], zero: np.float32, step: np.float32, levelled: Floats) -> None:
    for index in range(len(values)):
        levelled[index] = (np.float32(values[index]) - zero) * step


@dataclass(frozen=True)
class SampleFormat:
    """`dtype` is that of I or Q alone."""

    dtype: np.dtype[Any]

    @property
    def sample_bytes(self) -> int:
        return 2 * self.dtype.itemsize

    @property
    def full_scale(self) -> float | None:
        """What the highest integer becomes. Floats have no known limit."""
        if self.dtype.kind == "f":
            return None
        return (np.iinfo(self.dtype).max - self._zero) * self._step

    @property
    def sigmf_datatype(self) -> str:
        order = {"<": "_le", ">": "_be", "|": ""}[self.dtype.str[0]]
        return f"c{self.dtype.kind}{8 * self.dtype.itemsize}{order}"

    @property
    def _zero(self) -> float:
        return np.iinfo(self.dtype).max / 2 if self.dtype.kind == "u" else 0.0

    @property
    def _step(self) -> float:
        return 2.0 ** (1 - 8 * self.dtype.itemsize)

    def decode(self, values: NDArray[Any]) -> Samples:
        """Samples from contiguous, interleaved values. Native float32 is not copied."""
        if self.dtype.kind == "f":
            with np.errstate(over="ignore", invalid="ignore"):
                return values.astype(np.float32, copy=False).view(np.complex64)
        native = values.astype(self.dtype.newbyteorder("="), copy=False)
        levelled = np.empty(len(values), np.float32)
        _level(native, np.float32(self._zero), np.float32(self._step), levelled)
        return levelled.view(np.complex64)

    def encode(self, samples: Samples, gain: float = 1.0) -> tuple[NDArray[Any], int]:
        """Interleaved values, and how many of them did not fit. `gain` applies to integers only."""
        values = np.ascontiguousarray(samples, np.complex64).view(np.float32)
        if self.dtype.kind == "f":
            return values.astype(self.dtype, copy=False), 0
        limits = np.iinfo(self.dtype)
        counts = np.rint(values * np.float32(gain / self._step) + np.float32(self._zero))
        fitted = np.clip(counts, limits.min, limits.max)
        unfit = np.count_nonzero(fitted != counts)
        if unfit:
            fitted[np.isnan(fitted)] = round(self._zero)
        return fitted.astype(self.dtype), int(unfit)


FORMATS = {
    name: SampleFormat(np.dtype(code))
    for name, code in {"cf32": "<f4", "cs16": "<i2", "cs8": "i1", "cu8": "u1", "cf64": "<f8"}.items()
}


def named_format(name: str) -> SampleFormat:
    if name not in FORMATS:
        raise InputError(f"{name!r} is not a sample format: choose from {', '.join(FORMATS)}")
    return FORMATS[name]


def sigmf_format(datatype: str) -> SampleFormat | None:
    """None unless `datatype` is one of SigMF's complex types."""
    match = re.fullmatch(r"c(f32|f64|[iu](?:8|16|32))(?:_([lb])e)?", datatype)
    if not match:
        return None
    order = ">" if match[2] == "b" else "<"
    return SampleFormat(np.dtype(f"{order}{match[1][0]}{int(match[1][1:]) // 8}"))
