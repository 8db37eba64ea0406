# SPDX-License-Identifier: GPL-3.0-or-later
"""What recordings and simulated scenes have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from dronewatch.arrays import Samples

CHUNK_SAMPLES = 1 << 19


@dataclass(frozen=True, slots=True)
class Chunk:
    """Equally many samples of each band."""

    bands: tuple[Samples, ...]
    time_s: float
    centers_hz: tuple[float, ...]
    follows_gap: bool = False  # time jumped or a centre changed since the chunk before


@dataclass(frozen=True, slots=True)
class Annotation:
    """Ground truth for one burst. `snr_db` is in the burst's own band."""

    label: str
    time_s: float
    duration_s: float
    center_hz: float
    bandwidth_hz: float
    emitter: int | None = None
    snr_db: float | None = None


class SampleStream(Protocol):
    """One or two bands of samples at one rate."""

    @property
    def sample_rate_hz(self) -> float: ...

    @property
    def centers_hz(self) -> tuple[float, ...]:
        """One per band; zero when unknown."""

    @property
    def sample_count(self) -> int | None:
        """Per band; None when the end is not known."""

    @property
    def full_scale(self) -> float | None:
        """The magnitude of I or Q at which the converter clips, if known."""

    @property
    def annotations(self) -> Sequence[Annotation]: ...

    def chunks(self, chunk_samples: int = CHUNK_SAMPLES) -> Iterator[Chunk]: ...
