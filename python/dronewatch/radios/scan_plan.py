# SPDX-License-Identifier: GPL-3.0-or-later
"""Where a radio that is narrower than its bands stops, and for how long."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from dronewatch.errors import InputError
from dronewatch.links.family import load_families
from dronewatch.radios.bands import Band, around
from dronewatch.units import format_hz

USABLE_SHARE = 0.9  # of the sample rate: the rest lies in the filter's skirts
MAX_STOPS = 200
DWELL_S = 0.2
LINGER_S = 0.7  # added where something like a drone is heard
JITTER = 0.15  # dwells are longer by up to this share, so that no period keeps step with the sweep
_PERIOD_MARGIN_S = 0.02
_REMOTE_ID_CHANNELS = (around(2437e6, 17e6), around(5745e6, 17e6))  # Wi-Fi channels 6 and 149


@dataclass(frozen=True, slots=True)
class Stop:
    centers_hz: tuple[float, ...]
    dwell_s: float = math.inf


def _landmarks() -> dict[Band, float]:
    """Channels that can be decoded only whole, with the dwell that is sure to meet one burst."""
    droneid = load_families()["dji_droneid"].modes[0]
    dwell_s = droneid.period_s.high + _PERIOD_MARGIN_S
    channels = [around(each, droneid.bandwidth_hz.high) for plan in droneid.bands for each in plan.centers_hz]
    return dict.fromkeys(_REMOTE_ID_CHANNELS, DWELL_S) | dict.fromkeys(channels, dwell_s)


def plan_stops(bands: Sequence[Band], sample_rate_hz: float) -> tuple[Stop, ...]:
    """The fewest stops that hear all of `bands` and each landmark in them whole. Bands are in order."""
    usable_hz = USABLE_SHARE * sample_rate_hz
    if sum(band.width_hz for band in bands) > MAX_STOPS * usable_hz:
        raise InputError(
            f"at {format_hz(sample_rate_hz, 'S/s')} these bands take more than {MAX_STOPS} stops. "
            "Raise --rate, or watch less."
        )
    landmarks = {
        channel: dwell_s
        for channel, dwell_s in _landmarks().items()
        if channel.width_hz <= usable_hz and any(map(channel.overlap_hz, bands))
    }
    unheard, unseen, stops = list(bands), list(landmarks), []
    while unheard or unseen:
        low_hz = min(unheard + unseen).low_hz
        top_hz = low_hz + usable_hz + 1  # a hertz against rounding
        whole = [channel for channel in unseen if channel.high_hz <= top_hz]
        parts = [Band(band.low_hz, min(band.high_hz, top_hz)) for band in unheard if band.low_hz < top_hz]
        # Reach no higher than is needed, so that what this stop is for lies clear of the skirts.
        next_hz = min((channel.low_hz for channel in unseen if channel not in whole), default=math.inf)
        high_hz = max(
            [*(channel.high_hz for channel in whole), *(min(part.high_hz, next_hz) for part in parts)]
        )
        # What fits in half the span is kept clear of the spike at the centre.
        offset_hz = usable_hz / 4 if high_hz - low_hz < 0.4 * usable_hz else 0.0
        center_hz = float(round((low_hz + high_hz) / 2 + offset_hz, -3))
        stops.append(Stop((center_hz,), max((landmarks[channel] for channel in whole), default=DWELL_S)))
        unseen = [channel for channel in unseen if channel not in whole]
        unheard = [
            Band(max(band.low_hz, high_hz), band.high_hz) for band in unheard if band.high_hz > high_hz
        ]
    return tuple(stops) if len(stops) > 1 else (Stop(stops[0].centers_hz),)


class Sweep:
    """Visits the stops in turn. It lingers where it heard something on this visit or the one before."""

    def __init__(self, stops: Sequence[Stop], sample_rate_hz: float, seed: int | None = None) -> None:
        self._stops, self._reach_hz = stops, USABLE_SHARE * sample_rate_hz / 2
        self._random = random.Random(seed)
        self._index = 0
        self._warm_visits = [0] * len(stops)
        self._stretch = 1.0

    @property
    def centers_hz(self) -> tuple[float, ...]:
        return self._stops[self._index].centers_hz

    @property
    def dwell_s(self) -> float:
        lingering_s = LINGER_S if self._warm_visits[self._index] else 0.0
        return (self._stops[self._index].dwell_s + lingering_s) * self._stretch

    def heard(self, center_hz: float) -> None:
        distances_hz = [abs(stop.centers_hz[0] - center_hz) for stop in self._stops]
        if distances_hz[self._index] <= self._reach_hz:
            self._warm_visits[self._index] = 2
        else:  # word of it came after the radio had moved on
            self._warm_visits[distances_hz.index(min(distances_hz))] = 1

    def advance(self) -> None:
        self._warm_visits[self._index] = max(self._warm_visits[self._index] - 1, 0)
        self._index = (self._index + 1) % len(self._stops)
        self._stretch = 1 + JITTER * self._random.random()
