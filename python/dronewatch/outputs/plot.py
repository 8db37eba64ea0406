# SPDX-License-Identifier: GPL-3.0-or-later
"""Collects, in bounded memory, what the picture of a run shows."""

import math
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dronewatch.dsp.waterfall import Strip, Tile, Waterfall
from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection, Progress
from dronewatch.outputs.output import Output
from dronewatch.outputs.plot_drawing import Panel, Picture, draw
from dronewatch.reports import Event, Summary
from dronewatch.stream import Chunk

OVERVIEW_ROWS = 1600
ZOOM_S = 0.04
ZOOM_ROWS = 800
MAX_ZOOMS = 3
HISTORY_S = 1.0  # how late an alert may be and still get its zoom
MAX_TUNINGS = 16
MAX_BOXES = 1000  # of each label in the overview; beyond that they are thinned evenly
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def check_picture_path(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise InputError(f"the picture is a PNG, so {path} cannot be its name. Give one that ends in .png.")
    try:
        if not os.access(path if path.exists() else path.parent, os.W_OK) or not path.parent.is_dir():
            raise InputError(f"{path} cannot be written. Check that its folder exists and is writable.")
        if path.exists():
            with path.open("rb") as file:
                if not _PNG_SIGNATURE.startswith(file.read(len(_PNG_SIGNATURE))):
                    raise InputError(f"{path} exists and is not a picture. Choose another name.")
    except OSError as error:
        raise InputError(f"{path} cannot be used: {error.strerror}. Choose another name.") from error


class _Thinned:
    """Every n-th burst, with n doubled whenever there are too many."""

    def __init__(self) -> None:
        self.kept: list[Detection] = []
        self._seen, self._step = 0, 1

    def add(self, burst: Detection) -> None:
        if self._seen % self._step == 0:
            self.kept.append(burst)
        self._seen += 1
        if len(self.kept) > MAX_BOXES:
            self.kept, self._step = self.kept[::2], 2 * self._step


class Plot(Output):
    """Draws the whole run and, if it is long, a zoom on each of the first alerts. `see` is a tap."""

    def __init__(
        self, path: Path, title: str, sample_rate_hz: float, duration_s: float | None, offsets: bool
    ) -> None:
        check_picture_path(path)
        self._path = path
        self._picture = Picture(title, sample_rate_hz, offsets, Panel(0.0, 0.0))
        row_s = min(ZOOM_S / ZOOM_ROWS, (duration_s or ZOOM_S) / ZOOM_ROWS)
        self._waterfall = Waterfall(sample_rate_hz, row_s)
        self._zoom_s = max(ZOOM_S, ZOOM_ROWS / 4 * self._waterfall.row_s)
        self._arrived: deque[Tile] = deque()  # filled by GNU Radio's thread
        self._tiles: deque[Tile] = deque()
        self._bursts: deque[Detection] = deque()
        self._boxes: dict[str, _Thinned] = {}
        self._open_zooms: list[Panel] = []

    def see(self, chunk: Chunk) -> None:
        for tile in self._waterfall.push(chunk):
            self._paint(self._picture.overview, tile, OVERVIEW_ROWS)
            self._arrived.append(tile)

    def write(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, Detection):
                burst = replace(event, probabilities={}, findings=())
                self._bursts.append(burst)
                self._boxes.setdefault(burst.label, _Thinned()).add(burst)
            elif isinstance(event, Alert) and event.state == "start":
                self._note_alert(event)
            elif isinstance(event, Progress):
                self._settle(event.time_s)
            elif isinstance(event, Summary):
                self._picture.summary = event

    def close(self) -> None:
        picture = self._picture
        if picture.summary is None:
            return
        self._settle(math.inf)
        picture.overview.end_s = picture.summary.duration_s
        picture.overview.bursts = [burst for boxes in self._boxes.values() for burst in boxes.kept]
        for zoom in picture.zooms:
            zoom.end_s = min(zoom.end_s, picture.overview.end_s)
        if picture.overview.end_s < 3 * self._zoom_s:
            picture.zooms = []
        self._path.write_bytes(draw(picture))

    def _note_alert(self, alert: Alert) -> None:
        overview, zooms = self._picture.overview, self._picture.zooms
        if len(overview.alerts) < MAX_BOXES:
            overview.alerts.append(alert)
        shown = next((zoom for zoom in zooms if zoom.start_s <= alert.time_s < zoom.end_s), None)
        if shown:
            shown.alerts.append(alert)
        elif len(zooms) < MAX_ZOOMS:
            start_s = max(0.0, alert.time_s - self._zoom_s / 2)
            zooms.append(Panel(start_s, start_s + self._zoom_s, alerts=[alert]))
            self._open_zooms.append(zooms[-1])

    def _settle(self, time_s: float) -> None:
        """Everything before `time_s` is known: fill the zooms that end by then, and forget the old."""
        while self._arrived:
            self._tiles.append(self._arrived.popleft())
        for zoom in [zoom for zoom in self._open_zooms if zoom.end_s <= time_s]:
            self._open_zooms.remove(zoom)
            for tile in self._tiles:
                if tile.time_s < zoom.end_s and self._end_s(tile) > zoom.start_s:
                    self._paint(zoom, tile, 2 * ZOOM_ROWS, zoom.end_s)
            zoom.bursts = [
                each for each in self._bursts if zoom.start_s - each.duration_s < each.time_s < zoom.end_s
            ]
        oldest_s = time_s - HISTORY_S - self._zoom_s
        while self._tiles and self._end_s(self._tiles[0]) < oldest_s:
            self._tiles.popleft()
        while self._bursts and self._bursts[0].time_s < oldest_s:
            self._bursts.popleft()

    def _end_s(self, tile: Tile) -> float:
        return tile.time_s + len(tile.power_db) * self._waterfall.row_s

    def _paint(self, panel: Panel, tile: Tile, rows: int, until_s: float = math.inf) -> None:
        if tile.center_hz not in panel.strips and len(panel.strips) < MAX_TUNINGS:
            panel.strips[tile.center_hz] = Strip(
                panel.start_s, self._waterfall.row_s, rows, self._waterfall.bins
            )
        if strip := panel.strips.get(tile.center_hz):
            strip.add(tile, until_s)
