# SPDX-License-Identifier: GPL-3.0-or-later
"""Joins the monitor's events and samples to the web server."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dronewatch.labels import BACKGROUND
from dronewatch.links.family import load_families
from dronewatch.outputs.colours import CALM, GUESS, LOUD, power_colours
from dronewatch.outputs.output import Output
from dronewatch.outputs.web.access import DEFAULT_ADDRESS, Access
from dronewatch.outputs.web.board import Board
from dronewatch.outputs.web.live_view import RANGE_DB, SHOWN_ROWS, LiveView
from dronewatch.reports import Event
from dronewatch.stream import Chunk


class WebOutput(Output):
    """Serves the page at `url` from now until `close`. `see` is a tap. Port 0 takes any free port."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        token: str | None = None,
        *,
        sensor_id: str,
        source_name: str,
        sample_rate_hz: float,
    ) -> None:
        access = Access(address, token)
        from dronewatch.outputs.web.server import Server  # aiohttp is slow to import

        self._about = {"sensor_id": sensor_id, "source": source_name, "sample_rate_hz": float(sample_rate_hz)}
        self._board, self._view = Board(), LiveView(sample_rate_hz)
        style = _style() | {"row_s": self._view.row_s, "rows": SHOWN_ROWS, "range_db": RANGE_DB}
        self._server = Server(
            access,
            {
                "/api/state": lambda _: self._state(),
                "/api/style": lambda _: style,
                "/api/waterfall": lambda query: self._view.read(int(query.get("after", 0))),
            },
        )
        self.url = self._server.url

    def see(self, chunk: Chunk) -> None:
        self._view.see(chunk)

    def write(self, events: Sequence[Event]) -> None:
        self._board.write(events)
        self._view.write(events)

    def close(self) -> None:
        self._server.close()

    def _state(self) -> dict[str, Any]:
        return self._about | {"centers_hz": self._view.tunings_hz} | self._board.state()


def _style() -> dict[str, Any]:
    """The colours of the run's picture, and the full names of the links."""
    return {
        "power": power_colours(np.linspace(0, 1, 256)).tolist(),
        "loud": LOUD,
        "calm": dict(zip(BACKGROUND, CALM, strict=False)),
        "guess": GUESS,
        "titles": {label: family.title for label, family in load_families().items()},
    }
