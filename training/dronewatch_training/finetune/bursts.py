# SPDX-License-Identifier: GPL-3.0-or-later
"""A sample of each label's bursts, of bounded size however much was recorded."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from dronewatch.arrays import Floats
from dronewatch.dsp.burst_framer import BurstFramer
from dronewatch.dsp.feeding import frames_of
from dronewatch.dsp.records import Records
from dronewatch.recordings.labelled import BACKGROUND_LABEL, LabelledRecording
from numpy.typing import NDArray

from dronewatch_training.finetune.network import Base
from dronewatch_training.progress import progress_bar

BURSTS_PER_LABEL = 4000
BACKGROUND_BURSTS = 8000
MOST_BURSTS = 60_000
BOX_FIELDS = ["time_s", "duration_s", "center_hz", "bandwidth_hz", "snr_db"]
BOX = np.dtype(
    [*((name, "f8") for name in BOX_FIELDS), ("entry", "i8"), ("cell", "i8"), ("lot", "f8"), ("is_echo", "?")]
)
STEADY_S = 0.02  # a longer burst is a piece of a steady signal
_FEATURE_BATCH = 256

Boxes = NDArray[Any]  # with the fields of BOX
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Bursts:
    """`boxes["entry"]` numbers the recording. Each burst stands for `rates_hz` bursts a second on the air."""

    boxes: Boxes
    features: Floats
    rates_hz: NDArray[np.float64]
    folders: NDArray[np.str_]
    found: dict[str, int]
    recorded_s: dict[str, float]


def _are_echoes(boxes: Boxes) -> Mask:
    """Whether each burst lasts only while a stronger one does, as its splatter and its mirror image do."""
    starts_s, ends_s = boxes["time_s"], boxes["time_s"] + boxes["duration_s"]
    shared_s = np.maximum(np.minimum.outer(ends_s, ends_s) - np.maximum.outer(starts_s, starts_s), 0)
    excess_db = boxes["snr_db"] - boxes["snr_db"][:, None]
    is_wider = boxes["bandwidth_hz"] > 1.5 * boxes["bandwidth_hz"][:, None]
    is_cause = (excess_db > np.where(is_wider, 3, 15)) & (boxes["duration_s"] < STEADY_S)
    return np.asarray((shared_s * is_cause).sum(1) > 0.6 * boxes["duration_s"])


class Reservoir:
    """A random sample of each shape of burst, so that busy Wi-Fi cannot crowd out a rare drone."""

    def __init__(self, limit: int, rng: np.random.Generator) -> None:
        self._limit, self._rng = limit, rng
        self._boxes = [np.zeros(0, BOX)]
        self._features: list[Floats] = []
        self._held = 0
        self.seen: Counter[int] = Counter()

    def add(self, records: Records, features: Floats, entry: int) -> None:
        boxes = np.zeros(len(records), BOX)
        for name in BOX_FIELDS:
            boxes[name] = records[name]
        widths, lengths = (np.floor(np.log2(boxes[name])) for name in ("bandwidth_hz", "duration_s"))
        boxes["entry"], boxes["cell"] = entry, 100 * widths + lengths
        boxes["lot"] = self._rng.random(len(boxes))
        boxes["is_echo"] = _are_echoes(boxes)
        self.seen.update(boxes["cell"].tolist())
        self._boxes.append(boxes)
        self._features.append(features)
        self._held += len(boxes)
        if self._held > 2 * self._limit:
            self.thinned()

    def thinned(self) -> tuple[Boxes, Floats]:
        boxes, features = np.concatenate(self._boxes), np.concatenate(self._features)
        order = np.lexsort((boxes["lot"], boxes["cell"]))
        cells = boxes["cell"][order]
        ranks = np.arange(len(cells)) - np.searchsorted(cells, cells)
        kept = np.sort(order[np.argsort(ranks, kind="stable")[: self._limit]])
        self._boxes, self._features, self._held = [boxes[kept]], [features[kept]], len(kept)
        return self._boxes[0], self._features[0]


def _read(entry: LabelledRecording, number: int, base: Base, reservoir: Reservoir) -> float:
    """Returns the recording's length. Batches are of a fixed size, so that every run gives the same bits."""
    recording = entry.open()
    # With the checks on, video is cut up as it will be in the monitor.
    framer = BurstFramer(recording.sample_rate_hz, recording.centers_hz)
    waiting: list[Records] = []

    def drain(least: int) -> None:
        while sum(map(len, waiting)) >= least:
            batch, rest = np.split(np.concatenate(waiting), [_FEATURE_BATCH])
            waiting[:] = [rest]
            reservoir.add(batch, base.features(batch["tensor"]), number)

    for records in frames_of(framer, recording.chunks()):
        waiting += [records] * bool(len(records))
        drain(_FEATURE_BATCH)
    drain(1)
    return (recording.sample_count or 0) / recording.sample_rate_hz


def gather(entries: Sequence[LabelledRecording], base: Base, seed: int, shown: bool) -> Bursts:
    labels = list(dict.fromkeys(entry.label for entry in entries))
    parts, found, recorded_s = [], {}, {}
    with progress_bar("Finding bursts", len(entries), shown=shown) as advance:
        for index, label in enumerate(labels):
            limit = min(BURSTS_PER_LABEL, MOST_BURSTS // len(labels))
            rng = np.random.default_rng([seed, 1, index])
            reservoir = Reservoir(BACKGROUND_BURSTS if label == BACKGROUND_LABEL else limit, rng)
            reservoir.add(np.zeros(0, BOX), base.features(np.zeros(0)), 0)
            lengths_s = []
            for number, entry in enumerate(entries):
                if entry.label == label:
                    lengths_s.append(_read(entry, number, base, reservoir))
                    advance()
            found[label], recorded_s[label] = reservoir.seen.total(), math.fsum(lengths_s)
            boxes, features = reservoir.thinned()
            kept = Counter(boxes["cell"].tolist())
            counts = np.array([reservoir.seen[cell] / kept[cell] for cell in boxes["cell"].tolist()])
            parts.append((boxes, features, counts / recorded_s[label], np.full(len(boxes), label)))
    boxes, features, rates_hz, folders = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Bursts(boxes, features, rates_hz, folders, found, recorded_s)
