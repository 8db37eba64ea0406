# SPDX-License-Identifier: GPL-3.0-or-later
"""The process that holds a radio: driver -> reception -> ring.

A driver can hang with Python's lock held, or abort when its cable is pulled. In a process of its own it takes
nothing with it, and killing it always frees the device.
"""

import faulthandler
import os
import signal
import sys
import traceback
from multiprocessing.connection import Connection

import numpy as np
from gnuradio import gr

from dronewatch.blocks.aligned_block import radio_marks
from dronewatch.blocks.base import Block, Supervisor
from dronewatch.errors import InputError
from dronewatch.radios.process import OPENING_S
from dronewatch.radios.reception import Reception
from dronewatch.radios.ring import Ring
from dronewatch.radios.scan_plan import Sweep
from dronewatch.radios.settings import RadioSettings

GATHER_S = 0.005  # of signal
BUFFER_S = 0.1  # half of what may arrive while a retune holds this block up
HANG_S = 10.0  # after which this process ends itself, in case the monitor is no longer there to do so


class _Tap(Block):
    def __init__(self, sample_rate_hz: float, reception: Reception, ring: Ring, monitor: Connection) -> None:
        super().__init__("radio", [np.complex64] * len(reception.aligner.used))
        self.grow_input_buffers(round(BUFFER_S * sample_rate_hz))
        self._rate_hz, self._reception, self._ring, self._monitor = sample_rate_hz, reception, ring, monitor

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        if self.more_is_coming(inputs, round(GATHER_S * self._rate_hz)):
            return 0
        aligner = self._reception.aligner
        starts = aligner.used
        for stretch in self._reception.take(inputs, radio_marks(self, starts, inputs, self._rate_hz)):
            self._monitor.send(self._ring.write(stretch) if stretch.fate == "kept" else stretch)
        for port, (start, end) in enumerate(zip(starts, aligner.used, strict=True)):
            self.consume(port, end - start)
        return 0


def serve(monitor: Connection, settings: RadioSettings, ring: Ring, supervisor: Supervisor) -> None:
    """Sends None once the radio is open, then stretches. Takes frequencies to linger on, until the end."""
    faulthandler.dump_traceback_later(OPENING_S + HANG_S, exit=True)
    radio = settings.opener(settings)
    if len(settings.stops) > 1:  # a stop that is out of reach is better refused now than mid-sweep
        for stop in reversed(settings.stops):
            radio.tune(stop.centers_hz)
    sweep = Sweep(settings.stops, settings.sample_rate_hz)
    with supervisor.adopting():
        tap = _Tap(
            settings.sample_rate_hz, Reception(settings.sample_rate_hz, sweep, radio.tune), ring, monitor
        )
    top = gr.top_block("radio")
    for port in range(len(settings.centers_hz)):
        top.connect((radio.source, port), (tap, port))
    monitor.send(None)
    top.start()
    try:
        while True:
            faulthandler.dump_traceback_later(HANG_S, exit=True)
            if monitor.poll(HANG_S / 4):
                for center_hz in monitor.recv():
                    sweep.heard(center_hz)
    except (EOFError, OSError):
        top.stop()
        top.wait()


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd signals every process, and the monitor ends this
    monitor = Connection(int(sys.argv[1]))

    def report(error: Exception) -> None:
        try:
            if not isinstance(error, InputError | ConnectionError):
                traceback.print_exception(error)
            monitor.send(error if isinstance(error, InputError) else RuntimeError(repr(error)))
        except ConnectionError:
            return  # the monitor has hung up, and `serve` is closing the radio
        os._exit(1)

    supervisor = Supervisor(report)
    try:
        settings, ring_fd, written = monitor.recv()
        serve(monitor, settings, Ring(ring_fd, len(settings.centers_hz), written), supervisor)
    except EOFError:
        pass
    except Exception as error:
        report(error)


if __name__ == "__main__":
    main()
