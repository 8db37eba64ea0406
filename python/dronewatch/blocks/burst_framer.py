# SPDX-License-Identifier: GPL-3.0-or-later
"""The burst framer block."""

from collections.abc import Sequence

from dronewatch.blocks.framer_block import FramerBlock
from dronewatch.dsp.burst_framer import BurstFramer


class burst_framer(FramerBlock):
    """Finds the bursts in one band or two, and emits a record for each."""

    def __init__(
        self,
        sample_rate_hz: float,
        centers_hz: Sequence[float] = (0.0,),
        confirm: bool = True,
        full_scale: float | None = None,
    ) -> None:
        framer = BurstFramer(sample_rate_hz, centers_hz, confirm)
        super().__init__(framer, sample_rate_hz, centers_hz, full_scale, "burst_framer")
