# SPDX-License-Identifier: GPL-3.0-or-later
"""What every driver's radio is held to, and the refusals that name what it can do."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from dronewatch.errors import InputError
from dronewatch.units import format_hz

TUNING_TOLERANCE_HZ = 1e3


@contextmanager
def refusals(driver: str, fix: str, doing: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (RuntimeError, ValueError, LookupError) as error:  # what a driver's exceptions become in Python
        raise InputError(f"{driver} could not {doing}: {str(error).strip()}. {fix}") from error


def check_rate(model: str, wanted_hz: float, actual_hz: float, relative_tolerance: float) -> None:
    if not math.isclose(actual_hz, wanted_hz, rel_tol=relative_tolerance):
        raise InputError(
            f"the {model} cannot sample at {format_hz(wanted_hz, 'S/s', 9)}. "
            f"Ask for its nearest rate, {format_hz(actual_hz, 'S/s', 9)}."
        )


def chosen_gain_db(model: str, wanted_db: float | None, lowest_db: float, highest_db: float) -> float:
    """Mid-range unless a gain is wanted."""
    if wanted_db is None:
        return (lowest_db + highest_db) / 2
    if not lowest_db <= wanted_db <= highest_db:
        raise InputError(
            f"the {model} has no gain of {wanted_db:g} dB: give {lowest_db:g} to {highest_db:g} dB"
        )
    return float(wanted_db)
