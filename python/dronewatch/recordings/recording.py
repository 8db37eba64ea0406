# SPDX-License-Identifier: GPL-3.0-or-later
"""A recording, whatever its file format."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from dronewatch.arrays import Samples
from dronewatch.errors import InputError
from dronewatch.recordings.formats import SampleFormat
from dronewatch.stream import CHUNK_SAMPLES, Annotation, Chunk

Bands = tuple[Samples, ...]
Reader = Callable[[int], Iterator[Bands]]


@dataclass(frozen=True, slots=True)
class Capture:
    """Where a run of samples without a gap or a retune begins."""

    sample_start: int = 0  # among the samples that are stored
    global_index: int = 0  # among all samples since the first, the lost ones included
    centers_hz: tuple[float, ...] = (0.0,)
    follows_gap: bool = False  # for a loss of unknown length, which `global_index` cannot show


def capture_of(captures: Sequence[Capture], sample: int) -> Capture:
    return captures[max(0, bisect_right(captures, sample, key=lambda each: each.sample_start) - 1)]


def global_index_of(captures: Sequence[Capture], sample: int) -> int:
    capture = capture_of(captures, sample)
    return capture.global_index + sample - capture.sample_start


def real_valued(name: object) -> InputError:
    return InputError(
        f"{name} holds real-valued samples, not IQ. Record complex baseband samples, not demodulated audio."
    )


@dataclass
class Recording:
    """A `SampleStream` that is read from a file or a pipe. A file can be read any number of times.

    `read(n)` yields the bands in blocks of at most n samples, none of which crosses into the next capture.
    """

    name: str
    read: Reader
    sample_count: int | None
    sample_rate_hz: float = 0.0
    captures: Sequence[Capture] = (Capture(),)
    sample_format: SampleFormat | None = None
    full_scale: float | None = None
    annotations: Sequence[Annotation] = ()
    start_time: datetime | None = None
    padding_samples: int = 0  # zeros that stand in where only one of two paired recordings has samples

    def __post_init__(self) -> None:
        if self.sample_format and self.full_scale is None:
            self.full_scale = self.sample_format.full_scale

    @property
    def centers_hz(self) -> tuple[float, ...]:
        return self.captures[0].centers_hz

    def retuned(self, centers_hz: Sequence[float]) -> "Recording":
        """The same samples with other centres. Later captures and annotations move along."""
        moves_hz = list(zip(self.centers_hz, centers_hz, strict=True))

        def move_capture(capture: Capture) -> Capture:
            bands = zip(capture.centers_hz, moves_hz, strict=True)
            return replace(capture, centers_hz=tuple(hertz - old + new for hertz, (old, new) in bands))

        def move_annotation(annotation: Annotation) -> Annotation:
            old, new = min(moves_hz, key=lambda move: abs(annotation.center_hz - move[0]))
            return replace(annotation, center_hz=annotation.center_hz - old + new)

        captures, annotations = map(move_capture, self.captures), map(move_annotation, self.annotations)
        return replace(self, captures=list(captures), annotations=list(annotations))

    def chunks(self, chunk_samples: int = CHUNK_SAMPLES) -> Iterator[Chunk]:
        if chunk_samples < 1:
            raise ValueError("chunk_samples must be at least 1")
        starts = {capture.sample_start: capture for capture in self.captures}
        position, global_index, centers_hz = 0, 0, self.centers_hz
        for bands in self.read(chunk_samples):
            before, follows_gap = (global_index, centers_hz), False
            if capture := starts.get(position):
                global_index, centers_hz = capture.global_index, capture.centers_hz
                follows_gap = capture.follows_gap or (global_index, centers_hz) != before
            yield Chunk(bands, global_index / self.sample_rate_hz, centers_hz, follows_gap)
            position += len(bands[0])
            global_index += len(bands[0])
