# SPDX-License-Identifier: GPL-3.0-or-later
"""Joins two recordings that began together as the lower and upper band of one."""

import logging
import sys
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.errors import InputError
from dronewatch.recordings.recording import Bands, Capture, Recording
from dronewatch.units import format_hz

logger = logging.getLogger(__name__)

_NOTHING = np.empty(0, np.complex64)
_ENDLESS = sys.maxsize


class _Band:
    """When one recording has samples, by global index."""

    def __init__(self, recording: Recording) -> None:
        self._captures = recording.captures
        self.starts = [capture.global_index for capture in self._captures]
        self.resumptions = {capture.global_index for capture in self._captures if capture.follows_gap}
        stops = [capture.sample_start for capture in self._captures[1:]] + [recording.sample_count]
        self.ends = [
            _ENDLESS if stop is None else capture.global_index + stop - capture.sample_start
            for capture, stop in zip(self._captures, stops, strict=True)
        ]

    def at(self, global_index: int) -> tuple[bool, float]:
        """Whether there is a sample, and the latest centre."""
        index = bisect_right(self.starts, global_index) - 1
        return global_index < self.ends[index], self._captures[index].centers_hz[0]


class _Supply:
    """Hands out a recording's samples in any amounts."""

    def __init__(self, blocks: Iterator[Bands]) -> None:
        self._blocks, self._left = blocks, _NOTHING

    def take(self, count: int) -> Samples:
        """Fewer than `count` only at the end."""
        while len(self._left) < count and (bands := next(self._blocks, None)):
            self._left = np.concatenate([self._left, bands[0]]) if len(self._left) else bands[0]
        taken, self._left = self._left[:count], self._left[count:]
        return taken


def _place(lower: Recording, upper: Recording) -> list[Recording]:
    """Lowest first. Bands without centres are taken to meet, and frequencies count from the seam."""
    for recording in (lower, upper):
        if len(recording.centers_hz) != 1:
            raise InputError(f"{recording.name} holds two bands already. Give it alone.")
    if lower.sample_rate_hz != upper.sample_rate_hz:
        raise InputError(
            f"two bands need one sample rate, but {lower.name} has {format_hz(lower.sample_rate_hz, 'S/s')} "
            f"and {upper.name} has {format_hz(upper.sample_rate_hz, 'S/s')}. Give them one at a time."
        )
    known = [recording.centers_hz != (0.0,) for recording in (lower, upper)]
    if not any(known):
        half_hz = lower.sample_rate_hz / 2
        return [lower.retuned((-half_hz,)), upper.retuned((half_hz,))]
    if not all(known):
        raise InputError(f"only one of {lower.name} and {upper.name} has a centre. Give --center for each.")
    if lower.centers_hz == upper.centers_hz:
        raise InputError(
            f"{lower.name} and {upper.name} have the same centre, so they are not a lower and an upper "
            "band. Give them one at a time, or give --center for each."
        )
    return sorted((lower, upper), key=lambda recording: recording.centers_hz)


def pair_recordings(lower: Recording, upper: Recording) -> Recording:
    """Every sample of both is delivered: where only one has samples, zeros stand in for the other."""
    parts = _place(lower, upper)
    bands = [_Band(part) for part in parts]
    captures, stretches, total = [], [], 0
    for start, end in pairwise(sorted({edge for band in bands for edge in band.starts + band.ends})):
        present, centers_hz = zip(*(band.at(start) for band in bands), strict=True)
        if any(present):
            follows_gap = any(start in band.resumptions for band in bands)
            captures.append(Capture(total, start, centers_hz, follows_gap))
            stretches.append((end - start, present))
            total += end - start

    def note_padding(count: int) -> None:
        if count != pair.padding_samples:
            pair.padding_samples = count
            logger.warning(
                "%s do not cover the same time: zeros stand in for %d missing samples", pair.name, count
            )

    def read(chunk_samples: int) -> Iterator[Bands]:
        supplies, padding = [_Supply(part.read(chunk_samples)) for part in parts], 0
        for length, present in stretches:
            for first in range(0, length, chunk_samples):
                count = min(chunk_samples, length - first)
                taken = [supply.take(count * has) for supply, has in zip(supplies, present, strict=True)]
                if length > _ENDLESS // 2 and not (count := max(map(len, taken))):
                    break
                padding += 2 * count - sum(map(len, taken))
                yield tuple(np.pad(x, (0, count - len(x))) if len(x) < count else x for x in taken)
        note_padding(padding)

    pair = replace(
        parts[0],
        name=f"{parts[0].name} and {parts[1].name}",
        read=read,
        sample_count=None,
        captures=captures,
        sample_format=lower.sample_format if lower.sample_format == upper.sample_format else None,
        full_scale=lower.full_scale if lower.full_scale == upper.full_scale else None,
        annotations=sorted([*parts[0].annotations, *parts[1].annotations], key=lambda each: each.time_s),
    )
    if lower.sample_count and upper.sample_count:
        pair.sample_count = total
        note_padding(2 * total - lower.sample_count - upper.sample_count)
    return pair
