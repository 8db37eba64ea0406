# SPDX-License-Identifier: GPL-3.0-or-later
"""Option types that several subcommands share."""

from typing import Any

import click

from dronewatch.errors import InputError
from dronewatch.units import parse_hz


class Hertz(click.ParamType):
    name = "hz"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_hz(str(value))
        except InputError as error:
            self.fail(str(error), param, ctx)


HERTZ = Hertz()
SAMPLE_FORMAT = click.Choice(["cf32", "cs16", "cs8", "cu8", "cf64"], case_sensitive=False)
