# SPDX-License-Identifier: GPL-3.0-or-later
"""Paths as people type them, and the room that is left there."""

import os
import shutil
from pathlib import Path

from dronewatch.errors import InputError

SPARE_BYTES = 50_000_000


def home_path(path: Path | str) -> Path:
    """Expands `~` as a shell does: `~name` stays a file's name if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def check_space(path: Path, size_bytes: float, fix: str) -> None:
    """`path` need not exist yet."""
    existing = next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())
    if size_bytes + SPARE_BYTES > (free_bytes := shutil.disk_usage(existing).free):
        raise InputError(
            f"the files would take {size_bytes / 1e9:.2f} GB, and {existing} has {free_bytes / 1e9:.2f} GB "
            f"free. {fix}"
        )
