# SPDX-License-Identifier: GPL-3.0-or-later
"""What the papers' framers share: frames of a fixed length at a fixed hop, their headers and the gate."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from dronewatch.arrays import Floats, Samples
from dronewatch.dsp.frame_checks import checked_centers, checked_count, checked_rate, is_number
from dronewatch.dsp.frame_levels import FLOOR_RISE_DB_PER_S, PARTS, strongest_over_floor
from dronewatch.dsp.frame_memory import Recycler
from dronewatch.dsp.frame_pieces import BandHistory, Indices, Span
from dronewatch.dsp.records import HEADER_FLOATS, PROGRESS, Records, progress_record, record_dtype
from dronewatch.errors import InputError

PROGRESS_INTERVAL_S = 0.02
MOST_OVERLAPPING_FRAMES = 16
LONGEST_HOP_SAMPLES = 10**10


class FixedFramer(ABC):
    """Frame k starts `k * hop_samples` after the stream's start or the last restart.

    Lengths count complex samples of each band. A frame that a gap or the stream's end cuts short is dropped.
    With `gate_db`, so is a frame whose SNR is lower. Non-finite values count as zero.
    """

    _position: int  # samples taken of each band since the last restart
    _next_frame: int
    _floors: np.ndarray

    def __init__(
        self,
        sample_rate_hz: float,
        centers_hz: Sequence[float],
        *,
        shape: tuple[int, ...],
        frame_samples: int,
        piece_samples: int,
        hop_samples: int | None,
        gate_db: float | None,
        normalize: bool,
    ) -> None:
        if gate_db is not None and not is_number(gate_db):
            raise InputError(f"gate_db is {gate_db!r}: give a number of decibels such as 8, or leave it out")
        if not isinstance(normalize, bool):
            raise InputError(f"normalize is {normalize!r}: give true or false")
        self.sample_rate_hz = checked_rate(sample_rate_hz)
        self.shape, self.tensor_size = shape, math.prod(shape)
        self.frame_samples = frame_samples
        self.hop_samples = checked_count(
            "hop_samples",
            frame_samples if hop_samples is None else hop_samples,
            math.ceil(frame_samples / MOST_OVERLAPPING_FRAMES),
            LONGEST_HOP_SAMPLES,
        )
        self._gate_db, self._normalize = gate_db, normalize
        hop_s = self.hop_samples / self.sample_rate_hz
        self._frames_per_progress = max(1, round(PROGRESS_INTERVAL_S / hop_s))
        self._floor_rise = 10 ** (FLOOR_RISE_DB_PER_S * min(hop_s, 10) / 10)
        self._histories = [BandHistory(piece_samples) for _ in centers_hz]
        self._memory = Recycler()
        self._begin(0.0, centers_hz)

    @abstractmethod
    def _fill(self, spans: list[Span], count: int, tensors: Floats, slots: Indices, levels: Floats) -> None:
        """Take `count` samples of each band, lowest first, which complete `len(slots)` more frames.

        Frame i goes to `tensors[slots[i], HEADER_FLOATS:]` and the power in its parts to `levels[i]`.
        """

    def push(self, *bands: Samples) -> Records:
        if len(bands) != len(self._histories) or len(bands[0]) != len(bands[-1]):
            raise ValueError(f"expected {len(self._histories)} bands of equal length")
        count = len(bands[0])
        spans = [
            self._histories[band].extend(np.ascontiguousarray(bands[band], np.complex64))
            for band in self._band_order
        ]
        complete = max(0, (self._position + count - self.frame_samples) // self.hop_samples + 1)
        frames = np.arange(self._next_frame, complete)
        # A progress record follows every n-th frame, so that its place does not depend on the chunking.
        every = self._frames_per_progress
        earlier_reports = self._next_frame // every
        slots = frames - self._next_frame + frames // every - earlier_reports
        report_count = complete // every - earlier_reports
        vectors = self._memory.empty(len(frames) + report_count, HEADER_FLOATS + self.tensor_size)
        levels = np.empty((len(frames), len(bands), PARTS), np.float32)
        self._fill(spans, count, vectors, slots, levels)
        self._position, self._next_frame = self._position + count, complete

        records = vectors.reshape(-1).view(record_dtype(self.tensor_size))
        if len(frames) == 0:
            return records
        vectors[:, :HEADER_FLOATS] = 0
        records["center_hz"], records["bandwidth_hz"] = self._center_hz, self._bandwidth_hz
        records["time_s"][slots] = self._time_s(frames * self.hop_samples)
        records["duration_s"][slots] = self.frame_samples / self.sample_rate_hz
        records["snr_db"][slots] = strongest_over_floor(levels, self._floors, self._floor_rise)
        if report_count:
            reported = (frames + 1) % every == 0
            reports = slots[reported] + 1
            records["flags"][reports], records["tensor"][reports] = PROGRESS, 0
            records["time_s"][reports] = self._time_s((frames[reported] + 1) * self.hop_samples)
        if self._gate_db is None:
            return records
        kept = np.greater_equal(records["snr_db"], self._gate_db) | (records["flags"] == PROGRESS)
        return vectors[kept].reshape(-1).view(records.dtype)

    def flush(self) -> Records:
        return self.restart(self._time_s(self._position), self._centers_hz)

    def restart(self, time_s: float, centers_hz: Sequence[float]) -> Records:
        end_s = self._time_s(self._position)
        progress = progress_record(self.tensor_size, end_s, self._center_hz, self._bandwidth_hz)
        self._begin(time_s, centers_hz)
        return progress

    def _begin(self, time_s: float, centers_hz: Sequence[float]) -> None:
        self._centers_hz = checked_centers(centers_hz)
        self._band_order = np.argsort(self._centers_hz, kind="stable").tolist()
        lowest_hz, highest_hz = min(self._centers_hz), max(self._centers_hz)
        self._center_hz = (lowest_hz + highest_hz) / 2
        self._bandwidth_hz = highest_hz - lowest_hz + self.sample_rate_hz
        if self._centers_hz == (0, 0):  # unknown centres: the bands are taken to adjoin
            self._bandwidth_hz *= 2
        self._start_s, self._position, self._next_frame = time_s, 0, 0
        self._floors = np.zeros(len(centers_hz))

    def _time_s(self, position: Any) -> Any:
        return self._start_s + position / self.sample_rate_hz

    def _frame_starts(self, count: int) -> Indices:
        """Where the next `count` frames start, counted from the chunk's first sample."""
        return (self._next_frame + np.arange(count)) * self.hop_samples - self._position
