# SPDX-License-Identifier: GPL-3.0-or-later
"""Chooses the frames that a frame model learns from, so that it takes no empty band for a drone."""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dronewatch.arrays import Floats
from dronewatch.dsp.power_framer import SEGMENT_SAMPLES
from dronewatch.dsp.records import Records
from dronewatch.dsp.stft_framer import SIDE
from dronewatch.errors import InputError
from dronewatch.recordings.labelled import BACKGROUND_LABEL
from dronewatch.sim.draws import log_uniform
from dronewatch.sim.scene import Receiver, Scene
from dronewatch.stream import Annotation, SampleStream

from dronewatch_training.examples import evenly
from dronewatch_training.framing import FrameSampler, Framing, sample_frames
from dronewatch_training.progress import progress_bar

GATE_DB = 6.0
FEWEST_GATED_FRAMES = 16  # of each drone label
LONG_FRAMES_PER_LABEL = 64
SHORTEST_LONG_FRAME = SIDE * SIDE
UNGATED_BACKGROUND_ODDS = 4
_EMPTY_SCENES = 64
_EMPTY_SCENE_SAMPLES = 50_000
_EMPTY_RATE_HZ = 10e6  # no frame depends on it

Labelled = Mapping[str, Sequence[SampleStream]]


class Chosen(NamedTuple):
    """`frames` are by label and recording. The background is to weigh `background_odds` times a drone."""

    framing: Framing
    frames: dict[str, list[Floats]]
    background_odds: int = 1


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


def labelled_frames(recordings: Labelled, framing: Framing, per_label: int) -> dict[str, list[Floats]]:
    """The frames of each recording of each label. Annotations that carry the label narrow them down."""
    result: dict[str, list[Floats]] = {label: [] for label in recordings}
    with progress_bar("Reading recordings", sum(map(len, recordings.values()))) as advance:
        for label, streams in recordings.items():
            for stream in streams:
                marked = [each for each in stream.annotations if each.label == label]
                wanted = partial(_overlaps, marked) if marked else None
                # A quiet site passes no gate, yet the model has to learn what a quiet site is.
                adds_quiet = label == BACKGROUND_LABEL and framing.is_gated
                choices = [framing, framing.but(gate_db=None)] if adds_quiet else [framing]
                limit = math.ceil(per_label / len(streams))
                framers = [choice.framer(stream.sample_rate_hz, stream.centers_hz) for choice in choices]
                found = sample_frames(stream.chunks(), [FrameSampler(f, limit, wanted) for f in framers])
                quiet = [evenly(part, max(limit // 4, limit - len(found[0]))) for part in found[1:]]
                result[label].append(np.concatenate([found[0], *quiet]))
                advance()
    return result


def _scarce(frames: dict[str, list[Floats]], fewest: int) -> list[str]:
    return [label for label, parts in frames.items() if sum(map(len, parts)) < fewest]


def choose_frames(
    recordings: Labelled, framing: Framing, overrides: dict[str, Any], per_label: int
) -> Chosen:
    """Most short frames of a drone's recording hold only noise, so they are gated if that leaves enough."""
    framing = _long_framing(framing, recordings) if framing.is_long else framing.but(gate_db=GATE_DB)
    framing, odds = framing.but(**overrides), 1
    frames = labelled_frames(recordings, framing, per_label)
    scarce = set(_scarce(frames, FEWEST_GATED_FRAMES)) - {BACKGROUND_LABEL}
    if scarce and framing.is_gated and "gate_db" not in overrides:
        # Such a signal either fills the band without pause, or is too faint to tell from noise. In case it
        # is noise, the background must outweigh it. The other drones keep their gated frames.
        framing, odds = framing.but(gate_db=None), UNGATED_BACKGROUND_ODDS
        for label, streams in recordings.items():
            if label == BACKGROUND_LABEL:
                frames |= labelled_frames({label: streams}, framing, odds * per_label)
            elif label in scarce:
                frames |= labelled_frames({label: streams}, framing, per_label)
    if lacking := _scarce(frames, 1):
        raise InputError(
            f"the recordings of {', '.join(lacking)} are too short for one frame: record for longer"
        )
    return Chosen(framing, frames, odds)


def empty_frames(framing: Framing, layouts: Sequence[tuple[float, ...]], count: int, seed: int) -> Floats:
    """About `count` frames of simulated radios that hear nothing, at any gain and with any DC offset."""
    rng, scenes = np.random.default_rng([seed, 5]), []
    duration_s = framing.parameters.get("frame_samples", _EMPTY_SCENE_SAMPLES) / _EMPTY_RATE_HZ
    for index in range(min(count, _EMPTY_SCENES)):
        dc = cmath.rect(log_uniform(rng, 0.01, 300), rng.uniform(0, math.tau))
        receiver = replace(Receiver.random(rng), noise_dbfs=rng.uniform(-70, 5), dc=dc)
        scenes.append(Scene(_EMPTY_RATE_HZ, layouts[index % len(layouts)], duration_s, (), receiver, index))
    return np.concatenate(labelled_frames({BACKGROUND_LABEL: scenes}, framing, count)[BACKGROUND_LABEL])
