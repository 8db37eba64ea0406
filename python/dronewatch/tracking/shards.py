# SPDX-License-Identifier: GPL-3.0-or-later
"""Some wide signals fall apart into narrow boxes, which recur on a grid as a hopper's packets do."""

from collections import deque

from dronewatch.events import Detection
from dronewatch.labels import CONTROL_LINKS

_LEAST_WIDTHS_HZ = {"lte": 18e6, "microwave": 0.0, "dji_video": 18e6}  # their boxes show only a part
_MEMORY_S = 0.2
_SURE = 0.9
_WITNESSES = 4
_STANDS_OUT_DB = 6.0


class Shards:
    def __init__(self) -> None:
        self._recent: deque[Detection] = deque(maxlen=24)

    def note(self, detection: Detection) -> None:
        if detection.label in _LEAST_WIDTHS_HZ and detection.confidence > _SURE:
            self._recent.append(detection)

    def may_be_one(self, burst: Detection) -> bool:
        """Of the control links, only DJI's is OFDM and can be mistaken for a piece of these."""
        if burst.label in CONTROL_LINKS and burst.label != "dji_control" and burst.confidence > _SURE:
            return False
        return sum(self._covers(wide, burst) for wide in self._recent) >= _WITNESSES

    @staticmethod
    def _covers(wide: Detection, burst: Detection) -> bool:
        width_hz = max(wide.bandwidth_hz, _LEAST_WIDTHS_HZ[wide.label])
        stands_out = wide.label == "dji_video" and abs(burst.snr_db - wide.snr_db) > _STANDS_OUT_DB
        is_near = (
            wide.time_s > burst.time_s - _MEMORY_S and abs(wide.center_hz - burst.center_hz) < width_hz / 2
        )
        return is_near and not stands_out
