# SPDX-License-Identifier: GPL-3.0-or-later
"""Alerts on DJI's video, which keeps to one channel."""

import math
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from statistics import median

from dronewatch.events import Detection
from dronewatch.links.family import Range, load_families
from dronewatch.tracking.book import AlertBook, Sighting
from dronewatch.tracking.naming import ABSOLUTE_HZ
from dronewatch.tracking.packets import Packet
from dronewatch.tracking.patterns import ANY_HOPPER
from dronewatch.tracking.trains import Train
from dronewatch.tracking.votes import is_as_long, is_as_wide, sighting_of

_MEMORY_S = 1.0
_REPORT_S = 0.2
LABEL = "dji_video"
_NARROWEST_HZ = 4e6
_NARROWEST_WHOLE_HZ = 8e6
_FAINT_REACH_HZ = 36e6  # of a faint signal, only a lobe may be found
_FAINT_DB = 4.0
_ECHO_DB = 22.0
_LONGEST_BURST_S = 4e-3
_EDGE_HZ = 10e6
_SURE_WIFI = 0.95
_LEAST_ODDS = 22.0
_LEAST_ODDS_OF_A_CLIP = 7.0
_LEAST_CONFIDENCE = 0.85  # what the many bursts together are worth, however unsure each one
_FRAMES = replace(ANY_HOPPER, period_s=Range(1.9e-3, 21e-3))
_SEARCH_S = 0.02
_GRID_BURSTS = 10
_GRID_SURPRISE = 16.0
_GRID_SPAN_S = 0.08
_SPARSEST_FRAMES = 3.5
_GRID_BELIEF = 0.09
_MOST_WEIGHT = 4.0  # log odds that one burst can add
_PROVEN_BURSTS = 5
_TRACE_OF_LTE = 0.1
_CLEAR_DB, _MOST_LTE_ODDS = 8.0, 2.0
_SAME_EDGE_S = 80e-6

_Case = tuple[list[Detection], str]  # the bursts that speak for a link, and why


def _log_odds(detection: Detection, label: str) -> float:
    belief = min(max(detection.probabilities.get(label, 0.0), 1e-6), 1 - 1e-6)
    return max(min(math.log(belief / (1 - belief)), _MOST_WEIGHT), -_MOST_WEIGHT)


def _same_channel(one: Detection | Sighting, other: Detection | Sighting) -> bool:
    """Whether the narrower lies mostly within the wider."""
    return abs(one.center_hz - other.center_hz) < max(one.bandwidth_hz, other.bandwidth_hz) / 2


def _coincide(one: Detection, other: Detection) -> bool:
    return max(abs(one.time_s - other.time_s), abs(one.duration_s - other.duration_s)) < _SAME_EDGE_S


def _belief(bursts: Sequence[Detection], label: str) -> float:
    """Weighted by airtime."""
    return sum(each.duration_s * each.probabilities.get(label, 0.0) for each in bursts) / sum(
        each.duration_s for each in bursts
    )


def _is_in_band(burst: Detection) -> bool:
    """LTE is as wide and keeps to a grid too, but not in the bands that DJI uses."""
    plans = (plan for mode in load_families()[LABEL].modes for plan in mode.bands)
    return any(plan.low_hz - _EDGE_HZ <= burst.center_hz <= plan.high_hz + _EDGE_HZ for plan in plans)


def _is_echo(burst: Detection, known: Sighting) -> bool:
    """Whether the burst is so much weaker as to be the known link's image or splatter."""
    return known.snr_db > burst.snr_db + _ECHO_DB and not _same_channel(known, burst)


def _hops(typical: Detection, recent: Sequence[Detection]) -> bool:
    """Whether most bursts of this shape are on other channels, as an uplink's are."""
    alike = [each for each in recent if is_as_wide(each, typical) and is_as_long(each, typical)]
    return 2 * sum(
        abs(each.center_hz - typical.center_hz) < typical.bandwidth_hz / 4 for each in alike
    ) < len(alike)


def _frame_grid(peers: Sequence[Detection]) -> Train | None:
    """A weak burst looks like Wi-Fi 6, but Wi-Fi waits a random time before each packet."""
    latest, *earlier = map(Packet.of, reversed(peers))
    train = Train.find(_FRAMES, [latest, *(each for each in earlier if each.is_like(latest))])
    if not train or len(train.members) < _GRID_BURSTS or train.surprise < _GRID_SURPRISE:
        return None
    # Video fills most of its frames. Beacons, 102.4 ms apart, would fill a fifth of a 20.48 ms grid.
    is_dense = train.usual_gap_s < _SPARSEST_FRAMES * train.period_s
    return train if is_dense and train.span_s > _GRID_SPAN_S and train.belief(LABEL) > _GRID_BELIEF else None


def _by_network(peers: Sequence[Detection], least_odds: float) -> _Case | None:
    odds = sum(_log_odds(each, LABEL) for each in peers if each.label in (LABEL, "lte"))
    if odds < least_odds or _belief(peers, LABEL) < 0.6:
        return None
    return [each for each in peers if each.label == LABEL], "unlike Wi-Fi or LTE"


def _by_symbols(
    latest: Detection, peers: Sequence[Detection], may_hold_uplink: Callable[[Detection], bool]
) -> _Case | None:
    """Only LTE shares these symbols. The network is sure of clear LTE, so in DJI's bands a doubt is DJI's."""
    if not (spacing_hz := latest.subcarrier_spacing_hz):
        return None
    proven = [each for each in peers if each.subcarrier_spacing_hz == spacing_hz and is_as_wide(each, latest)]
    proven = [each for each in proven if not may_hold_uplink(each)]
    if len(proven) < _PROVEN_BURSTS:
        return None
    lte = max(_belief(proven, "lte"), _belief(peers, "lte"))
    is_clear = _is_in_band(latest) and median(each.snr_db for each in proven) > _CLEAR_DB
    if lte > _TRACE_OF_LTE and not (is_clear and lte < _MOST_LTE_ODDS * _belief(proven, LABEL)):
        return None
    return proven, f"with subcarriers {spacing_hz / 1e3:g} kHz apart"


class VideoTracker:
    """Wide OFDM bursts on one channel. LTE on that channel outvotes them, and Wi-Fi may share it."""

    def __init__(self, book: AlertBook, may_hold_uplink: Callable[[Detection], bool]) -> None:
        self._book, self._may_hold_uplink = book, may_hold_uplink
        self._recent: deque[Detection] = deque(maxlen=160)
        self._keys: list[Hashable] = []
        self._searched_s = -math.inf

    def add(self, detection: Detection) -> None:
        has_long_symbols = bool(detection.subcarrier_spacing_hz)
        is_wifi = detection.probabilities.get("wifi", 0.0) > _SURE_WIFI and not has_long_symbols
        if detection.bandwidth_hz < _NARROWEST_HZ or is_wifi:
            return
        self._recent.append(detection)
        if has_long_symbols or detection.probabilities[LABEL] > _GRID_BELIEF:
            self._weigh(detection, _LEAST_ODDS)

    def finish_clip(self) -> None:
        """A clip of a few milliseconds holds only a burst or two."""
        for detection in self._recent:
            if detection.label == LABEL:
                self._weigh(detection, _LEAST_ODDS_OF_A_CLIP)

    def _weigh(self, latest: Detection, least_odds: float) -> None:
        is_elsewhere = abs(latest.center_hz) > ABSOLUTE_HZ and not _is_in_band(latest)
        if is_elsewhere and (latest.snr_db < _FAINT_DB or latest.probabilities[LABEL] < 0.9):
            return
        self._keys = [key for key in self._keys if key in self._book]
        if any(_is_echo(latest, self._book.latest(key)) for key in self._keys):
            return
        key = next((key for key in self._keys if self._continues(self._book.latest(key), latest)), None)
        if key and latest.time_s - self._book.latest(key).time_s < _REPORT_S:
            return
        recent = [each for each in self._recent if each.time_s > latest.time_s - _MEMORY_S]
        peers = [each for each in recent if _same_channel(each, latest)]
        case = (
            _by_network(peers, least_odds / 2 if key else least_odds)
            or _by_symbols(latest, peers, self._may_hold_uplink)
            or self._by_grid(latest, peers)
        )
        if not case:
            return
        votes, reason = case
        typical = sorted(votes, key=lambda each: each.bandwidth_hz)[len(votes) // 2]
        if (
            typical.bandwidth_hz < _NARROWEST_WHOLE_HZ
            and typical.snr_db > -_FAINT_DB
            and _hops(typical, recent)
        ):
            return
        center_hz, bandwidth_hz = (
            median(each.center_hz for each in votes),
            median(each.bandwidth_hz for each in votes),
        )
        evidence = (
            f"{len(votes)} OFDM bursts of {median(each.duration_s for each in votes) * 1e3:.2f} ms, "
            f"{bandwidth_hz / 1e6:.1f} MHz wide on one channel, {reason}"
        )
        sighting = sighting_of(LABEL, votes, center_hz, bandwidth_hz, evidence)
        key = key or self._key_of(sighting, votes, recent)
        self._book.report(key, replace(sighting, confidence=max(sighting.confidence, _LEAST_CONFIDENCE)))

    def _key_of(
        self, sighting: Sighting, votes: Sequence[Detection], recent: Sequence[Detection]
    ) -> Hashable:
        """A new one, unless the bursts together are on a known link's channel, or are its other lobe."""
        for key in self._keys:
            known = self._book.latest(key)
            theirs = [each for each in recent if _same_channel(each, known)]
            twins = sum(any(_coincide(vote, each) for each in theirs) for vote in votes)
            if self._continues(known, sighting) or 2 * twins > len(votes):
                return key
        self._keys.append(object())
        return self._keys[-1]

    def _by_grid(self, latest: Detection, peers: Sequence[Detection]) -> _Case | None:
        if (
            latest.time_s - self._searched_s < _SEARCH_S
            or len(peers) < _GRID_BURSTS
            or _belief(peers, "lte") > (0.4 if _is_in_band(latest) else _TRACE_OF_LTE)
        ):
            return None
        # The network needs no help with a strong burst, and a long one may be a step in the gain.
        if latest.snr_db > _FAINT_DB or latest.duration_s > _LONGEST_BURST_S:
            return None
        self._searched_s = latest.time_s
        if not (train := _frame_grid(peers)):
            return None
        return [each.detection for each in train.packets], f"on a {train.period_s * 1e3:.2f} ms grid"

    @staticmethod
    def _continues(known: Sighting, latest: Detection | Sighting) -> bool:
        """On or beside the same channel."""
        reach_hz = max(
            (known.bandwidth_hz + latest.bandwidth_hz) / 2, _FAINT_REACH_HZ if known.snr_db < _FAINT_DB else 0
        )
        return abs(known.center_hz - latest.center_hz) < reach_hz
