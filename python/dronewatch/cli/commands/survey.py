# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch survey`: proposes an ignore list."""

from typing import Any

import click

from dronewatch.cli.setting_types import number
from dronewatch.cli.settings import LISTENING_SETTINGS, parameters
from dronewatch.cli.site_file import resolve


@click.command("survey", params=parameters(LISTENING_SETTINGS))
@click.option(
    "--seconds", type=number("s", 0.01, 1e6), default=600, show_default=True, help="How long to listen."
)
def command(seconds: float, **flags: Any) -> None:
    """Listen to the site while no drone flies, and propose an ignore list.

    The proposal goes to standard output, ready for the end of the site file. Ctrl-C ends the listening early.
    The site's outputs stay off, and what it already ignores is not proposed again.
    """
    settings = resolve(**flags)
    from rich.console import Console

    from dronewatch.cli.monitoring import Run
    from dronewatch.outputs.survey import Survey
    from dronewatch.outputs.terminal import Terminal

    run = Run(settings)
    offsets = not run.source.has_centers
    survey = Survey(offsets)
    terminal = Terminal(Console(stderr=True, highlight=False), offsets=offsets, is_live=run.source.is_live)
    run.feed([terminal, survey], limit_s=seconds)
    click.echo(survey.proposal(), nl=False)
    run.exit()
