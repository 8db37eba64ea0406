# SPDX-License-Identifier: GPL-3.0-or-later
"""Everything that the monitor can listen to, behind one function."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dronewatch.blocks.stream_source import StreamSource
from dronewatch.errors import InputError
from dronewatch.monitor.live import ClockedStream, Live
from dronewatch.radios.bands import Band
from dronewatch.stream import SampleStream

SCENE_PREFIX = "scene:"
_RADIO_PREFIXES = ("uhd:", "soapy:")


@dataclass(frozen=True)
class Source:
    """`make_block` gives a block with one complex output per centre, tagged as gr-uhd tags them."""

    name: str
    sample_rate_hz: float
    centers_hz: tuple[float, ...]  # of a scanning radio, the first
    make_block: Callable[[], Any]
    duration_s: float | None = None  # None when the end is not known
    full_scale: float | None = None
    count_padding: Callable[[], int] = int  # of the samples delivered, how many were not in the input
    live: Live | None = None
    is_radio: bool = False
    scanned_bands: tuple[Band, ...] = ()  # empty unless the radio moves from centre to centre

    @property
    def has_centers(self) -> bool:
        """If not, frequencies are offsets."""
        return min(self.centers_hz) > 0

    @property
    def is_live(self) -> bool:
        """A radio, a pipe, or anything played in real time."""
        return self.live is not None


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
    *,
    gain_db: float | None = None,
    antenna: str | None = None,
    bands: Sequence[Band] = (),
    paced: bool = False,
    endless: bool = False,
) -> Source:
    """Opens the SOURCE arguments of the command line. Each kind imports its own libraries.

    `paced` plays a scene or a recording in real time, and with `endless` a scene goes on until interrupted.
    A radio is not touched until the monitor runs.
    """
    is_radio = any(name.startswith(_RADIO_PREFIXES) for name in names)
    is_scene = any(name.startswith(SCENE_PREFIX) for name in names)
    if is_radio or is_scene:
        kind = "radio" if is_radio else "scene"
        if len(names) > 1:
            raise InputError(f"a {kind} stands alone. For two bands of it, give --center twice.")
        if sample_format:
            raise InputError(f"a {kind} has no sample format. Drop --format.")
    if is_radio:
        from dronewatch.radios.settings import radio_settings
        from dronewatch.radios.stream import RadioStream

        settings = radio_settings(names[0], sample_rate_hz, centers_hz, bands, gain_db, antenna or "")
        radio = RadioStream(settings)
        scanned_bands = settings.bands if len(settings.stops) > 1 else ()
        return replace(stream_source(radio, names[0]), live=radio, is_radio=True, scanned_bands=scanned_bands)

    for option, given in {"gain": gain_db is not None, "antenna": antenna, "band": bands}.items():
        if given:
            raise InputError(f"--{option} sets up a radio, such as uhd: or soapy:hackrf. Drop it here.")
    stream: SampleStream
    if is_scene:
        from dronewatch.sim.scenes import named_scene

        name = f"{names[0]} (simulated)"
        stream = named_scene(
            names[0].removeprefix(SCENE_PREFIX),
            sample_rate_hz=sample_rate_hz,
            centers_hz=tuple(centers_hz) or None,
            duration_s=math.inf if endless else None,
        )
    else:
        from dronewatch.recordings import open_recordings

        recording = open_recordings(
            names, sample_rate_hz=sample_rate_hz, centers_hz=centers_hz, sample_format=sample_format
        )
        stream, name = recording, recording.name
    source = stream_source(stream, name)
    is_file = stream.sample_count is not None or (list(names) == ["-"] and Path("/dev/stdin").is_file())
    if is_file and not paced:
        return source
    clocked = ClockedStream(stream, paced)
    return replace(source, make_block=lambda: StreamSource(clocked), live=clocked)
