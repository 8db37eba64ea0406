# SPDX-License-Identifier: GPL-3.0-or-later
"""The classifier sink."""

import time
from pathlib import Path

import numpy as np

from dronewatch.blocks.base import GATHER_S
from dronewatch.blocks.event_block import EventBlock
from dronewatch.blocks.messages import BATCHES, DETECTIONS
from dronewatch.dsp.records import HEADER_FLOATS, PROGRESS, record_dtype
from dronewatch.errors import InputError
from dronewatch.events import Progress
from dronewatch.inference.card import DEFAULT_MODEL, RATE_TOLERANCE
from dronewatch.inference.classifier import BATCH_FRAMES, Classifier
from dronewatch.units import format_hz

PATIENCE_S = 1.0  # after which frames that no progress record follows are classified all the same


class classifier(EventBlock):
    """Runs a model on a framer's records. An empty `model` is the default one.

    `detections` carries a dictionary for each frame and each progress record, in order. `batches` carries
    the same events packed for the tracker. A `tensor_size`, if given, is checked against the model's.
    """

    def __init__(
        self,
        model: Classifier | Path | str = "",
        provider: str = "auto",
        threads: int = 1,
        tensor_size: int | None = None,
    ) -> None:
        if not isinstance(model, Classifier):
            model = Classifier(model or DEFAULT_MODEL, provider, threads)
        if tensor_size not in (None, model.tensor_size):
            raise InputError(
                f"the model reads {model.tensor_size} values a frame, not {tensor_size}. Feed it from a "
                f"{model.card.framer} framer with the parameters {model.card.framer_parameters}."
            )
        record = (np.float32, (HEADER_FLOATS + model.tensor_size,))
        super().__init__("classifier", inputs=[record], ports=[DETECTIONS, BATCHES])
        self.grow_input_buffers(BATCH_FRAMES)
        self.model = model
        self._waited_s = 0.0

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        records = inputs[0][:BATCH_FRAMES].reshape(-1).view(record_dtype(self.model.tensor_size))
        # A network's last bits depend on its batch, so batches end where the stream says, not the scheduler.
        ends = (np.flatnonzero(np.bitwise_and(records["flags"], PROGRESS)) + 1).tolist()
        if not ends and len(records) < BATCH_FRAMES and self._waited_s < PATIENCE_S:
            time.sleep(GATHER_S)
            self._waited_s += GATHER_S
            return 0
        ends, self._waited_s = ends or [len(records)], 0.0
        events = [event for batch in np.split(records, ends)[:-1] for event in self.model.detect(batch)]
        for event in events:
            if isinstance(event, Progress):
                self._check_rate(event.bandwidth_hz)
        self.consume_each(ends[-1])
        self.publish(DETECTIONS, events)
        self.publish(BATCHES, events)
        return 0

    def _check_rate(self, width_hz: float) -> None:
        """A record does not state its rate, but one band is as wide as that, and two are wider."""
        card = self.model.card
        lowest_hz, highest_hz = card.sample_rates_hz
        is_too_fast = card.band_count == 1 and width_hz > highest_hz * (1 + RATE_TOLERANCE)
        if is_too_fast or 0 < width_hz < lowest_hz * (1 - RATE_TOLERANCE):
            raise InputError(
                f"the model is not valid for frames {format_hz(width_hz)} wide. Run the framer at "
                f"{format_hz(highest_hz, 'S/s')}, or train a model at your rate."
            )
