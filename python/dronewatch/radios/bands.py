# SPDX-License-Identifier: GPL-3.0-or-later
"""The bands that a radio can be asked to watch."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dronewatch.errors import InputError
from dronewatch.units import CENTER_LIMITS_HZ, parse_hz


class Band(NamedTuple):
    low_hz: float
    high_hz: float

    @property
    def center_hz(self) -> float:
        return (self.low_hz + self.high_hz) / 2

    @property
    def width_hz(self) -> float:
        return self.high_hz - self.low_hz

    def overlap_hz(self, other: "Band") -> float:
        return max(min(self.high_hz, other.high_hz) - max(self.low_hz, other.low_hz), 0.0)


NAMED_BANDS = {
    "433": (Band(433.05e6, 434.79e6),),
    "868": (Band(863e6, 870e6),),
    "915": (Band(902e6, 928e6),),
    "900": (Band(863e6, 870e6), Band(902e6, 928e6)),
    "2.4": (Band(2400e6, 2483.5e6),),
    "5.2": (Band(5150e6, 5250e6),),
    "5.8": (Band(5640e6, 5950e6),),  # analog video's channels reach well past the ISM band
}
_NAME = re.compile(r"(\d\.\d)\s*(?:g|ghz)?|(\d{3})\s*(?:m|mhz)?", re.IGNORECASE)
_DASH = re.compile("[-\N{EN DASH}]")


def around(center_hz: float, width_hz: float) -> Band:
    return Band(center_hz - width_hz / 2, center_hz + width_hz / 2)


def merged(bands: Iterable[Band]) -> tuple[Band, ...]:
    """In rising order, with those that touch joined."""
    result: list[Band] = []
    for band in sorted(bands):
        if result and band.low_hz <= result[-1].high_hz:
            result[-1] = Band(result[-1].low_hz, max(result[-1].high_hz, band.high_hz))
        else:
            result.append(band)
    return tuple(result)


def parse_bands(text: str) -> tuple[Band, ...]:
    """Reads names and ranges between commas, such as `2.4,5.8,900` or `2400M-2483.5M`."""
    return merged(band for item in text.split(",") for band in _parse_band(item.strip()))


def _parse_band(text: str) -> tuple[Band, ...]:
    if (name := _NAME.fullmatch(text)) and (name[1] or name[2]) in NAMED_BANDS:
        return NAMED_BANDS[name[1] or name[2]]
    edges = _DASH.split(text)
    if len(edges) != 2:
        raise InputError(
            f"{text!r} is not a band: choose from {', '.join(NAMED_BANDS)}, or give a range such as "
            "2400M-2483.5M"
        )
    band = Band(*map(parse_hz, edges))
    if not CENTER_LIMITS_HZ[0] <= band.low_hz < band.high_hz <= CENTER_LIMITS_HZ[1]:
        raise InputError(
            f"{text!r} is not a range of radio frequencies: give the lower edge first, and each edge its "
            "unit, as in 2400M-2483.5M"
        )
    return (band,)


def share_heard(centers_hz: Sequence[float], sample_rate_hz: float, bands: Sequence[Band] = ()) -> float:
    """How much of `bands` one tuning spans. Without any, how much of the named bands that it lies in."""
    spans = merged(around(center_hz, sample_rate_hz) for center_hz in centers_hz)
    named = merged(band for each in NAMED_BANDS.values() for band in each)
    bands = bands or [band for band in named if any(map(band.overlap_hz, spans))] or spans
    heard_hz = sum(band.overlap_hz(span) for band in bands for span in spans)
    return heard_hz / sum(band.width_hz for band in bands)
