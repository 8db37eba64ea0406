# SPDX-License-Identifier: GPL-3.0-or-later
"""The power spectral density that the 1D-PSD network and the PSD SVM read."""

from collections.abc import Callable, Sequence

import numpy as np

from dronewatch.dsp.frame_checks import checked_centers, checked_choice, checked_count, checked_power_of_two
from dronewatch.dsp.power_framer import LONGEST_FRAME_SAMPLES, SEGMENT_SAMPLES, PowerFramer, hann

WINDOWS: dict[str, Callable[[int], np.ndarray]] = {"hann": hann, "rectangular": np.ones}


class PsdFramer(PowerFramer):
    """The mean of a frame's back-to-back periodograms, in bels, lowest frequency first.

    Two bands have half of `bins` each. `normalize` subtracts the median, which is near the noise floor.
    """

    def __init__(
        self,
        sample_rate_hz: float,
        centers_hz: Sequence[float],
        bins: int = 1024,
        window: str = "hann",
        frame_samples: int = SEGMENT_SAMPLES,
        hop_samples: int | None = None,
        gate_db: float | None = None,
        normalize: bool = True,
    ) -> None:
        bins = checked_power_of_two("bins", bins, 32, 65536)
        size = bins // len(checked_centers(centers_hz))
        frame_samples = checked_count("frame_samples", frame_samples, size, LONGEST_FRAME_SAMPLES)
        super().__init__(
            sample_rate_hz,
            centers_hz,
            shape=(bins,),
            offsets=size * np.arange(frame_samples // size)[None],
            window=np.repeat(WINDOWS[checked_choice("window", window, WINDOWS)](size), 2),
            folded=False,
            frame_samples=frame_samples,
            hop_samples=hop_samples,
            gate_db=gate_db,
            normalize=normalize,
        )
