# SPDX-License-Identifier: GPL-3.0-or-later
"""The base of stream blocks that take one or two bands and hold samples back until the stream ends.

GNU Radio closes a block's output before it tells the block that its input has ended, so a plain block
cannot emit its tail. An AlignedBlock is a sink and a source joined by a short queue: the sink learns of
the end in `stop()`, while the source still runs.
"""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pmt
from gnuradio import gr
from numpy.typing import DTypeLike

from dronewatch.blocks.base import WORK_DONE, Block
from dronewatch.blocks.event_block import EventBlock
from dronewatch.blocks.messages import HEALTH, Tags
from dronewatch.dsp.alignment import BandAligner, Mark
from dronewatch.dsp.frame_checks import checked_centers, checked_rate
from dronewatch.errors import InputError
from dronewatch.reports import Health
from dronewatch.stream import CHUNK_SAMPLES, Chunk

MAX_QUEUED_ARRAYS = 4
MAX_GATHER_S = 0.02  # of signal: the most delay that waiting for a large chunk may add


class _Outlet(EventBlock):
    def __init__(self, name: str, item: DTypeLike) -> None:
        super().__init__(name, outputs=[item], ports=[HEALTH])
        self._queue: deque[tuple[np.ndarray, Tags] | Health] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self.abandoned = False

    def put(self, entry: tuple[np.ndarray, Tags] | Health) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._queue) < MAX_QUEUED_ARRAYS or self.abandoned)
            self._queue.append(entry)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def start(self) -> bool:
        self._closed = self.abandoned = False
        return super().start()

    def stop(self) -> bool:
        with self._changed:
            self.abandoned = True
            self._changed.notify_all()
        return super().stop()

    def _next_entry(self) -> tuple[np.ndarray, Tags] | Health | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            self._changed.notify_all()
            return self._queue.popleft() if self._queue else None

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        while isinstance(entry := self._next_entry(), Health):
            self.publish(HEALTH, [entry])
        if entry is None:
            return WORK_DONE
        items, tags = entry
        count = min(len(items), len(outputs[0]))
        if count < len(items):
            self._queue.appendleft((items[count:], ()))
        for key, value in tags:
            self.add_item_tag(0, self.nitems_written(0), key, value)
        outputs[0][:count] = items[:count]
        return count


def radio_marks(
    block: Block, starts: Sequence[int], inputs: Sequence[np.ndarray], rate_hz: float
) -> list[list[Mark]]:
    """The radio's tags on each of a block's inputs, whose first samples have the offsets `starts`."""
    marks = []
    for port, (start, samples) in enumerate(zip(starts, inputs, strict=True)):
        found: dict[int, dict[str, Any]] = defaultdict(dict)
        shift = start - block.nitems_read(port)
        for tag in block.get_tags_in_window(port, 0, len(samples)):
            key = str(tag.key)
            if key == "rx_time":
                found[tag.offset + shift]["timestamp"] = pmt.to_python(tag.value)
            elif key == "rx_freq":
                found[tag.offset + shift]["center_hz"] = pmt.to_double(tag.value)
            elif key == "rx_rate" and not math.isclose(pmt.to_double(tag.value), rate_hz, rel_tol=1e-4):
                raise InputError(
                    f"the source runs at {tag.value} samples a second and {block.name()} is set to "
                    f"{rate_hz:g}. Give both the same rate."
                )
        marks.append([Mark(offset, **found[offset]) for offset in sorted(found)])
    return marks


class _Intake(Block):
    def __init__(self, name: str, owner: "AlignedBlock", sample_rate_hz: float, band_count: int) -> None:
        super().__init__(name, [np.complex64] * band_count)
        self.grow_input_buffers(CHUNK_SAMPLES)
        self._owner = owner
        self._rate_hz = sample_rate_hz
        self._wanted_samples = min(CHUNK_SAMPLES // 2, round(MAX_GATHER_S * sample_rate_hz))
        self._working = threading.Lock()
        self._finished = False

    def start(self) -> bool:
        if self._finished:
            self._owner.aligner.break_stream()
        self._finished = False
        return super().start()

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        if self.more_is_coming(inputs, self._wanted_samples):
            return 0
        with self._working:
            if self._finished or self._owner.outlet.abandoned:
                return WORK_DONE
            aligner = self._owner.aligner
            starts = aligner.used
            inputs = [samples[:CHUNK_SAMPLES] for samples in inputs]  # the source refills the rest meanwhile
            for chunk in aligner.align(inputs, radio_marks(self, starts, inputs, self._rate_hz)):
                self._owner.take(chunk)
            for port, (start, end) in enumerate(zip(starts, aligner.used, strict=True)):
                self.consume(port, end - start)
        return 0

    def between_chunks(self, action: Callable[[], None]) -> None:
        with self._working, self.guard():
            if not self._finished:
                action()

    def stop(self) -> bool:
        with self._working:
            if not self._finished:
                self._finished = True
                with self.guard():
                    self._owner.flush()
            self._owner.outlet.close()
        return True


class AlignedBlock(gr.hier_block2):
    """One complex input per centre, one output of `item`. A subclass writes `take` and `flush`."""

    def __init__(
        self, name: str, sample_rate_hz: float, centers_hz: Sequence[float], item: DTypeLike
    ) -> None:
        band_count = len(checked_centers(centers_hz))
        checked_rate(sample_rate_hz)
        inputs = gr.io_signature(band_count, band_count, gr.sizeof_gr_complex)
        super().__init__(name, inputs, gr.io_signature(1, 1, np.dtype(item).itemsize))
        self.aligner = BandAligner(sample_rate_hz, centers_hz)
        self.intake = _Intake(name, self, sample_rate_hz, band_count)
        self.outlet = _Outlet(f"{name}_outlet", item)
        for port in range(band_count):
            self.connect((self, port), (self.intake, port))
        self.connect(self.outlet, self)

    def take(self, chunk: Chunk) -> None:
        """Process samples of equal time. They point into GNU Radio's buffers: copy what is kept."""
        raise NotImplementedError

    def flush(self) -> None:
        """Emit what is pending: the input has ended."""
        raise NotImplementedError

    def emit(self, items: np.ndarray, tags: Tags = ()) -> None:
        """Hand over an array for output, with tags for its first item. Waits while the output is behind."""
        if len(items):
            self.outlet.put((items, tags))

    def release(self) -> None:
        """After the last run. Through its connections a hierarchical block holds itself, buffers and all."""
        self.disconnect_all()

    def end_input(self) -> None:
        """From any thread: act as if the stream ended here, whatever its source is doing."""
        self.intake.stop()
