# SPDX-License-Identifier: GPL-3.0-or-later
"""dronewatch demo"""

from pathlib import Path

import click

from dronewatch.cli.commands import monitor

PICTURE = Path("dronewatch-demo.png")


@click.command(
    "demo", params=[each for each in monitor.command.params if each.name in ("as_json", "bursts", "plot")]
)
@click.pass_context
def command(context: click.Context, plot: Path | None, **options: bool) -> None:
    """Find two drones in a busy simulated scene, and draw it as dronewatch-demo.png."""
    context.invoke(monitor.command, sources=("scene:demo",), centers=(), plot=plot or PICTURE, **options)
    click.echo(f"The picture is in {plot or PICTURE}.", err=True)
