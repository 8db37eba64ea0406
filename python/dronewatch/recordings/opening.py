# SPDX-License-Identifier: GPL-3.0-or-later
"""Chooses the reader for a file, and applies what the user says about it."""

import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path

from dronewatch.disk import home_path
from dronewatch.errors import InputError
from dronewatch.recordings import dronedetect, dronerfa, noisy_drone_rf, rfuav
from dronewatch.recordings.dronerf import open_csv
from dronewatch.recordings.formats import named_format
from dronewatch.recordings.npy import open_npy
from dronewatch.recordings.pairing import pair_recordings
from dronewatch.recordings.raw import format_in_name, open_pipe, open_raw
from dronewatch.recordings.recording import Recording
from dronewatch.recordings.sigmf_reader import (
    ARCHIVE_SUFFIXES,
    DATA_SUFFIX,
    META_SUFFIX,
    is_sigmf_dataset,
    open_sigmf,
    open_sigmf_archive,
)
from dronewatch.recordings.wav import open_wav
from dronewatch.units import CENTER_LIMITS_HZ, check_center, check_sample_rate, format_hz

logger = logging.getLogger(__name__)

STANDARD_INPUT = "-"
_READERS: dict[str, Callable[[Path], Recording]] = {
    ".csv": open_csv,
    ".wav": open_wav,
    ".npy": open_npy,
    ".mat": dronerfa.open_dronerfa,
    ".pt": noisy_drone_rf.open_noisy_drone_rf,
}


class MissingRate(InputError):
    """Neither the file nor the user gave a sample rate."""


def states_format(path: Path) -> bool:
    return bool(format_in_name(path)) or path.name.lower().endswith(
        (*_READERS, *ARCHIVE_SUFFIXES, META_SUFFIX)
    )


def _open_path(path: Path, sample_rate_hz: float | None, format_name: str | None) -> Recording:
    if not path.exists() and (with_suffix := Path(f"{path}{META_SUFFIX}")).is_file():
        path = with_suffix
    if not path.exists():
        raise InputError(f"there is no file {path}. Check the path, and quote it if it has spaces.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a recording inside it.")
    if not path.is_file():
        return open_pipe(path, format_name)
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Record or copy it again.")
    suffix = path.suffix.lower()
    has_metadata = path.with_suffix(META_SUFFIX).exists()
    if suffix == META_SUFFIX or (suffix == DATA_SUFFIX and (has_metadata or not format_name)):
        return open_sigmf(path, sample_rate_hz)
    if path.name.lower().endswith(ARCHIVE_SUFFIXES):
        return open_sigmf_archive(path, sample_rate_hz)
    if suffix in _READERS:
        return _READERS[suffix](path)
    if dronedetect.NAME.fullmatch(path.name):
        return dronedetect.open_dronedetect(path)
    if rfuav.NAME.fullmatch(path.name):
        return rfuav.open_rfuav(path)
    if is_sigmf_dataset(path):
        return open_sigmf(path, sample_rate_hz)
    return open_raw(path, format_name)


def _check_stated_centers(recording: Recording) -> None:
    """Zero is a centre that is not known, and one below zero an offset from the seam of two bands."""
    lowest_hz, highest_hz = CENTER_LIMITS_HZ
    for centers_hz in (capture.centers_hz for capture in recording.captures):
        if 0 < min(centers_hz) < lowest_hz or max(map(abs, centers_hz)) > highest_hz:
            raise InputError(
                f"{recording.name} states a centre of {' and '.join(map(format_hz, centers_hz))}, outside "
                f"{format_hz(lowest_hz)} to {format_hz(highest_hz)}. Give the true one with --center."
            )


def _open(
    path: Path | str, sample_rate_hz: float | None, centers_hz: Sequence[float], format_name: str | None
) -> Recording:
    given_format = named_format(format_name) if format_name else None
    given_rate_hz = None if sample_rate_hz is None else check_sample_rate(sample_rate_hz)
    centers_hz = [check_center(center_hz) for center_hz in centers_hz]
    try:
        if str(path) == STANDARD_INPUT:
            recording = open_pipe(None, format_name)
        else:
            recording = _open_path(home_path(path), given_rate_hz, format_name)
    except OSError as error:
        raise InputError(
            f"{error.filename or path} cannot be read: {error.strerror or error}. Check the file and its "
            "permissions."
        ) from error

    name, stated_rate_hz = recording.name, recording.sample_rate_hz
    if recording.sample_count == 0:
        raise InputError(f"{name} is empty: it holds no whole sample. Record or copy it again.")
    if given_format and recording.sample_format not in (None, given_format):
        raise InputError(f"{name} states its own sample format, which is not {format_name}. Drop --format.")
    if not (given_rate_hz or stated_rate_hz):
        raise MissingRate(f"{name} does not state its sample rate. Give it, such as --rate 20M.")
    try:
        recording.sample_rate_hz = given_rate_hz or check_sample_rate(stated_rate_hz)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    if stated_rate_hz and not math.isclose(stated_rate_hz, recording.sample_rate_hz, rel_tol=1e-6):
        rates = (format_hz(hertz, "S/s") for hertz in (stated_rate_hz, recording.sample_rate_hz))
        logger.warning("%s states %s, but is read at %s as asked", name, *rates)
    if not any(centers_hz):
        _check_stated_centers(recording)
        return recording
    if len(centers_hz) != len(recording.centers_hz):
        raise InputError(f"{name} holds {len(recording.centers_hz)} band(s). Give --center once for each.")
    return recording.retuned(centers_hz)


def open_recording(
    path: Path | str,
    *,
    sample_rate_hz: float | None = None,
    center_hz: float | None = None,
    sample_format: str | None = None,
) -> Recording:
    """Opens a file, or standard input for "-". A rate or centre given here wins over the file's own."""
    return _open(path, sample_rate_hz, [center_hz] if center_hz else [], sample_format)


def open_recordings(
    paths: Sequence[Path | str],
    *,
    sample_rate_hz: float | None = None,
    centers_hz: Sequence[float] | None = None,
    sample_format: str | None = None,
) -> Recording:
    """Opens one recording, or two as the lower and upper band. `centers_hz` is empty or has one per band."""
    if len(paths) == 1:
        return _open(paths[0], sample_rate_hz, centers_hz or [], sample_format)
    if len(paths) != 2:
        raise InputError(f"{len(paths)} recordings were given. Give one, or a lower and an upper band.")
    if all(str(path) == STANDARD_INPUT for path in paths):
        raise InputError("standard input can carry only one band. Give a file or a named pipe for the other.")
    if centers_hz and len(centers_hz) != 2:
        raise InputError("two recordings need two centres. Give --center once for each, or not at all.")
    lower, upper = (
        open_recording(path, sample_rate_hz=sample_rate_hz, center_hz=center_hz, sample_format=sample_format)
        for path, center_hz in zip(paths, centers_hz or (0.0, 0.0), strict=True)
    )
    return pair_recordings(lower, upper)
