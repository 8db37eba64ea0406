# SPDX-License-Identifier: GPL-3.0-or-later
"""SigMF recordings, as a pair of files or as an archive.

The `sigmf` package is not used here: it is slow to import, and hashes the whole data file on opening.
"""

import json
import lzma
import math
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

from dronewatch.errors import InputError
from dronewatch.recordings.binary import FileOpener, interleaved_reader, whole_samples
from dronewatch.recordings.formats import sigmf_format
from dronewatch.recordings.recording import Capture, Recording, capture_of, global_index_of, real_valued
from dronewatch.stream import Annotation

META_SUFFIX, DATA_SUFFIX = ".sigmf-meta", ".sigmf-data"
ARCHIVE_SUFFIXES = tuple(f".sigmf{end}" for end in ("", ".gz", ".xz", ".zip", ".tar", ".tar.gz", ".tar.xz"))
EXTENSION = {"name": "dronewatch", "version": "1.0.0", "optional": True}
METADATA_LIMIT_BYTES = 256 << 20
_CLOCK_JITTER_S = 1e-3

Table = dict[str, Any]
# Given `core:dataset` or None, returns how to open the data file, and its size in bytes.
DataFinder = Callable[[str | None], tuple[FileOpener, int]]


def _number(table: Table, key: str, default: float | None = None) -> float:
    value = default if table.get(key) is None else table[key]
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"{key} must be a number, not {value!r:.40}")
    return value


def _count(table: Table, key: str, default: int | None = None) -> int:
    value = _number(table, key, default)
    if not 0 <= value < 2**63 or value % 1:
        raise ValueError(f"{key} must be a whole number from 0, not {value!r:.40}")
    return int(value)


def _tables(document: Table, key: str) -> list[Table]:
    tables = document.get(key) or []
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError(f"{key} must be a list of objects")
    return tables


def _time(capture: Table) -> datetime | None:
    """Tools fill this field carelessly, and the samples are good without it."""
    try:
        time = datetime.fromisoformat(capture["core:datetime"])
    except (KeyError, TypeError, ValueError):
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _centers(capture: Table, previous: tuple[float, ...]) -> tuple[float, ...]:
    if (own := capture.get("dronewatch:frequencies")) is not None:
        if not isinstance(own, list) or len(own) != len(previous):
            raise ValueError("dronewatch:frequencies must list one frequency for each channel")
        return tuple(float(_number({"each frequency": hertz}, "each frequency")) for hertz in own)
    if capture.get("core:frequency") is None:
        return previous
    return (float(_number(capture, "core:frequency")),) * len(previous)


def _lost_samples(before: Table, after: Table, sample_rate_hz: float) -> int:
    start_before, start_after = _count(before, "core:sample_start", 0), _count(after, "core:sample_start")
    stored = start_after - start_before
    if "core:global_index" in after:
        elapsed = _count(after, "core:global_index") - _count(before, "core:global_index", start_before)
        return max(0, elapsed - stored)
    time_before, time_after = _time(before), _time(after)
    if not (time_before and time_after):
        return 0
    lost = round((time_after - time_before).total_seconds() * sample_rate_hz) - stored
    return lost if lost > _CLOCK_JITTER_S * sample_rate_hz else 0


def _captures(tables: list[Table], origin: int, channel_count: int, sample_rate_hz: float) -> list[Capture]:
    captures = [Capture(centers_hz=_centers(tables[0], (0.0,) * channel_count))]
    lost = 0
    for before, after in pairwise(tables):
        start = _count(after, "core:sample_start") - origin
        lost += _lost_samples(before, after, sample_rate_hz)
        centers_hz = _centers(after, captures[-1].centers_hz)
        captures.append(Capture(start, start + lost, centers_hz, bool(after.get("dronewatch:gap"))))
    return captures


def _annotation(table: Table, origin: int, recording: Recording) -> Annotation:
    rate_hz, captures = recording.sample_rate_hz, recording.captures
    start = _count(table, "core:sample_start") - origin
    count = _count(table, "core:sample_count", max(0, (recording.sample_count or 0) - start))
    first, last = global_index_of(captures, start), global_index_of(captures, start + max(1, count) - 1)
    tuned_hz = capture_of(captures, start).centers_hz
    lower_hz = _number(table, "core:freq_lower_edge", min(tuned_hz) - rate_hz / 2)
    upper_hz = _number(table, "core:freq_upper_edge", max(tuned_hz) + rate_hz / 2)
    center_hz = (lower_hz + upper_hz) / 2
    if abs(center_hz) <= rate_hz / 2 < tuned_hz[0] - rate_hz / 2:  # some tools give offsets
        center_hz += tuned_hz[0]
    return Annotation(
        str(table["core:label"]),
        first / rate_hz,
        (last + 1 - first) / rate_hz,
        center_hz,
        abs(upper_hz - lower_hz),
        _count(table, "dronewatch:emitter") if "dronewatch:emitter" in table else None,
        _number(table, "dronewatch:snr_db") if "dronewatch:snr_db" in table else None,
    )


def _check_extension(header: Table) -> None:
    extensions = header.get("core:extensions")
    for extension in extensions if isinstance(extensions, list) else []:
        if isinstance(extension, dict) and extension.get("name") == EXTENSION["name"]:
            version = str(extension.get("version"))
            if not version.startswith("1."):
                raise ValueError(f"its dronewatch extension has version {version!r}; this release reads 1")


def _interpret(name: str, document: Any, find_data: DataFinder, given_rate_hz: float | None) -> Recording:
    header = document.get("global") if isinstance(document, dict) else None
    if not isinstance(header, dict):
        raise ValueError('it has no "global" object')
    _check_extension(header)
    datatype = header.get("core:datatype")
    sample_format = sigmf_format(str(datatype))
    if sample_format is None:
        if sigmf_format(str(datatype).replace("r", "c", 1)):
            raise real_valued(f"{name} ({datatype})")
        raise ValueError(f"core:datatype must be a type such as cf32_le, not {datatype!r:.40}")
    channel_count = _count(header, "core:num_channels", 1)
    if channel_count not in (1, 2):
        raise InputError(f"{name} has {channel_count} channels. Save one or two of them as a recording.")
    stated_rate_hz = float(_number(header, "core:sample_rate", 0.0))

    tables = sorted(_tables(document, "captures"), key=lambda table: _count(table, "core:sample_start", 0))
    tables = tables or [{}]
    origin = min(_count(header, "core:offset", 0), _count(tables[0], "core:sample_start", 0))
    captures = _captures(tables, origin, channel_count, given_rate_hz or stated_rate_hz)

    dataset = header.get("core:dataset")
    open_data, data_bytes = find_data(PurePosixPath(str(dataset)).name if dataset else None)
    data_bytes -= _count(header, "core:trailing_bytes", 0)
    frame_bytes = channel_count * sample_format.sample_bytes
    spans, offset = [], 0
    for table, capture, following in zip(tables, captures, [*captures[1:], None], strict=True):
        offset += _count(table, "core:header_bytes", 0)
        size = (following.sample_start - capture.sample_start) * frame_bytes if following else math.inf
        if offset + size > data_bytes:
            promised = following.sample_start - capture.sample_start if following else 0
            spans.append((offset, whole_samples(name, data_bytes - offset, frame_bytes, promised)))
            break
        spans.append((offset, int(size) // frame_bytes))
        offset += int(size)

    recording = Recording(
        name,
        interleaved_reader(open_data, sample_format, spans, channel_count),
        sum(count for _, count in spans),
        given_rate_hz or stated_rate_hz,
        captures[: len(spans)],
        sample_format,
        _number(header, "dronewatch:full_scale", 0.0) or None,
        start_time=_time(tables[0]),
    )
    if recording.sample_rate_hz > 0:
        labelled = (table for table in _tables(document, "annotations") if table.get("core:label"))
        recording.annotations = [_annotation(table, origin, recording) for table in labelled]
    recording.sample_rate_hz = stated_rate_hz
    return recording


def _open(
    name: str, meta: tuple[FileOpener, int], find_data: DataFinder, given_rate_hz: float | None
) -> Recording:
    open_meta, meta_bytes = meta
    if meta_bytes > METADATA_LIMIT_BYTES:
        raise InputError(
            f"the metadata of {name} is over the limit of {METADATA_LIMIT_BYTES >> 20} MiB. "
            "Split the recording, or remove annotations."
        )
    try:
        with open_meta() as file:
            return _interpret(name, json.load(file), find_data, given_rate_hz)
    except InputError:
        raise
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(
            f"the SigMF metadata of {name} is broken: {error}. Mend it, or save the recording again."
        ) from error


def is_sigmf_dataset(path: Path) -> bool:
    """Whether metadata of the same stem names this file, whatever its extension, as its samples."""
    meta_path = path.with_suffix(META_SUFFIX)
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if meta_path.stat().st_size <= METADATA_LIMIT_BYTES:
            header = json.loads(meta_path.read_bytes())["global"]
            return PurePosixPath(header["core:dataset"]).name == path.name
    return False


def open_sigmf(path: Path, given_rate_hz: float | None) -> Recording:
    """`path` is either file of the pair. A rate given by the user sets the times of gaps and annotations."""
    meta_path = path.with_suffix(META_SUFFIX)
    if not meta_path.is_file():
        raise InputError(f"{meta_path} is missing. Put it beside the data, or give --format and --rate.")

    def find_data(dataset: str | None) -> tuple[FileOpener, int]:
        data_path = path.with_suffix(DATA_SUFFIX) if path.suffix.lower() == META_SUFFIX else path
        # A pair that was renamed still carries its old name in `core:dataset`.
        if dataset and not data_path.exists():
            data_path = path.parent / dataset
        if not data_path.is_file():
            raise InputError(f"the samples of {meta_path} are missing. Put {data_path.name!r} beside it.")
        return lambda: data_path.open("rb"), data_path.stat().st_size

    meta = (lambda: meta_path.open("rb"), meta_path.stat().st_size)
    return _open(str(path), meta, find_data, given_rate_hz)


@contextmanager
def _archive(path: Path) -> Iterator[tarfile.TarFile | zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) if path.suffix.lower() == ".zip" else tarfile.open(path) as archive:
            yield archive
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"{path} is not a whole SigMF archive. Copy it again, or unpack what is left and name that."
        ) from error


def open_sigmf_archive(path: Path, given_rate_hz: float | None) -> Recording:
    """Reads inside the archive: nothing is unpacked to disk."""
    members: dict[str, tuple[Any, int]]
    with _archive(path) as archive:
        if isinstance(archive, zipfile.ZipFile):
            members = {entry.filename: (entry, entry.file_size) for entry in archive.infolist()}
        else:
            members = {entry.name: (entry, entry.size) for entry in archive if entry.isfile()}

    def member(name: str) -> tuple[FileOpener, int]:
        if name not in members:
            raise InputError(f"{path} lacks {name!r}. Make the archive again, with the samples.")
        entry, size = members[name]

        @contextmanager
        def open_member() -> Iterator[Any]:
            with _archive(path) as archive:
                is_zip = isinstance(archive, zipfile.ZipFile)
                yield archive.open(entry) if is_zip else archive.extractfile(entry)  # type: ignore

        return open_member, size

    # macOS adds a hidden "._" twin of each file.
    metas = [name for name in members if name.endswith(META_SUFFIX) and "/._" not in f"/{name}"]
    if len(metas) != 1:
        raise InputError(f"{path} holds {len(metas)} SigMF recordings. Unpack it and name one of them.")
    data_name = metas[0].removesuffix(META_SUFFIX) + DATA_SUFFIX
    return _open(str(path), member(metas[0]), lambda _: member(data_name), given_rate_hz)
