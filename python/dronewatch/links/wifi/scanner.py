# SPDX-License-Identifier: GPL-3.0-or-later
"""Steps from packet to packet through a stretch of Wi-Fi, reading only the start of each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.dsp.burst import BasebandReader
from dronewatch.links.budget import Budget
from dronewatch.links.wifi import dsss_receiver, ofdm_receiver
from dronewatch.links.wifi.frames import HEAD_BYTES
from dronewatch.links.wifi.ofdm_format import RATE_HZ

_PROBE_S = 201.5e-6  # with the reader's guards, a power of two of samples
_DSSS_PROBE_S = 610e-6  # a preamble that starts late in a probe, and a frame's head
_OVERLAP_S = 28e-6  # a preamble and its SIGNAL field
_LEAD_S = 3e-6
_MOST_OFFSET_HZ = 1.3e6  # beyond this, carriers at one edge are missing from the samples
_LONGEST_FRAME_S = 8e-3
_PROBE_COST_S, _PACKET_COST_S, _DSSS_COST_PER_S, _BYTE_COST_S = 70e-6, 90e-6, 0.4, 1.5e-6


@dataclass(frozen=True, slots=True)
class Sighting:
    """A packet on the air. `head` is the start of its frame: unchecked, and good only for choosing."""

    time_s: float
    duration_s: float
    center_hz: float
    is_dsss: bool
    length: int
    head: bytes


class Scan:
    """A place in time and frequency from which to go on looking."""

    def __init__(self, reader: BasebandReader, time_s: float, end_s: float, center_hz: float) -> None:
        self._reader = reader
        self.time_s, self.end_s, self.center_hz = time_s, end_s, center_hz

    @property
    def finished(self) -> bool:
        return self.end_s - self.time_s < _OVERLAP_S

    def stretches(self, length_s: float) -> list["Scan"]:
        """What is left to scan, in parts that overlap by a preamble."""
        return [
            Scan(self._reader, time_s, min(time_s + length_s + _OVERLAP_S, self.end_s), self.center_hz)
            for time_s in np.arange(self.time_s, self.end_s - _OVERLAP_S, length_s).tolist()
        ]

    def step(self, budget: Budget) -> list[Sighting]:
        """The packets in the next probe. Moves on to the end of the probe or of its last packet."""
        start_s = self.time_s
        budget.spend(_PROBE_COST_S)
        samples = _read(self._reader, budget, start_s, _PROBE_S, self.center_hz)
        self.time_s += _PROBE_S - _OVERLAP_S
        sightings = list(self._ofdm_packets(samples, start_s, budget)) or self._dsss_packets(
            samples, start_s, budget
        )
        if sightings:
            self.time_s = max(self.time_s, sightings[-1].time_s + sightings[-1].duration_s - _LEAD_S)
        return sightings

    def _ofdm_packets(self, samples: Samples, start_s: float, budget: Budget) -> Iterator[Sighting]:
        first, tuned_hz = 0, self.center_hz
        while header := ofdm_receiver.next_header(samples, first):
            budget.spend(_PACKET_COST_S)
            time_s, center_hz = start_s + header.start / RATE_HZ, tuned_hz + header.offset_hz
            first = header.end() - round(_LEAD_S * RATE_HZ)
            duration_s = (header.end() - header.start) / RATE_HZ
            if abs(header.offset_hz) > _MOST_OFFSET_HZ or header.end(HEAD_BYTES) > len(samples):
                self.center_hz = center_hz
                head = _read_ofdm(self._reader, budget, time_s, 60e-6, center_hz, HEAD_BYTES)
            else:
                head = ofdm_receiver.read_frame(samples, header, HEAD_BYTES)
            yield Sighting(time_s, duration_s, center_hz, False, header.length, head)

    def _dsss_packets(self, samples: Samples, start_s: float, budget: Budget) -> list[Sighting]:
        if dsss_receiver.carrier_offset_hz(samples) is None:
            return []
        packet = _read_dsss(self._reader, budget, start_s, _DSSS_PROBE_S, self.center_hz)
        if packet is None:
            return []
        time_s, duration_s = start_s + packet.start / RATE_HZ, (packet.end - packet.start) / RATE_HZ
        center_hz = self.center_hz + packet.offset_hz
        return [Sighting(time_s, duration_s, center_hz, True, packet.length, packet.content[:HEAD_BYTES])]


def read_whole(reader: BasebandReader, budget: Budget, sighting: Sighting) -> bytes:
    """The frame, with its checksum still to be checked. Empty if it cannot be read."""
    if sighting.duration_s > _LONGEST_FRAME_S:
        return b""
    if sighting.is_dsss:
        packet = _read_dsss(reader, budget, sighting.time_s, sighting.duration_s + 5e-6, sighting.center_hz)
        return packet.content if packet else b""
    budget.spend(_BYTE_COST_S * sighting.length + sighting.duration_s)
    return _read_ofdm(reader, budget, sighting.time_s, sighting.duration_s, sighting.center_hz, None)


def _read(
    reader: BasebandReader, budget: Budget, time_s: float, duration_s: float, center_hz: float
) -> Samples:
    samples = budget.read(reader, time_s, duration_s, center_hz, RATE_HZ)
    return samples * (1 / max(np.abs(samples.view(np.float32)).max(), np.float32(1e-30)))


def _read_ofdm(
    reader: BasebandReader,
    budget: Budget,
    time_s: float,
    duration_s: float,
    center_hz: float,
    byte_count: int | None,
) -> bytes:
    budget.spend(_PACKET_COST_S)
    samples = _read(reader, budget, time_s - _LEAD_S, duration_s + 3 * _LEAD_S, center_hz)
    header = ofdm_receiver.next_header(samples)
    return ofdm_receiver.read_frame(samples, header, byte_count) if header else b""


def _read_dsss(
    reader: BasebandReader, budget: Budget, time_s: float, duration_s: float, center_hz: float
) -> dsss_receiver.Packet | None:
    budget.spend(4 * _PACKET_COST_S + _DSSS_COST_PER_S * duration_s)
    return dsss_receiver.first_packet(_read(reader, budget, time_s, duration_s, center_hz))
