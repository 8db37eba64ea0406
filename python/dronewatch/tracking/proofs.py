# SPDX-License-Identifier: GPL-3.0-or-later
"""Alerts on physical proof: a sync sequence, a line rate or a checksum. One burst is enough."""

import itertools

from dronewatch.events import Detection, Finding, Identity
from dronewatch.tracking.book import AlertBook, Sighting

_HOLD_S = 10.0  # identities are broadcast seldom, and not always in the band that is heard
_VIDEO_HOLD_S = 1.5
_VIDEO_REACH_HZ = 14e6  # from one sound sideband to the other; channels are 19 MHz apart or more
_READABLE_DB = 3.0
_FADE_DB = 10.0
_IDENTIFYING = ("serial", "address")
_MOST_EMITTERS = 256  # a spoofer can invent any number of drones
_PRECEDENCE = ("wifi_drone", "remote_id", "dji_droneid")  # the later says more

_Key = tuple[str, int]


def _names(identity: Identity) -> set[tuple[str, object]]:
    return {(key, identity[key]) for key in _IDENTIFYING if key in identity}


class ProofTracker:
    """A drone that is heard by several means under one serial or address is one alert."""

    def __init__(self, book: AlertBook) -> None:
        self._book = book
        self._names: dict[_Key, set[tuple[str, object]]] = {}
        self._numbers = itertools.count()

    def add(self, detection: Detection, finding: Finding) -> None:
        self._names = {key: names for key, names in self._names.items() if key in self._book}
        names = _names(finding.identity)
        keys = [key for key, known in self._names.items() if known & names] or self._alike(detection, finding)
        if not keys and len(self._names) >= _MOST_EMITTERS:
            return
        key = keys[0] if keys else ("proof", next(self._numbers))
        earlier = [self._book.latest(each) for each in keys]
        for twin in keys[1:]:
            names |= self._names.pop(twin)
            self._book.end(twin, detection.time_s)
        self._names[key] = self._names.get(key, set()) | names

        claims: list[Finding | Sighting] = [finding, *earlier]
        best = max(
            claims,
            key=lambda claim: (
                _PRECEDENCE.index(claim.label) if claim.label in _PRECEDENCE else 0,
                bool(claim.identity),
                claim.confidence,
            ),
        )
        identity: Identity = {}
        for claim in reversed(claims):
            identity |= claim.identity
        hold_s = _VIDEO_HOLD_S if best.label == "analog_video" else _HOLD_S
        # Video is confirmed on its side lobes too, which should not move the alert.
        shown: Detection | Sighting = detection
        if best.label == "analog_video" and earlier and earlier[0].bandwidth_hz > 2 * detection.bandwidth_hz:
            shown = earlier[0]
        place = (detection.time_s, shown.center_hz, shown.bandwidth_hz, shown.snr_db)
        self._book.report(key, Sighting(best.label, best.confidence, *place, best.evidence, hold_s, identity))

    def _alike(self, detection: Detection, finding: Finding) -> list[_Key]:
        """With no name to go by on one side or the other, the open alert that this most likely continues."""
        is_named, distances_hz = bool(_names(finding.identity)), {}
        for key, names in self._names.items():
            known = self._book.latest(key)
            distance_hz = abs(known.center_hz - detection.center_hz)
            # A clear burst at quite another level is a second drone, which a known one must not hide.
            is_stranger = detection.snr_db > _READABLE_DB and abs(detection.snr_db - known.snr_db) > _FADE_DB
            reach_hz = max(_VIDEO_REACH_HZ, (known.bandwidth_hz + detection.bandwidth_hz) / 2)
            is_far = finding.label == "analog_video" and distance_hz > reach_hz
            if known.label == finding.label and not is_far and not (names and (is_named or is_stranger)):
                distances_hz[key] = distance_hz
        return sorted(distances_hz, key=distances_hz.__getitem__)[:1]
