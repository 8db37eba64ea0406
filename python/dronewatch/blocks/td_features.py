# SPDX-License-Identifier: GPL-3.0-or-later
"""The first paper's time-domain features, in a flowgraph."""

from collections.abc import Sequence

from dronewatch.blocks.framer_block import FramerBlock
from dronewatch.dsp.td_framer import TdFramer

OUTPUT_RECORDS = 512  # whole memory pages for any record length, or GNU Radio prints a warning


class td_features(FramerBlock):
    """One complex input for each centre, records out. `TdFramer` explains the parameters."""

    def __init__(
        self,
        sample_rate_hz: float,
        centers_hz: Sequence[float] = (0.0,),
        slices: int = 8,
        hop_samples: int | None = None,
        gate_db: float | None = None,
        normalize: bool = True,
    ) -> None:
        framer = TdFramer(sample_rate_hz, centers_hz, slices, hop_samples, gate_db, normalize)
        super().__init__(framer, sample_rate_hz, centers_hz, name="td_features")
        self.outlet.set_output_multiple(OUTPUT_RECORDS)  # only until the start: it sizes the buffer
