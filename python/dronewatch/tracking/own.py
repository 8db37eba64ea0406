# SPDX-License-Identifier: GPL-3.0-or-later
"""Alerts on the labels that a user trained: one alert each, whatever else its bursts look like."""

import math
from collections import Counter, deque
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

from dronewatch.events import Detection, Identity
from dronewatch.labels import BUILT_IN_SHARE, DRONE_WAVEFORMS
from dronewatch.tracking.book import AlertBook, Sighting
from dronewatch.tracking.votes import is_as_long, is_as_wide, spanning_sighting

_SURE = 0.8
_MEMORY_S = 3.0  # some links send less than twice a second
_MOST_BURSTS = 4000
_LEAST_VOTES = 5
_VOTES_TO_GO_ON = 2
_LEAST_SHARE_OF_PEERS = 0.4
_REPORT_S = 0.2
_RETRY_S = 0.01
_CLIP_S_PER_VOTE = 0.1
_LEAST_SHARE_OF_CLIP = 0.2
_LEAST_SHARE_OF_TRAIN = 0.3
_PROOF_BURSTS, _SHARE_TO_GO_ON = 20, 0.15


def _is_sure(detection: Detection, least: float = _SURE) -> bool:
    """Under a built-in family's name, only what the built-in network alone cannot reach."""
    return detection.confidence > (BUILT_IN_SHARE if detection.label in DRONE_WAVEFORMS else least)


def _conflict(one: Identity, other: Identity) -> bool:
    return any(one[key] != other[key] for key in {"serial", "address"} & one.keys() & other.keys())


class OwnLabelBook(AlertBook):
    """Folds another tracker's alert into a user's label once its bursts turn out to carry that label.

    That tracker goes on seeing its own sighting, so its misread bursts stay with it and raise no twin.
    `judged` is the burst that the trackers are looking at.
    """

    def __init__(self, labels: Collection[str]) -> None:
        super().__init__()
        self._labels = labels
        self._folded: dict[Hashable, tuple[str, Sighting]] = {}
        self._proof_labels: dict[Hashable, deque[str]] = {}
        self.judged: Detection | None = None

    def __contains__(self, key: Hashable) -> bool:
        return key in self._folded or super().__contains__(key)

    def latest(self, key: Hashable) -> Sighting:
        return self._folded[key][1] if key in self._folded else super().latest(key)

    def report(self, key: Hashable, sighting: Sighting) -> None:
        if key in self._labels:
            self._fold_same_channel()
        if self._labels and key not in self._labels and self.judged and self.judged.findings:
            label = self._owner_of_proof(key, self.judged)
        else:
            label = self._folded[key][0] if key in self._folded else self._owner(key, sighting)
        known = self.latest(label) if label in self else None
        if label is None or (known and _conflict(known.identity, sighting.identity)):
            self._folded.pop(key, None)
            super().report(key, sighting)
            return
        if key != label:
            if super().__contains__(key):
                if known:
                    super().end(key, sighting.time_s)
                else:
                    self.hand_over(key, label)
            self._folded[key] = (label, sighting)
            if hasattr(key, "trains") and known:  # votes describe it better than another family's grid
                sighting = replace(known, time_s=sighting.time_s, hold_s=sighting.hold_s)
        if known:
            hold_s = max(sighting.hold_s, known.time_s + known.hold_s - sighting.time_s)
            sighting = replace(sighting, hold_s=hold_s, identity=known.identity | sighting.identity)
        super().report(label, replace(sighting, label=label))

    def end(self, key: Hashable, time_s: float) -> None:
        if not self._folded.pop(key, None):
            super().end(key, time_s)

    def expire(self, time_s: float) -> None:
        super().expire(time_s)
        self._folded = {
            key: (label, sighting)
            for key, (label, sighting) in self._folded.items()
            if label in self and sighting.time_s + sighting.hold_s > time_s
        }
        self._proof_labels = {key: labels for key, labels in self._proof_labels.items() if key in self}

    def _fold_same_channel(self) -> None:
        """An alert on one channel is not renewed once its bursts get a user's label, so it is sought out."""
        if not (burst := self.judged) or burst.label not in self._labels:
            return
        for key, entry in list(self._entries.items()):
            other = entry.latest
            is_near = abs(other.center_hz - burst.center_hz) < burst.bandwidth_hz / 2
            if is_near and is_as_wide(other, burst) and key not in self._labels and not other.identity:
                self.report(key, other)

    def _owner_of_proof(self, key: Hashable, burst: Detection) -> str | None:
        """One misread burst must not pass a stranger's drone off as the user's for good."""
        labels = self._proof_labels.setdefault(key, deque(maxlen=_PROOF_BURSTS))
        labels.append(burst.label)
        if key in self._folded and labels.count(self._folded[key][0]) >= _SHARE_TO_GO_ON * len(labels):
            return self._folded[key][0]
        is_usual = labels.count(burst.label) >= _LEAST_SHARE_OF_PEERS * len(labels)
        return burst.label if is_usual and burst.label in self._labels else None

    def _owner(self, key: Hashable, sighting: Sighting) -> str | None:
        if not self._labels:
            return None
        if trains := getattr(key, "trains", None):
            bursts = [packet.detection for train in trains for packet in train.packets]
            votes = Counter(each.label for each in bursts if each.label in self._labels and _is_sure(each))
            label, count = max(votes.items(), key=lambda item: item[1], default=(None, 0))
            return label if count >= _LEAST_SHARE_OF_TRAIN * len(bursts) else None
        if sighting.label in self._labels:
            return sighting.label
        return self.judged.label if self.judged and self.judged.label in self._labels else None


class OwnLabelTracker:
    """Counts the bursts that the model gives to each of the user's labels, which is its key in the book."""

    def __init__(self, book: AlertBook, labels: Sequence[str]) -> None:
        self._book = book
        self._recent: deque[Detection] = deque(maxlen=_MOST_BURSTS if labels else 0)
        self._votes: dict[str, deque[Detection]] = {label: deque(maxlen=_LEAST_VOTES) for label in labels}
        self._next_s = dict.fromkeys(labels, -math.inf)

    def add(self, detection: Detection) -> None:
        self._recent.append(detection)
        label, since_s = detection.label, detection.time_s - _MEMORY_S
        if label not in self._votes or not _is_sure(detection):
            return
        self._votes[label].append(detection)
        least = _VOTES_TO_GO_ON if label in self._book else _LEAST_VOTES
        if (
            detection.time_s < self._next_s[label]
            or sum(v.time_s > since_s for v in self._votes[label]) < least
        ):
            return
        same_width = [each for each in self._recent if each.time_s > since_s and is_as_wide(each, detection)]
        same_shape = [each for each in same_width if is_as_long(each, detection)]
        same_length = [each for each in same_shape if abs(each.duration_s / detection.duration_s - 1) < 0.04]
        # A few look-alikes among many bursts of one shape are the network's mistakes.
        for peers, needed in ((same_shape, least), (same_length, least), (same_width, 2 * least)):
            votes = [each for each in peers if each.label == label and _is_sure(each)]
            if len(votes) >= max(needed, _LEAST_SHARE_OF_PEERS * len(peers)):
                self._book.report(label, spanning_sighting(label, votes, len(peers)))
                self._next_s[label] = detection.time_s + _REPORT_S
                return
        self._next_s[label] = detection.time_s + _RETRY_S

    def finish(self) -> None:
        """A short clip holds only a burst or two, so fewer votes will do. Strays beside them will not."""
        needed = max(math.ceil(self._book.now_s / _CLIP_S_PER_VOTE), 1)
        if needed >= _LEAST_VOTES:
            return
        votes = {
            label: [each for each in self._recent if each.label == label and _is_sure(each, 0.5)]
            for label in self._votes
        }
        airtimes_s = {label: sum(each.duration_s for each in bursts) for label, bursts in votes.items()}
        for label, bursts in votes.items():
            is_stray = airtimes_s[label] < _LEAST_SHARE_OF_CLIP * max(airtimes_s.values())
            if label in self._book or len(bursts) < needed or is_stray:
                continue
            longest = max(bursts, key=lambda each: each.duration_s)
            peers = [each for each in self._recent if is_as_wide(each, longest)]
            if airtimes_s[label] >= _LEAST_SHARE_OF_PEERS * sum(each.duration_s for each in peers):
                self._book.report(label, spanning_sighting(label, bursts, max(len(peers), len(bursts))))
