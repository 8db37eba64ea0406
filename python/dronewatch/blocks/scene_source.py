# SPDX-License-Identifier: GPL-3.0-or-later
"""The scene source block."""

import math
from collections.abc import Sequence

from dronewatch.blocks.stream_source import StreamSource
from dronewatch.sim.scenes import named_scene


class scene_source(StreamSource):
    """Plays a simulated scene, with one output per centre. A duration of zero never ends."""

    def __init__(
        self,
        scene: str = "demo",
        sample_rate_hz: float = 40e6,
        centers_hz: Sequence[float] = (2.44e9,),
        duration_s: float = 0.0,
        seed: int = 0,
    ) -> None:
        stream = named_scene(
            scene,
            seed=seed,
            sample_rate_hz=sample_rate_hz,
            centers_hz=tuple(centers_hz),
            duration_s=duration_s or math.inf,
        )
        super().__init__(stream, name="scene_source")
