# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the subjects of `dronewatch evaluate` through the monitor, and prints the figures."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import track

from dronewatch.errors import InputError
from dronewatch.evaluation.annotated import score_annotated, score_labelled
from dronewatch.evaluation.outcome import Outcome
from dronewatch.evaluation.targets import TARGETS, Bench, Figures
from dronewatch.evaluation.trials import FIRST_TEST_SEED
from dronewatch.inference.card import DEFAULT_MODEL
from dronewatch.inference.classifier import Classifier
from dronewatch.monitor import watch
from dronewatch.monitor.sources import SCENE_PREFIX
from dronewatch.outputs.plot import check_picture_path
from dronewatch.outputs.wording import printable
from dronewatch.recordings import open_recording
from dronewatch.recordings.labelled import find_labelled
from dronewatch.sim.scenes import named_scene
from dronewatch.stream import SampleStream

TARGET_PREFIX = "target:"
_SHOWN_ITEMS = 8


@dataclass(frozen=True)
class Request:
    count: int | None
    seed: int | None
    sample_rate_hz: float | None
    center_hz: float | None

    @property
    def first_seed(self) -> int:
        return FIRST_TEST_SEED if self.seed is None else self.seed


def _scorer(subject: str, request: Request) -> Callable[[Bench], Figures]:
    """Opens the subject now, so that a mistake shows before any long run."""
    if subject.startswith(TARGET_PREFIX):
        name = subject.removeprefix(TARGET_PREFIX)
        if name not in TARGETS:
            raise InputError(f"there is no target {name!r}. Choose from {', '.join(TARGETS)}.")
        measure, usual_count = TARGETS[name]
        return lambda bench: measure(bench, request.count or usual_count)
    stream: SampleStream
    if subject.startswith(SCENE_PREFIX):
        stream = named_scene(
            subject.removeprefix(SCENE_PREFIX),
            seed=request.first_seed,
            sample_rate_hz=request.sample_rate_hz,
            centers_hz=None if request.center_hz is None else (request.center_hz,),
        )
    elif Path(subject).is_dir():
        recordings = find_labelled(
            subject, sample_rate_hz=request.sample_rate_hz, center_hz=request.center_hz
        )
        return lambda bench: score_labelled(bench.track(recordings), bench.run)
    else:
        stream = open_recording(subject, sample_rate_hz=request.sample_rate_hz, center_hz=request.center_hz)
    return lambda bench: score_annotated(stream, subject, bench.run, bench.card)


def _title(subject: str) -> str:
    return f"{subject} (simulated)" if subject.startswith((TARGET_PREFIX, SCENE_PREFIX)) else subject


def _with_progress(cases: Sequence[Any]) -> Iterable[Any]:
    console = Console(stderr=True, markup=False)
    return track(cases, "Evaluating", console=console, transient=True, disable=not console.is_terminal)


def _run(classifier: Classifier, stream: SampleStream) -> Outcome:
    return Outcome.of(watch(stream, model=classifier))


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{_brief(key)} {_brief(each)}" for key, each in value.items())
    if isinstance(value, list):
        more = f"; and {len(value) - _SHOWN_ITEMS} more" if len(value) > _SHOWN_ITEMS else ""
        return "; ".join(map(_brief, value[:_SHOWN_ITEMS])) + more or "none"
    return f"{value:.3g}" if isinstance(value, float) else printable(value)


def evaluate(
    subjects: Sequence[str], models: Sequence[Path], request: Request, as_json: bool, plot: Path | None
) -> None:
    if plot:
        check_picture_path(plot)
    classifiers = {str(path): Classifier(path) for path in models} or {DEFAULT_MODEL.name: Classifier()}
    scorers = {_title(subject): _scorer(subject, request) for subject in subjects}
    results: dict[str, dict[str, Figures]] = {subject: {} for subject in scorers}
    for subject, scorer in scorers.items():
        for name, classifier in classifiers.items():
            bench = Bench(partial(_run, classifier), classifier.card, request.first_seed, _with_progress)
            results[subject][name] = figures = scorer(bench)
            if not as_json:
                click.secho(f"{subject}, {name}", bold=True)
                for key in (key for key in figures if key != "confusion"):
                    click.echo(f"  {key.replace('_', ' ')}: {_brief(figures[key])}")
    if as_json:
        click.echo(json.dumps(results, allow_nan=False))
    if plot:
        from dronewatch.evaluation.charts import draw

        draw(results, plot)
