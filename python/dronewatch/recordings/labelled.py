# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the labelled recordings in a folder: the user's own, or a public data set as it unpacks."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from dronewatch.disk import home_path
from dronewatch.errors import InputError
from dronewatch.recordings import dronedetect, dronerfa, noisy_drone_rf, rfuav
from dronewatch.recordings.dronerf import parse_dronerf_name
from dronewatch.recordings.opening import MissingRate, open_recording, open_recordings, states_format
from dronewatch.recordings.recording import Recording
from dronewatch.recordings.sigmf_reader import META_SUFFIX
from dronewatch.units import check_center

logger = logging.getLogger(__name__)

BACKGROUND_LABEL = "background"
_NOT_RECORDINGS = re.compile(
    r".*\.(txt|md|pdf|png|jpe?g|svg|html|jsonl?|xml|ya?ml|toml|ini|db|log|py|m|sh|grc|onnx|rar|7z)"
    r"|.*(?<!\.sigmf)(?<!\.sigmf\.tar)\.(zip|tar|tgz|gz|xz)|.*_stats\.csv|manifest\.csv|readme|licen[sc]e",
    re.IGNORECASE,
)
# Folders that a data set brings along. They are not the user's labels.
_DATA_SET_FOLDERS = re.compile(
    r"(AR|Bepop|Phantom) drone|Background RF activites|(RF|FR) Data_.*|CLEAN|BLUE|WIFI|BOTH"
    rf"|{dronedetect.FOLDER.pattern}|VTSBW=.*"
)


@dataclass(frozen=True)
class LabelledRecording:
    """Recordings of one `group` come from one session, so they belong on one side of a split.

    `open` can be pickled. `path` names the recording in messages.
    """

    label: str
    group: str
    open: Callable[[], Recording]
    path: Path


def _natural_order(path: Path) -> list[list[str | int]]:
    """Second 10 comes after second 9."""
    return [
        [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", part))]
        for part in path.parts
    ]


def _files(folder: Path) -> list[Path]:
    """Every file that may be a recording, with SigMF pairs counted once."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.")

    found, visited = [], set()
    for parent, children, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            children.clear()
            continue
        visited.add(real)
        children[:] = sorted(child for child in children if not child.startswith((".", "__")))
        described = {name.removesuffix(META_SUFFIX) for name in names if name.endswith(META_SUFFIX)}
        for path in (Path(parent, name) for name in names):
            is_data_of_pair = path.stem in described and path.suffix != META_SUFFIX
            if not (is_data_of_pair or path.name.startswith(".") or _NOT_RECORDINGS.fullmatch(path.name)):
                found.append(path)
    return sorted(found, key=_natural_order)


def pair_dronerf_files(paths: Sequence[Path]) -> list[tuple[Path, Path]]:
    """The lower and upper band of each DroneRF segment among `paths`, in the order of their names."""
    named: dict[tuple[str, int], dict[str, Path]] = {}
    for path in paths:
        if name := parse_dronerf_name(path):
            first = named.setdefault((name.code, name.segment), {}).setdefault(name.band, path)
            if first != path:
                raise InputError(f"{first} and {path} are the same DroneRF segment. Remove one of them.")
    for bands in named.values():
        if len(bands) == 1:
            ((band, path),) = bands.items()
            missing = path.name[:5] + {"L": "H", "H": "L"}[band] + path.name[6:]
            raise InputError(f"{path} lacks its other band. Unpack {missing} too, or remove the file.")
    return [(bands["L"], bands["H"]) for _, bands in sorted(named.items())]


def _data_set_entries(paths: Sequence[Path]) -> Iterator[LabelledRecording]:
    for lower, upper in pair_dronerf_files(paths):
        name = parse_dronerf_name(lower)
        assert name
        group = f"{name.code}_{name.segment}"
        yield LabelledRecording(name.drone, group, partial(open_recordings, [lower, upper]), lower)
    for path in paths:
        whole = partial(open_recording, path)
        if dronedetect.NAME.fullmatch(path.name):
            yield LabelledRecording(*dronedetect.label_and_session(path), whole, path)
        elif rfuav.NAME.fullmatch(path.name):
            yield LabelledRecording(
                rfuav.model_of(path), str(path.with_name(rfuav.pack_of(path))), whole, path
            )
        elif noisy_drone_rf.NAME.fullmatch(path.name):
            yield LabelledRecording(noisy_drone_rf.label_of(path), path.stem, whole, path)
        elif dronerfa.NAME.fullmatch(path.name):
            code, channels = dronerfa.code_of(path), dronerfa.labelled_channels(path)
            is_background = code == dronerfa.BACKGROUND_CODE
            for chosen in [(channel,) for channel in channels] if is_background else [channels]:
                open_chosen = partial(dronerfa.open_dronerfa, path, chosen)
                yield LabelledRecording(
                    BACKGROUND_LABEL if is_background else code, path.stem, open_chosen, path
                )


def _open_with_defaults(
    path: Path, sample_rate_hz: float | None, center_hz: float | None, sample_format: str | None
) -> Recording:
    sample_format = None if states_format(path) else sample_format
    try:
        recording = open_recording(path, sample_format=sample_format)
    except MissingRate:
        recording = open_recording(path, sample_rate_hz=sample_rate_hz, sample_format=sample_format)
    if center_hz and recording.centers_hz == (0.0,):
        return recording.retuned([check_center(center_hz)])
    return recording


def find_labelled(
    folder: Path | str,
    *,
    sample_rate_hz: float | None = None,
    center_hz: float | None = None,
    sample_format: str | None = None,
) -> list[LabelledRecording]:
    """Lists without opening. The rate, centre and format apply only to files that do not state their own."""
    folder = home_path(folder).resolve()
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}. Give one that holds a folder for each label.")
    paths = _files(folder)
    top_of = {path: parts[0] for path in paths if len(parts := path.relative_to(folder).parts) > 1}
    sorted_by_user = len(set(top_of.values())) > 1

    def folder_label(path: Path) -> str:
        return BACKGROUND_LABEL if top_of[path].lower() == BACKGROUND_LABEL else top_of[path]

    entries = []
    for entry in _data_set_entries(paths):
        top = top_of.get(entry.path)
        is_label = sorted_by_user and top and not _DATA_SET_FOLDERS.fullmatch(top)
        entries.append(replace(entry, label=folder_label(entry.path)) if is_label else entry)
    known = {entry.path for entry in entries}
    others = [path for path in paths if path not in known and not parse_dronerf_name(path)]
    for path in others:
        if path in top_of:
            open_path = partial(_open_with_defaults, path, sample_rate_hz, center_hz, sample_format)
            entries.append(LabelledRecording(folder_label(path), str(path), open_path, path))
    if not entries:
        raise InputError(
            f"{folder} holds no labelled recordings. Unpack any archives, and put each recording in a "
            f"folder named after its label, such as {folder / BACKGROUND_LABEL}."
        )
    if loose := [path.name for path in others if path not in top_of]:
        logger.warning(
            "%d file(s) such as %r are in no label's folder, and are left out", len(loose), loose[0]
        )
    return entries
