# SPDX-License-Identifier: GPL-3.0-or-later
"""Alerts on control links: separates interleaved hoppers by their grids, and gives each one alert."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from dronewatch.events import Detection
from dronewatch.labels import UNKNOWN_LINK
from dronewatch.tracking.book import AlertBook, Sighting
from dronewatch.tracking.naming import Verdict, weigh
from dronewatch.tracking.packets import Packet
from dronewatch.tracking.patterns import ANY_HOPPER, Pattern
from dronewatch.tracking.trains import Train

_WIDEST_HZ = 9e6
_SHORTEST_S = 0.18e-3
_MEMORY_S = 3.0  # a narrow receiver may wait a second for three hops
_POOL_PACKETS = 400
_LIKE_PACKETS = 40
_SEARCHES_PER_S = 250
_SEARCH_BURST = 100
_REVIEW_S = 0.25
_SHORTEST_HOLD_S, _LONGEST_HOLD_S = 1.5, 6.0
_ECHO_DB = 14.0
_FADE_DB = 18.0


@dataclass(eq=False)
class _Link:
    """One transmitter with all the trains that it causes: its own, its aircraft's replies, its image."""

    verdict: Verdict
    trains: list[Train] = field(default_factory=list)
    reviewed_s: float = -math.inf

    @property
    def last_s(self) -> float:
        return max(train.last_s for train in self.trains)


def _belongs_with(new: Train, old: Train) -> bool:
    """Whether a new train is an old one's replies, image or leftovers, and no second transmitter."""
    shift_hz = max(new.pattern.reply_shift_hz, old.pattern.reply_shift_hz)
    reach_s = max(new.period_s, old.period_s)
    recent = [packet for packet in new.packets if packet.middle_s > old.members[0].packet.middle_s - reach_s][
        -12:
    ]
    answers = rivals = 0
    for packet in recent:
        near = [other for other in old.packets if abs(other.middle_s - packet.middle_s) < reach_s]
        if any(packet.shares_channel(other, shift) for other in near for shift in {0.0, shift_hz, -shift_hz}):
            answers += 1
        elif any(
            abs(other.middle_s - packet.middle_s) < other.duration_s / 2
            and abs(other.snr_db - packet.snr_db) < _ECHO_DB
            for other in near
        ):
            rivals += 1
    if answers > 0.5 * len(recent):
        return True
    ratio = reach_s / min(new.period_s, old.period_s)
    if abs(ratio - round(ratio)) > 0.004 * ratio or rivals > 0.15 * len(recent):
        return False
    if (
        shift_hz
        and abs(
            abs(median(p.center_hz for p in new.packets) - median(p.center_hz for p in old.packets))
            - shift_hz
        )
        < 0.5 * shift_hz
    ):
        return True
    short, long = sorted((new, old), key=lambda train: train.period_s)
    last = long.members[-1].packet
    edges_s = [last.middle_s + side * (last.duration_s - short.typical.duration_s) / 2 for side in (-1, 1)]
    return min(short.place(edge_s)[0] for edge_s in edges_s) < 1.5 * (last.slack_s + short.typical.slack_s)


class HopperTracker:
    def __init__(self, book: AlertBook, patterns: Sequence[Pattern]) -> None:
        self._book, self._patterns = book, patterns
        self._links: list[_Link] = []
        self._pool: deque[Packet] = deque(maxlen=_POOL_PACKETS)
        self._searches_left, self._searched_s = float(_SEARCH_BURST), 0.0
        self.best: dict[str, float] = {}  # the highest total that each label has reached, alert or not

    def explains(self, label: str) -> bool:
        return any(link.verdict.label == label for link in self._links)

    def add(self, detection: Detection) -> None:
        if detection.bandwidth_hz > _WIDEST_HZ or detection.duration_s < _SHORTEST_S:
            return
        packet = Packet.of(detection)
        for link in self._links:
            for train in link.trains:
                if train.extend(packet):
                    self._review(link, train, packet)
                    return
        if packet.background < 0.9:
            self._pool.append(packet)
            if packet.background < 0.6 and self._may_search(packet.middle_s):
                self._search(packet)

    def advance(self) -> None:
        self._links = [link for link in self._links if link in self._book]
        while self._pool and self._pool[0].middle_s < self._book.now_s - _MEMORY_S:
            self._pool.popleft()

    def _may_search(self, time_s: float) -> bool:
        earned = max(time_s - self._searched_s, 0) * _SEARCHES_PER_S
        self._searches_left, self._searched_s = min(self._searches_left + earned, _SEARCH_BURST), time_s
        if self._searches_left < 1:
            return False
        self._searches_left -= 1
        return True

    def _best_verdict(self, packets: Sequence[Packet]) -> Verdict | None:
        """The best name for a train that ends with `packets[0]`, or failing that `unknown_link`."""
        trains = (Train.find(pattern, packets) for pattern in self._patterns if pattern.fits(packets[0]))
        verdicts = [verdict for train in trains if train and train.surprise > 0 and (verdict := weigh(train))]
        for verdict in verdicts:
            self.best[verdict.label] = max(self.best.get(verdict.label, -math.inf), verdict.total)
        named = max(
            (each for each in verdicts if each.is_convincing), key=lambda each: each.total, default=None
        )
        free = Train.find(ANY_HOPPER, packets) if len(packets) >= 6 else None
        # A few packets of a long train may fit some family's grid by chance.
        if named and not (free and free.surprise > 2 * named.train.surprise + 10):
            return named
        unknown = weigh(free) if free and ANY_HOPPER.fits(packets[0]) else None
        return unknown if unknown and unknown.is_convincing else None

    def _search(self, anchor: Packet) -> None:
        packets = [anchor]
        for packet in reversed(self._pool):
            is_earlier = packet.middle_s < anchor.middle_s - anchor.duration_s / 2
            if is_earlier and abs(packet.snr_db - anchor.snr_db) < _FADE_DB and packet.is_like(anchor):
                packets.append(packet)
                if len(packets) > _LIKE_PACKETS:
                    break
        packets.sort(key=lambda packet: -packet.middle_s)
        if len(packets) < 3 or not (verdict := self._best_verdict(packets)):
            return
        used = {id(packet) for packet in verdict.train.packets}
        self._pool = deque((packet for packet in self._pool if id(packet) not in used), _POOL_PACKETS)
        link = self._link_for(verdict)
        link.trains = [train for train in link.trains if train.last_s > anchor.middle_s - _SHORTEST_HOLD_S][
            -5:
        ]
        link.trains.append(verdict.train)
        self._adopt(link, verdict)
        self._report(link, anchor)

    def _link_for(self, verdict: Verdict) -> _Link:
        train = verdict.train
        for link in self._links:
            if any(_belongs_with(train, old) for old in link.trains):
                return link
        for link in self._links:
            # The grid was lost in a fade or a retune, or the pilot changed mode.
            if link.verdict.label == verdict.label and link.last_s < train.members[
                0
            ].packet.middle_s - 2 * self._usual_gap_s(link):
                return link
        link = _Link(verdict)
        if verdict.label in self._book:  # the network's votes were quicker
            self._book.hand_over(verdict.label, link)
        self._links.append(link)
        return link

    def _adopt(self, link: _Link, verdict: Verdict) -> None:
        """A link is described by its strongest train, and renamed only on clearly better evidence."""
        known = link.verdict
        if verdict.label != known.label:
            is_better = verdict.score > known.score + (3 if known.label != UNKNOWN_LINK else 0)
        else:
            is_stale = known.train.last_s < verdict.train.last_s - _SHORTEST_HOLD_S / 2
            is_better = (
                is_stale
                or verdict.train is known.train
                or verdict.train.typical.snr_db > known.train.typical.snr_db + 3
            )
        if is_better:
            link.verdict = verdict

    def _review(self, link: _Link, train: Train, packet: Packet) -> None:
        """More packets may confirm the name, or show a better one."""
        wait_s = _REVIEW_S if train is link.verdict.train else 2 * _REVIEW_S
        if packet.middle_s - link.reviewed_s < wait_s:
            return
        verdict, rival = weigh(train), self._best_verdict(train.packets[::-1])
        if (
            rival
            and rival.train.pattern != train.pattern
            and (not verdict or rival.score > verdict.score + 3)
        ):
            rival.train.count = train.count
            link.trains[link.trains.index(train)] = rival.train
            if link.verdict.train is train:
                link.verdict = rival
            verdict = rival
        if verdict and (verdict.is_convincing or train is link.verdict.train):
            self._adopt(link, verdict)
        self._report(link, packet)

    @staticmethod
    def _usual_gap_s(link: _Link) -> float:
        train = link.verdict.train
        return train.span_s / (len(train.members) - 1) * train.pattern.packets_per_hop

    def _report(self, link: _Link, latest: Packet) -> None:
        verdict, packets = link.verdict, link.verdict.train.packets
        low_hz = min(packet.center_hz - packet.bandwidth_hz / 2 for packet in packets)
        high_hz = max(packet.center_hz + packet.bandwidth_hz / 2 for packet in packets)
        link.reviewed_s = latest.middle_s
        sighting = Sighting(
            verdict.label,
            verdict.confidence,
            latest.detection.time_s,
            (low_hz + high_hz) / 2,
            high_hz - low_hz,
            median(packet.snr_db for packet in packets),
            verdict.evidence,
            min(max(15 * self._usual_gap_s(link), _SHORTEST_HOLD_S), _LONGEST_HOLD_S),
        )
        self._book.report(link, sighting)
