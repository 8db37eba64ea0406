# SPDX-License-Identifier: GPL-3.0-or-later
"""A folder of SigMF clips that stays under a quota."""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection
from dronewatch.outputs.clip_masking import keep_only
from dronewatch.outputs.delivery import Destination, Undeliverable
from dronewatch.outputs.json_lines import json_line
from dronewatch.outputs.sensor import Sensor, safe_name
from dronewatch.recordings.sigmf_reader import META_SUFFIX
from dronewatch.recordings.sigmf_writer import SigmfWriter, sigmf_paths
from dronewatch.stream import Annotation, Chunk

SAMPLE_BYTES = 8
RESERVE_BYTES = 100_000_000  # of the disk, left for logs and the system
_META_BYTES, _ENTRY_BYTES = 8192, 400
_OWN_NAME = "dronewatch:clip"


@dataclass(frozen=True)
class Clip:
    """`stretches` holds runs of chunks with no gap in them. Only `bursts` are kept of their samples."""

    alert: Alert
    time: datetime
    stretches: Sequence[Sequence[Chunk]]
    bursts: Sequence[Detection]

    @property
    def size_bytes(self) -> int:
        samples = sum(len(band) for chunks in self.stretches for chunk in chunks for band in chunk.bands)
        return SAMPLE_BYTES * samples + _META_BYTES + _ENTRY_BYTES * (len(self.bursts) + len(self.stretches))


class ClipStore(Destination[Clip]):
    """It deletes only clips that this sensor wrote and that still have the name which it gave them."""

    kind = "clips"

    def __init__(self, folder: Path, quota_bytes: int, sensor: Sensor, sample_rate_hz: float) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{folder} cannot hold clips: {error.strerror}. Choose another folder."
            ) from error
        if not os.access(folder, os.W_OK):
            raise InputError(f"{folder} is not writable. Choose another folder for the clips.")
        self.name = f"The clips in {folder}"
        self.quota_bytes, self.sample_rate_hz = quota_bytes, sample_rate_hz
        self._folder, self._sensor = folder, sensor

    def send(self, items: Sequence[Clip]) -> None:
        (clip,) = items
        try:
            self._make_room(clip.size_bytes)
            self._write(clip)
        except (OSError, InputError) as error:
            raise Undeliverable(getattr(error, "strerror", None) or str(error)) from error

    def _make_room(self, size_bytes: int) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        own = self._own_clips()
        excess_bytes = sum(own.values()) + size_bytes - self.quota_bytes
        if size_bytes > self.quota_bytes:
            raise Undeliverable("a clip is larger than the quota")
        # When something else fills the disk, the clips that exist are worth more than the next one.
        if shutil.disk_usage(self._folder).free + max(excess_bytes, 0) < size_bytes + RESERVE_BYTES:
            raise Undeliverable("the disk is full, so clips are not saved")
        for meta in sorted(own):
            if excess_bytes <= 0:
                break
            for path in reversed(sigmf_paths(meta)):
                path.unlink(missing_ok=True)
            excess_bytes -= own[meta]

    def _own_clips(self) -> dict[Path, int]:
        own = {}
        for meta in self._folder.glob(f"{self._sensor.id}_*{META_SUFFIX}"):
            try:
                header = json.loads(meta.read_bytes())["global"]
                if (header[_OWN_NAME], header["dronewatch:alert"]["sensor"]) == (meta.stem, self._sensor.id):
                    own[meta] = sum(path.stat().st_size for path in sigmf_paths(meta) if path.exists())
            except (OSError, ValueError, LookupError, TypeError):
                continue
        return own

    def _write(self, clip: Clip) -> None:
        alert, sensor = clip.alert, self._sensor
        name = f"{sensor.id}_{clip.time:%Y%m%dT%H%M%SZ}_{sensor.run}_{alert.id}_{safe_name(alert.label)}"
        writer = SigmfWriter(
            self._folder / name,
            self.sample_rate_hz,
            description="Only the annotated bursts were received. Made-up noise replaces everything else.",
            fields={
                _OWN_NAME: name,
                "dronewatch:alert": json.loads(json_line(alert, **sensor.stamp(clip.time))),
                "dronewatch:time_s": clip.stretches[0][0].time_s,
            },
        )
        try:
            with writer:
                for burst in clip.bursts:
                    label = burst.findings[0].label if burst.findings else burst.label
                    box = (burst.time_s, burst.duration_s, burst.center_hz, burst.bandwidth_hz)
                    writer.annotate(Annotation(label, *box, snr_db=burst.snr_db))
                for chunks in clip.stretches:
                    writer.write(self._masked(chunks, clip.bursts))
        except OSError:
            writer.data_path.unlink(missing_ok=True)
            writer.meta_path.unlink(missing_ok=True)
            raise

    def _masked(self, chunks: Sequence[Chunk], bursts: Sequence[Detection]) -> Chunk:
        first = chunks[0]
        bands = (np.concatenate(parts) for parts in zip(*(chunk.bands for chunk in chunks), strict=True))
        return replace(
            first,
            bands=tuple(
                keep_only(bursts, samples, first.time_s, center_hz, self.sample_rate_hz)
                for samples, center_hz in zip(bands, first.centers_hz, strict=True)
            ),
        )
