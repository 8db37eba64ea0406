# SPDX-License-Identifier: GPL-3.0-or-later
"""Picks the signals that may be analog video, and keeps confirming those that are."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dronewatch.dsp.burst import BasebandReader, Burst
from dronewatch.events import Finding
from dronewatch.links.budget import Budget, burst_kind
from dronewatch.links.video import CELL_RATE_HZ, LineSync, find_line_sync

_SURE_SCORE, _PROMISING_SCORE = 8.5, 4.0
_LEAST_S, _SHORT_LOOK_S, _LOOK_S, _LONG_LOOK_S = 1.2e-3, 1.6e-3, 3.2e-3, 19.2e-3
_LONGEST_PACKET_S = 5e-3
_SHORTEST_FIELD_S = 12e-3
_TRUSTED_S = 0.07  # a confirmation also stands for the same signal's pieces this soon after it
_REMEMBERED_S = 1.0
_WIDEST_HZ = 20e6
_FAINT_DB = 15.0
_ECHO_S = 0.2  # a long box of the signal itself is reported later than short ones of its echoes
_SWEEP_ERROR_HZ = 1e6


@dataclass(slots=True)
class _Video:
    """A confirmed signal, and the view in which its sync pulses showed."""

    burst: Burst
    center_hz: float
    rate_hz: float
    look_s: float
    sync: LineSync
    reported_until_s: float = 0.0

    def explains(self, burst: Burst, reader: BasebandReader) -> bool:
        """Whether the box is this signal, a sideband of its sound, or its image in the receiver."""
        late_s = burst.time_s + burst.duration_s / 2 - self.reported_until_s
        if _power_db(burst) > _power_db(self.burst) - _FAINT_DB:
            return late_s < 0 and abs(burst.center_hz - self.center_hz) < _WIDEST_HZ / 2
        # A sideband may be folded over the band's edge.
        distance_hz = abs(math.remainder(burst.center_hz - self.center_hz, reader.high_hz - reader.low_hz))
        image_hz = reader.low_hz + reader.high_hz - self.center_hz
        is_echo = distance_hz < 0.8 * _WIDEST_HZ or abs(burst.center_hz - image_hz) < _WIDEST_HZ / 4
        return late_s < _ECHO_S and is_echo

    def sweeps(self, burst: Burst) -> bool:
        """Whether the carrier passes through the box. A view is wider, and may show a neighbour's pulses."""
        low_hz, high_hz = self.sync.swept_hz
        reach_hz = burst.bandwidth_hz / 2 + _SWEEP_ERROR_HZ
        return low_hz - reach_hz < burst.center_hz - self.center_hz < high_hz + reach_hz

    def is_like(self, burst: Burst) -> bool:
        return (
            burst.truncated
            and abs(burst.center_hz - self.burst.center_hz) < 0.25 * self.burst.bandwidth_hz
            and 0.7 < burst.bandwidth_hz / self.burst.bandwidth_hz < 1.4
            and abs(burst.snr_db - self.burst.snr_db) < 4
        )


class VideoCheck:
    def __init__(self) -> None:
        self.budgets = Budget(0.015), Budget(0.006), Budget(0.02)
        self._searching, _, self._following = self.budgets
        self._videos: list[_Video] = []
        self._rng = np.random.default_rng(0)

    def examine(
        self, bursts: Sequence[Burst], reader: BasebandReader, probing: bool = False
    ) -> Iterator[tuple[int, Finding]]:
        """Probes of the floor have a budget of their own, or a spur would leave none for a new signal."""
        self._searching = self.budgets[probing]
        if reader.high_hz - reader.low_hz < 2 * CELL_RATE_HZ:
            return
        candidates = [index for index, burst in enumerate(bursts) if _may_be_video(burst, reader)]
        for index in sorted(
            candidates,
            key=lambda index: -_power_db(bursts[index]) - 10 * math.log10(bursts[index].duration_s),
        ):
            burst = bursts[index]
            video = self._confirm(burst, reader)
            if video:
                video.reported_until_s = burst.time_s + burst.duration_s
                evidence = (
                    f"{video.sync.standard} line sync pulses at {video.sync.line_rate_hz / 1e3:.1f} kHz"
                )
                yield index, Finding("analog_video", 0.99, evidence)

    def _confirm(self, burst: Burst, reader: BasebandReader) -> _Video | None:
        self._videos = [
            video for video in self._videos if abs(burst.time_s - video.burst.time_s) < _REMEMBERED_S
        ]
        if any(video.explains(burst, reader) for video in self._videos):
            return None
        known = next(
            (video for video in self._videos if abs(burst.center_hz - video.center_hz) < video.rate_hz / 2),
            None,
        )
        if known and burst.time_s - known.burst.time_s < _TRUSTED_S and known.is_like(burst):
            return known
        video = None
        if known and self._following.grant(round(known.center_hz)):
            look_s = _SHORT_LOOK_S if known.sync.score**2 * _SHORT_LOOK_S / known.look_s > 14**2 else _LOOK_S
            video = self._look(burst, reader, self._following, known.center_hz, known.rate_hz, look_s)
        if video is None and self._searching.grant(burst_kind(burst, burst.center_hz)):
            views = self._views(burst, reader)
            looks = (self._look(burst, reader, self._searching, *view, _LOOK_S) for view in views)
            video = next((each for each in looks if each and self._lasts(each, reader)), None)
        if video:
            self._videos = [video, *(other for other in self._videos if other is not known)]
        return video

    def _lasts(self, video: _Video, reader: BasebandReader) -> bool:
        """Whether both halves of the box have the pulses. Spektrum's code also repeats every 64 us."""
        burst, half_s = video.burst, video.burst.duration_s / 2
        halves = (
            replace(burst, time_s=burst.time_s + index * half_s, duration_s=half_s) for index in range(2)
        )
        view = (video.center_hz, video.rate_hz, video.look_s)
        least = _SURE_SCORE / 2 if video.look_s > _LOOK_S else _SURE_SCORE * 0.7
        return half_s < _LEAST_S or all(
            self._look(half, reader, self._following, *view, least) for half in halves
        )

    def _views(self, burst: Burst, reader: BasebandReader) -> list[tuple[float, float]]:
        """Centres and rates to try. A box may hold only the picture's peak, far from the sync pulses."""
        spread_hz = max(burst.bandwidth_hz - _WIDEST_HZ, 0) / 2
        center_hz = burst.center_hz + self._rng.uniform(-spread_hz, spread_hz)
        fitting_hz = max(1.5 * burst.bandwidth_hz + 1.5e6, 4e6)
        others_hz = [width_hz for width_hz in (8e6, 16e6) if not 0.75 < width_hz / fitting_hz < 1.4]
        widths_hz = [fitting_hz, *(others_hz if self._searching.plentiful else [self._rng.choice(others_hz)])]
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
        least_score: float = _SURE_SCORE,
    ) -> _Video | None:
        for duration_s in sorted({min(look_s, burst.duration_s), min(_LONG_LOOK_S, burst.duration_s)}):
            time_s = burst.time_s + self._rng.uniform(0, burst.duration_s - duration_s)
            budget.spend(300e-6 + duration_s * (0.06 + 6e-9 * rate_hz))
            # Long transforms are slow, and the phase jumps between short ones do no harm here.
            starts_s = (time_s + np.arange(0, duration_s - 1e-9, _SHORT_LOOK_S)).tolist()
            parts = [budget.read(reader, start_s, _SHORT_LOOK_S, center_hz, rate_hz) for start_s in starts_s]
            sync = find_line_sync(np.concatenate(parts)[: round(duration_s * rate_hz)], rate_hz)
            if sync.score >= least_score:
                video = _Video(burst, center_hz, rate_hz, duration_s, sync)
                return video if video.sweeps(burst) else None
            if sync.score < _PROMISING_SCORE and budget is self._searching and not self._may_stare(burst):
                break
        return None

    def _may_stare(self, burst: Burst) -> bool:
        """Whether to take a long look with no hint from a short one. It costs as much as several."""
        return burst.snr_db < 6 and self._rng.random() < (1 if self._searching.plentiful else 0.25)


def _power_db(burst: Burst) -> float:
    return burst.snr_db + 10 * math.log10(burst.bandwidth_hz)


def _may_be_video(burst: Burst, reader: BasebandReader) -> bool:
    """Video never stops, so a box must outlast any packet, unless the whole stream is shorter.

    A plain picture, such as sky, is a narrow line that only the blanking between fields interrupts.
    """
    least_s = max(min(_LONGEST_PACKET_S, 0.4 * (reader.end_s - reader.start_s)), _LEAST_S)
    may_be_narrow = burst.truncated or burst.duration_s > _SHORTEST_FIELD_S
    return burst.duration_s >= least_s and burst.bandwidth_hz > (150e3 if may_be_narrow else 1.5e6)
