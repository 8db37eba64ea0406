# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch inspect`: describes a recording, a labelled folder or a model."""

from pathlib import Path

import click

from dronewatch.cli.setting_types import HERTZ, PATH, SAMPLE_FORMAT
from dronewatch.errors import InputError


@click.command("inspect")
@click.argument("subject", type=PATH)
@click.option("--rate", type=HERTZ, help="Sample rate, such as 20M, if the recording does not state it.")
@click.option("--center", type=HERTZ, multiple=True, help="Centre frequency, once for each band.")
@click.option("--format", "sample_format", type=SAMPLE_FORMAT, help="Format of raw samples.")
@click.option("--model", type=PATH, help="Names the bursts, in place of the default model.")
@click.option("--plot", type=PATH, metavar="FILE.png", help="The picture. [default: a new file here]")
@click.option("--json", "as_json", is_flag=True, help="Write the facts as JSON.")
def command(
    subject: Path,
    rate: float | None,
    center: tuple[float, ...],
    sample_format: str | None,
    model: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Say what a recording, a labelled folder or a model holds. A recording is also drawn."""
    from dronewatch.cli import inspecting

    is_model = subject.suffix.lower() == ".onnx"
    if (is_model or subject.is_dir()) and (plot or model):
        raise InputError(f"--plot and --model are for a recording, which {subject} is not. Drop them.")
    if is_model:
        facts = inspecting.model_facts(subject)
    elif subject.is_dir():
        facts = inspecting.folder_facts(subject, rate, center[0] if center else None, sample_format)
    else:
        facts = inspecting.recording_facts(subject, rate, center, sample_format, model, plot)
    inspecting.show(facts, as_json)
