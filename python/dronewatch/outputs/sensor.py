# SPDX-License-Identifier: GPL-3.0-or-later
"""Who is reporting, from where, and when."""

import re
import secrets
import socket
from dataclasses import dataclass, field
from datetime import UTC, datetime

from dronewatch.errors import InputError

_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")  # in a topic, a Home Assistant id or a file name
_LONGEST_ID = 64


def safe_name(text: str) -> str:
    return _UNSAFE.sub("_", text)[:_LONGEST_ID]


def check_sensor_id(text: str) -> str:
    if not text or text != safe_name(text):
        raise InputError(
            f"{text!r} cannot name a sensor: use up to {_LONGEST_ID} of A-Z, a-z, 0-9, - and _, like roof-1"
        )
    return text


def host_id() -> str:
    return safe_name(socket.gethostname().partition(".")[0]) or "sensor"


def utc_text(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class Sensor:
    """`run` tells the alerts of one run from those of the next, whose ids start again."""

    id: str
    position: tuple[float, float] | None = None  # latitude, longitude
    radius_m: float = 1000.0
    run: str = field(default_factory=lambda: secrets.token_hex(4))

    def stamp(self, moment: datetime | None = None) -> dict[str, str]:
        """The keys that an event gains when it leaves the process."""
        return {"time": utc_text(moment), "sensor": self.id, "run": self.run}
