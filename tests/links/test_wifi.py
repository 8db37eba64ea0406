# SPDX-License-Identifier: GPL-3.0-or-later
import pickle
import struct

import numpy as np
import pytest
from dronewatch.dsp.burst_framer import BurstFramer
from dronewatch.links.wifi import frames, remote_id
from dronewatch.links.wifi.identify import identify
from dronewatch.links.wifi.ofdm_format import RATES
from dronewatch.links.wifi.vendors import PATH_VARIABLE, load_vendors
from dronewatch.sim.scene import Emitter
from dronewatch.sim.wifi import packet_at, send
from dronewatch.sim.wifi_phy import dsss_packet, legacy_packet
from hypothesis import given
from hypothesis import strategies as st
from link_kit import emitter, findings, read_samples, resampled, scene_findings, shifted, with_noise

PARROT, STRANGER = bytes.fromhex("a0143d010203"), bytes.fromhex("02aabbccddee")
ELEMENT = remote_id.build_element(1, "SERIAL0001", (47.5, -8.25), (47.25, -8.5), 30, "OP-1")
VENDORS = load_vendors()
# Packets in each capture, counted from the gaps in its envelope.
LEGACY_PACKETS = {6: 20, 9: 18, 12: 20, 18: 18, 24: 19, 36: 18, 48: 17}


def excerpt(recordings, name):
    return read_samples(next(recordings.glob(f"dronerf/excerpts/*/{name}.csv")))


def sender(frame_list, megabits, snr_db):
    def transmit(rng, band):
        for number, frame in enumerate(frame_list):
            yield send(packet_at(rng, frame, megabits), "wifi", 1e-3 + 4e-3 * number, band.center_hz + 1.3e6)
        yield send(packet_at(rng, frame_list[0], megabits), "wifi", 1e3, band.center_hz)

    return Emitter(transmit, snr_db, snr_bandwidth_hz=None)


@pytest.fixture
def valid_frames(monkeypatch):
    """Every frame with a valid checksum that the check reads whole."""
    seen, parse = [], frames.parse_frame

    def spy(frame):
        seen.extend([frame] * frames.has_valid_checksum(frame))
        return parse(frame)

    monkeypatch.setattr(frames, "parse_frame", spy)
    return seen


@pytest.mark.parametrize("turns", [0, -0.3, 0.11])
@pytest.mark.parametrize("mirrored", [False, True])
def test_real_bebop_is_a_parrot(recordings, turns, mirrored):
    samples = shifted(excerpt(recordings, "10000L_0"), turns)
    found = findings(samples.conj() if mirrored else samples, 40e6)
    assert {(finding.label, finding.identity["vendor"]) for finding in found} == {("wifi_drone", "Parrot")}


def test_real_access_point_is_read_and_not_reported(recordings, valid_frames):
    assert findings(excerpt(recordings, "11000H_0"), 40e6) == []
    assert {frame[0] for frame in valid_frames} == {frames.BEACON}


@pytest.mark.parametrize("megabits", LEGACY_PACKETS)
def test_real_legacy_frames_pass_their_checksum(recordings, megabits, valid_frames, tmp_path, monkeypatch):
    samples = read_samples(recordings / "background" / f"wifi_dot11a_{megabits}mbps.cs16", 20e6)
    assert findings(samples, 20e6) == []
    # Frames are read whole only from devices in the table, so list the two in the capture.
    table = tmp_path / "vendors.toml"
    table.write_text('format_version = 1\n[[drone]]\nvendor = "Test"\nprefixes = ["e4:90:7e", "e8:de:27"]')
    monkeypatch.setenv(PATH_VARIABLE, str(table))
    valid_frames.clear()
    assert {finding.identity["vendor"] for finding in findings(samples, 20e6)} == {"Test"}
    assert len(valid_frames) >= 0.95 * LEGACY_PACKETS[megabits]


def captured_frames(path):
    """The 802.11 frames of a little-endian pcap or pcapng file with radiotap headers."""
    data = path.read_bytes()
    is_next_generation = path.suffix == ".pcapng"
    at = 0 if is_next_generation else 24
    while at < len(data):
        kind, block_length, length, _, _, block_packet_length = struct.unpack_from(
            "<6I", data.ljust(at + 24), at
        )
        if is_next_generation:
            packet, at = data[at + 28 :][: block_packet_length if kind == 6 else 0], at + block_length
        else:
            packet, at = data[at + 16 :][:length], at + 16 + length
        frame = packet[int.from_bytes(packet[2:4], "little") :]
        if frame:
            yield frame if frames.has_valid_checksum(frame) else frames.with_checksum(frame)


@pytest.mark.parametrize(
    ("name", "megabits", "serial", "position"),
    [
        ("test_transmitter.pcap", 1, "MFG1A0123456789", (45.5457, -122.9681)),
        ("parrot_anafi.pcapng", 6, "PI040445AC0A004418", (47.1987, 8.7302)),
    ],
)
def test_real_remote_id_beacons_give_serial_and_position(recordings, name, megabits, serial, position):
    beacons = list(captured_frames(recordings / "remote_id" / name))
    beacons = beacons[:: max(len(beacons) // 8, 1)]
    found = scene_findings([sender(beacons, megabits, 9)], 4e-3 * len(beacons) + 2e-3, rate_hz=25e6)
    assert [(finding.label, finding.identity["serial"]) for finding in found] == [
        ("remote_id", serial)
    ] * len(beacons)
    assert (found[-1].identity["latitude"], found[-1].identity["longitude"]) == pytest.approx(
        position, abs=2e-3
    )


def test_parrots_second_serial_is_kept_too(recordings):
    beacons = captured_frames(recordings / "remote_id" / "parrot_anafi.pcapng")
    serials = {identified(beacon).identity.get("remote_id_serial") for beacon in beacons}
    assert serials == {None, "1588E040445AC004418"}


@pytest.mark.parametrize("megabits", [1, *RATES])
def test_remote_id_decodes_at_every_rate(megabits):
    drone = emitter(
        "remote_id", 6 + megabits / 2, first_s=1e-3, megabits=megabits, serial="S1", position=(-1.5, 100.25)
    )
    (finding,) = scene_findings([drone], 4e-3, megabits, 40e6)
    assert [finding.identity[key] for key in ("serial", "latitude", "longitude")] == ["S1", -1.5, 100.25]


@pytest.mark.parametrize(
    ("modulator", "megabits"), [(legacy_packet, 6), (legacy_packet, 54), (dsss_packet, 1)]
)
@pytest.mark.parametrize("clock_error", [-40e-6, 40e-6])
def test_long_frames_survive_a_clock_error(modulator, megabits, clock_error):
    filler = frames.element(50, bytes(200)) * (2 if megabits == 1 else 10)
    waveform = modulator(frames.build_beacon(PARROT, b"", filler), megabits).modulate()
    samples = resampled(
        np.pad(waveform.samples, (20_000, 130_000 - len(waveform.samples))), 2 + 2 * clock_error
    )
    found = findings(with_noise(shifted(samples, 0.107), 3e-3), 2 * waveform.sample_rate_hz)
    assert {finding.identity["vendor"] for finding in found} == {"Parrot"}


@pytest.mark.parametrize("delay", range(1, 5))
@pytest.mark.parametrize("echo", [1j, -0.9, 0.7 + 0.7j])
def test_dsss_decodes_with_an_echo_as_strong_as_the_signal(delay, echo):
    samples = np.pad(dsss_packet(frames.build_beacon(PARROT, b"Bebop2-1")).modulate().samples, 30_000)
    found = findings(with_noise(shifted(samples + echo * np.roll(samples, delay), 0.01), 0.1), 22e6)
    assert {finding.identity["model"] for finding in found} == {"Bebop 2"}


def test_frame_with_a_bad_checksum_is_ignored():
    frame = frames.build_beacon(PARROT, b"Bebop2-1")
    assert scene_findings([sender([frame[:-1] + bytes([frame[-1] ^ 1])], 6, 30)], 3e-3) == []


def test_nothing_of_a_stranger_is_kept(valid_frames):
    samples = np.pad(legacy_packet(frames.build_beacon(STRANGER, b"our home"), 6).modulate().samples, 20_000)
    framer = BurstFramer(20e6, [0.0])
    emitted = framer.push(with_noise(samples, 1e-2)).tobytes() + framer.flush().tobytes()
    assert valid_frames
    for secret in (STRANGER, STRANGER.hex(":").encode(), b"our home"):
        assert secret not in emitted + pickle.dumps(framer._examiner)


def identified(frame):
    return identify(frames.parse_frame(frame), VENDORS)


def test_prefix_alone_gives_less_confidence_than_a_name():
    prefix, name, both = (
        identified(frames.build_beacon(address, ssid))
        for address, ssid in ((PARROT, b"car kit"), (STRANGER, b"Bebop2-1"), (PARROT, b"Bebop2-1"))
    )
    assert prefix.confidence < name.confidence < both.confidence
    assert both.identity == {
        "address": "a0:14:3d:01:02:03",
        "ssid": "Bebop2-1",
        "vendor": "Parrot",
        "model": "Bebop 2",
    }


@pytest.mark.parametrize(
    "frame",
    [
        frames.build_beacon(STRANGER, b"SPARK-7GH2KD"),
        frames.build_frame(0x40, frames.BROADCAST, 2 * STRANGER + bytes(14) + frames.element(0, b"Bebop2-1")),
        frames.build_frame(frames.RTS, PARROT, STRANGER),
    ],
    ids=["router with a drone's name", "phone that looks for a drone", "call that may go unanswered"],
)
def test_frames_that_prove_no_drone(frame):
    assert identified(frame) is None


def test_reply_to_a_drone_names_only_the_drone():
    finding = identified(frames.build_frame(frames.BLOCK_ACK, PARROT, STRANGER + bytes(12)))
    assert finding.identity == {"address": "a0:14:3d:01:02:03", "vendor": "Parrot"}


def test_remote_id_fields():
    assert remote_id.parse_element(ELEMENT) == {
        "serial": "SERIAL0001",
        "latitude": 47.5,
        "longitude": -8.25,
        "height_m": 30,
        "speed_m_s": 0,
        "pilot_latitude": 47.25,
        "pilot_longitude": -8.5,
        "operator_id": "OP-1",
    }
    assert remote_id.parse_element(ELEMENT[:5] + ELEMENT[8:33]) == {"serial": "SERIAL0001"}
    assert "latitude" not in remote_id.parse_element(remote_id.build_element(0, "S", (0, 0), (0, 0), 0, ""))


messages = st.builds(
    lambda kind, body: bytes([kind << 4]) + body, st.integers(0, 15), st.binary(min_size=24, max_size=24)
)


@given(st.binary(max_size=32), st.lists(messages, max_size=9), st.integers(0, 255), st.integers(0, 400))
def test_cut_and_random_beacons_give_only_printable_text(ssid, pack, count, cut):
    content = ELEMENT[:7] + bytes([count]) + b"".join(pack)
    for part in (content, content[:cut]):
        whole = frames.build_beacon(PARROT, ssid, frames.element(frames.VENDOR_ELEMENT, part))
        for frame in (whole, frames.with_checksum(whole[: 16 + cut])):
            identity = identified(frame).identity
            assert all(str(value).isprintable() for value in identity.values())
            assert abs(identity.get("latitude", 0)) <= 90


@given(st.binary(max_size=120))
def test_random_frames_parse_only_with_a_checksum(body):
    assert frames.parse_frame(body) is None
    frame = frames.parse_frame(frames.with_checksum(body))
    assert frame is None or all(len(address) == 6 for address in frame.addresses)
