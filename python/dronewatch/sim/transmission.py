# SPDX-License-Identifier: GPL-3.0-or-later
"""What a simulated transmitter hands to a scene."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from dronewatch.arrays import Samples


@dataclass(frozen=True, slots=True)
class Waveform:
    """Complex baseband of about unit mean power while on, at whatever rate suits the modulator."""

    samples: Samples
    sample_rate_hz: float


@dataclass(frozen=True, slots=True)
class Transmission:
    """One packet, or one piece of a continuous signal.

    `modulate` is called only if the receiver can hear the transmission, and gives the same waveform on
    every call. The same function object may serve many transmissions, which lets a scene cache it.
    """

    label: str
    start_s: float
    duration_s: float
    center_hz: float
    bandwidth_hz: float
    modulate: Callable[[], Waveform]
    gain_db: float = 0.0  # relative to the transmitter's level, such as the reply of a distant peer
    continues: bool = False  # follows the previous transmission with no gap or phase jump


@dataclass(frozen=True, slots=True)
class Band:
    """The frequencies that a receiver hears."""

    center_hz: float
    width_hz: float

    @property
    def low_hz(self) -> float:
        return self.center_hz - self.width_hz / 2

    @property
    def high_hz(self) -> float:
        return self.center_hz + self.width_hz / 2


# Yields transmissions in order of start_s, from about zero and without end. What is not fixed by keyword
# arguments (mode, channel, traffic) is drawn from the generator, on a channel that the band hears.
Transmitter = Callable[[np.random.Generator, Band], Iterator[Transmission]]
