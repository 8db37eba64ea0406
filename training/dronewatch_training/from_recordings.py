# SPDX-License-Identifier: GPL-3.0-or-later
"""Trains any frame architecture on labelled recordings and exports it."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from dronewatch.arrays import Floats
from dronewatch.errors import InputError
from dronewatch.inference.card import ModelCard
from dronewatch.recordings.labelled import BACKGROUND_LABEL
from dronewatch.units import format_hz

from dronewatch_training.architectures.registry import architecture_named, check_width, export_model
from dronewatch_training.distributed import this_worker
from dronewatch_training.examples import HELD_OUT_SHARE, Examples
from dronewatch_training.files import check_writable
from dronewatch_training.labelled_frames import Labelled, choose_frames, empty_frames
from dronewatch_training.loop import Epoch, balanced_weights
from dronewatch_training.network import Network
from dronewatch_training.quantise import export_fastest
from dronewatch_training.scores import Scores, score

FRAMES_PER_LABEL = 1100
EMPTY_SHARE = 0.25  # of the frames of the largest label
QUANTISED_FROM_PARAMETERS = 1_000_000


@dataclass(frozen=True)
class Trained:
    """`scores` are on held-out recordings. They are None if a label has only one recording with frames."""

    card: ModelCard
    curves: list[Epoch]
    scores: Scores | None


def _common_rate_hz(recordings: Labelled) -> float:
    if len(recordings) < 2:
        raise InputError(
            f"training needs two labels or more: add recordings of another, such as {BACKGROUND_LABEL}"
        )
    if empty := [label for label, streams in recordings.items() if not streams]:
        raise InputError(f"there is no recording of {', '.join(empty)}: add one, or remove the label")
    streams = [stream for group in recordings.values() for stream in group]
    if any(stream.sample_count is None for stream in streams):
        raise InputError("training needs recordings of known length: save the stream to a file first")
    rates_hz = sorted({stream.sample_rate_hz for stream in streams})
    if not math.isclose(rates_hz[0], rates_hz[-1], rel_tol=1e-6):
        listed = " and ".join(format_hz(rate_hz, "S/s") for rate_hz in rates_hz)
        raise InputError(
            f"a frame model needs one sample rate, but the recordings have {listed}: keep one rate"
        )
    return rates_hz[0]


def _split_by_recording(frames: Iterable[list[Floats]], seed: int) -> tuple[Examples, Examples | None]:
    rng, usable = np.random.default_rng(seed), [[part for part in parts if len(part)] for parts in frames]
    can_test, labels, held = all(len(parts) > 1 for parts in usable), [], []
    for label, parts in enumerate(usable):
        held_count = max(1, round(HELD_OUT_SHARE * len(parts))) if can_test else 0
        for part, place in zip(parts, rng.permutation(len(parts)), strict=True):
            labels += [label] * len(part)
            held += [place < held_count] * len(part)
    examples = Examples(np.concatenate([part for parts in usable for part in parts]), np.array(labels))
    training, held_out = (examples.subset(np.flatnonzero(np.equal(held, side))) for side in (False, True))
    return training, held_out if can_test else None


def _with_examples(examples: Examples, tensors: Floats, label: int) -> Examples:
    labels = np.concatenate([examples.labels, np.full(len(tensors), label)])
    return Examples(np.concatenate([examples.read(), tensors]), labels)


def train_on_recordings(
    architecture_name: str,
    recordings: Labelled,
    output: Path,
    *,
    trained_on: str,
    width: float = 1.0,
    epochs: int | None = None,
    seed: int = 0,
    frames_per_label: int = FRAMES_PER_LABEL,
    framer_parameters: dict[str, Any] | None = None,
    details: dict[str, Any] | None = None,
    checkpoint: Path | None = None,
) -> Trained:
    """Every label but `background` is a drone. A fifth of each label's recordings is held out."""
    architecture = architecture_named(architecture_name)
    check_width(width)
    check_writable(output)
    rate_hz, labels = _common_rate_hz(recordings), tuple(recordings)
    layouts = sorted({stream.centers_hz for group in recordings.values() for stream in group})
    framing, frames, background_odds = choose_frames(
        recordings, architecture.framing, framer_parameters or {}, frames_per_label
    )
    training, held_out = _split_by_recording(frames.values(), seed)
    if not framing.is_gated:  # nothing then keeps an empty band or a dead input from the model
        labels = tuple(dict.fromkeys([*labels, BACKGROUND_LABEL]))
        count = math.ceil(EMPTY_SHARE * np.bincount(training.labels).max())
        empty = empty_frames(framing, layouts, count, seed)
        training = _with_examples(training, empty, labels.index(BACKGROUND_LABEL))
    odds = [background_odds if label == BACKGROUND_LABEL else 1 for label in labels]
    settings = replace(
        architecture.settings,
        epochs=architecture.settings.epochs if epochs is None else epochs,
        class_weights=tuple(np.multiply(odds, balanced_weights(training.labels, len(labels))).tolist()),
        seed=seed,
    )
    model, curves = architecture.train(
        training, len(labels), width, settings, validation=held_out, checkpoint=checkpoint
    )
    scores = None
    if held_out:
        scores = score(held_out.labels, model.probabilities(held_out.read()).argmax(1), len(labels))
    band_counts = set(map(len, layouts))
    card = ModelCard(
        architecture=architecture.name,
        labels=labels,
        drone_labels=tuple(label for label in labels if label != BACKGROUND_LABEL),
        framer=framing.name,
        framer_parameters=framing.parameters,
        sample_rates_hz=(rate_hz, rate_hz),
        band_count=band_counts.pop() if len(band_counts) == 1 else None,
        trained_on=trained_on,
        details={
            "width": width,
            "parameters": model.parameter_count,
            "training_frames": {labels[index]: n for index, n in Counter(training.labels.tolist()).items()},
            "held_out": scores and asdict(scores),
            **(details or {}),
        },
    )
    is_large = architecture.build is not None and model.parameter_count >= QUANTISED_FROM_PARAMETERS
    if this_worker().leads:
        if is_large and held_out and isinstance(model, Network):
            export_fastest(model, card, output, training, held_out)
        else:
            export_model(model, card, output, training)
    return Trained(card, curves, scores)
