# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the monitor as a process: its outputs, its signals and its exit status."""

import logging
import os
import signal
import sys
import threading
from contextlib import closing
from pathlib import Path
from types import FrameType

from rich.console import Console

from dronewatch.inference.classifier import Classifier
from dronewatch.monitor.flowgraph import Monitor
from dronewatch.monitor.sources import Source
from dronewatch.outputs.json_lines import JsonLines
from dronewatch.outputs.output import Output, fan_out
from dronewatch.outputs.terminal import PipeConsole, ProgressBar, Terminal, printable
from dronewatch.units import format_hz

EXIT_DEADLINE_S = 1.9
FAULT = 1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
logger = logging.getLogger(__name__)


def run_monitor(source: Source, model: Classifier, as_json: bool, bursts: bool, plot: Path | None) -> None:
    """Returns after a run with status 0, and otherwise raises or ends the process."""
    console, offsets = PipeConsole(highlight=False), not source.has_centers
    outputs: list[Output] = [JsonLines(sys.stdout, bursts) if as_json else Terminal(console, bursts, offsets)]
    # On one terminal the bar must share the alerts' console, which prints above it.
    if source.duration_s and sys.stderr.isatty() and not (as_json and sys.stdout.isatty()):
        outputs.insert(
            0, ProgressBar(console if sys.stdout.isatty() else Console(stderr=True), source.duration_s)
        )
    taps = []
    if plot:
        from dronewatch.outputs.plot import Plot

        picture = Plot(plot.expanduser(), source.name, source.sample_rate_hz, source.duration_s, offsets)
        outputs.append(picture)
        taps.append(picture.see)

    monitor = Monitor(source, model, taps)
    if not as_json:
        print(_describe(source), file=sys.stderr)
    ending = _Ending(monitor, source)
    try:
        with ending, closing(monitor.run()) as batches:
            fan_out(batches, outputs)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for Python's last flush
    except Exception:
        if not monitor.is_stuck:
            raise
        logger.exception("the monitor failed")
        ending.status = FAULT
    if monitor.is_stuck:
        os._exit(ending.status)  # the interpreter would wait for that block
    if ending.status:
        sys.exit(ending.status)


class _Ending:
    """Turns Ctrl-C and SIGTERM into an orderly end, and a hard one if that takes too long."""

    def __init__(self, monitor: Monitor, source: Source) -> None:
        self.status = 0
        self._monitor, self._source = monitor, source

    def __enter__(self) -> None:
        self._before = {number: signal.signal(number, self._on_signal) for number in _SIGNALS}

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._source.duration_s:  # a signal is the normal end only of a stream that has none of its own
            self.status = 128 + number
        self._monitor.interrupt()
        deadline = threading.Timer(EXIT_DEADLINE_S, os._exit, [self.status or FAULT])
        deadline.daemon = True
        deadline.start()


def _describe(source: Source) -> str:
    centers = " and ".join(map(format_hz, source.centers_hz))
    tuning = f"around {centers}" if source.has_centers else "with no centre, so frequencies are offsets"
    return f"Listening to {printable(source.name)} at {format_hz(source.sample_rate_hz, 'S/s')} {tuning}."
