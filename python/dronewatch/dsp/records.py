# SPDX-License-Identifier: GPL-3.0-or-later
"""The item that every framer emits: one model input with its place in time and frequency."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from dronewatch.arrays import Samples
from dronewatch.events import Finding

Records = NDArray[np.void]

PROGRESS = 1  # flag: no tensor; all frames that start before time_s have been emitted
TRUNCATED = 2  # flag: the signal went on past the frame's start or end
_SPACING_SHIFT = 8  # the flags from this bit up hold the subcarrier spacing in kHz, where it was measured

FINDINGS_BYTES = 2008
_HEADER = [
    ("time_s", "<f8"),
    ("duration_s", "<f8"),
    ("center_hz", "<f8"),
    ("bandwidth_hz", "<f8"),
    ("snr_db", "<f4"),
    ("flags", "<u4"),
    ("findings", f"S{FINDINGS_BYTES}"),
]
HEADER_FLOATS = np.dtype(_HEADER).itemsize // 4


@cache
def record_dtype(tensor_size: int) -> np.dtype[np.void]:
    """In a flowgraph a record is one float vector of HEADER_FLOATS + tensor_size."""
    return np.dtype([*_HEADER, ("tensor", "<f4", (tensor_size,))])


def progress_record(tensor_size: int, time_s: float, center_hz: float, bandwidth_hz: float) -> Records:
    record = np.zeros(1, record_dtype(tensor_size))
    record["flags"], record["time_s"] = PROGRESS, time_s
    record["center_hz"], record["bandwidth_hz"] = center_hz, bandwidth_hz
    return record


def spacing_flags(spacing_hz: float) -> int:
    return round(spacing_hz / 1e3) << _SPACING_SHIFT


def flagged_spacing_hz(flags: int) -> float | None:
    return 1e3 * (flags >> _SPACING_SHIFT) or None


def pack_findings(findings: Sequence[Finding]) -> bytes:
    """Encode as many of the findings as fit in a record."""
    packed = json.dumps([asdict(finding) for finding in findings], separators=(",", ":")).encode()
    return packed if len(packed) <= FINDINGS_BYTES else pack_findings(findings[:-1])


def unpack_findings(packed: bytes) -> tuple[Finding, ...]:
    return tuple(Finding(**fields) for fields in json.loads(packed)) if packed else ()


class Framer(Protocol):
    """Turns one or two bands of samples into records, the same however the samples are chunked.

    A framer is built as `Framer(sample_rate_hz, centers_hz, **parameters)`, with one centre per band.
    """

    tensor_size: int

    def push(self, *bands: Samples) -> Records:
        """Take the next samples, equally many of each band. The arrays are not kept."""

    def flush(self) -> Records:
        """Emit what is pending, as at the end of the stream."""

    def restart(self, time_s: float, centers_hz: Sequence[float]) -> Records:
        """Flush, then take the next sample to be at `time_s`: samples were lost or the radio retuned."""
