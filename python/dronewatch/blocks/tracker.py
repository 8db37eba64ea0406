# SPDX-License-Identifier: GPL-3.0-or-later
"""The tracker block."""

from pathlib import Path

from dronewatch.blocks.event_block import EventListener
from dronewatch.blocks.messages import ALERTS, BATCHES, DETECTIONS
from dronewatch.events import Alert, Detection, Progress
from dronewatch.inference.card import DEFAULT_MODEL, ModelCard
from dronewatch.inference.classifier import Classifier
from dronewatch.reports import Event
from dronewatch.tracking.frames import AGREEING, HOLD_S, WINDOW
from dronewatch.tracking.tracker import Tracker


class tracker(EventListener):
    """Turns the detections of `model` into alerts, and ends those that are open when the flowgraph ends.

    `alerts` carries a dictionary for each. `batches` carries the input with the alerts in their places.
    A frame model alerts when `agreeing_frames` of the last `window_frames` agree, and for `hold_s` after.
    """

    def __init__(
        self,
        model: ModelCard | Path | str = "",
        agreeing_frames: int = AGREEING,
        window_frames: int = WINDOW,
        hold_s: float = HOLD_S,
    ) -> None:
        card = model if isinstance(model, ModelCard) else Classifier(model or DEFAULT_MODEL, "cpu").card
        super().__init__("tracker", DETECTIONS, [ALERTS, BATCHES])
        self._tracker = Tracker(card, agreeing_frames, window_frames, hold_s)
        self._finished = True

    def handle(self, events: list[Event]) -> None:
        self._finished = False
        passed: list[Event] = []
        for event in events:
            if isinstance(event, Detection):
                self._tracker.add(event)
            elif isinstance(event, Progress):
                passed += self._tracker.advance(event)
            passed.append(event)
        self._pass_on(passed)

    def finish(self) -> None:
        if not self._finished:
            self._finished = True
            self._pass_on([*self._tracker.finish()])

    def _pass_on(self, events: list[Event]) -> None:
        self.publish(ALERTS, [event for event in events if isinstance(event, Alert)])
        self.publish(BATCHES, events)
