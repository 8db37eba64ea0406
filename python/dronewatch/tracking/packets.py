# SPDX-License-Identifier: GPL-3.0-or-later
"""A narrow burst as the hopper tracker sees it, with the doubt in each measurement."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from dronewatch.events import Detection

_STEADY_BACKGROUND = ("wifi", "bluetooth", "zigbee", "lte", "microwave", "analog_video", "dji_video")
_GRID_SLACK_S = 35e-6  # the burst finder's rows, and a transmitter's own jitter
STAYING_SHARE = 0.6


def staying_put(bursts: Sequence[Detection]) -> int:
    """How many are on the middle channel. LTE's broadcast block and a few stray boxes make no hopper."""
    middle_hz = median(each.center_hz for each in bursts)
    return sum(abs(each.center_hz - middle_hz) < each.bandwidth_hz / 2 for each in bursts)


@dataclass(frozen=True, slots=True)
class Packet:
    detection: Detection
    middle_s: float
    duration_s: float
    center_hz: float
    bandwidth_hz: float
    snr_db: float
    slack_s: float
    slack_hz: float
    background: float  # the network's belief that this is something that hops no drone's pattern

    @classmethod
    def of(cls, detection: Detection) -> "Packet":
        snr = 10 ** (detection.snr_db / 10)
        # An edge wanders by the time that it takes to tell on from off.
        edge_s = min(14 * (1 / snr + 0.5) ** 2 / detection.bandwidth_hz, 0.25 * detection.duration_s)
        blur = min(edge_s / detection.duration_s, 0.25)
        return cls(
            detection,
            detection.time_s + detection.duration_s / 2,
            detection.duration_s,
            detection.center_hz,
            detection.bandwidth_hz,
            detection.snr_db,
            _GRID_SLACK_S + edge_s + 0.004 * detection.duration_s,
            15e3 + (0.06 + blur) * detection.bandwidth_hz,
            sum(detection.probabilities.get(label, 0.0) for label in _STEADY_BACKGROUND),
        )

    def is_as_wide_as(self, other: "Packet") -> bool:
        mean_hz = (self.bandwidth_hz + other.bandwidth_hz) / 2
        return abs(self.bandwidth_hz - other.bandwidth_hz) < 0.2 * mean_hz + 1.5 * (
            self.slack_hz + other.slack_hz
        )

    def is_like(self, other: "Packet") -> bool:
        return abs(self.duration_s - other.duration_s) < 1.3 * (
            self.slack_s + other.slack_s
        ) and self.is_as_wide_as(other)

    def shares_channel(self, other: "Packet", shift_hz: float = 0.0) -> bool:
        return abs(self.center_hz + shift_hz - other.center_hz) < 0.75 * (self.slack_hz + other.slack_hz)
