# SPDX-License-Identifier: GPL-3.0-or-later
"""The DroneRFa data set: MATLAB 7.3 files with two receive channels, of which one holds the drone."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from dronewatch.errors import InputError
from dronewatch.recordings.binary import join_planes
from dronewatch.recordings.recording import Bands, Capture, Recording

NAME = re.compile(r"(?P<code>T[01]{4,5})(?:_D[01]{2})?_S(?P<segment>[01]{4,5})\.mat")
BACKGROUND_CODE = "T0000"
_SAMPLE_RATE_HZ = 100e6
_CENTERS_HZ = (2440e6, 5800e6)
_SUB_GIGAHERTZ_CENTERS_HZ = (915e6, 2440e6)
_SUB_GIGAHERTZ_CODES = ("T10010", "T10100")
_FIRST_LATE_SEGMENT = 0b1000

# The drone's channels in the early and in the late segments, after third-party loaders. Codes that are
# not listed use channel 0. The loaders disagree on the late segments of T1110, so both are read.
_DRONE_CHANNELS = {
    **dict.fromkeys(("T1010", "T1100", "T1111", "T10010"), ((1,), (1,))),
    **dict.fromkeys(("T0010", "T0011", "T0101", "T0110", "T0111", "T1001", "T1011"), ((0,), (1,))),
    "T1101": ((1,), (0,)),
    "T1110": ((1,), (0, 1)),
    BACKGROUND_CODE: ((0, 1), (0, 1)),
}


def code_of(path: Path) -> str:
    return path.name.partition("_")[0]


def labelled_channels(path: Path) -> tuple[int, ...]:
    """The channels that the label in the file's name applies to."""
    early, late = _DRONE_CHANNELS.get(code_of(path), ((0,), (0,)))
    return late if int(path.stem.rpartition("_S")[2], 2) >= _FIRST_LATE_SEGMENT else early


def open_dronerfa(path: Path, channels: Sequence[int] = (0, 1)) -> Recording:
    try:
        import h5py
    except ImportError as error:
        raise InputError(
            f"reading {path} needs h5py. Run `./run.sh setup`, or `pip install h5py`."
        ) from error

    keys = [(f"RF{channel}_I", f"RF{channel}_Q") for channel in channels]

    def unusable(cause: object) -> InputError:
        return InputError(
            f"{path} is not a whole DroneRFa file ({cause}). Download it again, or save it as cf32."
        )

    def length(file: "h5py.File", key: str) -> int:
        # A link or external storage would read some other file on this computer.
        row = file[key] if isinstance(file.get(key, getlink=True), h5py.HardLink) else None
        if not isinstance(row, h5py.Dataset) or row.external or row.is_virtual:
            raise unusable(f"it has no array {key}")
        if row.ndim != 2 or min(row.shape) > 1 or row.dtype.kind not in "fiu":
            raise unusable(f"{key} is not a vector of numbers")
        return int(row.size)

    try:
        with h5py.File(path, "r") as file:
            lengths = {length(file, key) for pair in keys for key in pair}
    except OSError as error:
        raise unusable("it is not a readable MATLAB 7.3 file") from error
    if len(lengths) > 1:
        raise unusable("its vectors differ in length")
    (count,) = lengths

    def read(chunk_samples: int) -> Iterator[Bands]:
        try:
            with h5py.File(path, "r") as file:
                planes = [[file[key] for key in pair] for pair in keys]
                for first in range(0, count, chunk_samples):
                    part = slice(first, first + chunk_samples)
                    yield tuple(
                        join_planes(*(row[0, part] if len(row) == 1 else row[part, 0] for row in pair))
                        for pair in planes
                    )
        except OSError as error:
            raise unusable(error) from error

    centers_hz = _SUB_GIGAHERTZ_CENTERS_HZ if code_of(path) in _SUB_GIGAHERTZ_CODES else _CENTERS_HZ
    captures = [Capture(centers_hz=tuple(centers_hz[channel] for channel in channels))]
    return Recording(str(path), read, count, _SAMPLE_RATE_HZ, captures)
