# SPDX-License-Identifier: GPL-3.0-or-later
"""Trains any frame architecture on labelled recordings and exports it."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from dronewatch.arrays import Floats
from dronewatch.dsp.power_framer import SEGMENT_SAMPLES
from dronewatch.dsp.records import Records
from dronewatch.dsp.stft_framer import SIDE
from dronewatch.errors import InputError
from dronewatch.inference.card import ModelCard
from dronewatch.stream import Annotation, SampleStream
from dronewatch.units import format_hz

from dronewatch_training.architectures.registry import architecture_named, check_width, export_model
from dronewatch_training.distributed import this_worker
from dronewatch_training.examples import Examples, evenly
from dronewatch_training.files import check_writable
from dronewatch_training.framing import FrameSampler, Framing, sample_frames
from dronewatch_training.loop import Epoch, balanced_weights
from dronewatch_training.network import Network
from dronewatch_training.progress import progress_bar
from dronewatch_training.quantise import export_fastest
from dronewatch_training.scores import Scores, score

BACKGROUND = "background"
FRAMES_PER_LABEL = 1100
GATE_DB = 6.0
FEWEST_GATED_FRAMES = 16  # of each drone label
LONG_FRAMES_PER_LABEL = 64
SHORTEST_LONG_FRAME = SIDE * SIDE
HELD_OUT_SHARE = 0.2
QUANTISED_FROM_PARAMETERS = 1_000_000

Labelled = Mapping[str, Sequence[SampleStream]]


@dataclass(frozen=True)
class Trained:
    """`scores` are on held-out recordings. They are None if a label has only one recording with frames."""

    card: ModelCard
    curves: list[Epoch]
    scores: Scores | None


def _common_rate_hz(recordings: Labelled) -> float:
    if len(recordings) < 2:
        raise InputError(
            f"training needs two labels or more: add recordings of another, such as {BACKGROUND}"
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


def _long_framing(framing: Framing, recordings: Labelled) -> Framing:
    """The paper's frames last a whole DroneRF segment. Shorter ones give every label enough examples."""
    lengths = [[stream.sample_count or 0 for stream in group] for group in recordings.values()]
    fitting = min(*(sum(group) // LONG_FRAMES_PER_LABEL for group in lengths), *map(max, lengths))
    return framing.but(frame_samples=min(max(fitting, SHORTEST_LONG_FRAME), SEGMENT_SAMPLES))


def _overlaps(annotations: Sequence[Annotation], records: Records) -> np.ndarray:
    """Whether each frame shares half of its time, or of an annotation's, with that annotation."""
    starts_s, lengths_s = np.array([(each.time_s, each.duration_s) for each in annotations]).T
    time_s, duration_s = (records[key].astype(float)[:, None] for key in ("time_s", "duration_s"))
    near = (starts_s < (time_s + duration_s).max(initial=0)) & (
        starts_s + lengths_s > time_s.min(initial=np.inf)
    )
    starts_s, lengths_s = starts_s[near], lengths_s[near]
    shared_s = np.minimum(time_s + duration_s, starts_s + lengths_s) - np.maximum(time_s, starts_s)
    return (shared_s >= np.minimum(duration_s, lengths_s) / 2).any(1)


def labelled_frames(recordings: Labelled, framing: Framing, per_label: int) -> list[list[Floats]]:
    """The frames of each recording of each label. Annotations that carry the label narrow them down."""
    result: list[list[Floats]] = []
    with progress_bar("Reading recordings", sum(map(len, recordings.values()))) as advance:
        for label, streams in recordings.items():
            result.append([])
            for stream in streams:
                marked = [each for each in stream.annotations if each.label == label]
                wanted: Callable[[Records], np.ndarray] | None = (
                    partial(_overlaps, marked) if marked else None
                )
                # A quiet site passes no gate, yet the model has to learn what a quiet site is.
                adds_quiet = label == BACKGROUND and framing.parameters.get("gate_db") is not None
                choices = [framing, framing.but(gate_db=None)] if adds_quiet else [framing]
                limit = math.ceil(per_label / len(streams))
                framers = [choice.framer(stream.sample_rate_hz, stream.centers_hz) for choice in choices]
                found = sample_frames(stream.chunks(), [FrameSampler(f, limit, wanted) for f in framers])
                quiet = [evenly(part, max(limit // 4, limit - len(found[0]))) for part in found[1:]]
                result[-1].append(np.concatenate([found[0], *quiet]))
                advance()
    return result


def _frames(
    recordings: Labelled, framing: Framing, overrides: dict[str, Any], per_label: int
) -> tuple[Framing, list[list[Floats]]]:
    """Most short frames of a drone's recording hold only noise, so they are gated if that leaves enough."""
    if framing.is_long:
        choices = [_long_framing(framing, recordings).but(**overrides)]
    else:
        choices = [framing.but(**{"gate_db": gate_db} | overrides) for gate_db in (GATE_DB, None)]
    for choice in choices:
        frames = labelled_frames(recordings, choice, per_label)
        counts = {label: sum(map(len, parts)) for label, parts in zip(recordings, frames, strict=True)}
        if min(counts.values()) >= FEWEST_GATED_FRAMES:
            break
    if lacking := [label for label, count in counts.items() if not count]:
        raise InputError(
            f"the recordings of {', '.join(lacking)} are too short for one frame: record for longer"
        )
    return choice, frames


def _split_by_recording(frames: list[list[Floats]], seed: int) -> tuple[Examples, Examples | None]:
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
    framing, frames = _frames(recordings, architecture.framing, framer_parameters or {}, frames_per_label)
    training, held_out = _split_by_recording(frames, seed)
    settings = replace(
        architecture.settings,
        epochs=architecture.settings.epochs if epochs is None else epochs,
        class_weights=balanced_weights(training.labels, len(labels)),
        seed=seed,
    )
    model, curves = architecture.train(
        training, len(labels), width, settings, validation=held_out, checkpoint=checkpoint
    )
    scores = None
    if held_out:
        scores = score(held_out.labels, model.probabilities(held_out.read()).argmax(1), len(labels))
    band_counts = {len(stream.centers_hz) for group in recordings.values() for stream in group}
    card = ModelCard(
        architecture=architecture.name,
        labels=labels,
        drone_labels=tuple(label for label in labels if label != BACKGROUND),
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
