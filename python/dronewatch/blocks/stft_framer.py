# SPDX-License-Identifier: GPL-3.0-or-later
"""The second paper's 128x128 spectrograms, in a flowgraph."""

from collections.abc import Sequence

from dronewatch.blocks.framer_block import FramerBlock
from dronewatch.dsp.power_framer import SEGMENT_SAMPLES
from dronewatch.dsp.stft_framer import StftFramer


class stft_framer(FramerBlock):
    """One complex input for each centre, records out. `StftFramer` explains the parameters."""

    def __init__(
        self,
        sample_rate_hz: float,
        centers_hz: Sequence[float] = (0.0,),
        form: str = "paper",
        frame_samples: int = SEGMENT_SAMPLES,
        hop_samples: int | None = None,
        gate_db: float | None = None,
        normalize: bool = True,
    ) -> None:
        framer = StftFramer(sample_rate_hz, centers_hz, form, frame_samples, hop_samples, gate_db, normalize)
        super().__init__(framer, sample_rate_hz, centers_hz, name="stft_framer")
