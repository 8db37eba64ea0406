# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch record`: saves a labelled recording."""

from pathlib import Path
from typing import Any

import click

from dronewatch.cli.setting_types import PATH, number
from dronewatch.cli.settings import TUNING, parameters
from dronewatch.cli.site_file import resolve


@click.command("record", params=parameters(("source", *TUNING)))
@click.option("--label", required=True, help="What is on the air: a drone's name, or background for none.")
@click.option("--seconds", type=number("s", 1e-4, 1e6), default=10, show_default=True, help="How much.")
@click.option("--folder", type=PATH, default="recordings", show_default=True, help="Holds all the labels.")
def command(label: str, seconds: float, folder: Path, **flags: Any) -> None:
    """Record SOURCE as SigMF in FOLDER/LABEL/, ready for `dronewatch train FOLDER`.

    Nothing is overwritten. Ctrl-C ends the recording early and keeps what it has.
    """
    settings = resolve(**flags)
    from dronewatch.cli.recording import record

    record(settings, label, seconds, folder)
