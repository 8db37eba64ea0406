# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch monitor`: reports the drones in a stream."""

from typing import Any

import click

from dronewatch.cli.settings import parameters
from dronewatch.cli.site_file import resolve


@click.command("monitor", params=parameters())
def command(**flags: Any) -> None:
    """Report the drones in a stream of IQ samples.

    SOURCE is a recording, - for standard input, uhd:ARGS, soapy:ARGS or scene:NAME. Two recordings are the
    lower and upper band.
    """
    settings = resolve(**flags)  # before the slow imports, since it hides the secrets among the flags
    from dronewatch.cli.monitoring import run_monitor

    run_monitor(settings)
