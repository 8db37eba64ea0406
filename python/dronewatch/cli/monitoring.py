# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the monitor as a process: its outputs, its signals and its exit status."""

import logging
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from types import FrameType

from rich.console import Console

from dronewatch.cli.opening import source_of
from dronewatch.cli.setting_types import unknown
from dronewatch.cli.settings import Settings
from dronewatch.cli.site_outputs import Tap, site_outputs
from dronewatch.errors import InputError
from dronewatch.events import Progress
from dronewatch.inference.card import DEFAULT_MODEL
from dronewatch.inference.classifier import Classifier
from dronewatch.labels import DECODED_LINKS, UNKNOWN_LINK
from dronewatch.monitor.flowgraph import POLL_S, Monitor
from dronewatch.monitor.sources import Source
from dronewatch.outputs.ignore import IgnoreList
from dronewatch.outputs.json_lines import JsonLines
from dronewatch.outputs.output import Output, fan_out
from dronewatch.outputs.sensor import Sensor, host_id
from dronewatch.outputs.terminal import PipeConsole, ProgressBar, Terminal
from dronewatch.outputs.wording import printable
from dronewatch.reports import Event, Summary
from dronewatch.units import format_hz

EXIT_DEADLINE_S = 1.9
FLUSH_DEADLINE_S = 1.3  # leaves the interpreter time to exit
FAULT = 1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
logger = logging.getLogger(__name__)


def run_monitor(settings: Settings, looped: bool = False) -> None:
    """Returns after a run with status 0, and otherwise raises or ends the process."""
    run = Run(settings, looped)
    source, offsets = run.source, not run.source.has_centers
    sensor = Sensor(settings.sensor_id or host_id(), settings.position, settings.radius)
    outputs = _printing(settings, source, sensor, looped)
    taps: list[Tap] = []
    if settings.plot:
        from dronewatch.outputs.plot import Plot

        picture = Plot(settings.plot, source.name, source.sample_rate_hz, source.duration_s, offsets)
        outputs.append(picture)
        taps.append(picture.see)
    pages: list[Output] = []
    if settings.serves_page:
        from dronewatch.outputs.web import DEFAULT_ADDRESS, WebOutput

        page = WebOutput(
            settings.web_address or DEFAULT_ADDRESS,
            settings.web_token,
            sensor_id=sensor.id,
            source_name=source.name,
            sample_rate_hz=source.sample_rate_hz,
        )
        print(f"The web page is at {page.url}", file=sys.stderr)
        pages = [_KeepPage(run), page] if os.isatty(0) and sys.stderr.isatty() else [page]
        taps.append(page.see)
    others, their_taps = site_outputs(settings, sensor, source, run.model.card, lambda: run.flush_deadline_s)
    run.feed([*outputs, *others, *pages], [*taps, *their_taps])
    run.exit()


class Run:
    """One source and one model. Turns Ctrl-C and SIGTERM into an orderly end, or a hard one if that is slow.

    A `looped` scene plays at real-time pace until it is interrupted.
    """

    def __init__(self, settings: Settings, looped: bool = False) -> None:
        self.source = source_of(settings, paced=looped, endless=looped)
        self.model = Classifier(settings.model or DEFAULT_MODEL, settings.provider)
        self.flush_deadline_s = math.inf  # finite once a signal has come
        self._settings = settings
        self.is_complete = False
        self._status = 0
        self._check_rules()

    def feed(self, outputs: Sequence[Output], taps: Sequence[Tap] = (), limit_s: float = math.inf) -> None:
        """Runs to the end of the source, or for `limit_s` of signal, and closes the outputs."""
        self._monitor = monitor = Monitor(self.source, self.model, taps)
        if not self._settings.json:
            print(_describe(self.source), file=sys.stderr)
        handlers = {number: signal.signal(number, self._on_signal) for number in _SIGNALS}
        try:
            with closing(monitor.run()) as run:
                batches: Iterable[Sequence[Event]] = self._watch(run, limit_s)
                if self._settings.ignore:
                    batches = IgnoreList(self._settings.ignore).sift(batches)
                fan_out(batches, outputs)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for Python's last flush
        except Exception:
            if not monitor.is_stuck:
                raise
            logger.exception("the monitor failed")
            self._status = FAULT
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def exit(self) -> None:
        """Returns if the status is 0."""
        if self._monitor.is_stuck:
            os._exit(self._status)  # the interpreter would wait for that block
        if self._status:
            sys.exit(self._status)

    def _watch(self, batches: Iterable[list[Event]], limit_s: float) -> Iterator[list[Event]]:
        for events in batches:
            for event in events:
                if isinstance(event, Progress) and event.time_s >= limit_s:
                    self._monitor.interrupt()
                elif isinstance(event, Summary):
                    self.is_complete = event.complete
            yield events

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        # A signal is the normal end only of a stream that has none of its own.
        if self.source.duration_s and not self.is_complete:
            self._status = 128 + number
        self._monitor.interrupt()
        self.flush_deadline_s = min(self.flush_deadline_s, time.monotonic() + FLUSH_DEADLINE_S)
        deadline = threading.Timer(EXIT_DEADLINE_S, os._exit, [self._status or FAULT])
        deadline.daemon = True
        deadline.start()

    def _check_rules(self) -> None:
        if not (rules := self._settings.ignore):
            return
        from dronewatch.links.family import load_families

        labels = sorted({*self.model.card.drone_labels, *load_families(), *DECODED_LINKS, UNKNOWN_LINK})
        for rule in rules:
            if rule.label and rule.label not in labels:
                raise InputError(f"in the ignore list, {unknown(rule.label, 'alert labelled', labels)}")
        if not self.source.has_centers and any(math.isfinite(rule.band_hz[0]) for rule in rules):
            logger.warning("The source has no centre, so rules with a frequency match nothing.")


class _KeepPage(Output):
    """Once a source has run out, holds the page open for the person at the terminal."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def write(self, events: Sequence[Event]) -> None:
        """It only waits."""

    def close(self) -> None:
        if self._run.is_complete:
            print("The run is complete. The page stays up until Ctrl-C.", file=sys.stderr)
            while math.isinf(self._run.flush_deadline_s):
                time.sleep(POLL_S)


def _printing(settings: Settings, source: Source, sensor: Sensor, looped: bool) -> list[Output]:
    console = PipeConsole(highlight=False)
    outputs: list[Output]
    if settings.json:
        # A pipe may well be carrying a recording, whose lines are the same on every run.
        is_stamped = source.is_radio or looped or (source.is_live and settings.sensor_id)
        outputs = [JsonLines(sys.stdout, settings.bursts, sensor.stamp if is_stamped else dict)]
    else:
        outputs = [Terminal(console, settings.bursts, not source.has_centers, source.is_live)]
    # On one terminal the bar must share the alerts' console, which prints above it.
    if source.duration_s and sys.stderr.isatty() and not (settings.json and sys.stdout.isatty()):
        outputs.insert(
            0, ProgressBar(console if sys.stdout.isatty() else Console(stderr=True), source.duration_s)
        )
    return outputs


def _describe(source: Source) -> str:
    if source.scanned_bands:
        tuning = "scanning " + ", ".join(" to ".join(map(format_hz, band)) for band in source.scanned_bands)
    elif source.has_centers:
        tuning = "around " + " and ".join(map(format_hz, source.centers_hz))
    else:
        tuning = "with no centre, so frequencies are offsets"
    return f"Listening to {printable(source.name)} at {format_hz(source.sample_rate_hz, 'S/s')} {tuning}."
