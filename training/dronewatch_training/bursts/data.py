# SPDX-License-Identifier: GPL-3.0-or-later
"""Labelled bursts, cut from simulated scenes by the receiver's own framer."""

from pathlib import Path

import numpy as np
from dronewatch.dsp.burst_framer import TENSOR_SIZE, BurstFramer
from dronewatch.dsp.records import PROGRESS
from dronewatch.evaluation.truth import NO_MATCH, match_bursts
from dronewatch.labels import BACKGROUND, DECODED_LINKS, DRONE_WAVEFORMS, OTHER
from numpy.typing import NDArray

from dronewatch_training.bursts.scenes import training_scene
from dronewatch_training.examples import Examples
from dronewatch_training.files import digest, replacing
from dronewatch_training.progress import progress_bar

LABELS = (*DRONE_WAVEFORMS, *BACKGROUND)
SHARD_SCENES = 250
EXAMPLE = np.dtype([("label", "u1"), ("tensor", "f2", (TENSOR_SIZE,))], align=True)
_PER_EMITTER = 8  # more of one transmitter would teach little
_UNEXPLAINED_PER_SCENE = 3
_SLIVER_S = 130e-6


def waveform_label(label: str) -> str:
    """What a single burst can show: a Wi-Fi drone's frame is Wi-Fi, and an unknown link is `other`."""
    return "wifi" if label in DECODED_LINKS else label if label in LABELS else OTHER


def scene_examples(seed: int) -> NDArray[np.void]:
    scene, rng = training_scene(seed), np.random.default_rng([seed, 8])
    framer = BurstFramer(scene.sample_rate_hz, scene.centers_hz, confirm=False)
    records = np.concatenate([framer.push(*scene.render()), framer.flush()])
    records = records[records["flags"] & PROGRESS == 0]
    matches, shares = match_bursts(records, scene.annotations)
    emitters = np.array(
        [NO_MATCH if match == NO_MATCH else scene.annotations[match].emitter for match in matches]
    )
    names = np.array(
        [OTHER if match == NO_MATCH else waveform_label(scene.annotations[match].label) for match in matches],
        object,
    )
    # A sliver of a drone's packet is like any click, and a mixture of two has no one label.
    is_drone = np.isin(names, DRONE_WAVEFORMS)
    is_sliver = is_drone & (records["duration_s"] < _SLIVER_S)
    is_clear = ((shares > np.where(is_drone, 0.6, 0.4)) | (matches == NO_MATCH)) & ~is_sliver
    chosen: list[int] = []
    for emitter in np.unique(emitters):
        rows = np.flatnonzero((emitters == emitter) & is_clear)
        if len(rows):
            area = np.cbrt(records["duration_s"][rows] * records["bandwidth_hz"][rows])
            count = min(len(rows), _UNEXPLAINED_PER_SCENE if emitter == NO_MATCH else _PER_EMITTER)
            chosen += rng.choice(rows, count, replace=False, p=area / area.sum()).tolist()
    examples = np.zeros(len(chosen), EXAMPLE)
    examples["tensor"] = records["tensor"][chosen]
    examples["label"] = [LABELS.index(name) for name in names[chosen]]
    return examples


def simulated_examples(seeds: range, cache: Path | None = None) -> Examples:
    """The bursts of these scenes. Shards already in `cache` are not made again."""
    shards = []
    with progress_bar("Simulating bursts", len(seeds)) as advance:
        for first in range(0, len(seeds), SHARD_SCENES):
            part = seeds[first : first + SHARD_SCENES]
            path = cache and cache / f"bursts-{digest(LABELS)}-{part.start}-{part.stop}.npy"
            if path and path.exists():
                shards.append(np.load(path, mmap_mode="r"))
            else:
                shards.append(np.concatenate([scene_examples(seed) for seed in part]))
                if path:
                    with replacing(path) as draft, draft.open("wb") as file:
                        np.save(file, shards[-1])
            advance(len(part))
    tensors = np.concatenate([shard["tensor"] for shard in shards])
    return Examples(tensors, np.concatenate([shard["label"] for shard in shards]).astype(np.int64))
