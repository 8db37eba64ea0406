# SPDX-License-Identifier: GPL-3.0-or-later
"""A stand-in for `uhd.usrp_source`, so that no test opens or searches for a radio.

It behaves as gr-uhd 3.10.5 does: requests out of range are clipped silently; `rx_time`, `rx_rate` and
`rx_freq` go out together on every channel after the start, a retune or an overflow; lost samples are not
padded. Every call is checked against the signatures of the installed gr-uhd.
"""

import functools
import re
from dataclasses import dataclass, field

import numpy as np
import pmt
from dronewatch.blocks.messages import radio_tags
from gnuradio import gr, uhd

REAL_SOURCE = uhd.uhd_python.usrp_source
_PLAIN_TYPES = {"int": int, "float": (int, float), "str": str, "bool": bool, "List": list}
_NEW_TYPE_NAMES = {
    "typing.SupportsInt": "int",
    "typing.SupportsFloat": "float",
    "collections.abc.Sequence": "list",
}


def _accepts(type_name, value):
    name = _NEW_TYPE_NAMES.get(type_name, type_name).rpartition(".")[2]
    return any(kind.__name__ == name for kind in type(value).__mro__) or isinstance(
        value, _PLAIN_TYPES.get(name, ())
    )


def check_call(name, arguments, real_class=REAL_SOURCE):
    """Raise TypeError unless the real method has an overload for these positional arguments."""
    for signature in re.findall(rf"{name}\(self: [\w.]+(.*)\) ->", getattr(real_class, name).__doc__):
        parameters = re.findall(r", \w+: ([\w.]+)[^,=]*(=)?", signature)
        required = sum(not default for _, default in parameters)
        if required <= len(arguments) <= len(parameters) and all(
            _accepts(type_name, value) for (type_name, _), value in zip(parameters, arguments, strict=False)
        ):
            return
    raise TypeError(f"{real_class.__name__} has no {name}{arguments}")


def real(method):
    @functools.wraps(method)
    def checked(self, *arguments):
        check_call(method.__name__, arguments)
        self.calls.append((method.__name__, *arguments))
        return method(self, *arguments)

    return checked


def _sensor(state):
    return uhd.sensor_value("lock", bool(state), "locked", "unlocked")


@dataclass
class Hardware:
    """What is plugged in. The defaults are an X310 with two CBX boards, as in a USRP-2943.

    `air(center_hz, rate_hz, ticks)` gives the samples at those counts of the sample clock; by default the
    count itself. `overflows` maps a count of delivered samples to the number that are lost there.
    """

    model: str = "X310"
    boards: int = 1
    tuners: str = "A:0 B:0"
    shared_oscillator: bool = False
    clock_hz: float = 200e6
    frequencies_hz: tuple = (1.2e9, 6e9)
    bandwidths_hz: tuple = (40e6, 40e6)
    has_reference: bool = True
    boards_with_pps: tuple = (0, 1)
    polls_to_lock: float = 2
    sample_count: float = 50_000
    overflows: dict = field(default_factory=dict)
    air: object = lambda center_hz, rate_hz, ticks: ticks
    opened: list = field(default_factory=list)

    def plug_in(self, monkeypatch):
        monkeypatch.setattr(uhd, "usrp_source", functools.partial(StandInSource, self))
        return self


def b210(**changes):
    facts = {"tuners": "A:A A:B", "shared_oscillator": True, "clock_hz": 60e6}
    ranges = {"frequencies_hz": (70e6, 6e9), "bandwidths_hz": (2e5, 56e6)}
    return Hardware(**{"model": "B210", **facts, **ranges, **changes})


class StandInSource(gr.sync_block):
    def __init__(self, hardware, device_args, stream_args):
        check_call("__init__", (device_args, stream_args))
        if hardware.boards == 0:
            raise RuntimeError("LookupError: KeyError: No devices found for ----->\nEmpty Device Address")
        assert stream_args.cpu_format == "fc32"
        channels = len(stream_args.channels)
        super().__init__("usrp_source", None, [np.complex64] * channels)
        hardware.opened.append(self)
        self.hardware, self.device_args, self.calls = hardware, device_args, []
        self.rate_hz, self.centers_hz, self.gains_db = 1e6, [2e9] * channels, [0.0] * channels
        self.specs = [hardware.tuners] * hardware.boards
        self.clocks_s = [1234.5 + 7 * board for board in range(hardware.boards)]
        self.references = ["internal"] * hardware.boards
        self._polls = [0] * channels
        self._tick, self._tag_now, self._start_s = 0, False, 0.0
        self._overflows = dict(hardware.overflows)
        self.message_port_register_out(pmt.intern("async_msgs"))
        self.message_port_register_in(pmt.intern("command"))
        self.set_msg_handler(pmt.intern("command"), self.obey)

    def obey(self, command):
        """A retune by message leaves no tag: only the `tag` command does."""
        fields = pmt.to_python(command)
        fields = dict([fields]) if isinstance(fields, tuple) else fields
        self._tag_now |= "tag" in fields
        if "freq" in fields:
            for channel in [fields["chan"]] if "chan" in fields else range(len(self.centers_hz)):
                self._tune(fields["freq"], channel)

    def start(self):
        self._start_s = self.clocks_s[0] + (0.1 if len(self.centers_hz) > 1 else 0)
        self._tag_now = True
        return True

    def work(self, inputs, outputs):
        delivered = self.nitems_written(0)
        if delivered >= self.hardware.sample_count:
            return -1
        if lost := self._overflows.pop(delivered, 0):
            self._tick, self._tag_now = self._tick + lost, True
            report = pmt.dict_add(pmt.make_dict(), pmt.intern("overflows"), pmt.from_uint64(1))
            self.message_port_pub(pmt.intern("async_msgs"), pmt.cons(pmt.intern("uhd_async_msg"), report))
        count = min(delivered + len(outputs[0]), self.hardware.sample_count, *self._overflows) - delivered
        tag_now, self._tag_now = self._tag_now, False
        for channel, center_hz in enumerate(self.centers_hz):
            if tag_now:
                for key, value in radio_tags(
                    self._start_s + self._tick / self.rate_hz, center_hz, self.rate_hz
                ):
                    self.add_item_tag(channel, delivered, key, value)
            outputs[channel][:count] = self.hardware.air(
                center_hz, self.rate_hz, self._tick + np.arange(count)
            )
        self._tick += count
        return count

    def _tune(self, center_hz, channel):
        for moved in range(len(self.centers_hz)) if self.hardware.shared_oscillator else [channel]:
            self.centers_hz[moved] = float(np.clip(center_hz, *self.hardware.frequencies_hz)) + 0.004
            self._polls[moved] = 0

    @real
    def get_usrp_info(self, channel=0):
        return {"mboard_id": self.hardware.model}

    @real
    def get_num_mboards(self):
        return self.hardware.boards

    @real
    def get_subdev_spec(self, board=0):
        return self.specs[board]

    @real
    def set_subdev_spec(self, spec, board=0):
        self.specs[board] = spec

    @real
    def get_clock_sources(self, board):
        return ["internal", "external", "gpsdo"]

    @real
    def get_time_sources(self, board):
        return ["internal", "external", "gpsdo"]

    @real
    def set_clock_source(self, source, board=0):
        self.references[board] = source

    @real
    def set_time_source(self, source, board=0):
        assert source in ("internal", "external", "gpsdo")

    @real
    def get_mboard_sensor_names(self, board=0):
        return ["ref_locked"]

    @real
    def get_mboard_sensor(self, name, board=0):
        return _sensor(self.references[board] == "internal" or self.hardware.has_reference)

    @real
    def set_time_unknown_pps(self, time):
        if 0 not in self.hardware.boards_with_pps:
            raise RuntimeError("RuntimeError: Board 0 may not be getting a PPS signal!")
        for board in set(range(self.hardware.boards)) & set(self.hardware.boards_with_pps):
            self.clocks_s[board] = time.get_real_secs()

    @real
    def get_time_last_pps(self, board=0):
        return uhd.time_spec(float(int(self.clocks_s[board])))

    @real
    def get_time_now(self, board=0):
        return uhd.time_spec(self.clocks_s[board] + self._tick / self.rate_hz)

    @real
    def set_samp_rate(self, rate_hz):
        self.rate_hz = self.hardware.clock_hz / max(1, round(self.hardware.clock_hz / rate_hz))
        self._tag_now = True

    @real
    def get_samp_rate(self):
        return self.rate_hz

    @real
    def get_bandwidth_range(self, channel=0):
        return uhd.meta_range(*self.hardware.bandwidths_hz)

    @real
    def set_bandwidth(self, bandwidth_hz, channel=0):
        assert self.hardware.bandwidths_hz[0] <= bandwidth_hz <= self.hardware.bandwidths_hz[1]

    @real
    def get_antennas(self, channel=0):
        return ["TX/RX", "RX2"]

    @real
    def set_antenna(self, antenna, channel=0):
        assert antenna in ("TX/RX", "RX2")

    @real
    def get_freq_range(self, channel=0):
        return uhd.meta_range(*self.hardware.frequencies_hz)

    @real
    def set_center_freq(self, request, channel=0):
        self._tune(float(request), channel)
        self._tag_now = True

    @real
    def get_center_freq(self, channel=0):
        return self.centers_hz[channel]

    @real
    def get_sensor_names(self, channel=0):
        return ["lo_locked"]

    @real
    def get_sensor(self, name, channel=0):
        self._polls[channel] += 1
        return _sensor(self._polls[channel] > self.hardware.polls_to_lock)

    @real
    def get_gain_range(self, channel=0):
        return uhd.meta_range(0.0, 31.5)

    @real
    def set_gain(self, gain_db, channel=0):
        self.gains_db[channel] = float(np.clip(gain_db, 0, 31.5))
