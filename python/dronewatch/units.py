# SPDX-License-Identifier: GPL-3.0-or-later
"""Hertz as people type and read them, and the range of rates and centres that makes sense."""

import math
import re

from dronewatch.errors import InputError

SAMPLE_RATE_LIMITS_HZ = (10e3, 2e9)
CENTER_LIMITS_HZ = (100e3, 300e9)

_EXPONENTS = {"G": 9, "M": 6, "k": 3, "": 0}
_HERTZ = re.compile(
    r"(?P<digits>[+-]?(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+))(?:e(?P<exponent>[+-]?\d{1,3}))?"
    r"\s*(?P<prefix>[kmg]?)(?:hz|s/s|sps)?",
    re.IGNORECASE,
)


def parse_hz(text: str) -> float:
    """Reads `20e6`, `20M`, `20MHz` or `20 MS/s`. Case is ignored, since nobody tunes in millihertz."""
    if match := _HERTZ.fullmatch(text.strip()):
        prefix = match["prefix"].upper().replace("K", "k")
        # Shifting the exponent keeps 2.4375G exact, which multiplying would not.
        hertz = float(f"{match['digits']}e{int(match['exponent'] or 0) + _EXPONENTS[prefix]}")
        if math.isfinite(hertz):
            return hertz
    raise InputError(f"{text!r} is not a number of hertz: write it like 20e6, 20M or 2.44GHz")


def format_hz(hertz: float, unit: str = "Hz", digits: int = 7) -> str:
    """`2.4375 GHz`, or `20 MS/s` with that unit, to `digits` significant digits. `parse_hz` reads it back."""
    prefix = next((name for name, exponent in _EXPONENTS.items() if abs(hertz) >= 10**exponent), "")
    rounded = float(f"{hertz / 10 ** _EXPONENTS[prefix]:.{digits}g}")
    return f"{rounded:.15g} {prefix}{unit}"


def check_sample_rate(sample_rate_hz: float) -> float:
    lowest_hz, highest_hz = SAMPLE_RATE_LIMITS_HZ
    if not lowest_hz <= sample_rate_hz <= highest_hz:
        raise InputError(
            f"a sample rate of {format_hz(sample_rate_hz, 'S/s')} is outside {format_hz(lowest_hz, 'S/s')} "
            f"to {format_hz(highest_hz, 'S/s')}: give the true rate with its unit, such as --rate 20M"
        )
    return float(sample_rate_hz)


def check_center(center_hz: float) -> float:
    """Zero passes: it stands for a centre that is not known."""
    lowest_hz, highest_hz = CENTER_LIMITS_HZ
    if center_hz != 0 and not lowest_hz <= center_hz <= highest_hz:
        raise InputError(
            f"a centre of {format_hz(center_hz)} is outside {format_hz(lowest_hz)} to "
            f"{format_hz(highest_hz)}: give the true centre with its unit, such as --center 2440M"
        )
    return float(center_hz)
