# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch grc`: makes GNU Radio Companion find the blocks."""

import os
import shutil
import sys

import click

from dronewatch import installation
from dronewatch.errors import InputError


@click.command()
@click.argument("flowgraphs", nargs=-1, type=click.Path(exists=True, dir_okay=False))
@click.option("--open", "open_companion", is_flag=True, help="Start GNU Radio Companion in this Python too.")
@click.option("--remove", is_flag=True, help="Take the blocks out again.")
def command(flowgraphs: tuple[str, ...], open_companion: bool, remove: bool) -> None:
    """Add the blocks to GNU Radio Companion, and open any FLOWGRAPHS in it.

    Companion runs a flowgraph in its own Python, so start it from here if dronewatch is in a virtual
    environment.
    """
    try:
        folder, _ = installation.grc_folders()
    except installation.ProbeError as error:
        raise InputError(
            "GNU Radio Companion does not load in this Python. Run `dronewatch doctor`."
        ) from error
    try:
        for stale in folder.glob("dronewatch*.yml"):
            stale.unlink()
        if remove:
            click.echo(f"Removed the blocks from {folder}")
            return
        folder.mkdir(parents=True, exist_ok=True)
        for block_file in installation.block_files():
            shutil.copyfile(block_file, folder / block_file.name)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written: {error.strerror}. Add {installation.BLOCKS_FOLDER} to "
            "GRC_BLOCKS_PATH instead."
        ) from error
    click.echo(f"GNU Radio Companion now finds the blocks, in {folder}")
    if open_companion or flowgraphs:
        companion = installation.find_program("gnuradio-companion")
        if not companion:
            raise InputError("gnuradio-companion is not on the PATH. Install it, or add its folder.")
        os.execv(sys.executable, [sys.executable, companion, *flowgraphs])
