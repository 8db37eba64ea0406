# SPDX-License-Identifier: GPL-3.0-or-later
"""Cuts sample streams into model inputs with the receiver's own framers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from dronewatch.arrays import Floats
from dronewatch.dsp.framers import make_framer
from dronewatch.dsp.records import PROGRESS, Framer, Records
from dronewatch.stream import Chunk

from dronewatch_training.examples import evenly

LONG_FRAMERS = ("stft", "psd")  # their frames span many packets, and have a `frame_samples` parameter


@dataclass(frozen=True)
class Framing:
    """A framer's name and parameters, as in a model card."""

    name: str
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def is_long(self) -> bool:
        return self.name in LONG_FRAMERS

    @property
    def is_gated(self) -> bool:
        return self.parameters.get("gate_db") is not None

    def but(self, **parameters: Any) -> "Framing":
        return Framing(self.name, self.parameters | parameters)

    def framer(self, sample_rate_hz: float, centers_hz: Sequence[float]) -> Framer:
        return make_framer(self.name, sample_rate_hz, centers_hz, **self.parameters)


class FrameSampler:
    """Keeps at most `limit` of a stream's frames, spread over all of it, in bounded memory.

    `wanted` marks the records that count.
    """

    def __init__(
        self, framer: Framer, limit: int, wanted: Callable[[Records], np.ndarray] | None = None
    ) -> None:
        self._framer, self._limit, self._wanted = framer, limit, wanted
        self._kept = [np.empty((0, framer.tensor_size), np.float32)]
        self._seen, self._stride = 0, 1

    def push(self, chunk: Chunk) -> None:
        if chunk.follows_gap:
            self._take(self._framer.restart(chunk.time_s, chunk.centers_hz))
        self._take(self._framer.push(*chunk.bands))

    def finish(self) -> Floats:
        self._take(self._framer.flush())
        return evenly(np.concatenate(self._kept), self._limit)

    def _take(self, records: Records) -> None:
        is_frame = records["flags"].astype(int) & PROGRESS == 0
        rows = np.flatnonzero(is_frame & self._wanted(records) if self._wanted else is_frame)
        if len(picked := rows[-self._seen % self._stride :: self._stride]):
            self._kept.append(records["tensor"][picked])
        self._seen += len(rows)
        while self._seen > 2 * self._limit * self._stride:
            self._kept, self._stride = [np.concatenate(self._kept)[::2]], 2 * self._stride


def sample_frames(chunks: Iterable[Chunk], samplers: Sequence[FrameSampler]) -> list[Floats]:
    """Read the stream once for all the samplers."""
    for chunk in chunks:
        for sampler in samplers:
            sampler.push(chunk)
    return [sampler.finish() for sampler in samplers]
