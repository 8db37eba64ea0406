# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch demo`: runs the monitor on a built-in scene."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from dronewatch.cli.settings import parameters
from dronewatch.cli.site_file import resolve

PICTURE = Path("dronewatch-demo.png")


@click.command("demo", params=parameters(["json", "bursts", "plot", "web", "web_address", "web_token"]))
def command(**flags: Any) -> None:
    """Find two drones in a busy simulated scene, and draw it as dronewatch-demo.png.

    With --web, the scene plays on the web page at real-time pace until Ctrl-C.
    """
    settings = resolve(source=("scene:demo",), **flags)
    from dronewatch.cli.monitoring import run_monitor

    if not settings.serves_page:
        settings = replace(settings, plot=settings.plot or PICTURE)
    run_monitor(settings, looped=settings.serves_page)
    if settings.plot:
        click.echo(f"The picture is in {settings.plot}.", err=True)
