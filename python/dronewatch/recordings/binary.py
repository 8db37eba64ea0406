# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads stored values block by block, with I and Q either interleaved or in separate arrays."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dronewatch.arrays import Samples
from dronewatch.errors import InputError
from dronewatch.recordings.formats import SampleFormat
from dronewatch.recordings.recording import Bands, Reader

logger = logging.getLogger(__name__)

FileOpener = Callable[[], AbstractContextManager[Any]]


def whole_samples(name: object, size: int, sample_size: int, promised_count: int = 0) -> int:
    """How many samples fit in `size`, with a warning if that shows the file to be cut."""
    count, spare = divmod(max(0, size), sample_size)
    if count and (spare or count < promised_count):
        where = "in mid-sample" if spare else "short"
        logger.warning("%s is cut %s: reading the %d samples before the cut", name, where, count)
    return count


def read_values(file: Any, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    values = np.empty(count, dtype)
    if file.readinto(values.view(np.uint8)) != values.nbytes:
        raise InputError(f"{file.name} shrank while it was read. Let its writer finish.")
    return values


def split_channels(samples: Samples, channel_count: int) -> Bands:
    return tuple(np.ascontiguousarray(samples[channel::channel_count]) for channel in range(channel_count))


def interleaved_reader(
    open_file: FileOpener,
    sample_format: SampleFormat,
    spans: Sequence[tuple[int, int]],
    channel_count: int = 1,
) -> Reader:
    """Each span is a byte offset and a number of samples per channel."""

    def read(chunk_samples: int) -> Iterator[Bands]:
        with open_file() as file:
            for offset, count in spans:
                file.seek(offset)
                for first in range(0, count, chunk_samples):
                    size = 2 * channel_count * min(chunk_samples, count - first)
                    values = read_values(file, sample_format.dtype, size)
                    yield split_channels(sample_format.decode(values), channel_count)

    return read


def join_planes(in_phase: NDArray[Any], quadrature: NDArray[Any]) -> Samples:
    values = np.stack([in_phase, quadrature], axis=-1).ravel()
    return SampleFormat(values.dtype).decode(values)
