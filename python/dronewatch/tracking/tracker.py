# SPDX-License-Identifier: GPL-3.0-or-later
"""The tracker that a model's card calls for."""

from dronewatch.events import Alert, Detection, Progress
from dronewatch.inference.card import ModelCard
from dronewatch.tracking.bursts import BurstTracker
from dronewatch.tracking.frames import AGREEING, HOLD_S, WINDOW, FrameTracker


class Tracker:
    """Groups a burst model's detections into emitters, or counts a frame model's agreeing frames."""

    def __init__(
        self, card: ModelCard, agreeing: int = AGREEING, window: int = WINDOW, hold_s: float = HOLD_S
    ) -> None:
        self._tracker = (
            BurstTracker(card) if card.framer == "burst" else FrameTracker(card, agreeing, window, hold_s)
        )

    def add(self, detection: Detection) -> None:
        self._tracker.add(detection)

    def advance(self, progress: Progress) -> list[Alert]:
        """The alerts that have started, changed or ended by this time."""
        return self._tracker.advance(progress)

    def finish(self) -> list[Alert]:
        """The stream has ended, and with it every alert."""
        return self._tracker.finish()
