# SPDX-License-Identifier: GPL-3.0-or-later
"""Picks the signals that may be analog video, and keeps confirming those that are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dronewatch.dsp.burst import BasebandReader, Burst
from dronewatch.events import Finding
from dronewatch.links.budget import Budget, burst_kind
from dronewatch.links.video import CELL_RATE_HZ, LineSync, find_line_sync

_SURE_SCORE, _PROMISING_SCORE = 9.0, 4.5
_LEAST_S, _SHORT_LOOK_S, _LOOK_S, _LONG_LOOK_S = 1.2e-3, 1.6e-3, 3.2e-3, 12.8e-3
_TRUSTED_S = 0.07  # a confirmation also stands for the same signal's pieces this soon after it
_REMEMBERED_S = 1.0
_WIDEST_HZ = 20e6


@dataclass(frozen=True, slots=True)
class _Video:
    """A confirmed signal, and the view in which its sync pulses showed."""

    burst: Burst
    center_hz: float
    rate_hz: float
    look_s: float
    sync: LineSync

    def holds(self, burst: Burst) -> bool:
        return abs(burst.center_hz - self.center_hz) < self.rate_hz / 2 and burst.bandwidth_hz < max(
            _WIDEST_HZ, 1.2 * self.burst.bandwidth_hz
        )

    def is_like(self, burst: Burst) -> bool:
        return (
            burst.truncated
            and abs(burst.center_hz - self.burst.center_hz) < 0.25 * self.burst.bandwidth_hz
            and 0.7 < burst.bandwidth_hz / self.burst.bandwidth_hz < 1.4
            and abs(burst.snr_db - self.burst.snr_db) < 4
        )


class VideoCheck:
    def __init__(self) -> None:
        self._searching, self._following = self.budgets = Budget(0.01), Budget(0.02)
        self._videos: list[_Video] = []
        self._rng = np.random.default_rng(0)

    def examine(self, bursts: Sequence[Burst], reader: BasebandReader) -> Iterator[tuple[int, Finding]]:
        if reader.high_hz - reader.low_hz < 2 * CELL_RATE_HZ:
            return
        candidates = [index for index, burst in enumerate(bursts) if _may_be_video(burst)]
        reported: list[_Video] = []
        for index in sorted(
            candidates, key=lambda index: -bursts[index].duration_s * bursts[index].bandwidth_hz
        ):
            burst = bursts[index]
            if any(video.holds(burst) and video.burst is not burst for video in reported):
                continue
            video = self._confirm(burst, reader)
            if video:
                reported.append(video)
                evidence = (
                    f"{video.sync.standard} line sync pulses at {video.sync.line_rate_hz / 1e3:.2f} kHz"
                )
                yield index, Finding("analog_video", 0.99, evidence)

    def _confirm(self, burst: Burst, reader: BasebandReader) -> _Video | None:
        self._videos = [
            video for video in self._videos if abs(burst.time_s - video.burst.time_s) < _REMEMBERED_S
        ]
        known = next((video for video in self._videos if video.holds(burst)), None)
        if known and abs(burst.time_s - known.burst.time_s) < _TRUSTED_S:
            if known.is_like(burst):
                return known
            if burst.duration_s < known.burst.duration_s / 2:
                return None  # a shard of its spectrum, or a packet on top of it
        video = None
        if known and self._following.grant(round(known.center_hz)):
            look_s = _SHORT_LOOK_S if known.sync.score**2 * _SHORT_LOOK_S / known.look_s > 14**2 else _LOOK_S
            video = self._look(burst, reader, self._following, known.center_hz, known.rate_hz, look_s)
        if video is None and self._searching.grant(burst_kind(burst, burst.center_hz)):
            views = self._views(burst, reader)
            looks = (self._look(burst, reader, self._searching, *view, _LOOK_S) for view in views)
            video = next(filter(None, looks), None)
        if video:
            self._videos = [video, *(other for other in self._videos if other is not known)]
        return video

    def _views(self, burst: Burst, reader: BasebandReader) -> list[tuple[float, float]]:
        """Centres and rates to try. A box may hold only the picture's peak, far from the sync pulses' frequency."""
        spread_hz = max(burst.bandwidth_hz - _WIDEST_HZ, 0) / 2
        center_hz = burst.center_hz + self._rng.uniform(-spread_hz, spread_hz)
        widths_hz = (max(1.4 * burst.bandwidth_hz, 6e6), 16e6 if burst.bandwidth_hz < 8e6 else 8e6)
        most_hz = min(reader.high_hz - reader.low_hz, _WIDEST_HZ)
        rates_hz = dict.fromkeys(
            CELL_RATE_HZ * (min(width_hz, most_hz) // CELL_RATE_HZ) for width_hz in widths_hz
        )
        return [(center_hz, rate_hz) for rate_hz in rates_hz]

    def _look(
        self,
        burst: Burst,
        reader: BasebandReader,
        budget: Budget,
        center_hz: float,
        rate_hz: float,
        look_s: float,
    ) -> _Video | None:
        for duration_s in sorted({min(look_s, burst.duration_s), min(_LONG_LOOK_S, burst.duration_s)}):
            time_s = burst.time_s + self._rng.uniform(0, burst.duration_s - duration_s)
            budget.spend(300e-6 + duration_s * (0.06 + 6e-9 * rate_hz))
            sync = find_line_sync(budget.read(reader, time_s, duration_s, center_hz, rate_hz), rate_hz)
            if sync.score >= _SURE_SCORE:
                return _Video(burst, center_hz, rate_hz, duration_s, sync)
            if sync.score < _PROMISING_SCORE and budget is self._searching and not budget.plentiful:
                break
        return None


def _may_be_video(burst: Burst) -> bool:
    if burst.truncated:
        return burst.duration_s >= _LEAST_S and burst.bandwidth_hz > 150e3
    return burst.duration_s >= _SHORT_LOOK_S and burst.bandwidth_hz > 1.5e6
