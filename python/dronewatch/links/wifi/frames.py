# SPDX-License-Identifier: GPL-3.0-or-later
"""802.11 MAC frames: building them, and reading who sent them."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

BROADCAST = b"\xff" * 6
BEACON_PERIOD_S = 0.1024
CHECKSUM_BYTES = 4
HEAD_BYTES = 16  # up to the end of the sender's address
SSID_ELEMENT, VENDOR_ELEMENT = 0, 221

# The first byte of a frame: subtype, type and protocol version.
PROBE_RESPONSE, BEACON, QOS_DATA = 0x50, 0x80, 0x88
BLOCK_ACK, RTS, CTS, ACK = 0x94, 0xB4, 0xC4, 0xD4
# A probe request also holds an SSID, but that is a phone looking for a drone that it once knew.
ANNOUNCEMENTS = (BEACON, PROBE_RESPONSE)
_MANAGEMENT, _CONTROL, _DATA = 0x0, 0x4, 0x8
_NAMES = {
    BEACON: "beacon",
    PROBE_RESPONSE: "probe response",
    BLOCK_ACK: "Block Ack",
    RTS: "RTS",
    CTS: "CTS",
    ACK: "ACK",
}
_TYPE_NAMES = {_MANAGEMENT: "management frame", _CONTROL: "control frame", _DATA: "data frame"}
_CONTROL_WITH_SENDER = (0x84, BLOCK_ACK, 0xA4, RTS, 0xE4)
_BEACON_ELEMENTS_AT = 36


@dataclass(frozen=True, slots=True)
class Frame:
    name: str
    addresses: tuple[bytes, ...]
    elements: tuple[tuple[int, bytes], ...] = ()

    def contents(self, element_number: int) -> Iterator[bytes]:
        return (content for number, content in self.elements if number == element_number)


def with_checksum(body: bytes) -> bytes:
    return body + zlib.crc32(body).to_bytes(CHECKSUM_BYTES, "little")


def has_valid_checksum(frame: bytes) -> bool:
    return len(frame) > CHECKSUM_BYTES and with_checksum(frame[:-CHECKSUM_BYTES]) == frame


def element(number: int, content: bytes) -> bytes:
    return bytes([number, len(content)]) + content


def build_frame(kind: int, receiver: bytes, rest: bytes = b"") -> bytes:
    return with_checksum(struct.pack("<BBH", kind, 0, 0) + receiver + rest)


def build_beacon(sender: bytes, ssid: bytes, elements: bytes = b"") -> bytes:
    fixed = struct.pack("<HQHH", 0, 0, 100, 0x0421)  # sequence, clock, interval, capabilities
    return build_frame(BEACON, BROADCAST, 2 * sender + fixed + element(SSID_ELEMENT, ssid) + elements)


def transmitting_addresses(head: bytes) -> tuple[bytes, ...]:
    """The devices that a frame shows to be on the air: its sender, and the one that it answers."""
    if len(head) < 10 or head[0] & 0x0F not in _TYPE_NAMES:
        return ()
    answered = (head[4:10],) if head[0] in (CTS, ACK, BLOCK_ACK) else ()
    if len(head) < HEAD_BYTES or (head[0] & 0x0F == _CONTROL and head[0] not in _CONTROL_WITH_SENDER):
        return answered
    # 802.11ac sets the group bit of a control frame's sender to signal its bandwidth.
    return bytes([head[10] & 0xFE]) + head[11:16], *answered


def parse_frame(frame: bytes) -> Frame | None:
    """None unless the checksum is valid and the frame shows some device to be on the air."""
    addresses = transmitting_addresses(frame[:-CHECKSUM_BYTES])
    if not addresses or not has_valid_checksum(frame):
        return None
    body = frame[_BEACON_ELEMENTS_AT:-CHECKSUM_BYTES] if frame[0] in ANNOUNCEMENTS else b""
    return Frame(_NAMES.get(frame[0], _TYPE_NAMES[frame[0] & 0x0F]), addresses, tuple(_elements(body)))


def _elements(body: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + 2 <= len(body) and (end := at + 2 + body[at + 1]) <= len(body):
        yield body[at], body[at + 2 : end]
        at = end
