# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs any framer in a flowgraph."""

from collections.abc import Callable, Sequence

import numpy as np

from dronewatch.blocks.aligned_block import AlignedBlock
from dronewatch.blocks.messages import HEALTH
from dronewatch.dsp.health import HealthMeter
from dronewatch.dsp.records import HEADER_FLOATS, Framer, Records, progress_record
from dronewatch.stream import Chunk


class FramerBlock(AlignedBlock):
    """One complex input per centre; records out, as float vectors of `vector_length`; a `health` port.

    The rate and the centres are those that the framer was built with. Clipping is counted only if
    `full_scale` is given. The framer never sees a sample that is not finite. Each of `taps` is shown
    the samples that the framer is about to get.
    """

    def __init__(
        self,
        framer: Framer,
        sample_rate_hz: float,
        centers_hz: Sequence[float],
        full_scale: float | None = None,
        name: str = "framer",
    ) -> None:
        vector_length = HEADER_FLOATS + framer.tensor_size
        super().__init__(name, sample_rate_hz, centers_hz, (np.float32, (vector_length,)))
        self.framer = framer
        self.vector_length = vector_length
        self.meter = HealthMeter(sample_rate_hz, len(centers_hz), full_scale)
        self.taps: list[Callable[[Chunk], None]] = []
        self._rate_hz, self._centers_hz = sample_rate_hz, tuple(centers_hz)
        self._position = 0  # of the next sample, on the time line
        self.message_port_register_hier_out(str(HEALTH))
        self.msg_connect(self.outlet, HEALTH, self, HEALTH)

    @property
    def time_s(self) -> float:
        """How far the input has come."""
        return self._position / self._rate_hz

    def take(self, chunk: Chunk) -> None:
        if chunk.follows_gap:
            self._emit_records(self.framer.restart(chunk.time_s, chunk.centers_hz))
            self._position, self._centers_hz = round(chunk.time_s * self._rate_hz), chunk.centers_hz
        bands, follows_gap = list(chunk.bands), chunk.follows_gap
        while count := min(len(bands[0]), self.meter.room):
            cleaned = self.meter.clean([band[:count] for band in bands])
            for tap in self.taps:
                tap(Chunk(tuple(cleaned), self.time_s, chunk.centers_hz, follows_gap))
            self._emit_records(self.framer.push(*cleaned))
            self._position += count
            bands, follows_gap = [band[count:] for band in bands], False
            if self.meter.room == 0:
                self._report_health()

    def flush(self) -> None:
        self._emit_records(self.framer.flush())
        self._report_health()

    def idle_until(self, time_s: float) -> None:
        """From any thread: the input has broken off. Emit what is pending, and let time pass on no band."""

        def idle() -> None:
            if time_s > self.time_s:
                self._emit_records(self.framer.restart(time_s, self._centers_hz))
                self._emit_records(progress_record(self.framer.tensor_size, time_s, 0.0, 0.0))

        self.intake.between_chunks(idle)

    def release(self) -> None:
        self.msg_disconnect(self.outlet, HEALTH, self, HEALTH)
        super().release()

    def _emit_records(self, records: Records) -> None:
        self.emit(records.view(np.float32).reshape(-1, self.vector_length))

    def _report_health(self) -> None:
        noise_floor_db = getattr(self.framer, "noise_floor_db", None)
        if health := self.meter.close_window(self.time_s, self.aligner.lost, noise_floor_db):
            self.outlet.put(health)
