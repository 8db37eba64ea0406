# SPDX-License-Identifier: GPL-3.0-or-later
"""Hands each burst, in order of time, to the tracker that can judge it."""

from functools import partial

from dronewatch.events import Alert, Detection, Progress
from dronewatch.inference.card import ModelCard
from dronewatch.labels import DRONE_WAVEFORMS
from dronewatch.links.family import load_families
from dronewatch.tracking.hoppers import HopperTracker
from dronewatch.tracking.own import OwnLabelBook, OwnLabelTracker
from dronewatch.tracking.patterns import hop_patterns
from dronewatch.tracking.proofs import ProofTracker
from dronewatch.tracking.video import VideoTracker
from dronewatch.tracking.votes import VoteTracker

_CLIP_S = 0.05


class BurstTracker:
    def __init__(self, card: ModelCard) -> None:
        families = load_families()
        built_in = {*DRONE_WAVEFORMS, *families} - set(card.own_labels)
        own_labels = [label for label in card.drone_labels if label not in built_in]
        self._book = book = OwnLabelBook(own_labels)
        self._waiting: list[Detection] = []
        self._proofs = ProofTracker(book)
        self.hoppers = HopperTracker(
            book, hop_patterns(each for each in families.values() if each.label in card.drone_labels)
        )
        self._own = OwnLabelTracker(book, own_labels)
        self._video = (
            VideoTracker(book, self.hoppers.may_hold_uplink) if "dji_video" in card.drone_labels else None
        )
        # No source gives the timing of DJI's uplink, so it may keep no grid.
        uplink = VoteTracker(book, "dji_control", partial(self.hoppers.explains, "dji_control"))
        self._uplink = uplink if "dji_control" in card.drone_labels else None

    def add(self, detection: Detection) -> None:
        self._waiting.append(detection)

    def advance(self, progress: Progress) -> list[Alert]:
        self._book.listened(progress)
        self._judge_until(progress.time_s)
        self._book.expire(progress.time_s)
        self.hoppers.advance()
        return self._book.take()

    def finish(self) -> list[Alert]:
        self._judge_until(float("inf"))
        self._own.finish()
        if self._video and self._book.now_s < _CLIP_S:
            self._video.finish_clip()
        self._book.end_all()
        self.hoppers.advance()
        return self._book.take()

    def _judge_until(self, time_s: float) -> None:
        due = sorted(
            (each for each in self._waiting if each.time_s < time_s),
            key=lambda each: (each.time_s, each.center_hz),
        )
        self._waiting = [each for each in self._waiting if each.time_s >= time_s]
        for detection in due:
            self._book.judged = detection
            self._own.add(detection)
            for finding in detection.findings:
                self._proofs.add(detection, finding)
            if detection.findings:
                continue
            if self._video:
                self._video.add(detection)
            if self._uplink:
                self._uplink.add(detection)
            self.hoppers.add(detection)
        self._book.judged = None
