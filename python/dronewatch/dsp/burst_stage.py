# SPDX-License-Identifier: GPL-3.0-or-later
"""The work on one window while its samples are held: floor, steady signals, bursts, checks, tensors."""

from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np

from dronewatch.arrays import Floats
from dronewatch.dsp.burst import BasebandReader, Burst
from dronewatch.dsp.burst_features import TENSOR_SIZE, describe
from dronewatch.dsp.burst_finder import BLOCK_ROWS, BurstFinder
from dronewatch.dsp.burst_floor import NoiseFloor
from dronewatch.dsp.burst_grid import POOLED_ROWS, BurstGrid
from dronewatch.dsp.burst_samples import HeldSamples
from dronewatch.dsp.burst_steady import is_steady_signal, steady_candidates
from dronewatch.dsp.records import TRUNCATED, Records, pack_findings, record_dtype
from dronewatch.events import Finding

_MANY_BURSTS = 16
_SECOND_THREAD = ThreadPoolExecutor(1, "burst tensors")
_NARROWEST_VIDEO_HZ = 1.2e6
_NARROWEST_FRAME_HZ = 3e6
_VIDEO_REACH_HZ = 7e6
_STEADY_LOOK_WINDOWS = 6  # a new steady signal shows as bursts for longer than this


class Examiner(Protocol):
    def examine(
        self, bursts: list[Burst], reader: BasebandReader, video_only: bool = False
    ) -> list[list[Finding]]: ...


def _overlap(one: slice, other: slice) -> bool:
    return bool(one.start < other.stop and other.start < one.stop)


class BurstStage:
    """Turns the windows of one grid into records."""

    def __init__(self, grid: BurstGrid) -> None:
        self.floor = NoiseFloor(grid.columns)
        self._finder = BurstFinder(grid)
        self._windows_to_skip = 0

    def process(
        self,
        power: Floats,
        pooled: Floats,
        held: HeldSamples,
        carried_rows: int,
        examiner: Examiner | None,
        final: bool,
    ) -> tuple[Records, int]:
        """The window's records, and how many of its last rows the next window must start with."""
        fresh = pooled[carried_rows // POOLED_ROWS : len(power) // POOLED_ROWS]
        block_rows = BLOCK_ROWS // POOLED_ROWS
        # A short last block would make a poor estimate, and the floor so far will do for it.
        if self.floor.spectrum is None or len(fresh) > block_rows // 4:
            for block in np.array_split(fresh, max(len(fresh) // block_rows, 1)):
                self.floor.update(block)
        if self.floor.spectrum is None:
            return np.zeros(0, record_dtype(TENSOR_SIZE)), 0
        floor = self.floor.spectrum.copy()
        found: list[tuple[Burst, list[Finding]]] = []
        self._windows_to_skip = 0 if carried_rows == 0 else self._windows_to_skip - 1
        if self._windows_to_skip <= 0 and len(fresh) > 1:
            fresh_s = held.start_s + carried_rows * held.grid.frame_s
            found = self._steady_pieces(fresh, floor, held, fresh_s, examiner)
            self._windows_to_skip = 0 if found else _STEADY_LOOK_WINDOWS
        bursts, carry_rows = self._finder.find(
            power, pooled, floor, self.floor.averaged_rows, held.start_s, final
        )
        if examiner:
            found = _examined(bursts, found, held, examiner)
        else:
            found += [(burst, []) for burst in bursts]
        return _records(_without_video_shards(found), held), carry_rows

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


def _without_video_shards(found: list[tuple[Burst, list[Finding]]]) -> list[tuple[Burst, list[Finding]]]:
    """FM video follows its picture, so its spectrum breaks into many small boxes. Also sorts by time."""
    videos = [burst for burst, findings in found if findings and findings[0].label == "analog_video"]

    def is_shard(burst: Burst) -> bool:
        return any(abs(burst.center_hz - video.center_hz) < _VIDEO_REACH_HZ for video in videos)

    return sorted(
        (pair for pair in found if pair[1] or not is_shard(pair[0])), key=lambda pair: pair[0].time_s
    )


def _records(found: list[tuple[Burst, list[Finding]]], held: HeldSamples) -> Records:
    records = np.zeros(len(found), record_dtype(TENSOR_SIZE))
    for field in ("time_s", "duration_s", "center_hz", "bandwidth_hz", "snr_db"):
        records[field] = [getattr(burst, field) for burst, _ in found]
    records["flags"] = [TRUNCATED * burst.truncated for burst, _ in found]
    records["findings"] = [pack_findings(findings) if findings else b"" for _, findings in found]
    # In a busy band this is most of the work, so a second thread takes bursts from the same list.
    jobs = iter(list(zip(found, records["tensor"], strict=True)))

    def work() -> None:
        for (burst, _), tensor in jobs:
            describe(burst, held, tensor)

    help_given = _SECOND_THREAD.submit(work) if len(found) > _MANY_BURSTS else None
    work()
    if help_given:
        help_given.result()
    return records
