# SPDX-License-Identifier: GPL-3.0-or-later
"""Watches the samples for a dead or faint input, clipping and numbers that are not numbers."""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from dronewatch.arrays import Samples
from dronewatch.dsp.compiled import LARGEST_VALUE
from dronewatch.reports import Health

WINDOW_S = 0.1
HOLD_S = 1.0  # a problem stays reported this long, so that one which comes in bursts does not flap
CLIPPED_SHARE = 1e-3
CLIP_LEVEL = 0.99  # of full scale: an 8-bit converter's top code is 127/128
FLOOR_STEP_DB = 3.0
_HEAD_SAMPLES = 1024  # of each window, which show how finely the input is resolved
_FEWEST_LEVELS = 4
_STRONGEST_DC = 10.0  # times the amplitude of all else


def _bits(value: float | np.float32) -> np.int32:
    return np.float32(value).view(np.int32)


@numba.njit(cache=True, nogil=True)
def _survey(words: NDArray[np.int32], clip_bits: np.int32, limit_bits: np.int32) -> tuple[int, int]:
    """Count clipped and unusable samples. Without its sign, a float sorts as its bits do."""
    highest = high = unusable = np.int32(0)
    for index in range(len(words)):
        highest = max(highest, np.int32(words[index] & 0x7FFFFFFF))
    if highest < clip_bits:
        return 0, 0
    for index in range(len(words) // 2):
        peak = max(np.int32(words[2 * index] & 0x7FFFFFFF), np.int32(words[2 * index + 1] & 0x7FFFFFFF))
        high = np.int32(high + (peak >= clip_bits))
        unusable = np.int32(unusable + (peak > limit_bits))
    return int(high) - int(unusable), int(unusable)


def _is_too_faint(head: Samples) -> bool:
    """Whether the samples move by only a step of the converter, or are little but a DC offset."""
    levels = len(np.unique(head.real))
    spread = float(np.std(head.astype(complex)))
    return levels > 1 and (levels < _FEWEST_LEVELS or abs(head.mean()) > _STRONGEST_DC * spread)


class HealthMeter:
    """Judges fixed windows of samples, so that its reports do not depend on how the stream is chunked."""

    def __init__(self, sample_rate_hz: float, band_count: int, full_scale: float | None) -> None:
        self._window = max(2, round(WINDOW_S * sample_rate_hz))
        self._band_count = band_count
        self._clip_bits = _bits(CLIP_LEVEL * full_scale) if full_scale else _bits(LARGEST_VALUE) + np.int32(1)
        self._filled = 0
        self._heads = np.zeros((band_count, _HEAD_SAMPLES), np.complex64)
        self._varies = [False] * band_count
        self._totals_before = (0, 0, 0)
        self._last_seen_s: dict[str, float] = {}
        self._reported: Health | None = None
        self.clipped = 0
        self.non_finite = 0

    @property
    def room(self) -> int:
        """Samples per band left in the window. Call `close_window` at zero."""
        return self._window - self._filled

    def clean(self, bands: list[Samples]) -> list[Samples]:
        """Count at most `room` samples of each band, and give them back with zeros for the unusable."""
        cleaned = []
        for index, band in enumerate(bands):
            clipped, unusable = _survey(band.view(np.int32), self._clip_bits, _bits(LARGEST_VALUE))
            self.clipped += clipped
            self.non_finite += unusable
            if unusable:
                usable = (np.abs(band.real) <= LARGEST_VALUE) & (np.abs(band.imag) <= LARGEST_VALUE)
                band = np.where(usable, band, np.complex64(0))
            head = self._heads[index]
            if self._filled < _HEAD_SAMPLES:
                head[self._filled : self._filled + len(band)] = band[: _HEAD_SAMPLES - self._filled]
            if self._filled == 0 or not self._varies[index]:
                self._varies[index] = any((part != head[0]).any() for part in (band[:64], band))
            cleaned.append(band)
        self._filled += len(bands[0])
        return cleaned

    def close_window(self, time_s: float, lost: int, noise_floor_db: float | None) -> Health | None:
        """A report, if this is the first window or something has changed."""
        if self._filled == 0:
            return None
        totals = (self.clipped, self.non_finite, lost)
        clipped, non_finite, newly_lost = np.subtract(totals, self._totals_before)
        seen = {
            "no_signal": self._filled > 1 and not all(self._varies),
            "low_gain": self._filled >= _HEAD_SAMPLES and any(map(_is_too_faint, self._heads)),
            "clipping": clipped > CLIPPED_SHARE * self._filled * self._band_count,
            "non_finite": non_finite > 0,
            "lost_samples": newly_lost > 0,
        }
        self._filled, self._totals_before = 0, totals
        self._last_seen_s |= {problem: time_s for problem, present in seen.items() if present}
        problems = tuple(p for p in seen if time_s - self._last_seen_s.get(p, -math.inf) < HOLD_S)
        known = noise_floor_db is not None and math.isfinite(noise_floor_db) and not seen["no_signal"]
        health = Health(time_s, problems, *totals, float(noise_floor_db or 0) if known else None)
        if self._reported is not None and not _differs(health, self._reported):
            return None
        self._reported = health
        return health


def _differs(new: Health, old: Health) -> bool:
    if new.problems != old.problems:
        return True
    if new.noise_floor_db is None:
        return False
    return old.noise_floor_db is None or abs(new.noise_floor_db - old.noise_floor_db) >= FLOOR_STEP_DB
