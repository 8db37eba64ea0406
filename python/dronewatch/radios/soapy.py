# SPDX-License-Identifier: GPL-3.0-or-later
"""Opens a radio through gr-soapy, and reads back what its driver may have changed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from gnuradio import soapy

from dronewatch.dsp.frame_checks import checked_choice
from dronewatch.errors import InputError
from dronewatch.radios.checks import TUNING_TOLERANCE_HZ, check_rate, chosen_gain_db, refusals
from dronewatch.radios.settings import soapy_driver
from dronewatch.units import format_hz

RATE_TOLERANCE = 1e-5
CHANNEL = 0
# Its maker's advice. Mid-range would turn the amplifier on.
HACKRF_GAINS_DB = {"AMP": 0.0, "LNA": 16.0, "VGA": 16.0}

_refusals = partial(
    refusals,
    "SoapySDR",
    "Check the cable, the permissions and that the driver's module is installed; SoapySDRUtil --find lists "
    "what is there.",
)


def _nearest(value: float, ranges: Sequence[Any]) -> float:
    allowed = (min(max(value, each.minimum()), each.maximum()) for each in ranges)
    return min(allowed, key=lambda candidate: abs(candidate - value), default=value)


class SoapyRadio:
    """A `soapy.source` of one channel, in `source`. Without `gain_db` the gain is mid-range."""

    def __init__(
        self,
        device_args: str,
        sample_rate_hz: float,
        centers_hz: Sequence[float],
        gain_db: float | None = None,
        antenna: str = "",
    ) -> None:
        self.model = soapy_driver(device_args)
        with _refusals(f"open {device_args!r}"):
            self.source = soapy.source(device_args, "fc32", 1, "", "", [""], [""])
        with _refusals(f"set up the {self.model}"):
            self._set_rate(sample_rate_hz)
            if antenna:
                checked_choice("the antenna", antenna, self.source.list_antennas(CHANNEL))
                self.source.set_antenna(CHANNEL, antenna)
            if self.source.has_dc_offset_mode(CHANNEL):
                self.source.set_dc_offset_mode(CHANNEL, True)
            self.tune(centers_hz)
            self._set_gain(gain_db)  # after tuning: the range of gain depends on the frequency

    def tune(self, centers_hz: Sequence[float]) -> None:
        (wanted_hz,) = centers_hz
        with _refusals(f"tune the {self.model}"):
            actual_hz = _nearest(wanted_hz, self.source.get_frequency_range(CHANNEL))
            if actual_hz == wanted_hz:
                self.source.set_frequency(CHANNEL, float(wanted_hz))
                actual_hz = self.source.get_frequency(CHANNEL)
        if abs(actual_hz - wanted_hz) > TUNING_TOLERANCE_HZ:
            raise InputError(
                f"the {self.model} cannot tune to {format_hz(wanted_hz)}: it gets no nearer than "
                f"{format_hz(actual_hz)}. Choose another centre or band."
            )

    def _set_rate(self, wanted_hz: float) -> None:
        actual_hz = _nearest(wanted_hz, self.source.get_sample_rate_range(CHANNEL))
        if actual_hz == wanted_hz:
            self.source.set_sample_rate(CHANNEL, float(wanted_hz))
            actual_hz = self.source.get_sample_rate(CHANNEL)
        check_rate(self.model, wanted_hz, actual_hz, RATE_TOLERANCE)
        if filters := self.source.get_bandwidth_range(CHANNEL):
            self.source.set_bandwidth(CHANNEL, float(_nearest(wanted_hz, filters)))

    def _set_gain(self, gain_db: float | None) -> None:
        if self.source.has_gain_mode(CHANNEL):  # automatic gain would move the floor with every burst
            self.source.set_gain_mode(CHANNEL, False)
        if gain_db is None and self.model == "hackrf":
            for stage, stage_db in HACKRF_GAINS_DB.items():
                self.source.set_gain(CHANNEL, stage, stage_db)
            return
        limits = self.source.get_gain_range(CHANNEL)
        self.source.set_gain(CHANNEL, chosen_gain_db(self.model, gain_db, limits.minimum(), limits.maximum()))
