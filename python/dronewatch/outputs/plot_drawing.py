# SPDX-License-Identifier: GPL-3.0-or-later
"""Draws a run: spectrograms with a coloured box around each burst."""

import io
import itertools
import warnings
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.patches import Patch

from dronewatch.dsp.waterfall import Strip
from dronewatch.events import Alert, Detection
from dronewatch.labels import BACKGROUND
from dronewatch.outputs.colours import CALM, GUESS, LOUD, power_colours
from dronewatch.outputs.wording import counted, printable
from dronewatch.reports import Summary
from dronewatch.units import format_hz

_PAPER, _INK, _FAINT = "#0d1117", "#e6edf3", "#8b949e"
_STYLE: dict[Any, Any] = {
    "figure.facecolor": _PAPER,
    "axes.facecolor": _PAPER,
    "axes.edgecolor": "#30363d",
    "axes.labelcolor": _FAINT,
    "axes.formatter.useoffset": False,
    "text.color": _INK,
    "text.parse_math": False,
    "xtick.color": _FAINT,
    "ytick.color": _FAINT,
    "font.size": 10,
}
_MOST_BACKGROUND_BOXES = 400  # more would hide the signals under them
_MOST_TAGS = 12
_LEGEND_ENTRIES = 16


@dataclass(eq=False)
class Panel:
    """A stretch of time. `strips` holds its spectrogram by centre."""

    start_s: float
    end_s: float
    strips: dict[float, Strip] = field(default_factory=dict)
    bursts: list[Detection] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)


@dataclass
class Picture:
    title: str
    sample_rate_hz: float
    offsets: bool
    overview: Panel
    zooms: list[Panel] = field(default_factory=list)
    summary: Summary | None = None


def draw(picture: Picture) -> bytes:
    """The picture as a PNG."""
    png = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a file name in a script that the font lacks
        _Drawing(picture).figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
    return png.getvalue()


class _Drawing:
    def __init__(self, picture: Picture) -> None:
        assert picture.summary
        self._picture, self._counts = picture, picture.summary.labels
        alerted = [alert.label for alert in picture.overview.alerts]
        # Only what alerted stands out: a drone's label on a stray burst is the network's guess.
        self._loud = dict(zip(dict.fromkeys(alerted), itertools.cycle(LOUD)))
        calm = dict(zip(BACKGROUND, itertools.cycle(CALM)))
        self._colors = dict.fromkeys(self._counts, GUESS) | calm | self._loud

        zooms = sorted((zoom for zoom in picture.zooms if zoom.strips), key=lambda zoom: zoom.start_s)
        height = 9.6 if zooms else 7.2
        self.figure = Figure((16, height), dpi=100)
        margins = {"left": 0.055, "right": 0.985, "top": 1 - 1.25 / height, "bottom": 0.6 / height}
        grid = self.figure.add_gridspec(
            1 + bool(zooms), max(1, len(zooms)), hspace=0.3, wspace=0.11, **margins
        )
        for axes in self._panel(grid[0, :], picture.overview, True):
            for zoom in zooms:
                span = [
                    seconds * self._per_second(picture.overview) for seconds in (zoom.start_s, zoom.end_s)
                ]
                axes.axvspan(*span, fill=False, edgecolor=_INK, linewidth=0.8, linestyle=":")
        for column, zoom in enumerate(zooms):
            top = self._panel(grid[1, column], zoom, column == 0)[0]
            names = ", ".join(_name(alert) for alert in zoom.alerts[:3])
            top.set_title(f"Around alert {names}", loc="left", fontsize=11)
        self._heading(picture.summary, height)

    def _heading(self, summary: Summary, height: float) -> None:
        picture = self._picture
        names = ", ".join(list(dict.fromkeys(printable(each.label) for each in picture.overview.alerts))[:5])
        verdict = f"{counted(summary.alerts, 'alert')}: {names}" if summary.alerts else "No drone found"
        rate = format_hz(picture.sample_rate_hz, "S/s")
        facts = f"{printable(picture.title)[-70:]}  ·  {summary.duration_s:.4g} s at {rate}"
        self.figure.text(0.055, 1 - 0.45 / height, verdict, fontsize=18, fontweight="bold")
        self.figure.text(0.985, 1 - 0.45 / height, facts, color=_FAINT, fontsize=11, ha="right")
        labels = sorted(self._counts, key=lambda label: label not in self._loud)[:_LEGEND_ENTRIES]
        self.figure.legend(
            [Patch(facecolor=self._colors[label]) for label in labels],
            [f"{printable(label)} ({self._counts[label]:,})" for label in labels],
            loc="center left",
            bbox_to_anchor=(0.05, 1 - 0.88 / height),
            ncol=8,
            frameon=False,
            handlelength=0.9,
        )

    def _per_second(self, panel: Panel) -> float:
        return 1.0 if panel.end_s >= 1 else 1e3

    def _panel(self, place: SubplotSpec, panel: Panel, first_in_row: bool) -> list[Axes]:
        """One set of axes for each group of bands that touch, the highest on top."""
        half_hz, groups = self._picture.sample_rate_hz / 2, list[list[float]]()
        for center_hz in sorted(panel.strips, reverse=True):
            if groups and groups[-1][-1] - center_hz <= 3 * half_hz:
                groups[-1].append(center_hz)
            else:
                groups.append([center_hz])
        rows, scale, result = place.subgridspec(len(groups) or 1, 1, hspace=0.08), self._per_second(panel), []
        for row, centers_hz in enumerate(groups or [[0.0]]):
            axes = self.figure.add_subplot(rows[row])
            for center_hz in centers_hz:
                if (strip := panel.strips.get(center_hz)) and strip.power_db.size:
                    middle_hz = center_hz - half_hz / strip.power_db.shape[1]  # bins are drawn by their edges
                    edges_mhz = ((middle_hz - half_hz) / 1e6, (middle_hz + half_hz) / 1e6)
                    _spectrogram(axes, strip, (strip.start_s * scale, strip.end_s * scale, *edges_mhz))
            axes.set_xlim(panel.start_s * scale, max(panel.end_s, panel.start_s + 1e-6) * scale)
            axes.set_ylim((centers_hz[-1] - half_hz) / 1e6, (centers_hz[0] + half_hz) / 1e6)
            axes.tick_params(labelbottom=row >= len(groups) - 1)
            if first_in_row:
                axes.set_ylabel("Offset (MHz)" if self._picture.offsets else "Frequency (MHz)")
            self._boxes(axes, panel, scale)
            result.append(axes)
        result[-1].set_xlabel("Time (s)" if scale == 1 else "Time (ms)")
        return result

    def _boxes(self, axes: Axes, panel: Panel, scale: float) -> None:
        low_mhz, high_mhz = axes.get_ylim()
        bursts = [each for each in panel.bursts if low_mhz <= each.center_hz / 1e6 <= high_mhz]
        crowded = sum(each.label not in self._loud for each in bursts) > _MOST_BACKGROUND_BOXES
        tags = _Tags(axes)
        if panel is self._picture.overview:
            for alert in panel.alerts[:_MOST_TAGS]:
                if low_mhz <= alert.center_hz / 1e6 <= high_mhz:
                    point = (
                        alert.time_s * scale,
                        min((alert.center_hz + alert.bandwidth_hz / 2) / 1e6, high_mhz),
                    )
                    tags.place(_name(alert), [point], self._colors[alert.label], bold=True)
        for label in sorted(self._colors, key=lambda label: label not in self._loud):
            loud = label in self._loud
            boxes = [_corners(each, scale) for each in bursts if each.label == label]
            if not boxes or (crowded and not loud):
                continue
            color, width = self._colors[label], 1.3 if loud and len(boxes) < 100 else 0.7
            axes.add_collection(
                PolyCollection(boxes, facecolors="none", edgecolors=color, linewidths=width, zorder=2 + loud),
                autolim=False,
            )
            if not (panel is self._picture.overview and loud):
                corners = [box[-1] for box in boxes]
                tags.place(printable(label), corners[len(boxes) // 2 :][:20] + corners[:20], color, bold=loud)


class _Tags:
    """Puts each name at the first of its places where it covers no other."""

    def __init__(self, axes: Axes) -> None:
        self._axes = axes
        self._taken: list[tuple[float, float, float]] = []

    def place(self, text: str, points: list[tuple[float, float]], color: str, bold: bool) -> None:
        frame, width, height = self._axes.bbox, 9.0 * len(text) + 8, 21.0  # pixels
        for drop, point in itertools.product(range(4), points):
            x, y = self._axes.transData.transform(point)
            x = float(np.clip(x, frame.x0 + 4, frame.x1 - width))
            y = min(y + 6, frame.y1 - height) - drop * height
            if all(abs(y - y0) >= height or x > x1 or x + width < x0 for x0, x1, y0 in self._taken):
                self._taken.append((x, x + width, y))
                time, megahertz = self._axes.transData.inverted().transform((x, y))
                self._axes.text(
                    time,
                    megahertz,
                    text,
                    color=_PAPER if bold else color,
                    fontsize=9,
                    fontweight="bold" if bold else "normal",
                    va="bottom",
                    zorder=5,
                    bbox={"boxstyle": "round,pad=0.25", "facecolor": color if bold else _PAPER, "lw": 0},
                )
                return


def _name(alert: Alert) -> str:
    return f"#{alert.id} {printable(alert.label)}"


def _corners(burst: Detection, scale: float) -> list[tuple[float, float]]:
    start, end = burst.time_s * scale, (burst.time_s + burst.duration_s) * scale
    low, high = ((burst.center_hz + side * burst.bandwidth_hz / 2) / 1e6 for side in (-1, 1))
    return [(start, low), (end, low), (end, high), (start, high)]


def _spectrogram(axes: Axes, strip: Strip, extent: tuple[float, float, float, float]) -> None:
    sample = strip.power_db.ravel()[::7]
    sample = sample[sample > -299]  # neither unheard nor digital silence
    floor_db, peak_db = np.percentile(sample, [10, 99.9]) if len(sample) else (0.0, 0.0)
    levels = (strip.power_db.T - floor_db) / max(peak_db - floor_db, 25.0)
    axes.imshow(power_colours(levels), origin="lower", aspect="auto", extent=extent)
