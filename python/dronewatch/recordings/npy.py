# SPDX-License-Identifier: GPL-3.0-or-later
"""NumPy's .npy files: one or two complex vectors, or I and Q as two rows or columns."""

from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError

import numpy as np

from dronewatch.errors import InputError
from dronewatch.recordings.binary import interleaved_reader, join_planes, read_values, whole_samples
from dronewatch.recordings.formats import SampleFormat
from dronewatch.recordings.recording import Bands, Capture, Recording, real_valued


def open_npy(path: Path) -> Recording:
    with path.open("rb") as file:
        try:
            major, _ = np.lib.format.read_magic(file)
            header = (
                np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
            )
            full_shape, column_major, dtype = header(file)
        except (ValueError, TokenError) as error:
            raise InputError(f"{path} is not a NumPy array file. Save it again with numpy.save.") from error
        offset = file.tell()
    shape = tuple(size for size in full_shape if size != 1) or (1,)
    shape = shape[::-1] if column_major else shape
    is_complex = dtype.kind == "c"
    if dtype.kind in "fiu" and len(shape) == 1:
        raise real_valued(path)
    if dtype.kind not in "cfiu" or len(shape) > 2 or (len(shape) == 2 and 2 not in shape):
        raise InputError(
            f"{path} holds {dtype.name} of shape {full_shape}. Save the samples as one complex vector."
        )
    sample_format = SampleFormat(np.empty(0, dtype).real.dtype)
    channel_count = len(shape) if is_complex else 1
    captures = [Capture(centers_hz=(0.0,) * channel_count)]
    stored_bytes = path.stat().st_size - offset

    if len(shape) == 1 or shape[1] == 2:
        frame_bytes = channel_count * sample_format.sample_bytes
        count = min(shape[0], whole_samples(path, stored_bytes, frame_bytes, shape[0]))
        read = interleaved_reader(lambda: path.open("rb"), sample_format, [(offset, count)], channel_count)
        return Recording(str(path), read, count, 0.0, captures, sample_format)

    count = shape[1]
    if stored_bytes < 2 * count * dtype.itemsize:
        raise InputError(f"{path} is cut short, so its two rows do not match. Copy or save it again.")

    def read_rows(chunk_samples: int) -> Iterator[Bands]:
        with path.open("rb") as file:
            for first in range(0, count, chunk_samples):
                rows = []
                for row_start in (0, count):
                    file.seek(offset + (row_start + first) * dtype.itemsize)
                    rows.append(read_values(file, dtype, min(chunk_samples, count - first)))
                if is_complex:
                    yield tuple(sample_format.decode(row.view(sample_format.dtype)) for row in rows)
                else:
                    yield (join_planes(*rows),)

    return Recording(str(path), read_rows, count, 0.0, captures, sample_format)
