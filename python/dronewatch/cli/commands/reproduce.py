# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch reproduce`: the two papers' tables from a DroneRF folder."""

from pathlib import Path
from typing import Any

import click

from dronewatch.cli.setting_types import number
from dronewatch.errors import InputError

COUNT = click.IntRange(min=1)


def _show_row(task: str, row: dict[str, Any]) -> None:
    from dronewatch_training.papers.report import percent

    cells = [
        percent(split["accuracy"]) if "accuracy" in split else "not run" for split in row["splits"].values()
    ]
    published = f"{100 * row['published']['accuracy']:.1f}" if row["published"] else "-"
    if row["parameters"]:
        _show_cells(task, row["model"], published, *cells)


def _show_cells(task: str, model: str, *accuracies: str) -> None:
    click.echo(f"{task:<11}{model:<22}" + "".join(f"{cell:>15}" for cell in accuracies))


def _simulate(folder: Path, duration_s: float, segments: int | None) -> None:
    from dronewatch_training.progress import progress_bar

    from dronewatch.sim.dronerf import segment_names, write_dronerf

    with progress_bar("Simulating segments", len(segment_names(segments))) as advance:
        write_dronerf(folder, duration_s=duration_s, most_segments=segments, on_segment=advance)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="dronerf-report",
    show_default=True,
    help="Folder for the report, the models and the feature cache.",
)
@click.option(
    "--task",
    "tasks",
    multiple=True,
    metavar="NAME",
    help="4-classes, 8-classes, I, II-A, II-B, II-C or III. Repeatable; all by default.",
)
@click.option(
    "--arch",
    "architectures",
    multiple=True,
    metavar="NAME",
    help="Such as dc-cnn. Repeatable; all by default.",
)
@click.option(
    "--width",
    type=float,
    default=1.0,
    show_default=True,
    help="Scales the layers of all but the compact models.",
)
@click.option(
    "--repeats",
    type=COUNT,
    default=5,
    show_default=True,
    help="Runs of each experiment, each with its own split.",
)
@click.option(
    "--frames-per-class",
    type=click.IntRange(2, 50_000),
    default=1100,
    show_default=True,
    help="For the first paper.",
)
@click.option("--frame-epochs", type=COUNT, help="For the first paper.  [default: 30]")
@click.option("--segment-epochs", type=COUNT, help="For the second paper.  [default: 50, or 5 with pairs]")
@click.option("--segments", type=COUNT, help="Use at most this many segments of each class.")
@click.option(
    "--dft-form",
    type=click.Choice(["spectrum", "iq", "authors"]),
    default="spectrum",
    show_default=True,
    help="What the first paper's 2x2048 input holds.",
)
@click.option(
    "--gate",
    "gate_db",
    type=float,
    metavar="DB",
    help="For the first paper, use only frames this far above the noise.",
)
@click.option(
    "--seed", type=click.IntRange(0, 2**31), default=0, show_default=True, help="Of the first repeat."
)
@click.option(
    "--simulate",
    is_flag=True,
    help="First write a simulated set in DroneRF's layout into FOLDER, which must be new.",
)
@click.option(
    "--segment-seconds",
    type=number("s", 0.0005, 0.125),
    default=0.01,
    show_default=True,
    help="Length of a simulated segment.",
)
def command(folder: Path, output: Path, simulate: bool, segment_seconds: float, **choices: Any) -> None:
    """Run both papers' experiments on the DroneRF data set in FOLDER.

    Writes report.html and results.json. If stopped, the same command goes on from where it was.
    The defaults are the papers' settings, which need a GPU. On a CPU, try:

    \b
      --width 0.125 --frames-per-class 250 --frame-epochs 6 --repeats 2
    """
    from dronewatch_training.distributed import this_worker
    from dronewatch_training.papers.dataset import find_dronerf
    from dronewatch_training.papers.plan import Options
    from dronewatch_training.papers.report import REPORT_NAME
    from dronewatch_training.papers.runner import claimed, reproduce

    options, worker = Options(**choices), this_worker()
    if worker.count > 1:
        raise InputError("reproduce runs in one process: start it without torchrun")
    if simulate:
        _simulate(folder, segment_seconds, options.segments)
    data = find_dronerf(folder, options.segments)
    for note in data.notes:
        click.echo(note, err=True)
    if worker.device.type == "cpu" and options.trains_wide_networks:
        click.echo(
            "With no GPU, networks of this width take hours to days. --help shows a smaller run.", err=True
        )
    click.echo(
        f"Accuracy in per cent, on {len(data.segments)} {'simulated' if data.simulated else 'real'} segments"
    )
    with claimed(output):
        _show_cells("Task", "Model", "Published", "Paper's split", "By segment")
        results = reproduce(data, options, output, _show_row)
    for name, task in results["tasks"].items():
        splits = [split for row in task["rows"] for split in row["splits"].values()]
        for reason in dict.fromkeys(split["not_run"] for split in splits if "not_run" in split):
            click.echo(f"Not run in {name}: {reason}.")
    click.echo(f"Report: {output / REPORT_NAME}")
