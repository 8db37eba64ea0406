# SPDX-License-Identifier: GPL-3.0-or-later
"""The RFUAV data set: `packN_<a>-<b>s.iq`, a second of raw float32 each, described by `packN.xml`."""

import logging
import re
from pathlib import Path
from xml.etree import ElementTree

from dronewatch.errors import InputError
from dronewatch.recordings.raw import open_raw
from dronewatch.recordings.recording import Recording
from dronewatch.units import parse_hz

logger = logging.getLogger(__name__)

NAME = re.compile(r"pack\d+_\d+-\d+s\.iq")
XML_LIMIT_BYTES = 1 << 20
_SAMPLE_RATE_HZ = 100e6
_FORMATS = {"Complex Float": "cf32", "Complex Short": "cs16"}


def pack_of(path: Path) -> str:
    return path.name.partition("_")[0]


def model_of(path: Path) -> str:
    return next((each.name for each in path.parents if not each.name.startswith("VTSBW=")), "")


def _settings(xml_path: Path) -> tuple[str, float, float]:
    """Format, rate and centre. ScaleFactor is left out: the samples are scaled already."""
    try:
        if xml_path.stat().st_size > XML_LIMIT_BYTES:
            raise ValueError(f"it is over the limit of {XML_LIMIT_BYTES >> 20} MiB")
        root = ElementTree.parse(xml_path).getroot()
        if (data_type := root.findtext("DataType", "Complex Float").strip()) not in _FORMATS:
            raise ValueError(f"its DataType is {data_type!r:.40}")
        rate_hz, center_hz = (parse_hz(root.findtext(tag, "0")) for tag in ("SampleRate", "CenterFrequency"))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{xml_path} is broken: {error}. Unpack it again.") from error
    return _FORMATS[data_type], rate_hz, center_hz


def open_rfuav(path: Path) -> Recording:
    own = path.with_name(f"{pack_of(path)}.xml")
    # Some descriptions carry the number of another pack. They will do if they agree.
    candidates = [own] if own.is_file() else path.parent.glob("[!.]*.xml")
    settings = {_settings(candidate) for candidate in candidates}
    if len(settings) != 1:
        logger.warning("%s has no %s: assuming 100 MS/s and an unknown centre", path, own.name)
        settings = {("cf32", _SAMPLE_RATE_HZ, 0.0)}
    return open_raw(path, *settings.pop())
