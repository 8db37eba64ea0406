# SPDX-License-Identifier: GPL-3.0-or-later
"""Plays any SampleStream into a flowgraph."""

from collections.abc import Iterator

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.blocks.base import WORK_DONE, Block
from dronewatch.blocks.messages import radio_tags
from dronewatch.stream import CHUNK_SAMPLES, SampleStream


class StreamSource(Block):
    """One complex output per band, tagged as a radio's would be, and as fast as it is read."""

    def __init__(self, stream: SampleStream, repeat: bool = False, name: str = "stream_source") -> None:
        super().__init__(name, outputs=[np.complex64] * len(stream.centers_hz))
        for port in range(len(stream.centers_hz)):
            self.set_min_output_buffer(port, 2 * CHUNK_SAMPLES)
        self.stream = stream
        self._repeat = repeat
        self._tagged_bands = self._play()
        self._left: tuple[Samples, ...] = ()

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        bands = self._left or next(self._tagged_bands, ())
        if not bands:
            return WORK_DONE
        count = min(len(bands[0]), len(outputs[0]))
        for output, band in zip(outputs, bands, strict=True):
            output[:count] = band[:count]
        self._left = tuple(band[count:] for band in bands) if count < len(bands[0]) else ()
        return count

    def _play(self) -> Iterator[tuple[Samples, ...]]:
        while True:
            played = False
            for chunk in self.stream.chunks():
                if chunk.follows_gap or not played:
                    for port, center_hz in enumerate(chunk.centers_hz):
                        for key, value in radio_tags(chunk.time_s, center_hz, self.stream.sample_rate_hz):
                            self.add_item_tag(port, self.nitems_written(port), key, value)
                played = True
                yield chunk.bands
            if not (self._repeat and played):
                return
