# SPDX-License-Identifier: GPL-3.0-or-later
"""Alerts on control links: separates interleaved hoppers by their grids, and gives each one alert."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from statistics import median

from dronewatch.events import Detection
from dronewatch.labels import UNKNOWN_LINK
from dronewatch.tracking.book import AlertBook, Sighting
from dronewatch.tracking.kinship import is_leftover, is_same_link
from dronewatch.tracking.naming import Verdict, best_verdict, weigh, weigh_all
from dronewatch.tracking.packets import Packet
from dronewatch.tracking.patterns import Pattern
from dronewatch.tracking.shards import Shards
from dronewatch.tracking.trains import Train

_WIDEST_HZ = 9e6
_WIDE_UPLINK_HZ = 3.5e6
_SHORTEST_S = 0.18e-3
_MEMORY_S = 3.0  # a narrow receiver may wait a second for three hops
_POOL_PACKETS = 400
_LIKE_PACKETS = 40
_SHARD_BACKGROUND = 0.55
_FADE_DB = 18.0
_SEARCHES_PER_S = 250
_SEARCH_BURST = 100
_CROWDED_SURPRISE = 6.0  # the broken packets of known links line up by chance
_MOST_TRAINS = 8
_MATURE_PACKETS = 8  # taken after a train was found, which a chance grid does not manage
_SILENT_GAPS = 6
_MOST_KINSHIP = 2
_REVIEW_S = 0.25
_RENAMING_MARGIN = 3.0
_SHORTEST_HOLD_S, _LONGEST_HOLD_S = 1.5, 6.0


@dataclass(eq=False)
class _Link:
    """One transmitter with all the trains that it causes: its own, its aircraft's replies, its image."""

    verdict: Verdict
    trains: list[Train]
    kin: list[Train] = field(default_factory=list)  # those of the trains that have proved to be its own
    reviewed_s: float = -math.inf

    @property
    def hold_s(self) -> float:
        return min(max(15 * self.verdict.train.usual_gap_s, _SHORTEST_HOLD_S), _LONGEST_HOLD_S)

    def adopt(self, verdict: Verdict) -> None:
        """A link is described by its strongest live train, and renamed only on clearly better evidence."""
        known = self.verdict
        if verdict.label != known.label:
            is_better = verdict.score > known.score + (_RENAMING_MARGIN if known.label != UNKNOWN_LINK else 0)
        else:
            is_stale = known.train.last_s < verdict.train.last_s - 8 * known.train.usual_gap_s
            is_stronger = verdict.train.typical.snr_db > known.train.typical.snr_db + 3
            is_better = is_stale or is_stronger or verdict.train is known.train
        if is_better:
            self.verdict = verdict


class HopperTracker:
    """A new train of a family that is already there joins that link, until it proves to be a second one."""

    def __init__(self, book: AlertBook, patterns: Sequence[Pattern]) -> None:
        self._book, self._patterns = book, patterns
        self._look_alikes = [pattern for pattern in patterns if pattern.label == "spektrum"]
        self._links: list[_Link] = []
        self._pool: deque[Packet] = deque(maxlen=_POOL_PACKETS)
        self._shards = Shards()
        self._searches_left, self._searched_s = float(_SEARCH_BURST), 0.0
        self.best: dict[str, float] = {}  # the best score that each label has reached, alert or not

    def explains(self, label: str) -> bool:
        return any(link.verdict.label == label for link in self._links)

    def may_hold_uplink(self, burst: Detection) -> bool:
        """Whether a known DJI uplink, wide enough to lend the box its OFDM symbols, was on at the time."""
        middle_s = burst.time_s + burst.duration_s / 2
        return any(
            train.typical.bandwidth_hz > _WIDE_UPLINK_HZ
            and train.place(middle_s)[0] < (burst.duration_s + train.typical.duration_s) / 2
            for link in self._links
            if link.verdict.label == "dji_control"
            for train in link.trains
        )

    def add(self, detection: Detection) -> None:
        self._shards.note(detection)
        if detection.bandwidth_hz > _WIDEST_HZ or detection.duration_s < _SHORTEST_S:
            return
        packet = Packet.of(detection)
        if packet.background < _SHARD_BACKGROUND and self._shards.may_be_one(detection):
            packet = replace(packet, background=_SHARD_BACKGROUND)
        bids = ((train.misfit(packet), link, train) for link in self._links for train in link.trains)
        if (best := min(bids, key=itemgetter(0), default=None)) and best[0] < math.inf:
            _, link, train = best
            train.extend(packet)
            self._review(link, train, packet)
            return
        is_likely = packet.background < 0.8
        if not (packet.background < 0.9 or self._may_pass_for_bluetooth(packet)):
            return
        if not any(is_leftover(packet, train) for link in self._links for train in link.trains):
            self._pool.append(packet)
            if self._may_search(packet.middle_s, reserve=0 if is_likely else _SEARCH_BURST * 0.9):
                self._search(packet)

    def _may_pass_for_bluetooth(self, packet: Packet) -> bool:
        """Spektrum's GFSK has Bluetooth's rate and width, so that only its grid may give it away."""
        return packet.detection.label == "bluetooth" and any(each.fits(packet) for each in self._look_alikes)

    def advance(self) -> None:
        self._links = [link for link in self._links if link in self._book]
        while self._pool and self._pool[0].middle_s < self._book.now_s - _MEMORY_S:
            self._pool.popleft()

    def _may_search(self, time_s: float, reserve: float) -> bool:
        earned = max(time_s - self._searched_s, 0) * _SEARCHES_PER_S
        self._searches_left = min(self._searches_left + earned, _SEARCH_BURST)
        self._searched_s = max(self._searched_s, time_s)
        if self._searches_left < 1 + reserve:
            return False
        self._searches_left -= 1
        return True

    def _search(self, anchor: Packet) -> None:
        packets = [anchor]
        before_s = anchor.middle_s - anchor.duration_s / 2
        for packet in reversed(self._pool):
            if (
                packet.is_like(anchor)
                and packet.middle_s < before_s
                and abs(packet.snr_db - anchor.snr_db) < _FADE_DB
            ):
                packets.append(packet)
                if len(packets) > _LIKE_PACKETS:
                    break
        if len(packets) < 3:
            return
        packets.sort(key=lambda packet: -packet.middle_s)
        verdicts = weigh_all(packets, self._patterns)
        for each in verdicts:
            self.best[each.label] = max(self.best.get(each.label, -math.inf), each.capped_total)
        verdict = best_verdict(packets, verdicts)
        if verdict and (not self._links or verdict.train.surprise >= _CROWDED_SURPRISE):
            used = {id(packet) for packet in verdict.train.packets}
            self._pool = deque((packet for packet in self._pool if id(packet) not in used), _POOL_PACKETS)
            self._report(self._link_for(verdict), anchor)

    def _link_for(self, verdict: Verdict) -> _Link:
        train = verdict.train
        kin = [link for link in self._links if any(is_same_link(train, old) for old in link.trains)]
        namesakes = [link for link in self._links if link.verdict.label == verdict.label]
        if not kin and not namesakes:
            return self._open(verdict)
        link = kin[0] if kin else min(namesakes, key=lambda link: link.verdict.train.last_s)
        others = sorted(
            (each for each in link.trains if each is not link.verdict.train), key=lambda each: -each.last_s
        )
        live = [each for each in others[: _MOST_TRAINS - 2] if each.last_s > train.last_s - link.hold_s]
        link.trains = [link.verdict.train, *live, train]
        if verdict.label != link.verdict.label:
            link.adopt(verdict)
        return link

    def _open(self, verdict: Verdict) -> _Link:
        link = _Link(verdict, [verdict.train])
        if verdict.label in self._book:  # the network's votes were quicker
            self._book.hand_over(verdict.label, link)
        self._links.append(link)
        return link

    def _review(self, link: _Link, train: Train, packet: Packet) -> None:
        """More packets may confirm the name, show a better one, or prove a second transmitter."""
        is_main = train is link.verdict.train
        is_other_mode = abs(train.period_s / link.verdict.train.period_s - 1) > 0.05
        if not is_main and train.taken % (_MATURE_PACKETS // 2 if is_other_mode else _MATURE_PACKETS) == 0:
            verdict = self._reweigh(link, train)
            if verdict and verdict.is_convincing:
                self._report(self._home_of(link, verdict), packet)
        elif packet.middle_s - link.reviewed_s >= (_REVIEW_S if is_main else 2 * _REVIEW_S):
            if is_main and (verdict := self._reweigh(link, train)):
                link.verdict = verdict
            self._report(link, packet)

    def _reweigh(self, link: _Link, train: Train) -> Verdict | None:
        """The train under its own pattern, or under a clearly better one, which then takes its place."""
        packets = train.packets[::-1]
        own, rival = weigh(train), best_verdict(packets, weigh_all(packets, self._patterns))
        if own and rival and rival.train.pattern == train.pattern:
            train.surprise = max(train.surprise, rival.train.surprise)
        if not rival or rival.train.pattern == train.pattern or len(rival.train.members) < 0.7 * len(packets):
            return own
        least_score = (
            own.score + (_RENAMING_MARGIN if own.label != UNKNOWN_LINK else 0) if own else _RENAMING_MARGIN
        )
        if rival.score < least_score:
            return own
        rival.train.count, rival.train.taken = train.count, train.taken
        link.trains[link.trains.index(train)] = rival.train
        return rival

    def _home_of(self, link: _Link, verdict: Verdict) -> _Link:
        """Moves a mature train to the link that it belongs to, which may be a new one."""
        train = verdict.train
        since_s = train.members[-min(_MATURE_PACKETS, len(train.members))].packet.middle_s
        # The link's other trains may be strangers on trial too.
        trusted = [(link, old) for old in link.trains if old is link.verdict.train or old in link.kin]
        trusted += [
            (each, old) for each in self._links if each is not link for old in (each.verdict.train, *each.kin)
        ]
        live = (
            (each, old)
            for each, old in trusted
            if old is not train and old.last_s > since_s - each.hold_s / 4
        )
        home = next((each for each, old in live if is_same_link(train, old)), None)
        train.kinship = min(train.kinship + 1, _MOST_KINSHIP) if home else train.kinship - 1
        if home is None and train in link.kin and train.kinship >= -_MOST_KINSHIP:
            home = link
        main = link.verdict.train
        if (
            home is None
            and sum(each.middle_s > train.members[0].packet.middle_s for each in main.packets) < 3
        ):
            if train.last_s - main.last_s < _SILENT_GAPS * main.usual_gap_s:
                return link  # a slow link may only be out of the band
            home = link  # it has fallen silent: a fade, a retune, or a change of mode
            train.kinship = 0
        if home is not link:
            link.trains.remove(train)
            link.kin = [each for each in link.kin if each is not train]
            if home is None:
                return self._open(verdict)
            home.trains.append(train)
        home.kin = [each for each in home.trains if each in (*home.kin, train, home.verdict.train)]
        home.adopt(verdict)
        return home

    def _report(self, link: _Link, latest: Packet) -> None:
        verdict, packets = link.verdict, link.verdict.train.packets
        low_hz = min(packet.center_hz - packet.bandwidth_hz / 2 for packet in packets)
        high_hz = max(packet.center_hz + packet.bandwidth_hz / 2 for packet in packets)
        place = (
            latest.detection.time_s,
            (low_hz + high_hz) / 2,
            high_hz - low_hz,
            median(each.snr_db for each in packets),
        )
        link.reviewed_s = latest.middle_s
        self._book.report(
            link, Sighting(verdict.label, verdict.confidence, *place, verdict.evidence, link.hold_s)
        )
