# SPDX-License-Identifier: GPL-3.0-or-later
"""Fine-tunes: trains the branch, tests and calibrates it on held-out bursts, then trains it on all."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import torch
from dronewatch.arrays import Floats
from dronewatch.outputs.wording import counted, printable
from dronewatch.recordings.labelled import BACKGROUND_LABEL, LabelledRecording

from dronewatch_training.bursts.calibration import calibrate
from dronewatch_training.bursts.data import simulated_examples
from dronewatch_training.distributed import this_worker
from dronewatch_training.examples import Examples, Indices
from dronewatch_training.export import export
from dronewatch_training.files import replacing
from dronewatch_training.finetune.bursts import Mask, gather
from dronewatch_training.finetune.choosing import choose
from dronewatch_training.finetune.job import Job
from dronewatch_training.finetune.lessons import NEAR_MISS, SIMULATED, Lessons, hold_out, prepare
from dronewatch_training.finetune.network import FIRST_OWN, PASSED, Base, Branch, TunedNetwork
from dronewatch_training.finetune.picture import draw
from dronewatch_training.finetune.report import figures, report_lines
from dronewatch_training.loop import Settings, example_logits, fit

EPOCHS = 12
CHECKED_SCENES = 6  # on whose bursts the exported file must agree with the network
_BATCH = 128
_LEAST_STEPS = 100  # in an epoch, so that few bursts and few epochs are still learnt
_OWN_SHARE = 0.5  # the weight of each of the user's labels, over that of all counter-examples
# No impairment shows a burst cleaner than it was recorded, so the branch must lean on no single feature.
_FEATURE_JITTER = 2.1  # at most, in standard deviations
_GEOMETRY_JITTER = (0.09, 0.04, 0.4)  # of log width, log length and SNR
_MOST_CLAIMED = 0.005  # of the held-out bursts that are not the user's
_MOST_CAUTION = 1.0  # log odds. A drone that really is like a built-in class must still win.


def _jitter(spreads: Floats, features: Floats, labels: Indices, rng: np.random.Generator) -> Floats:
    noise = spreads * rng.standard_normal(features.shape, np.float32)
    noise[:, len(_GEOMETRY_JITTER) :] *= rng.random((len(features), 1), np.float32)
    return features + noise


def _balanced(lessons: Lessons, rows: Mask, own_count: int) -> Examples:
    """Rare labels are repeated, not weighted, so that every batch has some of them."""
    others = np.flatnonzero(rows & (lessons.targets < FIRST_OWN))
    count = math.ceil(len(others) * min(_OWN_SHARE, 2 / own_count))
    own = [np.flatnonzero(rows & (lessons.targets == FIRST_OWN + index)) for index in range(own_count)]
    chosen = np.concatenate(
        [others, *(np.tile(each, math.ceil(count / len(each))) for each in own if len(each))]
    )
    return Examples(lessons.features, lessons.targets).subset(
        np.resize(chosen, max(len(chosen), _LEAST_STEPS * _BATCH))
    )


def _trained(lessons: Lessons, rows: Mask, own_count: int, job: Job, checkpoint: Path, title: str) -> Branch:
    torch.manual_seed(job.seed)
    typical = lessons.features[lessons.kinds == SIMULATED]
    branch, spreads = Branch(typical, own_count, job.width), _FEATURE_JITTER * typical.std(0)
    spreads[: len(_GEOMETRY_JITTER)] = _GEOMETRY_JITTER
    settings = Settings(
        job.epochs or EPOCHS, _BATCH, 3e-3, "one-cycle", 0.1, label_smoothing=0.002, seed=job.seed
    )
    fit(
        branch,
        _balanced(lessons, rows, own_count),
        settings,
        augment=partial(_jitter, spreads),
        checkpoint=checkpoint,
        title=title,
    )
    return branch


def _calibrated(logits: torch.Tensor, targets: Indices) -> tuple[float, torch.Tensor]:
    """The temperature, and offsets that keep the user's labels off all but a few of the other bursts."""
    # Held-out bursts are closer to the training set than another day's will be, so it never sharpens.
    temperature = max(calibrate(logits, targets).temperature, 1.0)
    others = logits[torch.from_numpy(targets == PASSED)] / temperature
    margins = others[:, FIRST_OWN:].amax(1) - others[:, :FIRST_OWN].amax(1)
    offsets = torch.zeros(logits.shape[1])
    offsets[FIRST_OWN:] = -margins.quantile(1 - _MOST_CLAIMED).clamp(0, _MOST_CAUTION)
    return temperature, offsets


def fine_tune(entries: Sequence[LabelledRecording], job: Job, checkpoint: Path) -> list[str]:
    worker, base = this_worker(), Base()
    bursts = gather(entries, base, job.seed, worker.leads)
    own = [label for label in bursts.found if label != BACKGROUND_LABEL]
    labels = choose(bursts, entries, base)
    is_held, split_in_time = hold_out(bursts, labels, entries, job.seed)
    lessons, glimpses = prepare(
        entries,
        bursts,
        labels,
        is_held,
        own,
        base,
        replay_scenes=job.replay_scenes,
        seed=job.seed,
        shown=worker.leads,
    )
    lessons = cast(Lessons, worker.from_leader(lessons))  # other processors may have rounded otherwise

    trial = _trained(lessons, ~lessons.is_held, len(own), job, checkpoint.with_suffix(".test.pt"), "Testing")
    branch = _trained(lessons, np.ones_like(lessons.is_held), len(own), job, checkpoint, "Training")
    if not worker.leads:
        return []
    is_tested = lessons.is_held & (lessons.kinds != NEAR_MISS)
    logits = example_logits(trial, lessons.examples(is_tested))
    temperature, offsets = _calibrated(logits, lessons.targets[is_tested])
    answers = (logits / temperature + offsets).argmax(1).numpy()
    results = figures(bursts, labels, own, lessons.targets[is_tested], lessons.kinds[is_tested], answers)

    network = TunedNetwork(base, branch, own, job.built_in, temperature, offsets)
    card = replace(
        base.card,
        architecture=f"{base.card.architecture}, fine-tuned",
        labels=network.labels,
        drone_labels=network.drone_labels,
        own_labels=tuple(own),
        trained_on=f"{counted(len(entries), 'recording')} of the user's, and simulated scenes",
        details={
            "width": job.width,
            "epochs": job.epochs or EPOCHS,
            "seed": job.seed,
            "temperature": round(temperature, 3),
            "split_in_time": split_in_time,
            **results,
        },
    )
    picture = draw(bursts, labels, own, glimpses)
    export(network, card, job.output, simulated_examples(range(CHECKED_SCENES)).read())
    with replacing(job.picture) as draft:
        draft.write_bytes(picture)
    return [
        *report_lines(results, split_in_time),
        f"{printable(job.picture)} shows the chosen bursts. Check that they are your drones'.",
    ]
