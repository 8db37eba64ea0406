# SPDX-License-Identifier: GPL-3.0-or-later
"""Values from the air, made fit for an identity."""

from dronewatch.events import Identity


def air_text(raw: bytes) -> str:
    """The text before the first NUL, with whatever is not printable replaced."""
    text = raw.partition(b"\0")[0].decode(errors="replace")
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text).strip()


def text_field(key: str, raw: bytes) -> Identity:
    text = air_text(raw)
    return {key: text} if text else {}


def position_fields(prefix: str, latitude: float, longitude: float) -> Identity:
    """Nothing for 0,0, which is how drones say "unknown", or for a place that is not on Earth."""
    if (latitude == 0 and longitude == 0) or abs(latitude) > 90 or abs(longitude) > 180:
        return {}
    return {f"{prefix}latitude": round(latitude, 7), f"{prefix}longitude": round(longitude, 7)}
