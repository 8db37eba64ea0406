# SPDX-License-Identifier: GPL-3.0-or-later
"""Two bands in, one wideband stream out."""

from collections.abc import Sequence

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.blocks.aligned_block import AlignedBlock
from dronewatch.blocks.messages import Tags, radio_tags
from dronewatch.dsp.stitcher import Stitcher
from dronewatch.stream import CHUNK_SAMPLES, Chunk


class band_stitcher(AlignedBlock):
    """Two complex inputs, aligned by `rx_time`; one output at twice their rate, centred between them.

    The output is tagged as a radio's is, at its start and after each gap. Its time starts at zero.
    """

    def __init__(
        self,
        sample_rate_hz: float = 40e6,
        centers_hz: Sequence[float] = (2422e6, 2462e6),
        match_gain: bool = True,
    ) -> None:
        stitcher = Stitcher(sample_rate_hz, centers_hz, match_gain)
        super().__init__("band_stitcher", sample_rate_hz, centers_hz, np.complex64)
        self.outlet.set_output_multiple(CHUNK_SAMPLES)  # only until the start: it sizes the buffer
        self.stitcher = stitcher
        self._tags: Tags = radio_tags(0.0, stitcher.center_hz, stitcher.output_rate_hz)

    def take(self, chunk: Chunk) -> None:
        if chunk.follows_gap:
            self._emit_tagged(self.stitcher.restart(chunk.time_s, chunk.centers_hz))
            self._tags = radio_tags(chunk.time_s, self.stitcher.center_hz, self.stitcher.output_rate_hz)
        self._emit_tagged(self.stitcher.push(*chunk.bands))

    def flush(self) -> None:
        self._emit_tagged(self.stitcher.flush())

    def _emit_tagged(self, samples: Samples) -> None:
        if len(samples):
            self.emit(samples, self._tags)
            self._tags = ()
