# SPDX-License-Identifier: GPL-3.0-or-later
"""The first paper's 2x2048 frames, in a flowgraph."""

from collections.abc import Sequence

from dronewatch.blocks.framer_block import FramerBlock
from dronewatch.dsp.dft_framer import DftFramer
from dronewatch.stream import Chunk

# Records are as bulky as samples. Small lots cost thread switches, large ones memory if frames overlap.
OUTPUT_RECORDS = 128


class dft_framer(FramerBlock):
    """One complex input for each centre, records out. `DftFramer` explains the parameters."""

    def __init__(
        self,
        sample_rate_hz: float,
        centers_hz: Sequence[float] = (0.0,),
        form: str = "spectrum",
        hop_samples: int | None = None,
        gate_db: float | None = None,
        normalize: bool = True,
    ) -> None:
        framer = DftFramer(sample_rate_hz, centers_hz, form, hop_samples, gate_db, normalize)
        super().__init__(framer, sample_rate_hz, centers_hz, name="dft_framer")
        self.outlet.set_output_multiple(OUTPUT_RECORDS)  # only until the start: it sizes the buffer
        self._push_samples = OUTPUT_RECORDS * framer.hop_samples

    def take(self, chunk: Chunk) -> None:
        for first in range(0, len(chunk.bands[0]), self._push_samples):
            bands = tuple(band[first : first + self._push_samples] for band in chunk.bands)
            time_s = chunk.time_s + first / self._rate_hz
            super().take(Chunk(bands, time_s, chunk.centers_hz, chunk.follows_gap and first == 0))
