# SPDX-License-Identifier: GPL-3.0-or-later
"""A burst, and access to its samples while the burst stage holds them."""

from dataclasses import dataclass
from typing import Protocol

from dronewatch.arrays import Samples


@dataclass(frozen=True, slots=True)
class Burst:
    """A box in time and frequency. Edges are good to about 30 us and 40 kHz when the signal is strong."""

    time_s: float
    duration_s: float
    center_hz: float
    bandwidth_hz: float  # holds about 98% of the power
    snr_db: float  # in the burst's own band
    truncated: bool = False  # a piece of a longer signal, or cut by the stream's start or end
    at_band_edge: bool = False  # may go on beyond the band listened to


class BasebandReader(Protocol):
    """The samples around the bursts that are being examined."""

    @property
    def start_s(self) -> float: ...

    @property
    def end_s(self) -> float: ...

    @property
    def low_hz(self) -> float: ...

    @property
    def high_hz(self) -> float: ...

    def baseband(
        self, time_s: float, duration_s: float, center_hz: float, rate_hz: float, bandwidth_hz: float
    ) -> Samples:
        """`bandwidth_hz` around `center_hz`, moved to zero and sampled at `rate_hz`. Zeros where not held."""
