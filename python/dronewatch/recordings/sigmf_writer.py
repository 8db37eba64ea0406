# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes a stream as a SigMF recording."""

import json
import logging
import time
from bisect import bisect_right
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np

from dronewatch import __version__
from dronewatch.errors import InputError
from dronewatch.recordings.formats import named_format
from dronewatch.recordings.recording import Capture
from dronewatch.recordings.sigmf_reader import DATA_SUFFIX, EXTENSION, META_SUFFIX
from dronewatch.stream import Annotation, Chunk

logger = logging.getLogger(__name__)

_SAVING_SHARE = 0.02  # of the run time, at most, goes to keeping the metadata on disk current
_ALWAYS_SAVED_ENTRIES = 64


def sigmf_paths(path: Path | str) -> tuple[Path, Path]:
    """The metadata and data files that `path` stands for, with or without a SigMF extension."""
    path = Path(path)
    stem = path.stem if path.suffix in (META_SUFFIX, DATA_SUFFIX, ".sigmf") else path.name
    return path.parent / (stem + META_SUFFIX), path.parent / (stem + DATA_SUFFIX)


class SigmfWriter:
    """Use it in a `with` statement. The two files are a valid recording from the first chunk on.

    Two bands become two channels. A jump in a chunk's time, or a new centre, begins a capture.
    `full_scale` is the level of the stream that an integer format's highest value stands for.
    `start_time` is that of the first sample written. `fields` go into the global object.
    A writer that is closed without any samples removes its files.
    """

    def __init__(
        self,
        path: Path | str,
        sample_rate_hz: float,
        *,
        sample_format: str = "cf32",
        full_scale: float | None = None,
        start_time: datetime | None = None,
        description: str | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> None:
        self.meta_path, self.data_path = sigmf_paths(path)
        self.start_time = start_time
        self.sample_count = 0
        self.clipped_values = 0
        self._rate_hz = float(sample_rate_hz)
        self._format = named_format(sample_format)
        self._gain = (self._format.full_scale or 1.0) / full_scale if full_scale else 1.0
        self._header = {
            "core:version": "1.2.0",
            "core:datatype": self._format.sigmf_datatype,
            "core:sample_rate": self._rate_hz,
            "core:recorder": f"dronewatch {__version__}",
            "core:extensions": [EXTENSION],
            **({"core:description": description} if description else {}),
            **({"dronewatch:full_scale": full_scale} if full_scale and not self._format.full_scale else {}),
            **(fields or {}),
        }
        self._captures: list[Capture] = []
        self._annotations: list[tuple[Annotation, Mapping[str, Any]]] = []
        self._origin_s = 0.0
        self._unsaved = False
        self._next_save_s = 0.0
        self._create_files()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def write(self, chunk: Chunk) -> None:
        count = len(chunk.bands[0])
        if not count:
            return
        self._note_capture(chunk)
        samples = chunk.bands[0] if len(chunk.bands) == 1 else np.stack(chunk.bands, axis=-1).ravel()
        values, clipped = self._format.encode(samples, self._gain)
        few_entries = len(self._captures) + len(self._annotations) <= _ALWAYS_SAVED_ENTRIES
        if self._unsaved and (few_entries or time.monotonic() >= self._next_save_s):
            self._save_metadata(self.sample_count + count)
        self._data.write(values.data)
        self._data.flush()
        self.sample_count += count
        self.clipped_values += clipped

    def annotate(self, annotation: Annotation, fields: Mapping[str, Any] | None = None) -> None:
        """Times are those of the chunks. In the file, it is cut to the samples that were written."""
        self._annotations.append((annotation, fields or {}))
        self._unsaved = True

    def close(self) -> None:
        if self._data.closed:
            return
        try:
            self._data.close()
        finally:
            self._finish_files()
        if self.clipped_values:
            logger.warning(
                "%d values did not fit the format of %s and were clipped: lower the gain, or write cf32",
                self.clipped_values,
                self.data_path,
            )

    def _create_files(self) -> None:
        try:
            self.meta_path.parent.mkdir(parents=True, exist_ok=True)
            self.meta_path.touch(exist_ok=False)
            try:
                self._data = self.data_path.open("xb")
            except OSError:
                self.meta_path.unlink()
                raise
        except OSError as error:
            raise InputError(
                f"{error.filename} cannot be created: {error.strerror}. Choose another name or folder."
            ) from error

    def _finish_files(self) -> None:
        # An interrupt or a full disk can leave part of a chunk behind.
        band_count = len(self._captures[0].centers_hz) if self._captures else 1
        frame_bytes = band_count * self._format.sample_bytes
        self.sample_count = self.data_path.stat().st_size // frame_bytes
        if not self.sample_count:
            self.data_path.unlink()
            self.meta_path.unlink()
            return
        with self.data_path.open("r+b") as file:
            file.truncate(self.sample_count * frame_bytes)
        self._captures = [each for each in self._captures if each.sample_start < self.sample_count]
        self._save_metadata(self.sample_count)

    def _note_capture(self, chunk: Chunk) -> None:
        centers_hz = tuple(map(float, chunk.centers_hz))
        if len(centers_hz) != len(chunk.bands):
            raise ValueError("a chunk needs one centre for each band")
        if self._captures:
            last = self._captures[-1]
            if len(centers_hz) != len(last.centers_hz):
                raise ValueError("the number of bands cannot change within a recording")
            expected = last.global_index + self.sample_count - last.sample_start
            global_index = max(expected, self._global_index(chunk.time_s))
            if not chunk.follows_gap and global_index <= expected + 1 and centers_hz == last.centers_hz:
                return
        else:
            self._origin_s, global_index = chunk.time_s, 0
        follows_gap = chunk.follows_gap and bool(self._captures)
        self._captures.append(Capture(self.sample_count, global_index, centers_hz, follows_gap))
        self._unsaved = True

    def _global_index(self, time_s: float) -> int:
        return round(float(time_s - self._origin_s) * self._rate_hz)

    def _stored_index(self, time_s: float, sample_count: int) -> int:
        """A time inside a gap gives the first sample after it."""
        global_index = max(0, self._global_index(time_s))
        following = bisect_right(self._captures, global_index, key=lambda each: each.global_index)
        capture = self._captures[following - 1]
        end = self._captures[following].sample_start if following < len(self._captures) else sample_count
        return min(end, capture.sample_start + global_index - capture.global_index)

    def _capture_table(self, capture: Capture) -> dict[str, Any]:
        table: dict[str, Any] = {
            "core:sample_start": capture.sample_start,
            "core:global_index": capture.global_index,
        }
        if capture.centers_hz[0] > 0:
            table["core:frequency"] = capture.centers_hz[0]
        if len(capture.centers_hz) > 1:
            table["dronewatch:frequencies"] = capture.centers_hz
        if capture.follows_gap:
            table["dronewatch:gap"] = True
        if self.start_time:
            moment = self.start_time.astimezone(UTC) + timedelta(seconds=capture.global_index / self._rate_hz)
            table["core:datetime"] = moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return table

    def _annotation_tables(self, sample_count: int) -> list[dict[str, Any]]:
        tables = []
        for annotation, fields in sorted(self._annotations, key=lambda entry: entry[0].time_s):
            start = self._stored_index(annotation.time_s, sample_count)
            end = self._stored_index(annotation.time_s + annotation.duration_s, sample_count)
            table: dict[str, Any] = {
                "core:sample_start": start,
                "core:sample_count": end - start,
                "core:label": annotation.label,
                "core:freq_lower_edge": float(annotation.center_hz - annotation.bandwidth_hz / 2),
                "core:freq_upper_edge": float(annotation.center_hz + annotation.bandwidth_hz / 2),
            }
            if annotation.emitter is not None:
                table["dronewatch:emitter"] = int(annotation.emitter)
            if annotation.snr_db is not None and np.isfinite(annotation.snr_db):
                table["dronewatch:snr_db"] = round(float(annotation.snr_db), 2)
            if end > start:
                tables.append(table | dict(fields))
        return tables

    def _save_metadata(self, sample_count: int) -> None:
        began_s = time.monotonic()
        document = {
            "global": self._header | {"core:num_channels": len(self._captures[0].centers_hz)},
            "captures": [self._capture_table(capture) for capture in self._captures],
            "annotations": self._annotation_tables(sample_count),
        }
        draft = self.meta_path.with_name(f".{self.meta_path.name}.part")
        try:
            draft.write_text(json.dumps(document, indent=1, allow_nan=False) + "\n", encoding="utf-8")
            draft.replace(self.meta_path)
        finally:
            draft.unlink(missing_ok=True)
        self._unsaved = False
        self._next_save_s = began_s + (time.monotonic() - began_s) / _SAVING_SHARE
