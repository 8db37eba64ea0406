# SPDX-License-Identifier: GPL-3.0-or-later
"""Turns `uhd:ARGS` or `soapy:ARGS` and the options into a radio's settings, without opening it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from dronewatch.errors import InputError
from dronewatch.radios.bands import Band
from dronewatch.radios.scan_plan import Stop, plan_stops
from dronewatch.units import check_center, check_sample_rate

UHD_RATES_HZ = {1: 20e6, 2: 40e6}  # by number of tuners: one fits gigabit Ethernet, and two span 80 MHz
SOAPY_RATES_HZ = {"hackrf": 20e6, "bladerf": 40e6, "lime": 40e6, "plutosdr": 4e6, "rtlsdr": 2.4e6}


class Radio(Protocol):
    """An open radio. `source` is its block, with one output for each centre."""

    source: Any

    def tune(self, centers_hz: Sequence[float]) -> None:
        """Returns once the radio reports these centres, and raises InputError if it does not."""


@dataclass(frozen=True)
class RadioSettings:
    """`opener` is called with these settings in the driver's process, so pickle must find it by name."""

    opener: Callable[["RadioSettings"], Radio]
    device_args: str
    sample_rate_hz: float
    stops: tuple[Stop, ...]
    bands: tuple[Band, ...] = ()
    gain_db: float | None = None
    antenna: str = ""

    @property
    def centers_hz(self) -> tuple[float, ...]:
        return self.stops[0].centers_hz


def open_uhd(settings: RadioSettings) -> Radio:
    from dronewatch.radios.uhd import Usrp

    return Usrp(
        settings.device_args, settings.sample_rate_hz, settings.centers_hz, settings.gain_db, settings.antenna
    )


def open_soapy(settings: RadioSettings) -> Radio:
    from dronewatch.radios.soapy import SoapyRadio

    return SoapyRadio(
        settings.device_args, settings.sample_rate_hz, settings.centers_hz, settings.gain_db, settings.antenna
    )


def soapy_driver(device_args: str) -> str:
    pairs = (item.partition("=") for item in device_args.split(","))
    return next((value.strip() for key, _, value in pairs if key.strip() == "driver"), "")


def radio_settings(
    name: str,
    sample_rate_hz: float | None = None,
    centers_hz: Sequence[float] = (),
    bands: Sequence[Band] = (),
    gain_db: float | None = None,
    antenna: str = "",
) -> RadioSettings:
    kind, _, device_args = name.partition(":")
    centers_hz = tuple(sorted(map(check_center, centers_hz)))
    if centers_hz and bands:
        raise InputError("--center holds a radio still and --band tunes it as needed. Give one of them.")
    if not bands and not (centers_hz and all(centers_hz)):
        raise InputError("a radio must be told where to listen: give --band 2.4, or --center 2440M.")
    if len(centers_hz) > (2 if kind == "uhd" else 1) or len(set(centers_hz)) < len(centers_hz):
        raise InputError(
            "a radio takes one --center, or two different ones if it is a USRP with two tuners. "
            "To visit more frequencies in turn, give --band."
        )
    if gain_db is not None and not math.isfinite(gain_db):
        raise InputError(f"a gain of {gain_db} dB is not a number: give one such as --gain 30")

    if kind == "uhd":
        opener, default_rate_hz = open_uhd, UHD_RATES_HZ.get(len(centers_hz) or 1)
    else:
        if device_args and "=" not in device_args.split(",")[0]:
            device_args = f"driver={device_args}"
        if not soapy_driver(device_args):  # SoapySDR would take whatever it finds, a sound card included
            raise InputError(f"name the driver, as in soapy:hackrf. Known: {', '.join(SOAPY_RATES_HZ)}.")
        opener, default_rate_hz = open_soapy, SOAPY_RATES_HZ.get(soapy_driver(device_args))
    sample_rate_hz = default_rate_hz if sample_rate_hz is None else sample_rate_hz
    if sample_rate_hz is None:
        raise InputError(
            f"there is no default rate for {name}: give --rate, or one of the drivers "
            f"{', '.join(SOAPY_RATES_HZ)}."
        )
    sample_rate_hz = check_sample_rate(sample_rate_hz)
    stops = plan_stops(bands, sample_rate_hz) if bands else (Stop(centers_hz),)
    return RadioSettings(opener, device_args, sample_rate_hz, stops, tuple(bands), gain_db, antenna)
