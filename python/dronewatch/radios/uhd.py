# SPDX-License-Identifier: GPL-3.0-or-later
"""Opens a USRP through gr-uhd with one tuner or two, and reads back everything that UHD may clip silently."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from gnuradio import uhd

from dronewatch.dsp.frame_checks import checked_centers, checked_choice, checked_rate
from dronewatch.errors import InputError
from dronewatch.radios.checks import TUNING_TOLERANCE_HZ, check_rate, chosen_gain_db, refusals

RATE_TOLERANCE = 1e-6
LOCK_TIMEOUT_S = 2.0
POLL_S = 0.001
SHARED_OSCILLATOR_MODELS = ("B21", "E31", "E32")  # one AD9361 serves both channels
TWO_TUNER_ADVICE = "Use an X310 or USRP-2943, or two synchronised devices, or listen to one band."

_refusals = partial(
    refusals,
    "UHD",
    "Check the device arguments, cables and power; uhd_usrp_probe shows what the radio offers.",
)


def _wait_for(condition: Callable[[], bool], failure: str) -> None:
    deadline_s = time.monotonic() + LOCK_TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline_s:
            raise InputError(failure)
        time.sleep(POLL_S)


class Usrp:
    """A `uhd.usrp_source`, in `source`, with one channel for each centre.

    `sample_rate_hz` and `centers_hz` are what the radio reports. Without `gain_db` the gain is mid-range.
    `reference` is the source of 10 MHz and PPS: by default one device's own, and external for two.

    gr-uhd starts several channels together, 0.1 s ahead on the radio's clock. A start time set here instead
    would have passed if the rest of the flowgraph were slow to build, and the radio would stay silent.
    """

    def __init__(
        self,
        device_args: str,
        sample_rate_hz: float,
        centers_hz: Sequence[float],
        gain_db: float | None = None,
        antenna: str = "",
        reference: str = "",
    ) -> None:
        sample_rate_hz, centers_hz = checked_rate(sample_rate_hz), checked_centers(centers_hz)
        self._channels = list(range(len(centers_hz)))
        with _refusals(f"open the USRP {device_args!r}" if device_args else "open a USRP"):
            self.source = uhd.usrp_source(
                device_args, uhd.stream_args(cpu_format="fc32", channels=self._channels)
            )
            self.model: str = self.source.get_usrp_info(0).get("mboard_id", "USRP")
        with _refusals(f"set up the {self.model}"):
            boards = range(self.source.get_num_mboards())
            if len(centers_hz) == 2:
                self._choose_two_tuners(boards)
            self._synchronize(boards, reference or ("external" if len(boards) > 1 else ""))
            self.sample_rate_hz = self._set_rate(sample_rate_hz)
            if antenna:
                for channel in self._channels:
                    checked_choice("the antenna", antenna, self.source.get_antennas(channel))
                    self.source.set_antenna(antenna, channel)
        self.tune(centers_hz)
        self.set_gain(gain_db)

    def tune(self, centers_hz: Sequence[float]) -> None:
        """Returns once every oscillator has locked. gr-uhd tags the next samples that the host reads."""
        with _refusals(f"tune the {self.model}"):
            for channel, center_hz in zip(self._channels, centers_hz, strict=True):
                self._tune_channel(channel, center_hz)
            # Read after all are tuned: a shared oscillator drags the earlier channel along.
            self.centers_hz = tuple(self.source.get_center_freq(channel) for channel in self._channels)
        for wanted_hz, actual_hz in zip(centers_hz, self.centers_hz, strict=True):
            if abs(actual_hz - wanted_hz) > TUNING_TOLERANCE_HZ:
                shared = f"Its channels cannot be tuned apart. {TWO_TUNER_ADVICE}"
                advice = shared if len(centers_hz) == 2 else "Choose another centre."
                raise InputError(
                    f"the {self.model} went to {actual_hz / 1e6:.3f} MHz when asked for "
                    f"{wanted_hz / 1e6:.3f} MHz. {advice}"
                )

    def set_gain(self, gain_db: float | None) -> None:
        with _refusals(f"set the gain of the {self.model}"):
            for channel in self._channels:
                limits = self.source.get_gain_range(channel)
                self.source.set_gain(
                    chosen_gain_db(self.model, gain_db, limits.start(), limits.stop()), channel
                )

    def _choose_two_tuners(self, boards: range) -> None:
        if self.model.startswith(SHARED_OSCILLATOR_MODELS):
            raise InputError(
                f"the {self.model}'s two channels share one oscillator, so it cannot hear two bands at once. "
                + TWO_TUNER_ADVICE
            )
        if len(boards) > 2:
            raise InputError(f"the arguments name {len(boards)} devices for two bands: name one or two")
        for board in boards:
            tuners = self.source.get_subdev_spec(board).split()
            # Tuners on one daughterboard may share an oscillator, so take one from each slot first.
            one_per_slot = sorted({tuner.split(":")[0]: tuner for tuner in reversed(tuners)}.values())
            wanted = 2 // len(boards)
            chosen = (one_per_slot if len(one_per_slot) >= wanted else tuners)[:wanted]
            if len(chosen) < wanted:
                raise InputError(
                    f"the {self.model} has one tuner, and two bands need two. {TWO_TUNER_ADVICE}"
                )
            self.source.set_subdev_spec(" ".join(chosen), board)

    def _synchronize(self, boards: range, reference: str) -> None:
        if len(boards) > 1 and reference == "internal":
            raise InputError("two devices drift apart on their own clocks: give them an external reference")
        if not reference:
            return
        for board in boards:
            self._lock_board(board, reference)
        if len(boards) > 1:
            with _refusals("set both clocks on one PPS edge, for which both devices need the PPS signal"):
                self.source.set_time_unknown_pps(uhd.time_spec(0.0))

            def agree() -> bool:
                edges_s = [self.source.get_time_last_pps(board).get_real_secs() for board in boards]
                return max(edges_s) - min(edges_s) < 1e-6

            _wait_for(agree, "the devices' clocks disagree. Connect both to the same PPS signal.")

    def _lock_board(self, board: int, reference: str) -> None:
        checked_choice("the reference", reference, self.source.get_clock_sources(board))
        self.source.set_clock_source(reference, board)
        if reference in self.source.get_time_sources(board):
            self.source.set_time_source(reference, board)
        if reference != "internal" and "ref_locked" in self.source.get_mboard_sensor_names(board):
            _wait_for(
                lambda: self.source.get_mboard_sensor("ref_locked", board).to_bool(),
                f"device {board} did not lock to the {reference} reference. Connect its 10 MHz input.",
            )

    def _set_rate(self, wanted_hz: float) -> float:
        self.source.set_samp_rate(wanted_hz)
        actual_hz = self.source.get_samp_rate()
        check_rate(self.model, wanted_hz, actual_hz, RATE_TOLERANCE)
        for channel in self._channels:
            limits = self.source.get_bandwidth_range(channel)
            if limits.start() < limits.stop():
                self.source.set_bandwidth(min(max(actual_hz, limits.start()), limits.stop()), channel)
        return actual_hz

    def _tune_channel(self, channel: int, center_hz: float) -> None:
        limits = self.source.get_freq_range(channel)
        if not limits.start() <= center_hz <= limits.stop():
            raise InputError(
                f"the {self.model} cannot tune to {center_hz / 1e6:g} MHz: give a centre from "
                f"{limits.start() / 1e6:g} to {limits.stop() / 1e6:g} MHz"
            )
        self.source.set_center_freq(uhd.tune_request(float(center_hz)), channel)
        if "lo_locked" in self.source.get_sensor_names(channel):
            _wait_for(
                lambda: self.source.get_sensor("lo_locked", channel).to_bool(),
                f"the {self.model}'s tuner did not lock at {center_hz / 1e6:g} MHz. Check its reference.",
            )
