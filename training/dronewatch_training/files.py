# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes files so that an interruption leaves the old one or the new one, never half of one."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dronewatch.errors import InputError

SCRATCH_PREFIX = ".partial-"


def digest(*values: object) -> str:
    """A key for the name of a cached file."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def _scratch_beside(path: Path) -> tempfile.TemporaryDirectory[str]:
    if path.is_dir():
        raise InputError(f"{path} is a folder: give the name of a file")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=path.parent, prefix=SCRATCH_PREFIX)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another folder.") from error


def check_writable(path: Path) -> None:
    """Fail before long work, not after it."""
    _scratch_beside(path).cleanup()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces `path` if the block ends normally."""
    with _scratch_beside(path) as folder:
        draft = Path(folder) / path.name
        yield draft
        draft.replace(path)
