# SPDX-License-Identifier: GPL-3.0-or-later
"""Tells beacons from traffic by their boxes alone, which costs far less than reading their samples."""

from collections.abc import Sequence

import numpy as np

from dronewatch.dsp.burst import Burst
from dronewatch.links.wifi.frames import BEACON_PERIOD_S

_PERIODS = 3
_JITTER_S = 3e-3  # a beacon waits for the channel
_MOST_TWINS = 3 * _PERIODS
_MOST_BOXES = 2048


class BeaconRhythm:
    """A beacon has a twin one or more beacon periods earlier, and few twins besides."""

    def __init__(self) -> None:
        self._boxes = np.zeros((4, 0))

    def beacons(self, bursts: Sequence[Burst]) -> list[int]:
        """The indices of the likely beacons. Each burst is to be given once."""
        fitting = [
            (index, burst.time_s, burst.duration_s, burst.center_hz, burst.snr_db)
            for index, burst in enumerate(bursts)
            if 50e-6 < burst.duration_s < 5e-3 and 8e6 < burst.bandwidth_hz < 22e6 and not burst.truncated
        ]
        if not fitting:
            return []
        indices, new = np.split(np.array(fitting).T, [1])
        recent = np.abs(self._boxes[0] - new[0, 0]) < _PERIODS * BEACON_PERIOD_S + _JITTER_S
        old = self._boxes[:, recent]
        self._boxes = np.hstack([old, new])[:, -_MOST_BOXES:]

        box, twin = np.nonzero(np.abs(new[1, :, None] - old[1]) < 20e-6)
        elapsed_s, _, apart_hz, apart_db = np.abs(new[:, box] - old[:, twin])
        alike = (apart_hz < 1e6) & (apart_db < 3)
        on_beat = (
            alike & (elapsed_s > _JITTER_S) & ((elapsed_s + _JITTER_S) % BEACON_PERIOD_S < 2 * _JITTER_S)
        )
        twins, beats = (np.bincount(box[chosen], minlength=len(fitting)) for chosen in (alike, on_beat))
        return indices[0, (twins <= _MOST_TWINS) & (3 * beats >= twins) & (beats > 0)].astype(int).tolist()
