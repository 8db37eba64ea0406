# SPDX-License-Identifier: GPL-3.0-or-later
"""Labelled model inputs, which may be far larger than memory."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from dronewatch.arrays import Floats
from numpy.typing import NDArray

Indices = NDArray[np.int64]

HELD_OUT_SHARE = 0.2  # of a label's recordings


def evenly(rows: NDArray[Any], count: int) -> NDArray[Any]:
    """At most `count` rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(np.int64)]


class Rows(Protocol):
    """An array of flat tensors, such as a memory-mapped one of any float type."""

    def __getitem__(self, rows: Indices, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Examples:
    """Example i is `tensors[rows[i]]`, of class `labels[i]`. Without `rows`, it is `tensors[i]`."""

    tensors: Rows
    labels: Indices
    rows: Indices | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def _rows(self, indices: Indices) -> Indices:
        return indices if self.rows is None else self.rows[indices]

    def read(self, indices: Indices | None = None) -> Floats:
        """A copy in memory of these examples' tensors, or of all."""
        indices = np.arange(len(self)) if indices is None else indices
        return np.asarray(self.tensors[self._rows(indices)], np.float32)

    def subset(self, indices: Indices) -> "Examples":
        return Examples(self.tensors, self.labels[indices], self._rows(indices))

    def spread(self, count: int) -> "Examples":
        """At most `count` examples, evenly spaced."""
        return self.subset(evenly(np.arange(len(self)), count))

    def batches(self, size: int) -> list[Indices]:
        return [np.arange(first, min(first + size, len(self))) for first in range(0, len(self), size)]
