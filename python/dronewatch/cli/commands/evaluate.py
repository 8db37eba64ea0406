# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch evaluate`: scores models against ground truth."""

from pathlib import Path

import click

from dronewatch.cli.setting_types import HERTZ, PATH


@click.command("evaluate")
@click.argument("subjects", metavar="SUBJECT...", nargs=-1, required=True)
@click.option("--model", "models", type=PATH, multiple=True, help="An ONNX model; repeat to compare.")
@click.option("--count", type=click.IntRange(1), help="Scenes for each case of a target; fewer is quicker.")
@click.option("--seed", type=click.IntRange(0), help="Of the first scene. The default is a test seed.")
@click.option("--rate", type=HERTZ, help="Sample rate of a scene, or of files that do not state it.")
@click.option("--center", type=HERTZ, help="Centre frequency of a scene, or of files that do not state it.")
@click.option("--json", "as_json", is_flag=True, help="Write every figure as JSON.")
@click.option("--plot", type=PATH, metavar="FILE.png", help="Draw the results.")
def command(
    subjects: tuple[str, ...],
    models: tuple[Path, ...],
    count: int | None,
    seed: int | None,
    rate: float | None,
    center: float | None,
    as_json: bool,
    plot: Path | None,
) -> None:
    """Score a model and the whole monitor against ground truth.

    SUBJECT is annotated SigMF, a folder of labelled recordings or a public data set, scene:NAME, or one of
    target:naming, target:weak, target:false-alarms, target:latency, target:crowd, target:strangers and
    target:confidence.
    """
    from dronewatch.cli.evaluating import Request, evaluate

    evaluate(subjects, models, Request(count, seed, rate, center), as_json, plot)
