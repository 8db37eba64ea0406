# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps the latest samples, and cuts a clip from them for each alert."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection, Progress
from dronewatch.labels import BACKGROUND, CONTROL_LINKS, OTHER, UNKNOWN_LINK
from dronewatch.outputs.clip_store import SAMPLE_BYTES, Clip, ClipStore
from dronewatch.outputs.delivery import Courier
from dronewatch.outputs.output import Output
from dronewatch.reports import Event
from dronewatch.stream import Chunk

logger = logging.getLogger(__name__)

RING_BYTES = 256_000_000
LATENESS_S = 1.0  # of an alert, which the ring allows for if its size lets it
SHARE_AFTER = 0.2  # of a clip follows the burst that raised its alert
MOST_WAITING = 32
_MOST_BURSTS = 20_000
_WIDEST_HOP_HZ = 2e6


@dataclass
class _Order:
    alert: Alert
    time: datetime
    anchor_s: float | None  # None if the samples had gone: the emitter's next burst will do


def _is_evidence(burst: Detection, alert: Alert) -> bool:
    if burst.findings or burst.label == alert.label:
        return True
    # The network tells control links apart less well than the tracker does.
    if burst.label in CONTROL_LINKS:
        return alert.label in (*CONTROL_LINKS, UNKNOWN_LINK)
    return (burst.label, alert.label) == (OTHER, UNKNOWN_LINK) and burst.bandwidth_hz < _WIDEST_HOP_HZ


class Clips(Output):
    """`see` is a tap. `deadline_s` gives the monotonic time by which `close` must return."""

    def __init__(
        self,
        store: ClipStore,
        band_count: int,
        duration_s: float,
        deadline_s: Callable[[], float] = lambda: math.inf,
    ) -> None:
        self._rate_hz, self._duration_s, self._deadline_s = store.sample_rate_hz, duration_s, deadline_s
        bytes_per_s = SAMPLE_BYTES * band_count * self._rate_hz
        longest_s = min(RING_BYTES / 2, 0.9 * store.quota_bytes) / bytes_per_s
        if duration_s > longest_s:
            raise InputError(
                f"at this rate and quota a clip can last {longest_s:.3g} s at most. Lower --clip-seconds."
            )
        self._room = round(self._rate_hz * min(duration_s + LATENESS_S, RING_BYTES / bytes_per_s))
        self._ring: deque[Chunk] = deque()
        self._lock = threading.Lock()
        self._bursts: deque[Detection] = deque(maxlen=_MOST_BURSTS)
        self._orders: dict[int, _Order] = {}
        self.courier = Courier(store, [min(MOST_WAITING, int(RING_BYTES / bytes_per_s / duration_s))])

    def see(self, chunk: Chunk) -> None:
        kept = replace(chunk, bands=tuple(band.copy() for band in chunk.bands))
        with self._lock:
            self._ring.append(kept)
            self._room -= len(kept.bands[0])
            while self._room < 0:
                self._room += len(self._ring.popleft().bands[0])

    def write(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, Detection):
                if event.findings or event.label == OTHER or event.label not in BACKGROUND:
                    self._note(event)
            elif isinstance(event, Alert) and event.state == "start":
                self._orders[event.id] = _Order(event, datetime.now(UTC), event.time_s)
            elif isinstance(event, Alert) and event.state == "end" and event.id in self._orders:
                if not self._cut(order := self._orders.pop(event.id)):
                    self.courier.dropped += 1
                    logger.warning("Alert %d has no clip: its samples had gone.", order.alert.id)
            elif isinstance(event, Progress):
                self._cut_due(event.time_s)

    def close(self) -> None:
        self._cut_due(math.inf)
        self.courier.end()
        self.courier.join(self._deadline_s)

    def _note(self, burst: Detection) -> None:
        self._bursts.append(replace(burst, probabilities={}))
        for order in self._orders.values():
            labels = [each.label for each in burst.findings] or [burst.label]
            if order.anchor_s is None and order.alert.label in labels:
                order.anchor_s = burst.time_s

    def _cut_due(self, time_s: float) -> None:
        for key, order in list(self._orders.items()):
            if order.anchor_s is not None and time_s >= order.anchor_s + SHARE_AFTER * self._duration_s:
                if self._cut(order):
                    del self._orders[key]
                order.anchor_s = None

    def _cut(self, order: _Order) -> bool:
        with self._lock:
            ring = list(self._ring)
        if order.anchor_s is None or not ring or order.anchor_s < ring[0].time_s:
            return False
        end_s = order.anchor_s + SHARE_AFTER * self._duration_s
        start_s = max(end_s - self._duration_s, ring[0].time_s)
        stretches: list[list[Chunk]] = []
        for chunk in ring:
            first, last = (
                max(0, round((each_s - chunk.time_s) * self._rate_hz)) for each_s in (start_s, end_s)
            )
            bands = tuple(band[first:last] for band in chunk.bands)
            if len(bands[0]):
                if chunk.follows_gap or not stretches:
                    stretches.append([])
                stretches[-1].append(replace(chunk, bands=bands, time_s=chunk.time_s + first / self._rate_hz))
        bursts = [
            burst
            for burst in self._bursts
            if start_s - burst.duration_s < burst.time_s < end_s and _is_evidence(burst, order.alert)
        ]
        if stretches:
            self.courier.put(Clip(order.alert, order.time, stretches, bursts))
        return bool(stretches)
