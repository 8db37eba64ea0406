# SPDX-License-Identifier: GPL-3.0-or-later
"""The entry point: finds the subcommands, and turns what the user can fix into a message."""

import errno
import importlib
import pkgutil
from typing import Any

import click

from dronewatch import __version__
from dronewatch.cli import commands
from dronewatch.errors import InputError

_TRAINING_MODULES = ("h5py", "jinja2", "onnx", "skl2onnx", "sklearn", "torch")
_BAD_PATH = (errno.EACCES, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENOTDIR, errno.EROFS)


class BadInput(click.ClickException):
    exit_code = 2


class Subcommands(click.Group):
    """Imports a subcommand only when it is used, so that each pays for its own libraries alone."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{commands.__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise BadInput(str(error)) from error
        except OSError as error:
            if not error.filename or error.errno not in _BAD_PATH:
                raise
            raise BadInput(
                f"{error.filename} cannot be used: {error.strerror}. Check the path and its permissions."
            ) from error
        except ImportError as error:
            if (name := str(error.name).partition(".")[0]) in _TRAINING_MODULES:
                raise BadInput(
                    f"training needs {name}: run `./run.sh setup`, or install gr-dronewatch[train]"
                ) from error
            raise click.ClickException(
                f"a library does not load: {error}. Run `dronewatch doctor` for the fix."
            ) from error


@click.group(cls=Subcommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dronewatch")
def main() -> None:
    """Detect and identify drones from their radio signals. Receives only."""
