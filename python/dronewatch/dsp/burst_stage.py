# SPDX-License-Identifier: GPL-3.0-or-later
"""The work on one window while its samples are held: floor, steady signals, bursts, checks, tensors."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Protocol

import numpy as np

from dronewatch.arrays import Floats
from dronewatch.dsp.burst import BasebandReader, Burst
from dronewatch.dsp.burst_finder import BLOCK_ROWS, BurstFinder
from dronewatch.dsp.burst_floor import NoiseFloor
from dronewatch.dsp.burst_grid import POOLED_ROWS, BurstGrid
from dronewatch.dsp.burst_samples import HeldSamples
from dronewatch.dsp.burst_steady import is_steady_signal, steady_candidates
from dronewatch.dsp.burst_tensors import describe
from dronewatch.dsp.records import (
    HEADER_FLOATS,
    TRUNCATED,
    Records,
    pack_findings,
    record_dtype,
    spacing_flags,
)
from dronewatch.events import Finding

_NARROWEST_VIDEO_HZ = 1.2e6
_NARROWEST_FRAME_HZ = 3e6
_VIDEO_REACH_HZ = 7e6
_STEADY_LOOK_WINDOWS = 10  # a new steady signal shows as bursts for longer than this


class Examiner(Protocol):
    def examine(
        self, bursts: list[Burst], reader: BasebandReader, video_only: bool = False
    ) -> list[list[Finding]]: ...

    def subcarrier_spacings_hz(self, bursts: list[Burst], reader: BasebandReader) -> dict[int, float]: ...


class Draft(NamedTuple):
    """A window's records, whose tensors may still be in the making."""

    records: Records
    kept: list[int]
    tensors: Future[None] | None = None

    def is_ready(self) -> bool:
        return not self.tensors or self.tensors.done()

    def finished(self) -> Records:
        if self.tensors:
            self.tensors.result()
        return self.records if len(self.kept) == len(self.records) else self.records[self.kept]


def _overlap(one: slice, other: slice) -> bool:
    return bool(one.start < other.stop and other.start < one.stop)


class BurstStage:
    """Turns the windows of one grid into records."""

    def __init__(self, grid: BurstGrid, tensor_size: int) -> None:
        self._tensor_size = tensor_size
        self.floor = NoiseFloor(grid.columns)
        self._finder = BurstFinder(grid)
        self._describer = ThreadPoolExecutor(1, "burst tensors")
        self._windows_to_skip = 0

    def process(
        self,
        power: Floats,
        pooled: Floats,
        held: HeldSamples,
        carried_rows: int,
        examiner: Examiner | None,
        final: bool,
    ) -> tuple[Draft, int]:
        """The window's records, and how many of its last rows the next window must start with."""
        fresh = pooled[carried_rows // POOLED_ROWS : len(power) // POOLED_ROWS]
        block_rows = BLOCK_ROWS // POOLED_ROWS
        # A short last block would make a poor estimate, and the floor so far will do for it.
        if self.floor.spectrum is None or len(fresh) > block_rows // 4:
            for block in np.array_split(fresh, max(len(fresh) // block_rows, 1)):
                self.floor.update(block)
        if self.floor.spectrum is None:
            return Draft(_records([], self._tensor_size), []), 0
        floor = self.floor.spectrum.copy()
        pieces: list[tuple[Burst, list[Finding]]] = []
        self._windows_to_skip = 0 if carried_rows == 0 else self._windows_to_skip - 1
        if self._windows_to_skip <= 0 and len(fresh) > 1:
            fresh_s = held.start_s + carried_rows * held.grid.frame_s
            pieces = self._steady_pieces(fresh, floor, held, fresh_s, examiner)
            self._windows_to_skip = 0 if pieces else _STEADY_LOOK_WINDOWS
        bursts, carry_rows = self._finder.find(
            power, pooled, floor, self.floor.averaged_rows, held.start_s, final
        )
        return self._draft(bursts, pieces, held, examiner), carry_rows

    def _draft(
        self,
        bursts: list[Burst],
        pieces: list[tuple[Burst, list[Finding]]],
        held: HeldSamples,
        examiner: Examiner | None,
    ) -> Draft:
        """The tensors need no Python, so another thread makes them while the decoders run."""
        boxes = sorted([*bursts, *(piece for piece, _ in pieces)], key=lambda burst: burst.time_s)
        records, tensors = _records(boxes, self._tensor_size), None
        if boxes and self._tensor_size:
            rows = records.view(np.float32).reshape(len(records), -1)
            tensors = self._describer.submit(describe, boxes, held, rows, HEADER_FLOATS)
        proofs = (
            {id(burst): each for burst, each in _examined(bursts, pieces, held, examiner) if each}
            if examiner
            else {}
        )
        findings = [proofs.get(id(burst), []) for burst in boxes]
        records["findings"] = [pack_findings(each) if each else b"" for each in findings]
        if examiner:
            for index, spacing_hz in examiner.subcarrier_spacings_hz(boxes, held).items():
                records["flags"][index] += spacing_flags(spacing_hz)
        return Draft(records, _without_video_shards(boxes, findings), tensors)

    def _steady_pieces(
        self, pooled: Floats, floor: Floats, held: HeldSamples, time_s: float, examiner: Examiner | None
    ) -> list[tuple[Burst, list[Finding]]]:
        """This block's piece of each steady signal. Raises `floor` under their restless skirts."""
        pieces: list[tuple[Burst, list[Finding]]] = []
        used: list[slice] = []
        for piece, columns in steady_candidates(floor, held, time_s):
            if any(_overlap(columns, other) for other in used):
                continue
            steady = is_steady_signal(piece, pooled[:, columns], floor[columns], held)
            may_be_video = steady or piece.bandwidth_hz > _NARROWEST_VIDEO_HZ
            findings = (
                examiner.examine([piece], held, video_only=True)[0] if examiner and may_be_video else []
            )
            if steady or findings:
                pieces.append((piece, findings))
                used.append(columns)
                margin = (columns.stop - columns.start) // 7
                skirts = floor[max(columns.start - margin, 0) : columns.stop + margin]
                np.maximum(skirts, np.median(floor[columns]) / 2, out=skirts)
        return pieces


def _examined(
    bursts: list[Burst], pieces: list[tuple[Burst, list[Finding]]], held: HeldSamples, examiner: Examiner
) -> list[tuple[Burst, list[Finding]]]:
    """A steady piece may hold a frame too, but gets no finding that a burst of its own has."""
    found = list(zip(bursts, examiner.examine(bursts, held), strict=True))
    known = [finding for _, findings in found for finding in findings]
    for piece, findings in pieces:
        if not findings and piece.bandwidth_hz > _NARROWEST_FRAME_HZ:
            findings = [each for each in examiner.examine([piece], held)[0] if each not in known]
        found.append((piece, findings))
    return found


def _without_video_shards(boxes: list[Burst], findings: list[list[Finding]]) -> list[int]:
    """The indices to keep. FM video follows its picture, so its spectrum breaks into many small boxes."""
    videos = [box for box, own in zip(boxes, findings, strict=True) if own and own[0].label == "analog_video"]
    return [
        index
        for index, box in enumerate(boxes)
        if findings[index] or all(abs(box.center_hz - video.center_hz) >= _VIDEO_REACH_HZ for video in videos)
    ]


def _records(boxes: list[Burst], tensor_size: int) -> Records:
    records = np.zeros(len(boxes), record_dtype(tensor_size))
    for field in ("time_s", "duration_s", "center_hz", "bandwidth_hz", "snr_db"):
        records[field] = [getattr(box, field) for box in boxes]
    records["flags"] = [TRUNCATED * box.truncated for box in boxes]
    return records
