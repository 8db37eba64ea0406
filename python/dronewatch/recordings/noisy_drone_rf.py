# SPDX-License-Identifier: GPL-3.0-or-later
"""The Noisy Drone RF v2 data set: one PyTorch file per sample, read without PyTorch and running no code."""

import io
import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.errors import InputError
from dronewatch.recordings.binary import join_planes
from dronewatch.recordings.recording import Bands, Recording

NAME = re.compile(r"IQdata_sample\d+_target(?P<target>[0-6])_snr-?\d+\.pt")
LABELS = ("dji", "futaba_t14", "futaba_t7", "graupner", "background", "taranis", "turnigy")
SIZE_LIMIT_BYTES = 256 << 20
_SAMPLE_RATE_HZ = 14e6
_STORAGES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2"}


class _InertUnpickler(pickle.Unpickler):
    """Imports nothing that the file names. A tensor becomes the tuple of its storage and layout."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch" and name.endswith("Storage"):
            return name
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: arguments[:4]
        raise pickle.UnpicklingError(f"it asks to run {f'{module}.{name}'!r}")

    def persistent_load(self, pid: Any) -> Any:
        return pid


def _load(path: Path) -> Samples:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > SIZE_LIMIT_BYTES:
                raise ValueError(f"it is over the limit of {SIZE_LIMIT_BYTES >> 20} MiB")
            (index,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            content = _InertUnpickler(io.BytesIO(archive.read(index))).load()
            (_, storage, key, *_), offset, shape, strides = content["x_iq"]
            dtype, values = np.dtype(_STORAGES[storage]), archive.read(f"{index.removesuffix('.pkl')}/{key}")
        if len(shape) != 2 or shape[0] != 2 or 2 * shape[1] * dtype.itemsize > len(values):
            raise ValueError(f"x_iq has the shape {shape}")
        byte_strides = [stride * dtype.itemsize for stride in strides]
        return join_planes(*np.ndarray(shape, dtype, values, offset * dtype.itemsize, byte_strides))
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(
            f"{path} is not a sample of Noisy Drone RF v2 ({type(error).__name__}: {error}). "
            "Give one of that set's IQdata_sample files."
        ) from error


def label_of(path: Path) -> str:
    return LABELS[int(path.name.partition("_target")[2][0])]


def open_noisy_drone_rf(path: Path) -> Recording:
    def read(chunk_samples: int) -> Iterator[Bands]:
        samples = _load(path)  # loaded anew, so that thousands of open recordings hold no samples
        for first in range(0, len(samples), chunk_samples):
            yield (samples[first : first + chunk_samples],)

    return Recording(str(path), read, len(_load(path)), _SAMPLE_RATE_HZ)
