# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch train`: teaches a model the user's own drones."""

from pathlib import Path
from typing import Any

import click

from dronewatch.cli.setting_types import HERTZ, PATH, SAMPLE_FORMAT
from dronewatch.errors import InputError


@click.command("train")
@click.argument("folder", type=PATH)
@click.option("--output", type=PATH, required=True, metavar="FILE.onnx", help="Replaced only on success.")
@click.option(
    "--arch",
    "architecture",
    metavar="NAME",
    help="Train a frame model from scratch, such as dc-cnn, td-rf or resnet-stft. [default: fine-tune]",
)
@click.option("--width", type=float, default=1.0, show_default=True, help="Scales the trained layers.")
@click.option("--epochs", type=click.IntRange(1), help="[default: the architecture's own]")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
@click.option("--rate", type=HERTZ, help="Sample rate of files that do not state it, such as 20M.")
@click.option("--center", type=HERTZ, help="Centre frequency of files that do not state it.")
@click.option("--format", "sample_format", type=SAMPLE_FORMAT, help="Format of files that do not state it.")
@click.option(
    "--built-in/--no-built-in", default=True, show_default=True, help="Keep the built-in drone families."
)
@click.option(
    "--replay",
    "replay_scenes",
    type=click.IntRange(10, 4000),
    default=750,
    show_default=True,
    help="Simulated scenes that show fine-tuning what your drones are not.",
)
def command(
    folder: Path, rate: float | None, center: float | None, sample_format: str | None, **choices: Any
) -> None:
    """Teach a model the drones recorded in FOLDER/<label>/. The label `background` means no drone.

    By default the shipped burst model is fine-tuned, and a picture beside the output shows which bursts got
    each label. If stopped, the same command goes on from its last epoch. It also runs under torchrun.
    """
    from dronewatch.recordings.labelled import find_labelled

    entries = find_labelled(folder, sample_rate_hz=rate, center_hz=center, sample_format=sample_format)
    for child in sorted(folder.iterdir()):
        if child.is_dir() and not child.name.startswith((".", "__")) and not any(child.glob("[!.]*")):
            raise InputError(f"the folder {str(child)!r} is empty. Put recordings in it, or remove it.")
    from dronewatch_training.finetune.job import Job, train

    for line in train(entries, Job(**choices)):
        click.echo(line)
