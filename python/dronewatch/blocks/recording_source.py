# SPDX-License-Identifier: GPL-3.0-or-later
"""The recording source block."""

from collections.abc import Sequence
from pathlib import Path

from dronewatch.blocks.stream_source import StreamSource
from dronewatch.recordings import open_recordings


class recording_source(StreamSource):
    """Plays a recording, or two as the lower and upper band. What is zero or empty comes from the file."""

    def __init__(
        self,
        path: Path | str,
        upper_path: Path | str = "",
        sample_rate_hz: float = 0.0,
        centers_hz: Sequence[float] = (),
        sample_format: str = "",
        repeat: bool = False,
    ) -> None:
        recording = open_recordings(
            [path, upper_path] if upper_path else [path],
            sample_rate_hz=sample_rate_hz or None,
            centers_hz=centers_hz,
            sample_format=sample_format or None,
        )
        super().__init__(recording, repeat, "recording_source")
