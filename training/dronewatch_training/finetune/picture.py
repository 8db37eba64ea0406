# SPDX-License-Identifier: GPL-3.0-or-later
"""Draws which bursts were given each label."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np
from dronewatch.arrays import Floats
from dronewatch.dsp.waterfall import Waterfall
from dronewatch.outputs.wording import printable
from dronewatch.recordings.labelled import BACKGROUND_LABEL
from dronewatch.stream import Chunk
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from dronewatch_training.finetune.bursts import Bursts

_CHOSEN, _LEFT, _SITE = "#e4572e", "#2e86de", "#b8b8b8"
_ROWS = 600


@dataclass(frozen=True)
class Glimpse:
    """The spectrogram of a short stretch of one recording, by centre."""

    entry: int
    name: str
    start_s: float
    end_s: float
    sample_rate_hz: float
    power_db: dict[float, Floats]

    @classmethod
    def of(cls, window: Chunk, rate_hz: float, entry: int, name: str) -> "Glimpse":
        waterfall = Waterfall(rate_hz, len(window.bands[0]) / rate_hz / _ROWS)
        power_db = {tile.center_hz: tile.power_db for tile in waterfall.push(window)}
        length_s = max(map(len, power_db.values()), default=1) * waterfall.row_s
        return cls(entry, name, window.time_s, window.time_s + length_s, rate_hz, power_db)


def _shapes(axes: Axes, bursts: Bursts, labels: NDArray[np.str_], label: str) -> None:
    groups = (
        (labels == BACKGROUND_LABEL, _SITE, "background"),
        ((bursts.folders == label) & (labels != label), _LEFT, "left out"),
        (labels == label, _CHOSEN, "chosen"),
    )
    for rows, color, name in groups:
        boxes = bursts.boxes[rows]
        size = 24 if len(boxes) < 100 else 5
        points = (boxes["duration_s"] * 1e3, boxes["bandwidth_hz"] / 1e6)
        axes.scatter(*points, size, color, linewidths=0, label=f"{name} ({len(boxes):,})")
    axes.set(xscale="log", yscale="log", xlabel="Length (ms)", ylabel="Width (MHz)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    axes.set_title(printable(label), loc="left", fontweight="bold")
    axes.legend(loc="best", fontsize=8)


def _spectrogram(axes: Axes, glimpse: Glimpse, bursts: Bursts, is_chosen: NDArray[np.bool_]) -> None:
    times_ms, half_hz = (glimpse.start_s * 1e3, glimpse.end_s * 1e3), glimpse.sample_rate_hz / 2
    for center_hz, power_db in glimpse.power_db.items():
        floor_db = float(np.percentile(power_db, 20))
        extent = (*times_ms, (center_hz - half_hz) / 1e6, (center_hz + half_hz) / 1e6)
        axes.imshow(
            power_db.T,
            "Greys",
            vmin=floor_db,
            vmax=floor_db + 40,
            aspect="auto",
            origin="lower",
            extent=extent,
        )
    boxes, centers_hz = bursts.boxes, list(glimpse.power_db) or [0.0]
    shown = (boxes["entry"] == glimpse.entry) & (boxes["time_s"] < glimpse.end_s)
    shown &= boxes["time_s"] + boxes["duration_s"] > glimpse.start_s
    for box, chosen in zip(boxes[shown], is_chosen[shown], strict=True):
        corner = (box["time_s"] * 1e3, (box["center_hz"] - box["bandwidth_hz"] / 2) / 1e6)
        size = (box["duration_s"] * 1e3, box["bandwidth_hz"] / 1e6)
        color, width = (_CHOSEN, 1.5) if chosen else (_LEFT, 0.6)
        axes.add_patch(Rectangle(corner, *size, fill=False, edgecolor=color, linewidth=width))
    limits_mhz = ((min(centers_hz) - half_hz) / 1e6, (max(centers_hz) + half_hz) / 1e6)
    axes.set(xlim=times_ms, ylim=limits_mhz, xlabel="Time (ms)", ylabel="Frequency (MHz)")
    axes.set_title(printable(glimpse.name)[-60:], loc="left", fontsize=9)


def draw(bursts: Bursts, labels: NDArray[np.str_], own: Sequence[str], glimpses: Sequence[Glimpse]) -> bytes:
    """A PNG with a row for each label: all its bursts by shape, and a stretch of one recording."""
    png = io.BytesIO()
    style = {"text.parse_math": False, "axes.formatter.useoffset": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # a label in a script that the font lacks
        height = 3.6 * len(own)
        figure = Figure((14, height), dpi=90)
        margins = {"left": 0.06, "right": 0.98, "top": 1 - 0.35 / height, "bottom": 0.55 / height}
        grid = figure.add_gridspec(len(own), 2, width_ratios=(1, 2), hspace=0.35, wspace=0.14, **margins)
        for row, (label, glimpse) in enumerate(zip(own, glimpses, strict=True)):
            _shapes(figure.add_subplot(grid[row, 0]), bursts, labels, label)
            _spectrogram(figure.add_subplot(grid[row, 1]), glimpse, bursts, labels == label)
        figure.savefig(png, format="png")
    return png.getvalue()
