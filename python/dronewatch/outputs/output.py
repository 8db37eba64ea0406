# SPDX-License-Identifier: GPL-3.0-or-later
"""The one interface of all outputs, and the fan-out that feeds them."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack

from dronewatch.reports import Event


class Output:
    """Gets every event in order, in the thread that runs the monitor. A slow output holds detection up."""

    def write(self, events: Sequence[Event]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Called once, also after a fault. A run that reached its end has sent a Summary."""


def fan_out(batches: Iterable[Sequence[Event]], outputs: Sequence[Output]) -> None:
    """Give each batch to each output, then close them in order, all of them even if one fails."""
    with ExitStack() as closing:
        for output in reversed(outputs):
            closing.callback(output.close)
        for events in batches:
            for output in outputs:
                output.write(events)
