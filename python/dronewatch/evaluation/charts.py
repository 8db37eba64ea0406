# SPDX-License-Identifier: GPL-3.0-or-later
"""Draws the figures of an evaluation: one panel for each curve, table or list of shares."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dronewatch.evaluation.targets import Figures

Results = Mapping[str, Mapping[str, Figures]]  # by subject, then by model
_PANEL_INCHES = (6.4, 4.6)


def _curves(by_model: Mapping[str, Figures], axes: Axes) -> None:
    for model, figures in by_model.items():
        (line,) = axes.plot(
            *zip(*figures["by_snr_db"].items(), strict=True), marker=".", label=Path(model).name
        )
        if alone := figures.get("by_snr_db_link_alone"):
            axes.plot(
                *zip(*alone.items(), strict=True), "--", color=line.get_color(), label="with the link alone"
            )
    axes.set(xlabel="SNR (dB)", ylabel="share right", ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")


def _table(confusion: Mapping[str, Mapping[str, int]], axes: Axes) -> None:
    answers = list(dict.fromkeys([*confusion, *(said for row in confusion.values() for said in row)]))
    counts = np.array([[row.get(said, 0) for said in answers] for row in confusion.values()])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(len(answers)), answers, rotation=40, ha="right")
    axes.set_yticks(range(len(confusion)), list(confusion))
    axes.set(xlabel="said", ylabel="truth")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", fontsize=8, color=colour)


def _bars(shares: Mapping[str, float], axes: Axes) -> None:
    axes.bar_label(axes.barh(list(shares), list(shares.values())), fmt="%.2f", padding=2)
    axes.set(xlim=(0, 1.1), xlabel="share of scenes")
    axes.invert_yaxis()


def _numbers(figures: Figures, axes: Axes) -> None:
    numbers = {key: len(value) if isinstance(value, list) else value for key, value in figures.items()}
    axes.text(
        0.5,
        0.5,
        "\n".join(f"{key}: {value:.4g}" for key, value in numbers.items() if isinstance(value, int | float)),
        ha="center",
        va="center",
    )
    axes.set_axis_off()


def draw(results: Results, path: Path) -> None:
    panels: list[tuple[str, Callable[[Axes], None]]] = []
    for subject, by_model in results.items():
        if all(figures.get("by_snr_db") for figures in by_model.values()):
            panels.append((subject, partial(_curves, by_model)))
        for model, figures in by_model.items():
            painter: Callable[[Axes], None]
            if figures.get("confusion"):
                painter = partial(_table, figures["confusion"])
            else:
                painter = (
                    partial(_bars, figures["by_family"])
                    if "by_family" in figures
                    else partial(_numbers, figures)
                )
            panels.append((f"{subject}, {Path(model).name}", painter))
    columns = min(len(panels), 3)
    rows = -(-len(panels) // columns)
    with rc_context({"text.parse_math": False}):  # labels come from users' files
        figure = Figure((_PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows), layout="constrained")
        for index, (title, painter) in enumerate(panels, 1):
            painter(figure.add_subplot(rows, columns, index, title=title))
        figure.savefig(path, dpi=100)
