# SPDX-License-Identifier: GPL-3.0-or-later
"""Power spectral densities, in a flowgraph."""

from collections.abc import Sequence

from dronewatch.blocks.framer_block import FramerBlock
from dronewatch.dsp.power_framer import SEGMENT_SAMPLES
from dronewatch.dsp.psd_framer import PsdFramer


class psd_framer(FramerBlock):
    """One complex input for each centre, records out. `PsdFramer` explains the parameters."""

    def __init__(
        self,
        sample_rate_hz: float,
        centers_hz: Sequence[float] = (0.0,),
        bins: int = 1024,
        window: str = "hann",
        frame_samples: int = SEGMENT_SAMPLES,
        hop_samples: int | None = None,
        gate_db: float | None = None,
        normalize: bool = True,
    ) -> None:
        framer = PsdFramer(
            sample_rate_hz, centers_hz, bins, window, frame_samples, hop_samples, gate_db, normalize
        )
        super().__init__(framer, sample_rate_hz, centers_hz, name="psd_framer")
