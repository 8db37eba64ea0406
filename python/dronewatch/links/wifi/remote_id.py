# SPDX-License-Identifier: GPL-3.0-or-later
"""Remote ID (ASTM F3411) messages in the vendor element of a Wi-Fi beacon."""

import struct

from dronewatch.events import Identity
from dronewatch.links.fields import position_fields, text_field

ELEMENT_PREFIX = bytes.fromhex("fa0bbc0d")
_MESSAGE_BYTES = 25
_BASIC_ID, _LOCATION, _SELF_ID, _SYSTEM, _OPERATOR_ID, _PACK = 0, 1, 3, 4, 5, 15
_VERSION = 2
_UNITS_PER_DEGREE = 1e7
# Flags, track, speed, climb, latitude, longitude, pressure altitude, geodetic altitude, height.
_LOCATION_FIELDS = struct.Struct("<BBBbiiHHH")
_SYSTEM_FIELDS = struct.Struct("<Bii")  # flags, latitude, longitude
_SERIAL_TYPES, _REGISTRATION_TYPE, _SESSION_TYPES = (0, 1), 2, (3, 4)  # 0 is "not stated"


def parse_element(content: bytes) -> Identity | None:
    """What a vendor element tells, or None if it is not Remote ID."""
    payload = content[len(ELEMENT_PREFIX) + 1 :]  # after the message counter
    if not content.startswith(ELEMENT_PREFIX) or len(payload) < _MESSAGE_BYTES:
        return None
    if payload[0] >> 4 == _PACK:
        if payload[1] != _MESSAGE_BYTES:
            return None
        payload = payload[3 : 3 + payload[2] * _MESSAGE_BYTES]
    else:
        payload = payload[:_MESSAGE_BYTES]
    identity: Identity = {}
    for at in range(0, len(payload) - _MESSAGE_BYTES + 1, _MESSAGE_BYTES):
        identity |= _parse_message(payload[at] >> 4, payload[at + 1 : at + _MESSAGE_BYTES])
    return identity


def _parse_message(kind: int, body: bytes) -> Identity:
    if kind == _BASIC_ID:
        return _parse_basic_id(body[0] >> 4, body[1:21])
    if kind == _LOCATION:
        return _parse_location(body)
    if kind == _SELF_ID:
        return text_field("description", body[1:])
    if kind == _SYSTEM:
        _, latitude, longitude = _SYSTEM_FIELDS.unpack_from(body)
        return position_fields("pilot_", latitude / _UNITS_PER_DEGREE, longitude / _UNITS_PER_DEGREE)
    if kind == _OPERATOR_ID:
        return text_field("operator_id", body[1:21])
    return {}


def _parse_basic_id(id_type: int, raw: bytes) -> Identity:
    if id_type in _SERIAL_TYPES:
        return text_field("serial", raw)
    if id_type == _REGISTRATION_TYPE:
        return text_field("registration", raw)
    return {"session_id": raw.hex()} if id_type in _SESSION_TYPES and any(raw) else {}


def _parse_location(body: bytes) -> Identity:
    flags, track, speed, _, latitude, longitude, _, altitude, height = _LOCATION_FIELDS.unpack_from(body)
    identity = position_fields("", latitude / _UNITS_PER_DEGREE, longitude / _UNITS_PER_DEGREE)
    for key, half_metres in (("altitude_m", altitude), ("height_m", height)):
        if half_metres:
            identity[key] = half_metres / 2 - 1000
    if speed < 255 or not flags & 1:
        identity["speed_m_s"] = speed * 0.75 + 63.75 if flags & 1 else speed * 0.25
    heading_deg = track + (180 if flags & 2 else 0)
    if heading_deg <= 360:
        identity["heading_deg"] = heading_deg % 360
    return identity


def build_element(
    counter: int,
    serial: str,
    position: tuple[float, float],
    pilot_position: tuple[float, float],
    height_m: float,
    operator_id: str,
) -> bytes:
    """A message pack for a hovering multirotor. Positions are latitude and longitude."""
    airborne, unknown_track, serial_of_multirotor, live_position = 0x22, 181, b"\x12", 1
    drone, pilot = ([round(deg * _UNITS_PER_DEGREE) for deg in place] for place in (position, pilot_position))
    messages = {
        _BASIC_ID: serial_of_multirotor + serial.encode()[:20],
        _LOCATION: _LOCATION_FIELDS.pack(
            airborne, unknown_track, 0, 0, *drone, 0, 0, round(2 * height_m) + 2000
        ),
        _SYSTEM: _SYSTEM_FIELDS.pack(live_position, *pilot),
        _OPERATOR_ID: b"\0" + operator_id.encode()[:20],
    }
    header = bytes([counter % 256, _PACK << 4 | _VERSION, _MESSAGE_BYTES, len(messages)])
    packed = (bytes([kind << 4 | _VERSION]) + body for kind, body in messages.items())
    return ELEMENT_PREFIX + header + b"".join(message.ljust(_MESSAGE_BYTES, b"\0") for message in packed)
