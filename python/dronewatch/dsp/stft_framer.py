# SPDX-License-Identifier: GPL-3.0-or-later
"""The second paper's 128x128 spectrogram, an averaged one, and its simple-cutting baseline."""

from collections.abc import Sequence

import numpy as np

from dronewatch.dsp.frame_checks import checked_centers, checked_choice, checked_count
from dronewatch.dsp.power_framer import LONGEST_FRAME_SAMPLES, SEGMENT_SAMPLES, PowerFramer, hann

FORMS = ("paper", "averaged", "cutting")
SIDE = 128
# The paper's window of 88,000 values and overlap of 10,000, in complex samples of a whole segment.
PAPER_WINDOW_SAMPLES = 44_000
PAPER_STEP_SAMPLES = 39_000


class StftFramer(PowerFramer):
    """128 frequencies (64 of each of two bands, the lower first) by 128 times, in bels.

    - `paper`: MATLAB's spectrogram of I and Q read as one real signal, with overlapping Hamming windows that
      scale with `frame_samples`. It samples narrow lines and misses what lies between them.
    - `cutting`: the same without window or overlap.
    - `averaged`: each column is the mean of short Hann periodograms of the complex signal.

    `normalize` subtracts the frame's median, which is near its noise floor.
    """

    def __init__(
        self,
        sample_rate_hz: float,
        centers_hz: Sequence[float],
        form: str = "paper",
        frame_samples: int = SEGMENT_SAMPLES,
        hop_samples: int | None = None,
        gate_db: float | None = None,
        normalize: bool = True,
    ) -> None:
        checked_choice("form", form, FORMS)
        frame_samples = checked_count("frame_samples", frame_samples, SIDE * SIDE, LONGEST_FRAME_SAMPLES)
        bins = SIDE // len(checked_centers(centers_hz))
        step, pieces = frame_samples // SIDE, 1
        if form == "paper":
            step = frame_samples * PAPER_STEP_SAMPLES // SEGMENT_SAMPLES
            window = np.hamming(2 * (frame_samples * PAPER_WINDOW_SAMPLES // SEGMENT_SAMPLES))
        elif form == "cutting":
            window = np.ones(2 * step)
        else:
            window, pieces = np.repeat(hann(bins), 2), step // bins
        super().__init__(
            sample_rate_hz,
            centers_hz,
            shape=(SIDE, SIDE),
            offsets=np.add.outer(step * np.arange(SIDE), bins * np.arange(pieces)),
            window=window,
            folded=form != "averaged",
            frame_samples=frame_samples,
            hop_samples=hop_samples,
            gate_db=gate_db,
            normalize=normalize,
        )
