# SPDX-License-Identifier: GPL-3.0-or-later
"""Everything that the monitor can listen to, behind one function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dronewatch.blocks.stream_source import StreamSource
from dronewatch.errors import InputError
from dronewatch.stream import SampleStream

SCENE_PREFIX = "scene:"


@dataclass(frozen=True)
class Source:
    """`make_block` gives a block with one complex output per centre, tagged as gr-uhd tags them."""

    name: str
    sample_rate_hz: float
    centers_hz: tuple[float, ...]
    make_block: Callable[[], Any]
    duration_s: float | None = None  # None when the end is not known
    full_scale: float | None = None
    count_padding: Callable[[], int] = int  # of the samples delivered, how many were not in the input

    @property
    def has_centers(self) -> bool:
        """If not, frequencies are offsets."""
        return min(self.centers_hz) > 0


def stream_source(stream: SampleStream, name: str = "") -> Source:
    return Source(
        name,
        stream.sample_rate_hz,
        stream.centers_hz,
        lambda: StreamSource(stream),
        None if stream.sample_count is None else stream.sample_count / stream.sample_rate_hz,
        stream.full_scale,
        lambda: getattr(stream, "padding_samples", 0),
    )


def open_source(
    names: Sequence[str],
    sample_rate_hz: float | None = None,
    centers_hz: Sequence[float] = (),
    sample_format: str | None = None,
) -> Source:
    """Opens the SOURCE arguments of the command line. Each kind imports its own libraries."""
    if any(name.startswith(SCENE_PREFIX) for name in names):
        from dronewatch.sim.scenes import named_scene

        if len(names) > 1:
            raise InputError("a scene stands alone. For two bands of it, give --center twice.")
        if sample_format:
            raise InputError("a scene has no sample format. Drop --format.")
        scene = named_scene(
            names[0].removeprefix(SCENE_PREFIX),
            sample_rate_hz=sample_rate_hz,
            centers_hz=tuple(centers_hz) or None,
        )
        return stream_source(scene, f"{names[0]} (simulated)")

    from dronewatch.recordings import open_recordings

    recording = open_recordings(
        names, sample_rate_hz=sample_rate_hz, centers_hz=centers_hz, sample_format=sample_format
    )
    return stream_source(recording, recording.name)
