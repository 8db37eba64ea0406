# SPDX-License-Identifier: GPL-3.0-or-later
"""The message inside a DroneID burst."""

import struct

from dronewatch.events import Identity
from dronewatch.links.bits import CCITT_TAPS, crc, to_bits, to_bytes
from dronewatch.links.fields import position_fields, text_field

_POSITION_TYPE = 0x10
_UNITS_PER_DEGREE = 174533
# Length, type, version, sequence, state; serial; longitude, latitude; (heights, velocities, yaw, time);
# pilot's latitude, longitude; home's longitude, latitude; device type; (the owner's UUID).
_POSITION = struct.Struct("<BBBHH16sii20xiiiiB21x")

# Device types as listed by the DroneSecurity project (Schiller et al., NDSS 2023).
MODELS = {
    1: "Inspire 1", 2: "Phantom 3", 3: "Phantom 3", 4: "Phantom 3 Standard", 5: "Matrice 100",
    11: "Phantom 4", 12: "Agras MG-1", 14: "Matrice 600", 15: "Phantom 3 4K", 16: "Mavic Pro",
    17: "Inspire 2", 18: "Phantom 4 Pro", 21: "Spark", 23: "Matrice 600 Pro", 24: "Mavic Air",
    25: "Matrice 200", 26: "Phantom 4", 27: "Phantom 4 Advanced", 28: "Matrice 210",
    30: "Matrice 210 RTK", 35: "Phantom 4 RTK", 36: "Phantom 4 Pro V2.0", 38: "Agras MG-1P",
    40: "Agras MG-1P RTK", 41: "Mavic 2", 44: "Matrice 200 V2", 51: "Mavic 2 Enterprise",
    53: "Mavic Mini", 58: "Mavic Air 2", 59: "P4 Multispectral", 60: "Matrice 300 RTK", 61: "FPV",
    63: "Mini 2", 64: "Agras T10", 65: "Agras T30", 66: "Air 2S", 67: "Matrice 30", 68: "Mavic 3",
    69: "Mavic 2 Enterprise Advanced", 70: "Mini SE",
}  # fmt: skip


def _with_crc(body: bytes) -> bytes:
    return body + to_bytes(crc(to_bits(body), CCITT_TAPS, 0x3692))


def parse_message(payload: bytes) -> Identity:
    """What a position message with a valid CRC-16 tells. Nothing for other or encrypted messages."""
    body = payload[: _POSITION.size]
    if len(body) < _POSITION.size or body[1] != _POSITION_TYPE or not payload.startswith(_with_crc(body)):
        return {}
    serial, *angles, device_type = _POSITION.unpack(body)[5:]
    east, north, pilot_north, pilot_east, home_east, home_north = (
        unit / _UNITS_PER_DEGREE for unit in angles
    )
    model: Identity = (
        {"model": MODELS[device_type]} if device_type in MODELS else {"device_type": device_type}
    )
    return (
        model
        | text_field("serial", serial)
        | position_fields("", north, east)
        | position_fields("pilot_", pilot_north, pilot_east)
        | position_fields("home_", home_north, home_east)
    )


def build_message(
    sequence: int,
    serial: str,
    device_type: int,
    position: tuple[float, float],
    pilot_position: tuple[float, float],
    home_position: tuple[float, float],
) -> bytes:
    """A position message. Positions are latitude and longitude."""
    degrees = (*position[::-1], *pilot_position, *home_position[::-1])
    header = (_POSITION.size - 1, _POSITION_TYPE, 2, sequence % 65536, 0x1FF7)
    angles = (round(angle * _UNITS_PER_DEGREE) for angle in degrees)
    return _with_crc(_POSITION.pack(*header, serial.encode(), *angles, device_type))
