# SPDX-License-Identifier: GPL-3.0-or-later
"""The feature cache: each segment's text is parsed once, and only its frames are kept."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from dronewatch import __version__
from dronewatch.arrays import Floats
from dronewatch.recordings.dronerf import SAMPLE_RATE_HZ
from dronewatch.sim.dronerf import BANDS_HZ
from dronewatch.stream import CHUNK_SAMPLES, Chunk

from dronewatch_training.files import SCRATCH_PREFIX, digest, replacing
from dronewatch_training.framing import FrameSampler, Framing, sample_frames
from dronewatch_training.papers.dataset import Segment
from dronewatch_training.progress import progress_bar

Source = tuple[Segment, ...]  # one segment, or two whose samples are added


def source_name(source: Source) -> str:
    return "+".join(segment.name for segment in source)


@dataclass(frozen=True)
class Request:
    """At most `limit` frames of a source."""

    source: Source
    framing: Framing
    limit: int

    @property
    def name(self) -> str:
        key = digest(__version__, [segment.stamp for segment in self.source], self.framing, self.limit)
        return f"{source_name(self.source)}-{self.framing.name}-{key}"


def _spilling(chunks: Iterable[Chunk], path: Path) -> Iterator[Chunk]:
    """Pass the chunks on, and keep their samples for mixing."""
    with path.open("wb") as file:
        for chunk in chunks:
            np.save(file, np.stack(chunk.bands))
            yield chunk


def _mixed(paths: list[Path]) -> Iterator[Chunk]:
    """The sum of two spilt segments, as far as both go."""
    with paths[0].open("rb") as first, paths[1].open("rb") as second:
        position, count = 0, CHUNK_SAMPLES
        while count == CHUNK_SAMPLES and first.peek(1) and second.peek(1):
            parts = np.load(first), np.load(second)
            count = min(part.shape[1] for part in parts)
            yield Chunk(tuple(parts[0][:, :count] + parts[1][:, :count]), position / SAMPLE_RATE_HZ, BANDS_HZ)
            position += count


class FeatureCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, request: Request) -> Path:
        return self._folder / f"{request.name}.npy"

    def read(self, request: Request) -> Floats:
        return np.load(self._path(request))

    def _holds(self, request: Request) -> bool:
        try:
            np.load(self._path(request), mmap_mode="r")
        except (OSError, ValueError, EOFError):
            return False
        return True

    def fill(self, requests: Iterable[Request]) -> None:
        """Compute what is missing. Samples to be mixed wait on disk meanwhile: 5 GB for all of DroneRF."""
        missing: dict[Source, list[Request]] = defaultdict(list)
        for request in {request.name: request for request in requests}.values():
            if not self._holds(request):
                missing[request.source].append(request)
        mixtures = [source for source in missing if len(source) == 2]
        to_mix = {segment for source in mixtures for segment in source}
        segments = sorted({segment for source in missing for segment in source})
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder, prefix=SCRATCH_PREFIX) as scratch:
            with progress_bar("Reading segments", len(segments)) as advance:
                for segment in segments:
                    chunks = segment.open().chunks()
                    if segment in to_mix:
                        chunks = _spilling(chunks, Path(scratch, segment.name))
                    self._compute(chunks, missing[segment,])
                    advance()
            with progress_bar("Mixing segments", len(mixtures)) as advance:
                for source in mixtures:
                    self._compute(_mixed([Path(scratch, part.name) for part in source]), missing[source])
                    advance()

    def _compute(self, chunks: Iterable[Chunk], requests: list[Request]) -> None:
        samplers = [FrameSampler(r.framing.framer(SAMPLE_RATE_HZ, BANDS_HZ), r.limit) for r in requests]
        for request, tensors in zip(requests, sample_frames(chunks, samplers), strict=True):
            with replacing(self._path(request)) as draft:
                np.save(draft, tensors)
