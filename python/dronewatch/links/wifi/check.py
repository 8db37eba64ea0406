# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads the Wi-Fi frames that may name a drone. Nothing about any other device leaves this file."""

import hashlib
import os
from collections.abc import Iterator, Sequence

import numpy as np

from dronewatch.dsp.burst import BasebandReader, Burst
from dronewatch.events import Finding, Identity
from dronewatch.links.budget import Budget, burst_kind, centers_within, overhanging_center
from dronewatch.links.fields import air_text
from dronewatch.links.wifi import frames, remote_id
from dronewatch.links.wifi.ofdm_format import WIDTH_HZ
from dronewatch.links.wifi.scanner import Scan, Sighting, read_whole
from dronewatch.links.wifi.vendors import Vendors

_EDGE_S = 45e-6  # how far off a box's start may be
_STRETCH_S = 2e-3
_LONGEST_CHAIN = 8
_DRONE_QUIET_S, _STRANGER_QUIET_S = 0.2, 10.0
_MOST_REMEMBERED = 4096
_PREFIX_CONFIDENCE, _SSID_CONFIDENCE, _BOTH_CONFIDENCE = 0.6, 0.9, 0.98


class WifiCheck:
    """Follows packets from the start of each burst, and searches the rest of it as far as a budget allows."""

    def __init__(self, vendors: Vendors) -> None:
        self._vendors = vendors
        self._starts, self._rests, self._frames = self.budgets = Budget(0.025), Budget(0.015), Budget(0.015)
        self._rng = np.random.default_rng(0)
        self._salt = os.urandom(16)
        self._read_at: dict[
            bytes, tuple[float, float]
        ] = {}  # salted hash: when read, and for how long to skip

    def examine(self, bursts: Sequence[Burst], reader: BasebandReader) -> Iterator[tuple[int, Finding]]:
        best: dict[tuple[int, object], Finding] = {}
        for index, sighting, budget, kind in self._sightings(bursts, reader):
            finding = self._read(sighting, reader)
            if finding:
                budget.favour(kind)
                key = index, finding.identity["address"]
                if key not in best or finding.confidence >= best[key].confidence:
                    best[key] = finding
        for (index, _), finding in best.items():
            yield index, finding

    def _sightings(
        self, bursts: Sequence[Burst], reader: BasebandReader
    ) -> Iterator[tuple[int, Sighting, Budget, tuple[int, ...]]]:
        starts = [
            (index, center_hz) for index, burst in enumerate(bursts) for center_hz in _centers(burst, reader)
        ]
        rests: list[tuple[int, tuple[int, ...], float, float, float]] = []
        # Shuffled, since a beacon's period can keep step with the windows.
        self._rng.shuffle(starts)
        for index, center_hz in starts:
            burst = bursts[index]
            kind = burst_kind(burst, center_hz)
            if not self._starts.grant(kind):
                if burst.duration_s > _STRETCH_S:
                    rests.append((index, kind, burst.time_s, burst.time_s + burst.duration_s, center_hz))
                continue
            scan = Scan(reader, burst.time_s - _EDGE_S, burst.time_s + burst.duration_s, center_hz)
            for _ in range(_LONGEST_CHAIN):
                sightings = scan.step(self._starts)
                yield from ((index, sighting, self._starts, kind) for sighting in sightings)
                if scan.finished or not sightings:
                    break
            if not scan.finished:
                rests.append((index, kind, scan.time_s, scan.end_s, scan.center_hz))

        stretches = [
            (index, kind, time_s, min(time_s + _STRETCH_S + _EDGE_S, end_s), center_hz)
            for index, kind, start_s, end_s, center_hz in rests
            for time_s in np.arange(start_s, end_s, _STRETCH_S).tolist()
        ]
        self._rng.shuffle(stretches)
        for index, kind, time_s, end_s, center_hz in stretches:
            if self._rests.grant(kind):
                scan = Scan(reader, time_s, end_s, center_hz)
                while not scan.finished:
                    yield from ((index, sighting, self._rests, kind) for sighting in scan.step(self._rests))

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


def _centers(burst: Burst, reader: BasebandReader) -> list[float]:
    if burst.bandwidth_hz < 5e6 or burst.duration_s < 15e-6:
        return []
    overhanging_hz = overhanging_center(burst, WIDTH_HZ, reader)
    return centers_within(burst, WIDTH_HZ, 11e6) if overhanging_hz is None else [overhanging_hz]


def identify(frame: frames.Frame, vendors: Vendors) -> Finding | None:
    """What a frame tells of a drone, if anything."""
    address = next(filter(vendors.maker, frame.addresses), frame.addresses[0])
    maker = vendors.maker(address)
    ssid = next(
        (air_text(content) for number, content in frame.elements if number == frames.SSID_ELEMENT), ""
    )
    product = vendors.product(ssid, maker)
    identity: Identity = {"address": address.hex(":")}
    known = {"ssid": ssid, "vendor": product.vendor if product else maker, "model": product and product.model}
    identity |= {key: value for key, value in known.items() if value}

    broadcasts = [
        remote_id.parse_element(content)
        for number, content in frame.elements
        if number == frames.VENDOR_ELEMENT
    ]
    if any(broadcast is not None for broadcast in broadcasts):
        for broadcast in filter(None, broadcasts):
            identity |= broadcast
        return Finding("remote_id", 1.0, f"Remote ID in a Wi-Fi {frame.name} with a valid checksum", identity)
    if product and product.vendor == maker:
        evidence = f"a Wi-Fi {frame.name} with a drone's network name and its maker's address prefix"
        return Finding("wifi_drone", _BOTH_CONFIDENCE, evidence, identity)
    if product:
        return Finding(
            "wifi_drone", _SSID_CONFIDENCE, f"a Wi-Fi {frame.name} with a drone's network name", identity
        )
    if maker:
        evidence = f"a Wi-Fi {frame.name} with an address prefix of {maker}, which also makes other devices"
        return Finding("wifi_drone", _PREFIX_CONFIDENCE, evidence, identity)
    return None
