# SPDX-License-Identifier: GPL-3.0-or-later
"""The bounded queue of samples between a driver's process and the monitor's."""

import mmap
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.radios.reception import Stretch

QUEUE_S = 1.0
MAX_BYTES = 256 << 20
_HEADER_BYTES = 64
_SAMPLE_BYTES = np.dtype(np.complex64).itemsize


def _memory_file() -> int:
    if hasattr(os, "memfd_create"):  # conda-forge's Python may lack it
        return os.memfd_create("dronewatch samples")
    with tempfile.TemporaryFile(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as file:
        return os.dup(file.fileno())


class Ring:
    """Shared memory with one writer, which never waits, and one reader. `fd` opens it in another process."""

    def __init__(self, fd: int, band_count: int, written: int = 0) -> None:
        self.fd = fd
        memory = mmap.mmap(fd, 0)
        self._freed = np.frombuffer(memory, np.int64, 1)
        self._samples = np.frombuffer(memory, np.complex64, offset=_HEADER_BYTES).reshape(band_count, -1)
        self._capacity = self._samples.shape[1]
        self._written = written
        self._shedding = False

    @classmethod
    def create(cls, sample_rate_hz: float, band_count: int) -> "Ring":
        capacity = min(round(QUEUE_S * sample_rate_hz), MAX_BYTES // (_SAMPLE_BYTES * band_count))
        fd = _memory_file()
        os.ftruncate(fd, _HEADER_BYTES + capacity * band_count * _SAMPLE_BYTES)
        return cls(fd, band_count)

    def write(self, stretch: Stretch) -> Stretch:
        """Stores a kept stretch, or sheds it. The result is what the reader must be told."""
        queued = self._written - int(self._freed[0])
        # Shedding goes on until half is free: the framer can use long stretches, and not scraps.
        self._shedding = queued + stretch.length > self._capacity or (
            self._shedding and queued > self._capacity // 2
        )
        if self._shedding:
            return stretch._replace(fate="shed", bands=())
        done = 0
        for part in self._parts(self._written, stretch.length):
            for target, band in zip(part, stretch.bands, strict=True):
                target[:] = band[done : done + len(target)]
            done += part.shape[1]
        self._written += done
        return stretch._replace(bands=())

    def read(self, length: int) -> Iterator[tuple[Samples, ...]]:
        """The oldest `length` samples. Each part may be overwritten once the next is asked for."""
        for part in self._parts(int(self._freed[0]), length):
            yield tuple(part)
            self._freed[0] += part.shape[1]

    def _parts(self, first: int, length: int) -> list[Samples]:
        head = self._samples[:, first % self._capacity :][:, :length]
        return [head] if head.shape[1] == length else [head, self._samples[:, : length - head.shape[1]]]
