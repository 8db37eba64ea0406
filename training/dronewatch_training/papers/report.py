# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes the results as JSON and as one HTML page that needs no other file."""

import base64
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from dronewatch.dsp.stft_framer import SIDE
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dronewatch_training.files import replacing
from dronewatch_training.papers.cache import FeatureCache
from dronewatch_training.papers.plan import Experiment
from dronewatch_training.papers.splits import PAPER, SEGMENT

REPORT_NAME, RESULTS_NAME = "report.html", "results.json"
MEASURES = ("accuracy", "precision", "recall", "f1")
SPLIT_TITLES = {PAPER: "Paper's split", SEGMENT: "Split by segment"}
_FORM_TITLES = {"paper": "STFT, the paper's form", "cutting": "Simple cutting", "averaged": "STFT, averaged"}


def percent(measure: dict[str, Any]) -> str:
    spread = "" if measure["std"] is None else f" ± {100 * measure['std']:.1f}"
    return f"{100 * measure['mean']:.1f}{spread}"


def _data_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=90)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def forms_picture(experiments: Sequence[Experiment], cache: FeatureCache) -> str | None:
    """One input in each form of spectrogram, as in the second paper's first figure."""
    spectrograms = [experiment for experiment in experiments if experiment.framing.name == "stft"]
    compared = [experiment.task for experiment in spectrograms if experiment.entry.form]
    if not compared:
        return None
    forms = {e.framing.parameters["form"]: e for e in spectrograms if e.task is compared[-1]}
    figure = Figure((11, 3.6), layout="constrained")
    for axes, (form, experiment) in zip(
        figure.subplots(1, len(forms), sharey=True), forms.items(), strict=True
    ):
        frames = cache.read(experiment.requests()[-1][0])
        if not len(frames):
            return None
        image = axes.imshow(10 * frames[0].reshape(SIDE, SIDE), origin="lower", vmin=-5, vmax=40)
        axes.set(title=_FORM_TITLES[form], xlabel="Time step")
    figure.axes[0].set_ylabel("Frequency bin (lower band, then upper)")
    figure.suptitle(experiment.labels[-1])
    figure.colorbar(image, ax=figure.axes, label="dB over the median")
    return _data_url(figure)


def _curves_picture(task: dict[str, Any]) -> str | None:
    """Of each network's first repeat, under the split by segment where there is one."""
    figure = Figure((11, 3.2), layout="constrained")
    held_out = "Test" if task["paper"] == 1 else "Validation"
    titles = {
        "loss": "Training loss",
        "validation_loss": f"{held_out} loss",
        "validation_accuracy": f"{held_out} accuracy",
    }
    panels = dict(zip(titles, figure.subplots(1, len(titles)), strict=True))
    for row in task["rows"]:
        runs = row["splits"][SEGMENT].get("runs") or row["splits"][PAPER].get("runs")
        if runs and (curves := runs[0]["curves"]):
            for key, axes in panels.items():
                axes.plot(
                    range(1, len(curves) + 1), [epoch[key] for epoch in curves], ".-", label=row["model"]
                )
    if not panels["loss"].lines:
        return None
    for key, axes in panels.items():
        axes.set(title=titles[key], xlabel="Epoch", ylim=(0, 1.02 if key.endswith("accuracy") else None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(handles=panels["loss"].lines, loc="outside right center", frameon=False)
    return _data_url(figure)


def write_report(results: dict[str, Any], output: Path, forms: str | None) -> None:
    with replacing(output / RESULTS_NAME) as draft:
        draft.write_text(json.dumps(results, indent=1))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = percent
    curves = {name: _curves_picture(task) for name, task in results["tasks"].items()}
    page = environment.get_template("report.html.jinja").render(
        results, curves=curves, forms=forms, measures=MEASURES, split_titles=SPLIT_TITLES
    )
    with replacing(output / REPORT_NAME) as draft:
        draft.write_text(page, encoding="utf-8")
