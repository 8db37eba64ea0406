# SPDX-License-Identifier: GPL-3.0-or-later
"""The classifier sink."""

from pathlib import Path

import numpy as np

from dronewatch.blocks.event_block import EventBlock
from dronewatch.blocks.messages import BATCHES, DETECTIONS
from dronewatch.dsp.records import HEADER_FLOATS, record_dtype
from dronewatch.errors import InputError
from dronewatch.inference.card import DEFAULT_MODEL
from dronewatch.inference.classifier import BATCH_FRAMES, Classifier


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

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        records = inputs[0][:BATCH_FRAMES].reshape(-1).view(record_dtype(self.model.tensor_size))
        events = self.model.detect(records)
        self.consume_each(len(records))
        self.publish(DETECTIONS, events)
        self.publish(BATCHES, events)
        return 0
