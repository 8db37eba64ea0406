# SPDX-License-Identifier: GPL-3.0-or-later
"""One transmitter in a scene: when it is heard, where, and how strongly."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dronewatch.sim.channel import Channel
from dronewatch.sim.receiver import Receiver
from dronewatch.sim.transmission import Band, Transmission, Transmitter
from dronewatch.stream import Annotation

REFERENCE_BANDWIDTH_HZ = 14e6
_SKIRT_WIDTHS = 1.5  # splatter and sidelobes matter up to this many bandwidths from the centre


@dataclass(frozen=True, slots=True)
class Emitter:
    """A transmitter at a level.

    `snr_db` is burst power over the noise in `snr_bandwidth_hz`, or in the burst's own band if that is
    None. Single bursts fade around it. A `channel` of None is drawn from the scene's seed, and a `band` of
    None lets the transmitter choose any channel that the scene hears.
    """

    transmitter: Transmitter
    snr_db: float
    start_s: float = 0.0
    stop_s: float = math.inf
    snr_bandwidth_hz: float | None = REFERENCE_BANDWIDTH_HZ
    channel: Channel | None = None
    band: Band | None = None


class Tuning(NamedTuple):
    """How one band hears a frequency."""

    band_index: int
    offset_hz: float
    gain: float | None  # of the receiver's filter, in amplitude; None if it varies across the signal


class Hearing(NamedTuple):
    """What all transmissions of one centre and width have in common."""

    amplitude: float
    tunings: list[Tuning]
    boxes: list[tuple[float, float, float]]  # lower edge, upper edge and SNR of each part that is heard


class Arrival(NamedTuple):
    """A transmission that reaches the receiver."""

    transmission: Transmission
    start_s: float
    hearing: Hearing
    turns: float  # carrier phase at time zero
    is_piece: bool


class Timeline:
    """Steps through an emitter's arrivals. Both the samples and the ground truth come from it."""

    def __init__(
        self,
        emitter: Emitter,
        index: int,
        seed: int,
        receiver: Receiver,
        sample_rate_hz: float,
        centers_hz: tuple[float, ...],
    ) -> None:
        self._emitter, self._index, self._receiver = emitter, index, receiver
        self._rate_hz, self._centers_hz = sample_rate_hz, centers_hz
        self._rng = np.random.default_rng([seed, 1, index])
        self.channel = emitter.channel or Channel.random(self._rng)
        self.clock = 1 + self.channel.clock_ppm * 1e-6
        bands = bands_heard(sample_rate_hz, centers_hz)
        band = emitter.band or bands[self._rng.integers(len(bands))]
        self._transmissions = emitter.transmitter(np.random.default_rng([seed, 2, index]), band)
        self._next = next(self._transmissions, None)
        self._hearing = lru_cache(maxsize=1024)(self._work_out_hearing)
        self._rounding_s = self._turns = 0.0

    def until(self, time_s: float) -> Iterator[Arrival]:
        """The arrivals not yet given that start before `time_s`."""
        emitter = self._emitter
        time_s = min(time_s, emitter.stop_s)
        while (transmission := self._next) is not None:
            start_s = emitter.start_s + transmission.start_s / self.clock
            if start_s >= time_s:
                return
            self._next = next(self._transmissions, None)
            hearing = self._hearing(transmission.center_hz, transmission.bandwidth_hz)
            # Only an emitter that is on from the outset may be caught in mid-packet.
            if not hearing.tunings or (transmission.start_s < 0 < emitter.start_s):
                continue
            if not transmission.continues:
                # Starting on a sample lets one rendering serve every repeat of a packet.
                self._rounding_s = round(start_s * self._rate_hz) / self._rate_hz - start_s
                self._turns = self._rng.random()
            is_piece = transmission.continues or (self._next is not None and self._next.continues)
            yield Arrival(transmission, start_s + self._rounding_s, hearing, self._turns, is_piece)

    def annotations(self, arrival: Arrival, end_s: float) -> Iterator[Annotation]:
        """Clipped to the band heard and to the time from zero to `end_s`."""
        transmission = arrival.transmission
        start_s = max(arrival.start_s, 0.0)
        duration_s = min(arrival.start_s + transmission.duration_s / self.clock, end_s) - start_s
        if duration_s <= 0:
            return
        gain_db = transmission.gain_db + self.channel.fading_db(start_s + duration_s / 2)
        for low_hz, high_hz, snr_db in arrival.hearing.boxes:
            center_hz, width_hz = (low_hz + high_hz) / 2, high_hz - low_hz
            yield Annotation(
                transmission.label, start_s, duration_s, center_hz, width_hz, self._index, snr_db + gain_db
            )

    def _work_out_hearing(self, center_hz: float, bandwidth_hz: float) -> Hearing:
        receiver, nyquist_hz = self._receiver, self._rate_hz / 2
        center_hz *= self.clock
        noise_hz = 10 ** (self._emitter.snr_db / 10) * (self._emitter.snr_bandwidth_hz or bandwidth_hz)
        noise_hz *= self.channel.flat_gain(center_hz, bandwidth_hz)  # as much power as this much noise
        snr = noise_hz / bandwidth_hz
        half_width = bandwidth_hz / 2 / nyquist_hz
        skirt = half_width * (2 * _SKIRT_WIDTHS if snr > 30 else 1.3)
        tunings, boxes = [], []
        for band_index, tuned_hz in enumerate(self._centers_hz):
            position = (center_hz - tuned_hz) / nyquist_hz
            if abs(position) - skirt > receiver.reach:
                continue
            lower, middle, upper = receiver.power_response([position - skirt, position, position + skirt])
            is_flat = max(lower, middle, upper) < 1.2 * min(lower, middle, upper)
            tunings.append(Tuning(band_index, center_hz - tuned_hz, math.sqrt(middle) if is_flat else None))
            for fold in (0, -2, 2):
                low = max(position - half_width, -receiver.reach, -1 - fold)
                high = min(position + half_width, receiver.reach, 1 - fold)
                if high - low > (0.02 if fold and half_width > 0.01 else 0):
                    mid = (low + high) / 2
                    gain = receiver.power_response(mid) / receiver.noise_density(mid + fold)
                    edges_hz = (tuned_hz + (low + fold) * nyquist_hz, tuned_hz + (high + fold) * nyquist_hz)
                    boxes.append((*edges_hz, 10 * math.log10(snr * gain)))
        amplitude = math.sqrt(10 ** (receiver.noise_dbfs / 10) * noise_hz / self._rate_hz)
        return Hearing(amplitude, tunings, _merged(boxes))


def _merged(boxes: list[tuple[float, float, float]]) -> list[tuple[float, float, float]]:
    """A signal across the seam of two bands is one burst."""
    merged: list[tuple[float, float, float]] = []
    for low_hz, high_hz, snr_db in sorted(boxes):
        if merged and low_hz <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high_hz, merged[-1][1]), max(snr_db, merged[-1][2]))
        else:
            merged.append((low_hz, high_hz, snr_db))
    return merged


def bands_heard(sample_rate_hz: float, centers_hz: tuple[float, ...]) -> list[Band]:
    """One band per centre, or a single band where two lie side by side."""
    spread_hz = max(centers_hz) - min(centers_hz)
    if spread_hz <= 1.1 * sample_rate_hz:
        return [Band(min(centers_hz) + spread_hz / 2, spread_hz + sample_rate_hz)]
    return [Band(center_hz, sample_rate_hz) for center_hz in centers_hz]
