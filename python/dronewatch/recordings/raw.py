# SPDX-License-Identifier: GPL-3.0-or-later
"""Headerless samples in a file or a pipe."""

import logging
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from dronewatch.errors import InputError
from dronewatch.recordings.binary import interleaved_reader, whole_samples
from dronewatch.recordings.formats import SampleFormat, named_format
from dronewatch.recordings.recording import Bands, Capture, Recording, real_valued
from dronewatch.recordings.sniffing import HEAD_BYTES, check_format, check_holds_samples, evident_format

logger = logging.getLogger(__name__)

_EXTENSIONS = {
    "cf32": (".cf32", ".fc32", ".32fc", ".cfile", ".complex"),
    "cs16": (".cs16", ".sc16", ".16sc", ".ci16", ".complex32s"),
    "cs8": (".cs8", ".sc8", ".ci8", ".complex16s"),
    "cu8": (".cu8", ".uc8", ".complex16u"),
    "cf64": (".cf64", ".fc64"),
}
_REAL_EXTENSIONS = (".f32", ".rf32", ".ri16")
_GQRX_NAME = re.compile(r"gqrx_\d{8}_\d{6}_(?P<center_hz>\d+)_(?P<rate_hz>\d+)_fc")


def _choose_format(name: str, head: bytes, format_name: str | None) -> SampleFormat:
    if not head:
        raise InputError(f"{name} is empty. Check the program that should have written it.")
    check_holds_samples(name, head)
    if format_name:
        check_format(name, head, format_name)
        return named_format(format_name)
    evident = evident_format(head)
    if not evident:
        raise InputError(
            f"neither the name nor the content of {name} shows its sample format. Give --format: cf32 for "
            "GNU Radio, cs16 for rx_samples_to_file, cs8 for hackrf_transfer or cu8 for rtl_sdr."
        )
    logger.warning("reading %s as %s, which its content shows; --format sets the format", name, evident)
    return named_format(evident)


def format_in_name(path: Path) -> str | None:
    by_extension = (name for name, extensions in _EXTENSIONS.items() if path.suffix.lower() in extensions)
    return next(by_extension, "cf32" if _GQRX_NAME.search(path.name) else None)


def open_raw(
    path: Path, format_name: str | None, sample_rate_hz: float = 0.0, center_hz: float = 0.0
) -> Recording:
    if path.suffix.lower() in _REAL_EXTENSIONS and not format_name:
        raise real_valued(f"{path}, going by its extension,")
    format_name = format_name or format_in_name(path)
    if gqrx := _GQRX_NAME.search(path.name):
        sample_rate_hz, center_hz = float(gqrx["rate_hz"]), float(gqrx["center_hz"])
    with path.open("rb") as file:
        sample_format = _choose_format(str(path), file.read(HEAD_BYTES), format_name)
    count = whole_samples(path, path.stat().st_size, sample_format.sample_bytes)
    read = interleaved_reader(lambda: path.open("rb"), sample_format, [(0, count)])
    captures = [Capture(centers_hz=(center_hz,))]
    return Recording(str(path), read, count, sample_rate_hz, captures, sample_format)


def open_pipe(path: Path | None, format_name: str | None) -> Recording:
    """A named pipe, or standard input for None. This waits for the first bytes."""
    name = str(path or "standard input")
    pipe: BinaryIO = path.open("rb") if path else sys.stdin.buffer
    if pipe.isatty():
        raise InputError(f"{name} is a terminal. Pipe samples into it, or name a recording.")
    pending = bytearray(pipe.read(HEAD_BYTES))
    sample_format = _choose_format(name, bytes(pending), format_name)
    if len(pending) < sample_format.sample_bytes:
        raise InputError(f"{name} ended within its first sample. Check the program that feeds it.")

    def read(chunk_samples: int) -> Iterator[Bands]:
        total_bytes = 0
        while True:
            block = np.empty(chunk_samples * sample_format.sample_bytes, np.uint8)
            filled = min(len(pending), len(block))
            block[:filled] = pending[:filled]
            del pending[:filled]
            filled += pipe.readinto(block[filled:])  # type: ignore[attr-defined]
            total_bytes += filled
            if whole_bytes := filled - filled % sample_format.sample_bytes:
                yield (sample_format.decode(block[:whole_bytes].view(sample_format.dtype)),)
            if filled < len(block):
                break
        whole_samples(name, total_bytes, sample_format.sample_bytes)
        if path:
            pipe.close()

    return Recording(name, read, None, sample_format=sample_format)
