# SPDX-License-Identifier: GPL-3.0-or-later
"""A radio as an endless stream: watched, reopened when it falls silent, and never made to wait."""

import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from dronewatch.errors import InputError
from dronewatch.radios.bands import share_heard
from dronewatch.radios.ledger import Ledger
from dronewatch.radios.process import CLOSE_S, OPENING_S, DriverProcess
from dronewatch.radios.reception import Stretch
from dronewatch.radios.ring import Ring
from dronewatch.radios.settings import RadioSettings
from dronewatch.reports import Health
from dronewatch.stream import CHUNK_SAMPLES, Annotation, Chunk

POLL_S = 0.05
STALL_S = 2.0
SLOW_START_S = 10.0
RETRY_S = (0.5, 30.0)  # the first wait before reopening, and the longest


class _StalledError(RuntimeError):
    pass


class RadioStream:
    """Follows `SampleStream`, and the monitor's `Live`. Only the first opening's failure is raised."""

    sample_count = None
    full_scale = 1.0
    annotations: Sequence[Annotation] = ()

    def __init__(self, settings: RadioSettings) -> None:
        self._settings = settings
        self.sample_rate_hz, self.centers_hz = settings.sample_rate_hz, settings.centers_hz
        shares = [
            share_heard(stop.centers_hz, self.sample_rate_hz, settings.bands) for stop in settings.stops
        ]
        self._band_coverage = sum(shares) / len(shares)
        self._ring = Ring.create(self.sample_rate_hz, len(self.centers_hz))
        self._ledger = Ledger(self.sample_rate_hz)
        self._stored: queue.SimpleQueue[Stretch | Exception | None] = queue.SimpleQueue()  # as the ring is
        self._heard_hz: queue.SimpleQueue[Sequence[float]] = queue.SimpleQueue()
        self._tuned_hz: tuple[float, ...] = ()
        self._silence: Exception | None = None
        self._started_s = math.inf
        self._closed = threading.Event()
        self._driving = threading.Lock()

    def start(self, warm_up: Callable[[], None]) -> None:
        self._started_s = time.monotonic()
        threading.Thread(target=self._keep, args=[warm_up], name="radio keeper", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._stored.put(None)
        if self._driving.acquire(timeout=POLL_S + 2 * CLOSE_S):
            self._driving.release()

    def heard(self, centers_hz: Sequence[float]) -> None:
        if centers_hz:
            self._heard_hz.put(centers_hz)

    def chunks(self, chunk_samples: int = CHUNK_SAMPLES) -> Iterator[Chunk]:
        """As the radio delivers them, whatever `chunk_samples` is. Each is valid until the next."""
        position, centers_hz = -1, self.centers_hz
        while (stretch := self._stored.get()) is not None:
            if isinstance(stretch, Exception):
                raise stretch
            follows_gap = (stretch.position, stretch.centers_hz) != (position, centers_hz)
            position, centers_hz = stretch.position, stretch.centers_hz
            for bands in self._ring.read(stretch.length):
                yield Chunk(bands, position / self.sample_rate_hz, centers_hz, follows_gap)
                position, follows_gap = position + len(bands[0]), False

    def amend(self, health: Health) -> Health:
        ledger, band_count = self._ledger, len(self.centers_hz)
        health = replace(
            health,
            time_s=ledger.time_s,
            lost=band_count * ledger.samples["lost"],
            shed=band_count * ledger.samples["shed"],
            overflows=ledger.overflows,
            reopened=ledger.reopened,
        )
        if silence := self._silence:
            return health.deaf("stalled" if isinstance(silence, _StalledError) else "unplugged", str(silence))
        if not self._tuned_hz and time.monotonic() - self._started_s > SLOW_START_S:
            return health.deaf(
                "starting", "the first run compiles the pipeline, and a radio may be slow to open"
            )
        # To the framer, shedding and a retune's pause look like losses too.
        problems = tuple(problem for problem in health.problems if problem != "lost_samples")
        return replace(
            health,
            problems=problems + ledger.problems,
            band_coverage=self._band_coverage,
            time_coverage=ledger.time_coverage,
            centers_hz=self._tuned_hz,
            bandwidth_hz=self.sample_rate_hz,
        )

    def silent_until_s(self, delivered: int) -> float | None:
        time_s, kept = self._ledger.time_s, self._ledger.samples["kept"]
        is_drained = delivered == kept * len(self.centers_hz)
        return time_s - STALL_S if self._silence and is_drained else None

    def counts(self, delivered: int, lost: int) -> tuple[int, int, int]:
        samples, band_count = self._ledger.samples, len(self.centers_hz)
        read, lost = band_count * (samples.total() - samples["lost"]), band_count * samples["lost"]
        if self._silence and self._tuned_hz:
            lost += band_count * round(self._ledger.silent_s * self.sample_rate_hz)
        return read, lost, read - delivered + lost

    def _keep(self, warm_up: Callable[[], None]) -> None:
        try:
            warm_up()
            with self._driving:
                self._reopen_until_closed()
        except Exception as error:
            self._stored.put(error)
        finally:
            os.close(self._ring.fd)

    def _reopen_until_closed(self) -> None:
        wait_s = 0.0
        while not self._closed.wait(wait_s):
            kept_before = self._ledger.samples["kept"]
            self._ledger.new_opening()
            driver = DriverProcess(self._settings, self._ring.fd, kept_before)
            try:
                self._listen(driver)
            except (RuntimeError, InputError) as error:
                never_worked = not (self._tuned_hz or self._silence)
                if never_worked and (isinstance(error, InputError) or not driver.is_open):
                    raise
                self._silence = error
            finally:
                driver.end()
            if self._ledger.samples["kept"] - kept_before > RETRY_S[1] * self.sample_rate_hz:
                wait_s = 0.0  # it had worked for a good while
            wait_s = min(max(2 * wait_s, RETRY_S[0]), RETRY_S[1])

    def _listen(self, driver: DriverProcess) -> None:
        last_s = time.monotonic()
        while not self._closed.is_set():
            was_open = driver.is_open
            stretch = driver.receive(POLL_S)
            if stretch or driver.is_open != was_open:
                last_s = time.monotonic()
            elif time.monotonic() - last_s > (limit_s := STALL_S if was_open else OPENING_S):
                raise _StalledError(
                    f"the radio has {'sent nothing' if was_open else 'not opened'} for {limit_s:g} s"
                )
            if stretch:
                stretch = self._ledger.enter(stretch)
                self._silence, self._tuned_hz = None, stretch.centers_hz
                if stretch.fate == "kept":
                    self._stored.put(stretch)
                while not self._heard_hz.empty():
                    driver.linger(self._heard_hz.get())
