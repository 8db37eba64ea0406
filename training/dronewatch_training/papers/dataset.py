# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds DroneRF's segments in a folder, however it was unpacked."""

import filecmp
import os
import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from dronewatch.dsp.power_framer import SEGMENT_SAMPLES
from dronewatch.errors import InputError
from dronewatch.recordings import Recording, open_recordings
from dronewatch.recordings.dronerf import DroneRfName, parse_dronerf_name
from dronewatch.sim.dronerf import LABELS, MARKER

_STAND_INS = LABELS | {"drone": "sim_wifi"}


@dataclass(frozen=True, order=True)
class Segment:
    """The two files that hold the lower and the upper band of one stretch of time."""

    code: str
    number: int
    paths: tuple[Path, Path]

    @property
    def name(self) -> str:
        return f"{self.code}_{self.number}"

    @property
    def stamp(self) -> list[tuple[str, int, int]]:
        """Changes when a file does, but not when the folder moves."""
        return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in self.paths]

    @property
    def smaller_bytes(self) -> int:
        return min(path.stat().st_size for path in self.paths)

    def open(self) -> Recording:
        return open_recordings(self.paths)


@dataclass(frozen=True)
class DroneRf:
    """`frame_samples` is the length of the second paper's frames: a whole segment."""

    segments: list[Segment]
    simulated: bool
    frame_samples: int
    notes: list[str] = field(default_factory=list)

    def of(self, code: str) -> list[Segment]:
        return [segment for segment in self.segments if segment.code == code]

    def label(self, name: str) -> str:
        """A class's name, with the simulated transmitters in place of the drones if need be."""
        return "_".join(_STAND_INS.get(word, word) for word in name.split("_")) if self.simulated else name


def _files(folder: Path) -> dict[DroneRfName, Path]:
    files: dict[DroneRfName, Path] = {}
    visited = set()
    for parent, children, names in os.walk(folder, followlinks=True):  # 43 GB often lie on another disk
        if (real := Path(parent).resolve()) in visited:
            children.clear()
            continue
        visited.add(real)
        children.sort()
        for path in (Path(parent, name) for name in sorted(names)):
            name = parse_dronerf_name(path)
            if name is None:
                continue
            if not path.is_file():
                raise InputError(f"{path} cannot be read: it may be a broken link. Mend or remove it.")
            if files.setdefault(name, path) != path and not filecmp.cmp(files[name], path):
                raise InputError(f"{files[name]} and {path} have one name but differ: remove one of them")
    return files


def find_dronerf(folder: Path, most_segments: int | None = None) -> DroneRf:
    """Goes by file name, at any depth. Keeps the first `most_segments` of each class."""
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}: name the one that DroneRF was unpacked in")
    files, notes = _files(folder), []
    pairs: dict[tuple[str, int], dict[str, Path]] = defaultdict(dict)
    for name, path in sorted(files.items()):
        pairs[name.code, name.segment][name.band] = path
    segments = [Segment(*key, (bands["L"], bands["H"])) for key, bands in pairs.items() if len(bands) == 2]
    if not segments:
        raise InputError(
            f"{folder} holds no pair of files such as 10000L_0.csv and 10000H_0.csv. Unpack DroneRF's zip "
            "and the RAR files in it (bsdtar does both), or try --simulate on a new folder."
        )
    if lone := [path.name for bands in pairs.values() if len(bands) == 1 for path in bands.values()]:
        notes.append(f"Left out, since the other band's file is missing: {', '.join(lone)}.")
    usual_bytes = statistics.median(segment.smaller_bytes for segment in segments)
    if cut := [segment.name for segment in segments if segment.smaller_bytes < usual_bytes / 2]:
        notes.append(f"Left out, since a file has less than half the usual size: {', '.join(cut)}.")
    by_code = defaultdict(list)
    for segment in segments:
        if segment.name not in cut:
            by_code[segment.code].append(segment)
    segments = [segment for group in by_code.values() for segment in group[:most_segments]]
    marked = {(segment.paths[0].parent / MARKER).exists() for segment in segments}
    if len(marked) == 2:
        raise InputError(f"{folder} holds both simulated and real segments: keep them in separate folders")
    smallest = min(segments, key=lambda segment: segment.smaller_bytes)
    frame_samples = min(smallest.open().sample_count or 0, SEGMENT_SAMPLES)
    if frame_samples < SEGMENT_SAMPLES:
        notes.append(
            f"Segments hold {frame_samples:,} samples a band, where DroneRF's hold {SEGMENT_SAMPLES:,}."
        )
    return DroneRf(segments, marked.pop(), frame_samples, notes)
