# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads the Wi-Fi frames that may name a drone. Nothing about any other device is kept or passed on."""

import hashlib
import os
from collections.abc import Iterator, Sequence

from dronewatch.dsp.burst import BasebandReader, Burst
from dronewatch.events import Finding
from dronewatch.links.budget import Budget, burst_kind, likely_centers, strongest_first
from dronewatch.links.wifi import frames
from dronewatch.links.wifi.identify import identify
from dronewatch.links.wifi.ofdm_format import WIDTH_HZ
from dronewatch.links.wifi.rhythm import BeaconRhythm
from dronewatch.links.wifi.scanner import Scan, Sighting, read_whole
from dronewatch.links.wifi.vendors import Vendors

_EDGE_S = 45e-6  # how far off a box's start may be
_SAME_PACKET_S = 2e-6
_STRETCH_S = 2e-3
_MOST_CONSIDERED = 16  # in a window, when work is short
_DRONE_QUIET_S, _STRANGER_QUIET_S = 0.2, 10.0
_MOST_REMEMBERED = 4096


class WifiCheck:
    """Likely beacons, the starts of other bursts, the rest of those, and whole frames each have a budget."""

    def __init__(self, vendors: Vendors) -> None:
        self._vendors = vendors
        self._beacons, self._starts, self._rests, self._frames = self.budgets = tuple(
            map(Budget, (0.02, 0.015, 0.01, 0.015))
        )
        self._rhythm = BeaconRhythm()
        self._salt = os.urandom(16)
        self._read_at: dict[
            bytes, tuple[float, float]
        ] = {}  # salted hash: when read, and for how long to skip

    def examine(self, bursts: Sequence[Burst], reader: BasebandReader) -> Iterator[tuple[int, Finding]]:
        best: dict[tuple[int, object], Finding] = {}
        found_s: list[float] = []
        for index, sighting in self._sightings(bursts, reader):
            if any(abs(sighting.time_s - other_s) < _SAME_PACKET_S for other_s in found_s):
                continue
            if finding := self._read(sighting, reader):
                found_s.append(sighting.time_s)
                for budget in (self._beacons, self._starts):
                    budget.favour(burst_kind(bursts[index], sighting.center_hz))
                key = index, finding.identity["address"]
                if key not in best or finding.confidence >= best[key].confidence:
                    best[key] = finding
        for (index, _), finding in best.items():
            yield index, finding

    def _sightings(self, bursts: Sequence[Burst], reader: BasebandReader) -> Iterator[tuple[int, Sighting]]:
        beacons = self._rhythm.beacons(bursts)
        others = [
            index for index, burst in enumerate(bursts) if burst.bandwidth_hz > 5e6 and index not in beacons
        ]
        rests: list[tuple[int, Scan]] = []
        for budget, indices in ((self._beacons, beacons), (self._starts, others)):
            for index in strongest_first(bursts, budget.sample(indices, _MOST_CONSIDERED)):
                burst = bursts[index]
                for center_hz in likely_centers(burst, WIDTH_HZ, 11e6, reader):
                    scan = Scan(reader, burst.time_s - _EDGE_S, burst.time_s + burst.duration_s, center_hz)
                    if budget.grant(burst_kind(burst, center_hz)):
                        yield from ((index, sighting) for sighting in _follow(scan, budget))
                    elif burst.duration_s < _STRETCH_S:
                        continue
                    rests += [(index, stretch) for stretch in scan.stretches(_STRETCH_S)]
        for index, scan in self._rests.sample(rests, _MOST_CONSIDERED):
            if self._rests.grant(burst_kind(bursts[index], scan.center_hz)):
                while not scan.finished:
                    yield from ((index, sighting) for sighting in scan.step(self._rests))

    def _read(self, sighting: Sighting, reader: BasebandReader) -> Finding | None:
        addresses = frames.transmitting_addresses(sighting.head)
        announces = bool(addresses) and sighting.head[0] in frames.ANNOUNCEMENTS
        if self._frames.exhausted or not (announces or any(map(self._vendors.maker, addresses))):
            return None
        # A beacon of another length may say something new.
        subject = b"".join(addresses) + (sighting.length * announces).to_bytes(4, "little")
        key = hashlib.blake2b(subject, key=self._salt, digest_size=8).digest()
        read_s, quiet_s = self._read_at.get(key, (0.0, 0.0))
        if abs(sighting.time_s - read_s) < quiet_s and not self._frames.plentiful:
            return None
        frame = frames.parse_frame(read_whole(reader, self._frames, sighting))
        if frame is None:
            return None
        finding = identify(frame, self._vendors)
        self._read_at.pop(key, None)
        self._read_at[key] = sighting.time_s, _DRONE_QUIET_S if finding else _STRANGER_QUIET_S
        if len(self._read_at) > _MOST_REMEMBERED:
            del self._read_at[next(iter(self._read_at))]
        return finding


def _follow(scan: Scan, budget: Budget) -> Iterator[Sighting]:
    """The packets that follow each other from the scan's start."""
    while True:
        sightings = scan.step(budget)
        yield from sightings
        if scan.finished or not sightings or not budget.plentiful:
            return
