# SPDX-License-Identifier: GPL-3.0-or-later
"""Emitters heard through a receiver: a stream of samples with its ground truth."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.errors import InputError
from dronewatch.sim.emitter import Emitter, Timeline
from dronewatch.sim.receiver import BLOCK_SAMPLES, FrontEnd, Receiver
from dronewatch.sim.renderer import Renderer
from dronewatch.stream import CHUNK_SAMPLES, Annotation, Chunk

__all__ = ["Emitter", "Receiver", "Scene"]

SAMPLE_RATES_HZ = (100e3, 250e6)
_ANNOTATION_STEP_S = 0.1


@dataclass(frozen=True)
class Scene:
    """The same arguments give the same samples, however they are chunked. A duration of None never ends."""

    sample_rate_hz: float
    centers_hz: tuple[float, ...]
    duration_s: float | None
    emitters: Sequence[Emitter] = ()
    receiver: Receiver = field(default_factory=Receiver)
    seed: int = 0

    def __post_init__(self) -> None:
        lowest_hz, highest_hz = SAMPLE_RATES_HZ
        if not lowest_hz <= self.sample_rate_hz <= highest_hz:
            raise InputError(
                f"a scene's sample rate must be from {lowest_hz / 1e6:g} to {highest_hz / 1e6:g} MS/s, "
                f"not {self.sample_rate_hz / 1e6:g}; write 20 MS/s as 20M"
            )
        if len(self.centers_hz) not in (1, 2) or not all(map(math.isfinite, self.centers_hz)):
            raise InputError(f"a scene needs one or two centre frequencies, not {self.centers_hz}")
        if self.duration_s is not None and not 1 <= self.duration_s * self.sample_rate_hz < math.inf:
            raise InputError(
                f"a scene must last a finite time of one sample or more, not {self.duration_s} s"
            )
        if self.seed < 0:
            raise InputError(f"a scene's seed must be 0 or more, not {self.seed}")

    @property
    def sample_count(self) -> int | None:
        return None if self.duration_s is None else round(self.duration_s * self.sample_rate_hz)

    @property
    def full_scale(self) -> float | None:
        return 1.0 if self.receiver.clips else None

    @cached_property
    def annotations(self) -> Sequence[Annotation]:
        """In order of time, with `emitter` an index into `emitters`. Empty for an endless scene."""
        return [] if self.duration_s is None else list(self.iter_annotations())

    def iter_annotations(self) -> Iterator[Annotation]:
        """The ground truth in bounded memory, with no samples made."""
        timelines, end_s = self._timelines(), self.duration_s or math.inf
        for step in itertools.count(1):
            until_s = min(step * _ANNOTATION_STEP_S, end_s)
            batch = [
                annotation
                for timeline in timelines
                for arrival in timeline.until(until_s)
                for annotation in timeline.annotations(arrival, end_s)
            ]
            yield from sorted(batch, key=lambda annotation: annotation.time_s)
            if until_s == end_s:
                return

    def chunks(self, chunk_samples: int = CHUNK_SAMPLES) -> Iterator[Chunk]:
        position, spare = 0, np.empty((len(self.centers_hz), 0), np.complex64)
        for stretch in self._stretches(math.ceil(chunk_samples / BLOCK_SAMPLES) * BLOCK_SAMPLES):
            spare = np.concatenate([spare, stretch], axis=1) if spare.size else stretch
            while spare.size and (
                spare.shape[1] >= chunk_samples or position + spare.shape[1] == self.sample_count
            ):
                bands, spare = spare[:, :chunk_samples], spare[:, chunk_samples:]
                yield Chunk(tuple(bands), position / self.sample_rate_hz, self.centers_hz)
                position += bands.shape[1]

    def render(self) -> tuple[Samples, ...]:
        """All of a short scene at once, one array per band."""
        if self.sample_count is None:
            raise InputError("an endless scene cannot be rendered at once: give a duration, or use chunks()")
        return next(self.chunks(self.sample_count)).bands

    def check_emitters(self) -> None:
        """Raises InputError now, and not on the first chunk, if a transmitter cannot work in this band."""
        self._timelines()

    def _timelines(self) -> list[Timeline]:
        return [
            Timeline(emitter, index, self.seed, self.receiver, self.sample_rate_hz, self.centers_hz)
            for index, emitter in enumerate(self.emitters)
        ]

    def _stretches(self, stretch_samples: int) -> Iterator[Samples]:
        """Made in blocks of a fixed size, so that every random draw falls on the same sample."""
        rate_hz, total = self.sample_rate_hz, self.sample_count
        renderer = Renderer(self._timelines(), self.receiver, rate_hz, np.random.default_rng([self.seed, 3]))
        front_ends = [
            FrontEnd(self.receiver, rate_hz, index, total, np.random.default_rng([self.seed, 4, index]))
            for index in range(len(self.centers_hz))
        ]
        for first in range(0, total or 1 << 62, stretch_samples):
            count = min(stretch_samples, total - first) if total else stretch_samples
            stretch = np.zeros((len(front_ends), count), np.complex64)
            for start in range(0, count, BLOCK_SAMPLES):
                blocks = [band[start : start + BLOCK_SAMPLES] for band in stretch]
                renderer.add(blocks, first + start, self.duration_s or math.inf)
                for front_end, block in zip(front_ends, blocks, strict=True):
                    front_end.receive(block)
            yield stretch
