# SPDX-License-Identifier: GPL-3.0-or-later
"""The first paper's 2x2048 frames, in a flowgraph."""

from collections.abc import Sequence

from dronewatch.blocks.framer_block import FramerBlock
from dronewatch.dsp.dft_framer import DftFramer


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
