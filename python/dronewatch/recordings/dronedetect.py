# SPDX-License-Identifier: GPL-3.0-or-later
"""The DroneDetect data set: `<interference>/<drone>_<mode>/<prefix>_<code>_<number>.dat`, raw float32."""

import re
from pathlib import Path

from dronewatch.recordings.raw import open_raw
from dronewatch.recordings.recording import Recording

NAME = re.compile(r"(?P<prefix>AIR|DIS|INS|MIN|MP1|MP2|MA1|MAV|PHA)_(?P<code>[01]{4})_\d\d\.dat")
FOLDER = re.compile(r"(?P<drone>AIR|DIS|INS|MIN|MP1|MP2|PHA)_(?:ON|HO|FY)")
_SAMPLE_RATE_HZ = 60e6
_CENTER_HZ = 2437.5e6
_DRONES = {
    "AIR": "air_2s",
    "DIS": "disco",
    "INS": "inspire_2",
    "MIN": "mavic_mini",
    "MP1": "mavic_pro",
    "MP2": "mavic_2_pro",
    "PHA": "phantom_4",
}
_DRONE_OF_PREFIX = {"MA1": "MP1", "MAV": "MP2"}


def label_and_session(path: Path) -> tuple[str, str]:
    """The five files of one drone, mode and kind of interference are one session."""
    prefix, code, _ = path.stem.split("_")
    folder = FOLDER.fullmatch(path.parent.name)
    drone = folder["drone"] if folder else _DRONE_OF_PREFIX.get(prefix, prefix)
    return _DRONES[drone], f"{drone}_{code}"


def open_dronedetect(path: Path) -> Recording:
    return open_raw(path, "cf32", _SAMPLE_RATE_HZ, _CENTER_HZ)
