# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the bursts in successive, overlapping windows of a grid."""

import math

import numpy as np

from dronewatch.arrays import Floats
from dronewatch.dsp.box_cells import Cells
from dronewatch.dsp.box_merge import merge_boxes
from dronewatch.dsp.box_search import BOX, MOST_BOXES, find_boxes, take_box, tile_levels
from dronewatch.dsp.burst import Burst
from dronewatch.dsp.burst_grid import POOLED_ROWS, BurstGrid

BLOCK_ROWS = 1280  # about 32 ms
CARRY_ROWS = 1760  # the most that is carried into the next window; longer bursts are cut into pieces
_LEAST_CARRY_ROWS = 200  # a weak burst at the window's end may not show until more of it is there
_OPEN_ROWS = 48  # a burst that ends this near the window's end may not be over


class BurstFinder:
    """Reports each burst once, in the first window that holds all of it."""

    def __init__(self, grid: BurstGrid) -> None:
        self._grid = grid
        self._boxes = np.zeros(MOST_BOXES, BOX)
        self._spectra = np.empty((MOST_BOXES, grid.columns), np.float32)
        # Top, bottom, left and right of the reported bursts that reach into the carried rows.
        self._taken: list[tuple[int, int, int, int]] = []

    def find(
        self, power: Floats, pooled: Floats, floor: Floats, floor_rows: float, start_s: float, final: bool
    ) -> tuple[list[Burst], int]:
        """The window's finished bursts, and how many of its last rows the next window must start with.

        Changes the sign of the cells of `power` that bursts cover.
        """
        rows, cells = len(power), Cells(power, 1 / floor)
        tiles = tile_levels(pooled, cells.inverse_floor)
        for box in self._taken:
            take_box(cells, tiles, *box)
        boxes = self._boxes[: find_boxes(cells, tiles, floor_rows, self._boxes, self._spectra)]
        merge_boxes(boxes, self._spectra, floor, self._grid.bin_hz)

        is_open = (
            (boxes["bottom"] > rows - _OPEN_ROWS) & (boxes["top"] > rows - CARRY_ROWS + 12) & (not final)
        )
        waiting = is_open[boxes["host"]]
        earliest = int((boxes["top"][waiting] - 8).min(initial=rows - _LEAST_CARRY_ROWS))
        carry_from = rows if final else max(earliest, rows - CARRY_ROWS, 0) // POOLED_ROWS * POOLED_ROWS
        carried = boxes[~waiting & (boxes["bottom"] > carry_from)]
        self._taken = [
            (top - carry_from, bottom - carry_from, left, right)
            for top, bottom, left, right in self._taken
            + carried[["top", "bottom", "skirt_left", "skirt_right"]].tolist()
            if bottom > carry_from
        ]
        finished = boxes[~waiting & (boxes["host"] == np.arange(len(boxes)))]
        fields = sorted(finished[["start", "end", "low", "high", "level", "hidden_edge"]].tolist())
        return [self._burst(start_s, *box) for box in fields], rows - carry_from

    def _burst(
        self,
        start_s: float,
        start: float,
        end: float,
        low: float,
        high: float,
        level: float,
        hidden_edge: bool,
    ) -> Burst:
        grid = self._grid
        low_hz, high_hz = grid.frequency_hz(low), grid.frequency_hz(high)
        return Burst(
            start_s + start * grid.frame_s,
            (end - start) * grid.frame_s,
            (low_hz + high_hz) / 2,
            max(high_hz - low_hz, grid.bin_hz),
            10 * math.log10(level - 1),
            truncated=hidden_edge,
            at_band_edge=min(low, grid.columns - high) < 1.5 + 0.01 * (high - low),
        )
