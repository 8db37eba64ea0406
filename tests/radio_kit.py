# SPDX-License-Identifier: GPL-3.0-or-later
"""Stand-in radios that run in real time in the driver's process, so that no test looks for a real one.

The device arguments name a script: a JSON list that says what each opening does. The last entry repeats.
"""

import ctypes
import json
import os
import signal
import time
from collections import deque
from pathlib import Path

import numpy as np
import pmt
import uhd_stand_in
from dronewatch.radios import settings
from gnuradio import gr, soapy, uhd

REAL_OPENERS = {"uhd": settings.open_uhd, "soapy": settings.open_soapy}
REAL_SOAPY = soapy.source
PACKET_SAMPLES = 10_000


def plug_in(monkeypatch, folder, *openings):
    """Makes every radio a stand-in. Returns the device arguments that select this script."""
    monkeypatch.setattr(settings, "open_uhd", open_usrp)
    monkeypatch.setattr(settings, "open_soapy", open_hackrf)
    (folder / "script.json").write_text(json.dumps(openings))
    return f"driver=hackrf,script={folder / 'script.json'}"


def _next_opening(device_args):
    path = Path(device_args.partition("script=")[2])
    opening, *rest = json.loads(path.read_text())
    path.write_text(json.dumps(rest or [opening]))
    path.with_name("pid").write_text(str(os.getpid()))
    return opening


def _air(opening, center_hz, rate_hz, ticks):
    samples = 0.01 * np.random.default_rng(ticks[0]).standard_normal(2 * len(ticks)).view(complex)
    offset_hz = opening.get("tone_hz", 0) - center_hz
    if abs(offset_hz) < rate_hz / 2:
        samples += 0.3 * np.exp(2j * np.pi * offset_hz / rate_hz * ticks)
    return samples


def _fail(how):
    if how == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "hang":  # as a call into a driver does, with Python's lock held
        print("hanging", flush=True)
        ctypes.PyDLL(None).sleep(60)
    time.sleep(0.1)
    return 0


class _LiveUsrp(uhd_stand_in.StandInSource):
    def work(self, inputs, outputs):
        opening = self.hardware.opening
        if self.nitems_written(0) >= opening.get("samples", np.inf):
            return _fail(opening["then"])
        count = super().work(inputs, [output[:PACKET_SAMPLES] for output in outputs])
        self.began_s = getattr(self, "began_s", time.monotonic())
        time.sleep(max(self.began_s + self._tick / self.rate_hz - time.monotonic(), 0))
        return count


def open_usrp(radio_settings):
    opening = _next_opening(radio_settings.device_args)
    hardware = uhd_stand_in.Hardware(
        boards=0 if opening.get("absent") else 1,
        sample_count=np.inf,
        overflows=dict(opening.get("overflows", [])),
        air=lambda *place: _air(opening, *place),
    )
    hardware.opening = opening
    uhd.usrp_source = lambda *arguments: _LiveUsrp(hardware, *arguments)
    return REAL_OPENERS["uhd"](radio_settings)


def open_hackrf(radio_settings):
    opening = _next_opening(radio_settings.device_args)
    soapy.source = lambda *arguments: StandInSoapy(*arguments, opening=opening)
    return REAL_OPENERS["soapy"](radio_settings)


class StandInSoapy(gr.sync_block):
    """A HackRF as gr-soapy 3.10.5 shows it: no `rx_time`, and no tag at a retune.

    Every call is checked against the signatures of the installed gr-soapy. `answers` overrides what is read.
    """

    def __init__(self, *arguments, opening=None, **answers):
        uhd_stand_in.check_call("__init__", arguments, REAL_SOAPY)
        super().__init__("soapy_source", None, [np.complex64])
        self.opening, self.calls, self.tuned = opening, [], deque([(0.0, 0.0)], 2)
        self.answers = {
            "get_sample_rate_range": [soapy.range_t(rate, rate) for rate in np.arange(1, 21) * 1e6],
            "get_frequency_range": [soapy.range_t(1e6, 6e9)],
            "get_bandwidth_range": [soapy.range_t(width, width) for width in (1.75e6, 10e6, 20e6, 28e6)],
            "get_gain_range": soapy.range_t(0, 116),
            "list_antennas": ["TX/RX"],
            "has_gain_mode": False,
            "has_dc_offset_mode": False,
        }
        self.overrides, self.began_s = answers, 0.0

    def __getattr__(self, name):
        if hasattr(gr.gr_python.block, name) or not hasattr(REAL_SOAPY, name):
            return super().__getattr__(name)

        def call(*arguments):
            uhd_stand_in.check_call(name, arguments, REAL_SOAPY)
            self.calls.append((name, *arguments))
            if name == "set_frequency":
                self.tuned.append((time.monotonic(), arguments[1]))
            if name.startswith("set_"):
                self.answers[name.replace("set_", "get_")] = arguments[-1]
                return None
            return (self.answers | self.overrides)[name]

        return call

    def work(self, inputs, outputs):
        first, rate_hz = self.nitems_written(0), self.answers["get_sample_rate"]
        if first == 0:
            self.began_s = time.monotonic()
            for key in ("rx_rate", "rx_freq"):
                value = rate_hz if key == "rx_rate" else self.tuned[-1][1]
                self.add_item_tag(0, 0, pmt.intern(key), pmt.from_double(value))
        ticks = first + np.arange(min(len(outputs[0]), PACKET_SAMPLES))
        time.sleep(max(self.began_s + ticks[-1] / rate_hz - time.monotonic(), 0))
        (_, old_hz), (retuned_s, new_hz) = self.tuned
        center_hz = new_hz if self.began_s + first / rate_hz >= retuned_s else old_hz
        outputs[0][: len(ticks)] = _air(self.opening, center_hz, rate_hz, ticks)
        return len(ticks)
