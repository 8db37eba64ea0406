# SPDX-License-Identifier: GPL-3.0-or-later
"""Asks what is installed. Libraries are loaded in child processes, since a broken one can crash its host."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

BLOCKS_FOLDER = Path(__file__).parent / "grc"
_TIMEOUT_S = 60

_GRC_FOLDERS = """
import inspect
from gnuradio import gr
from gnuradio.grc.core.Config import Config
prefix = {"install_prefix": gr.prefix()} if "install_prefix" in inspect.signature(Config).parameters else {}
config = Config(version=gr.version(), prefs=gr.prefs(), **prefix)
answer = [config.hier_block_lib_dir, config.block_paths]
"""


class ProbeError(Exception):
    """The text is what the child process wrote to standard error."""


def _output_of(*command: str) -> str:
    try:
        child = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT_S)
    except subprocess.TimeoutExpired as error:
        raise ProbeError(f"no answer within {_TIMEOUT_S} s") from error
    if child.returncode:
        raise ProbeError(child.stderr.strip() or f"it ended with status {child.returncode}")
    return child.stdout


def probe(code: str) -> Any:
    """Runs `code` in a new Python, and returns the value that it gives to `answer`."""
    printed = _output_of(
        sys.executable, "-P", "-c", f"{code}\nimport json\nprint('\\nanswer:', json.dumps(answer))"
    )
    return json.loads(printed.rpartition("\nanswer:")[2].splitlines()[0])


def block_files() -> list[Path]:
    return sorted(BLOCKS_FOLDER.glob("*.yml"))


def grc_folders() -> tuple[Path, list[Path]]:
    """Where the user's copy of the block files belongs, and all the folders that GRC searches."""
    user_folder, searched = probe(_GRC_FOLDERS)
    return Path(user_folder) / "dronewatch", [Path(folder) for folder in searched]


def find_program(name: str) -> str | None:
    """Looks beside the Python that this environment was made from, then on the PATH."""
    return shutil.which(name, path=os.pathsep.join([f"{sys.base_prefix}/bin", *os.get_exec_path()]))


def list_devices(program: str, *arguments: str) -> str:
    """What a driver's own discovery program prints. UHD's broadcasts on the local network."""
    path = find_program(program)
    try:
        return _output_of(path, *arguments) if path else ""
    except ProbeError:  # their way of saying that they found none
        return ""


def find_radios() -> list[str]:
    """The attached radios, each as a SOURCE."""
    serials = re.findall(r"^\s*serial: (\S+)", list_devices("uhd_find_devices"), re.MULTILINE)
    drivers = re.findall(r"^\s*driver = (\S+)", list_devices("SoapySDRUtil", "--find"), re.MULTILINE)
    return [
        *(f"uhd:serial={serial}" for serial in serials),
        *(f"soapy:driver={driver}" for driver in drivers if driver not in ("audio", "uhd")),
    ]
