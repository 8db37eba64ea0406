# SPDX-License-Identifier: GPL-3.0-or-later
"""Wi-Fi networks, drones that fly by Wi-Fi, and Remote ID beacons."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from dronewatch.links.wifi import frames, ofdm_format
from dronewatch.links.wifi.frames import BEACON_PERIOD_S
from dronewatch.links.wifi.remote_id import build_element
from dronewatch.sim.draws import Position, drone_and_pilot, log_uniform, pick_mode
from dronewatch.sim.transmission import Band, Transmission
from dronewatch.sim.wifi_phy import Packet, dsss_packet, he_packet, ht_packet, legacy_packet

MODES = ("b", "g", "n20", "n40", "ax20", "ax40", "generator")
_MODE_ODDS = (0.12, 0.2, 0.24, 0.1, 0.12, 0.07, 0.15)
CHANNELS_HZ = 1e6 * np.r_[2412:2473:5, 5180:5321:20, 5500:5721:20, 5745:5886:20]
_SLOT_S, _SIFS_S = 9e-6, 16e-6
_DSSS_SLOT_S, _DSSS_SIFS_S = 20e-6, 10e-6
_POOL_SIZE = 8

Exchange = list[tuple[Packet, float]]  # packets a SIFS apart, each with its gain in dB


@dataclass(frozen=True, slots=True)
class _Network:
    center_hz: float
    beacon: Packet
    beacon_offset_hz: float
    exchanges: list[Exchange]
    slot_s: float
    sifs_s: float


def wifi_network(
    rng: np.random.Generator,
    band: Band,
    duty: float | None = None,
    mode: str | None = None,
    *,
    center_hz: float | None = None,
) -> Iterator[Transmission]:
    """An access point and its stations, on the air for about `duty` of the time, or as much as Wi-Fi can be.

    The mode "generator" is a test instrument's: packets microseconds apart, whatever the duty.
    """
    center_hz = _channel(rng, band) if center_hz is None else center_hz
    if mode is None:
        odds = np.array(_MODE_ODDS) * [name != "b" or _has_dsss(center_hz) for name in MODES]
        odds *= [name != "generator" or duty is None for name in MODES]
        mode = str(rng.choice(MODES, p=odds / odds.sum()))
    address = _local_address(rng)
    if pick_mode(rng, MODES, mode) == "generator":
        return _back_to_back(rng, center_hz, address)
    network = _network(rng, center_hz, mode, address, f"net-{rng.bytes(3).hex()}")
    return _traffic(rng, network, "wifi", rng.uniform(0.12, 1) ** 2 if duty is None else duty)


def wifi_drone(
    rng: np.random.Generator,
    band: Band,
    duty: float | None = None,
    mode: str | None = None,
    *,
    center_hz: float | None = None,
    address: str | None = None,
    ssid: str | None = None,
) -> Iterator[Transmission]:
    """A drone that is an access point and streams video to its pilot: by default a Parrot Bebop 2."""
    center_hz = _channel(rng, band) if center_hz is None else center_hz
    sender = _address(address or "a0:14:3d:" + rng.bytes(3).hex(":"))
    ssid = f"Bebop2-{rng.integers(10**6):06d}" if ssid is None else ssid
    network = _network(
        rng, center_hz, pick_mode(rng, MODES[:-1] if mode else ("g", "n20"), mode), sender, ssid
    )
    return _traffic(rng, network, "wifi_drone", rng.uniform(0.05, 0.3) if duty is None else duty)


def remote_id(
    rng: np.random.Generator,
    band: Band,
    *,
    center_hz: float | None = None,
    serial: str | None = None,
    address: str | None = None,
    position: Position | None = None,
    megabits: int | None = None,
    period_s: float = BEACON_PERIOD_S,
    first_s: float | None = None,
) -> Iterator[Transmission]:
    """Remote ID beacons, at 1 Mb/s DSSS or a legacy OFDM rate."""
    center_hz = _channel(rng, band) if center_hz is None else center_hz
    serial = serial or f"SIM1F{rng.integers(10**15):015d}"
    sender = _address(address) if address else _local_address(rng)
    position, pilot_position = drone_and_pilot(rng, position)
    megabits = megabits or (1 if _has_dsss(center_hz) and rng.random() < 0.5 else 6)
    first_s = rng.uniform(0, period_s) if first_s is None else first_s
    height_m = rng.uniform(10, 120)
    for number in count():
        content = build_element(number, serial, position, pilot_position, height_m, "SIM-OP-0001")
        frame = frames.build_beacon(
            sender, b"RID-" + serial.encode(), frames.element(frames.VENDOR_ELEMENT, content)
        )
        yield send(packet_at(rng, frame, megabits), "remote_id", first_s + number * period_s, center_hz)


def packet_at(rng: np.random.Generator, frame: bytes, megabits: float, channels: int = 1) -> Packet:
    """The frame in 802.11b or legacy OFDM, whichever has that rate."""
    if megabits in ofdm_format.RATES:
        return legacy_packet(frame, int(megabits), int(rng.integers(1, 128)), channels)
    return dsss_packet(frame, megabits, rng.uniform(0, 0.3))


def send(packet: Packet, label: str, start_s: float, center_hz: float, gain_db: float = 0.0) -> Transmission:
    return Transmission(
        label, start_s, packet.duration_s, center_hz, packet.bandwidth_hz, packet.modulate, gain_db
    )


def _channel(rng: np.random.Generator, band: Band) -> float:
    """A channel that the band holds whole, or else the nearest; the band's centre if that is out of reach."""
    distance_hz = abs(CHANNELS_HZ - band.center_hz)
    if distance_hz.min() > band.width_hz / 2 + 5e6:
        return band.center_hz
    return float(rng.choice(CHANNELS_HZ[distance_hz <= max(band.width_hz / 2 - 9e6, distance_hz.min())]))


def _has_dsss(center_hz: float) -> bool:
    return center_hz < 3e9


def _address(text: str) -> bytes:
    return bytes.fromhex(text.replace(":", ""))


def _local_address(rng: np.random.Generator) -> bytes:
    """Locally administered, so that it belongs to no maker."""
    return b"\x02" + rng.bytes(5)


def _network(rng: np.random.Generator, center_hz: float, mode: str, address: bytes, ssid: str) -> _Network:
    dsss_beacon = mode == "b" or (_has_dsss(center_hz) and rng.random() < 0.6)
    filler = frames.element(frames.VENDOR_ELEMENT, b"\x02\0\0" + rng.bytes(rng.integers(30, 250)))
    frame = frames.build_beacon(address, ssid.encode(), filler)
    beacon = packet_at(rng, frame, 1 if dsss_beacon else rng.choice([6, 6, 6, 12, 24]))
    peers = [(_local_address(rng), rng.uniform(-18, 4)) for _ in range(rng.integers(1, 4))]
    exchanges = []
    for number in range(_POOL_SIZE):
        ends = [(address, 0.0), peers[number % len(peers)]]
        exchanges.append(_exchange(rng, mode, *(ends if number % 4 < 3 else ends[::-1])))
    primary_offset_hz = rng.choice([-10e6, 10e6]) if mode.endswith("40") else 0.0
    timing = (_DSSS_SLOT_S, _DSSS_SIFS_S) if mode == "b" else (_SLOT_S, _SIFS_S)
    return _Network(center_hz, beacon, primary_offset_hz, exchanges, *timing)


def _exchange(
    rng: np.random.Generator, mode: str, sender: tuple[bytes, float], receiver: tuple[bytes, float]
) -> Exchange:
    (source, source_db), (target, target_db) = sender, receiver
    channels = 2 if mode.endswith("40") else 1
    control_rate = rng.choice([1, 2] if mode == "b" else [6, 12, 24])

    def control(kind: int, to: bytes, rest: bytes = b"") -> Packet:
        return packet_at(rng, frames.build_frame(kind, to, rest), control_rate, channels)

    if mode in ("b", "g"):
        length = rng.choice([rng.integers(10, 200), rng.integers(200, 1500), 1500])
        frame = frames.build_frame(frames.QOS_DATA, target, source + rng.bytes(10 + length))
        data = packet_at(
            rng, frame, rng.choice([1, 2, 5.5, 11, 11] if mode == "b" else list(ofdm_format.RATES))
        )
        reply = control(frames.ACK, source)
    else:
        data = _aggregate(rng, mode, channels, log_uniform(rng, 50e-6, 4e-3))
        reply = control(frames.BLOCK_ACK, source, target + rng.bytes(12))
    protection = [(control(frames.RTS, target, source), source_db), (control(frames.CTS, source), target_db)]
    return [*(protection if rng.random() < 0.35 else []), (data, source_db), (reply, target_db)]


def _aggregate(rng: np.random.Generator, mode: str, channels: int, duration_s: float) -> Packet:
    seed, carrier_bits = int(rng.integers(1 << 62)), int(rng.choice([1, 2, 4, 6, 6]))
    if mode.startswith("ax"):
        return he_packet(seed, duration_s, carrier_bits, channels, rng.choice([0.8, 0.8, 1.6, 3.2]))
    return ht_packet(seed, duration_s, carrier_bits, channels, rng.random() < 0.5)


def _traffic(rng: np.random.Generator, network: _Network, label: str, duty: float) -> Iterator[Transmission]:
    airtime_s = (
        sum(packet.duration_s for exchange in network.exchanges for packet, _ in exchange) / _POOL_SIZE
    )
    arrival_gap_s = airtime_s / duty if duty > 0 else np.inf
    beacon_s, arrival_s, free_s = rng.uniform(0, BEACON_PERIOD_S), arrival_gap_s * rng.uniform(0.01, 1), 0.0
    while True:
        if beacon_s <= max(arrival_s, free_s):
            exchange, offset_hz = [(network.beacon, 0.0)], network.beacon_offset_hz
            time_s = max(beacon_s, free_s)
            beacon_s += BEACON_PERIOD_S
        else:
            exchange, offset_hz = network.exchanges[rng.integers(_POOL_SIZE)], 0.0
            time_s = max(arrival_s, free_s)
            arrival_s += arrival_gap_s * rng.exponential()
        for packet, gain_db in exchange:
            yield send(packet, label, time_s, network.center_hz + offset_hz, gain_db)
            time_s += packet.duration_s + network.sifs_s
        free_s = time_s + network.slot_s * (2 + int(rng.integers(16)))  # the rest of a DIFS, and the backoff


def _back_to_back(rng: np.random.Generator, center_hz: float, address: bytes) -> Iterator[Transmission]:
    frame = frames.build_frame(
        frames.QOS_DATA, _local_address(rng), address + rng.bytes(rng.integers(40, 400))
    )
    megabits = rng.choice(list(ofdm_format.RATES))
    modern = rng.random() < 0.5
    duration_s = packet_at(rng, frame, megabits).duration_s + 16e-6
    pool = [
        _aggregate(rng, "n20", 1, duration_s) if modern else packet_at(rng, frame, megabits) for _ in range(4)
    ]
    reply = packet_at(rng, frames.build_frame(frames.ACK, address), min(megabits, 24))
    is_answered = rng.random() < 0.7
    gap_s, reply_db, time_s = rng.uniform(1e-6, 16e-6), rng.uniform(-3, 1), 0.0
    while True:
        exchange = [(pool[rng.integers(len(pool))], 0.0), (reply, reply_db)]
        for packet, gain_db in exchange if is_answered else exchange[:1]:
            yield send(packet, "wifi", time_s, center_hz, gain_db)
            time_s += packet.duration_s + gap_s * rng.uniform(0.7, 1.3)
