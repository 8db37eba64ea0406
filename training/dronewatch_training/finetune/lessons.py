# SPDX-License-Identifier: GPL-3.0-or-later
"""Everything that the branch learns from, and which part of it is held out for the test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from dronewatch.arrays import Floats
from dronewatch.recordings.labelled import BACKGROUND_LABEL, LabelledRecording
from numpy.typing import NDArray

from dronewatch_training.bursts.data import LABELS
from dronewatch_training.examples import HELD_OUT_SHARE, Examples, Indices, evenly
from dronewatch_training.finetune.bursts import Bursts, Mask
from dronewatch_training.finetune.choosing import UNUSED
from dronewatch_training.finetune.network import DISMISSED, FIRST_OWN, PASSED, Base
from dronewatch_training.finetune.picture import Glimpse
from dronewatch_training.finetune.variants import RENDERINGS, impaired, near_misses, replay
from dronewatch_training.progress import progress_bar

RECORDED, IMPAIRED, NEAR_MISS, SIMULATED = range(4)
_MOST_RENDERINGS = 1500
_MOST_NEAR_MISSES = 600  # of each label
_MANY_BURSTS = 100  # of a label: enough to show all its lengths


@dataclass(frozen=True)
class Lessons:
    """`targets` are the branch's classes, and `kinds` say where each example came from."""

    features: Floats
    targets: Indices
    kinds: Indices
    is_held: Mask

    def examples(self, rows: Mask) -> Examples:
        return Examples(self.features, self.targets).subset(np.flatnonzero(rows))


def hold_out(
    bursts: Bursts, labels: NDArray[np.str_], entries: Sequence[LabelledRecording], seed: int
) -> tuple[Mask, list[str]]:
    """A fifth of each label's recordings, and the labels whose one session was split in time instead."""
    groups = np.unique([f"{entry.label}/{entry.group}" for entry in entries], return_inverse=True)[1]
    sessions, rng = groups[bursts.boxes["entry"]], np.random.default_rng([seed, 2])
    is_held, split_in_time = np.zeros(len(labels), bool), []
    for label in bursts.found:
        in_folder = bursts.folders == label
        rows = np.flatnonzero(in_folder & (labels == label))
        if len(own := np.unique(sessions[rows])) > 1:
            held = rng.permutation(own)[: max(round(HELD_OUT_SHARE * len(own)), 1)]
            is_held |= np.isin(sessions, held)
        elif len(rows):
            split_in_time.append(label)
            if count := int(HELD_OUT_SHARE * len(rows)):
                is_held[rows[-count] :] |= in_folder[rows[-count] :]
    return is_held, split_in_time


def prepare(
    entries: Sequence[LabelledRecording],
    bursts: Bursts,
    labels: NDArray[np.str_],
    is_held: Mask,
    own: Sequence[str],
    base: Base,
    *,
    replay_scenes: int,
    seed: int,
    shown: bool,
) -> tuple[Lessons, list[Glimpse]]:
    targets = np.full(len(labels), PASSED)
    is_site = labels == BACKGROUND_LABEL
    targets[is_site & np.isin(base.verdicts(bursts.features), [*base.card.drone_labels, *own])] = DISMISSED
    for index, label in enumerate(own):
        targets[labels == label] = FIRST_OWN + index
    used = labels != UNUSED
    parts = [(bursts.features[used], targets[used], RECORDED, is_held[used])]
    glimpses = []
    varied = [*own, BACKGROUND_LABEL] if is_site.any() else own
    count = min(RENDERINGS, _MOST_RENDERINGS // len(varied))
    with progress_bar("Varying the recordings", len(varied), shown=shown) as advance:
        for index, label in enumerate(varied):
            rng, rows = np.random.default_rng([seed, 3, index]), np.flatnonzero(labels == label)
            origins, tensors, window = impaired(entries, bursts, rows, count, rng)
            features = base.features(tensors)
            parts.append((features, targets[origins], IMPAIRED, is_held[origins]))
            if label != BACKGROUND_LABEL:
                assert window
                glimpses.append(Glimpse.of(*window, entries[window[2]].path.name))
                shapes = np.concatenate([bursts.features[rows, :2], features[:, :2]])
                models = evenly(tensors[~is_held[origins]], _MOST_NEAR_MISSES)
                misses = base.features(near_misses(models, shapes, len(rows) >= _MANY_BURSTS, rng))
                parts.append((misses, np.full(len(misses), PASSED), NEAR_MISS, np.zeros(len(misses), bool)))
            advance()
    simulated = replay(base, replay_scenes)
    # What the user calls by a built-in name is no counter-example to it.
    simulated = simulated.subset(np.flatnonzero(~np.isin(np.array(LABELS)[simulated.labels], own)))
    is_late = np.arange(len(simulated)) >= (1 - HELD_OUT_SHARE) * len(simulated)
    parts.append((simulated.read(), np.full(len(simulated), PASSED), SIMULATED, is_late))
    columns = [
        (features, classes, np.full(len(classes), kind), held) for features, classes, kind, held in parts
    ]
    return Lessons(*(np.concatenate(column) for column in zip(*columns, strict=True))), glimpses
