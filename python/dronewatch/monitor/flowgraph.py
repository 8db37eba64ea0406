# SPDX-License-Identifier: GPL-3.0-or-later
"""source -> framer -> classifier -> tracker, and the events that come out of it."""

import math
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeGuard

from gnuradio import gr

from dronewatch.blocks.base import Supervisor
from dronewatch.blocks.classifier import classifier
from dronewatch.blocks.event_block import MAX_QUEUED_MESSAGES, EventListener
from dronewatch.blocks.framer_block import FramerBlock
from dronewatch.blocks.messages import BATCHES, DETECTIONS, EVENTS, HEALTH
from dronewatch.blocks.tracker import tracker
from dronewatch.events import Alert, Detection, Progress
from dronewatch.inference.classifier import Classifier
from dronewatch.monitor.fitting import fit_framer
from dronewatch.monitor.heartbeat import Heartbeat
from dronewatch.monitor.live import Live
from dronewatch.monitor.sources import Source
from dronewatch.reports import INITIAL_HEALTH, Event, Health, Summary
from dronewatch.stream import Chunk

POLL_S = 0.05
DRAIN_S = 0.5  # after an interrupt or a fault, how long the frames on their way may take
JOIN_S = 0.3
END_S = 5.0
IDLE_STEP_S = 0.5  # how often time moves on while a radio is silent
LINGER_CONFIDENCE = 0.9  # of a burst with a drone's label, for a scanner to stay with it
_HEALTH_MARGIN_S = 1e-3


def _in_background(call: Callable[[], None]) -> None:
    """For what may wait on the flowgraph, which in turn waits for its events to be taken."""
    threading.Thread(target=call, daemon=True).start()


class _Collector(EventListener):
    """Hands events to the thread that runs the monitor. None marks the end."""

    def __init__(self) -> None:
        super().__init__("collector", EVENTS)
        self.batches: queue.Queue[list[Event] | None] = queue.Queue(MAX_QUEUED_MESSAGES)
        self.abandoned = False
        self._health: deque[Health] = deque()

    def handle(self, events: list[Event]) -> None:
        # Health overtakes the frames in the classifier. Holding it back gives one order on every run.
        ordered: list[Event] = []
        for event in events:
            if isinstance(event, Health):
                self._health.append(event)
                continue
            if isinstance(event, Progress):
                ordered += self._health_before(event.time_s - _HEALTH_MARGIN_S)
            ordered.append(event)
        self._put(ordered)

    def finish(self) -> None:
        self._put(self._health_before(math.inf))
        self._put(None)

    def _health_before(self, time_s: float) -> list[Event]:
        return [self._health.popleft() for _ in range(sum(each.time_s < time_s for each in self._health))]

    def _put(self, events: list[Event] | None) -> None:
        while events != [] and not self.abandoned:
            try:
                return self.batches.put(events, timeout=POLL_S)
            except queue.Full:
                continue
        return None


class Monitor:
    """One run of the flowgraph that the model's card describes.

    `taps` are shown every sample, in GNU Radio's thread, before the events that the samples cause.
    """

    def __init__(
        self, source: Source, model: Classifier, taps: Sequence[Callable[[Chunk], None]] = ()
    ) -> None:
        self._source, self._model = source, model
        self._fault: Exception | None = None
        self._interrupted = False
        self._complete = True
        self._labels: Counter[str] = Counter()
        self._alerts = 0
        self._is_warming_up = False
        self._idled_until_s = 0.0
        self._supervisor = Supervisor(self._note_fault)
        self._top = gr.top_block("monitor")
        self._waiter = threading.Thread(target=self._top.wait, daemon=True)
        rate_hz, centers_hz = source.sample_rate_hz, source.centers_hz
        framer = fit_framer(model, rate_hz, centers_hz)
        with self._supervisor.adopting():
            self._source_block = source.make_block()
            self._framer = FramerBlock(framer, rate_hz, centers_hz, source.full_scale)
            classifying, tracking, self._collector = classifier(model), tracker(model.card), _Collector()
        self._framer.taps += taps
        for band in range(len(centers_hz)):
            self._top.connect((self._source_block, band), (self._framer, band))
        self._top.connect(self._framer, classifying)
        self._top.msg_connect(classifying, BATCHES, tracking, DETECTIONS)
        self._top.msg_connect(tracking, BATCHES, self._collector, EVENTS)
        self._top.msg_connect(self._framer, HEALTH, self._collector, EVENTS)

    @property
    def is_stuck(self) -> bool:
        """After the run: a thread is still in a call that cannot be ended, such as reading a silent pipe."""
        return self._waiter.is_alive() or self._is_warming_up

    def interrupt(self) -> None:
        """End the run soon, in order: open alerts end and the summary follows. Safe in a signal handler."""
        self._interrupted = True

    def run(self) -> Generator[list[Event], None, None]:
        """Batches of events in order, the summary last. Raises, without a summary, what any block raised."""
        self._top.start()
        ends_itself = False
        try:
            if self._source.live:
                self._source.live.start(self._warm_up)
            yield from self._batches()
            ends_itself = self._complete
        finally:
            self._collector.abandoned = True
            if self._source.live:
                self._source.live.close()
            # GNU Radio can crash if one thread stops it while another waits for it, so stop it first.
            if not ends_itself:
                self._top.stop()
            self._waiter.start()
            self._waiter.join(JOIN_S if self._interrupted or self._fault else END_S)
            if not self.is_stuck:
                self._framer.release()
                self._supervisor.release()
        if self._fault:
            raise self._fault
        yield [self._summary()]

    def _batches(self) -> Generator[list[Event], None, None]:
        deadline_s, live = math.inf, self._source.live
        heartbeat = Heartbeat(self._refreshed, live.amend, bool(self._source.scanned_bands)) if live else None
        while True:
            if self._complete and (self._interrupted or self._fault):
                self._complete, deadline_s = False, time.monotonic() + DRAIN_S
                if self._interrupted:
                    _in_background(self._framer.end_input)
                if live:
                    _in_background(live.close)
            if time.monotonic() > deadline_s:
                deadline_s = math.inf
                self._top.stop()
            try:
                events = self._collector.batches.get(timeout=POLL_S)
            except queue.Empty:
                if self._collector.stopped.is_set() and self._collector.batches.empty():
                    raise RuntimeError("the flowgraph ended before its stream did") from self._fault
                events = []
            if events is None:
                return
            if live and heartbeat:
                events = heartbeat.weave(events)
                self._tend(live, events)
            self._labels.update(event.label for event in events if isinstance(event, Detection))
            self._alerts += sum(isinstance(event, Alert) and event.state == "start" for event in events)
            if events:
                yield events

    def _warm_up(self) -> None:
        from dronewatch.monitor.warm_up import warm_up

        self._is_warming_up = True
        try:
            warm_up(self._model, self._source.sample_rate_hz, self._source.centers_hz)
        finally:
            self._is_warming_up = False

    def _tend(self, live: Live, events: Sequence[Event]) -> None:
        if self._source.scanned_bands:
            live.heard([each.center_hz for each in events if self._is_like_a_drone(each)])
        until_s = live.silent_until_s(sum(self._framer.aligner.used))
        if until_s is not None and until_s >= self._idled_until_s + IDLE_STEP_S:
            self._idled_until_s = until_s
            _in_background(partial(self._framer.idle_until, until_s))

    def _is_like_a_drone(self, event: Event) -> TypeGuard[Detection]:
        return isinstance(event, Detection) and (
            bool(event.findings)
            or (event.label in self._model.card.drone_labels and event.confidence >= LINGER_CONFIDENCE)
        )

    def _refreshed(self, shown: Health) -> Health:
        meter = self._framer.meter
        return replace(
            shown,
            time_s=self._framer.time_s,
            clipped=meter.clipped,
            non_finite=meter.non_finite,
            lost=self._framer.aligner.lost,
        )

    def _note_fault(self, error: Exception) -> None:
        self._fault = self._fault or error

    def _summary(self) -> Summary:
        aligner, meter = self._framer.aligner, self._framer.meter
        delivered = sum(aligner.used) - (self._source.count_padding() if self._complete else 0)
        live = self._source.live
        samples, lost, dropped = (
            live.counts(delivered, aligner.lost) if live else (delivered, aligner.lost, 0)
        )
        return Summary(
            samples=samples,
            dropped=dropped + aligner.discarded + meter.non_finite,
            bursts=self._labels.total(),
            alerts=self._alerts,
            duration_s=self._framer.time_s,
            clipped=meter.clipped,
            non_finite=meter.non_finite,
            lost=lost,
            labels=dict(self._labels.most_common()),
            provider=self._model.provider,
            complete=self._complete,
            shed=live.amend(INITIAL_HEALTH).shed if live else 0,
        )
