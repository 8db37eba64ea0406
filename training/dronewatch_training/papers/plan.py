# SPDX-License-Identifier: GPL-3.0-or-later
"""What a reproduction is asked to do, and the examples that each of its models gets."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
from dronewatch.dsp.stft_framer import SIDE
from dronewatch.errors import InputError

from dronewatch_training.architectures.registry import ARCHITECTURES, architecture_named, check_width
from dronewatch_training.examples import Examples, evenly
from dronewatch_training.framing import Framing
from dronewatch_training.loop import Settings
from dronewatch_training.papers.cache import FeatureCache, Request, Source
from dronewatch_training.papers.dataset import DroneRf
from dronewatch_training.papers.tasks import TASKS, Entry, Task

FEWEST_CACHED_FRAMES = 64  # of each segment, so that most values of frames_per_class share one cache
MIXED_SETTINGS = {"epochs": 5, "batch_size": 32}  # the second paper's, for its tasks with pairs


def _is_compact(architecture: str) -> bool:
    return architecture.endswith("-compact")


@dataclass(frozen=True)
class Options:
    """The defaults are the papers' settings. Empty `tasks` or `architectures` mean all."""

    tasks: tuple[str, ...] = ()
    architectures: tuple[str, ...] = ()
    width: float = 1.0
    repeats: int = 5
    frames_per_class: int = 1100
    frame_epochs: int | None = None
    segment_epochs: int | None = None
    segments: int | None = None
    dft_form: str = "spectrum"
    gate_db: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_width(self.width)
        for name in self.architectures:
            architecture_named(name)
        if unknown := [name for name in self.tasks if name not in TASKS]:
            raise InputError(f"there is no task {unknown[0]!r}: choose {', '.join(TASKS)}")
        if not self.chosen():
            raise InputError("no chosen task uses a chosen architecture: leave out --task or --arch")
        if self.gate_db is not None and not math.isfinite(self.gate_db):
            raise InputError("the gate must be a number of decibels, such as 10")

    @property
    def trains_wide_networks(self) -> bool:
        names = {entry.architecture for _, entry in self.chosen()}
        return self.width > 0.5 and any(ARCHITECTURES[name].build and not _is_compact(name) for name in names)

    def chosen(self) -> list[tuple[Task, Entry]]:
        return [
            (task, entry)
            for task in TASKS.values()
            for entry in task.entries
            if task.name in (self.tasks or TASKS)
            and entry.architecture in (self.architectures or ARCHITECTURES)
        ]


@dataclass(frozen=True)
class Experiment:
    """One model on one task."""

    data: DroneRf
    task: Task
    entry: Entry
    options: Options

    @property
    def labels(self) -> list[str]:
        return [self.data.label(name) for name in self.task.classes]

    @property
    def width(self) -> float:
        """The compact models are small already."""
        return 1.0 if _is_compact(self.entry.architecture) else self.options.width

    @property
    def framing(self) -> Framing:
        framing = ARCHITECTURES[self.entry.architecture].framing
        if framing.is_long:
            framing = framing.but(frame_samples=self.data.frame_samples)
            return framing.but(form=self.entry.form) if self.entry.form else framing
        framing = framing.but(gate_db=self.options.gate_db)
        return framing.but(form=self.options.dft_form) if framing.name == "dft" else framing

    def settings(self, repeat: int) -> Settings:
        settings = ARCHITECTURES[self.entry.architecture].settings
        if self.task.mixes:
            settings = replace(settings, **MIXED_SETTINGS)  # type: ignore[arg-type]
        epochs = self.options.frame_epochs if self.task.paper == 1 else self.options.segment_epochs
        return replace(settings, epochs=epochs or settings.epochs, seed=self.options.seed + repeat)

    def _sources(self) -> list[list[Source]]:
        return [
            [source for codes in classes for source in itertools.product(*map(self.data.of, codes))]
            for classes in self.task.classes.values()
        ]

    def obstacle(self) -> str | None:
        """Why the folder cannot serve, if it cannot."""
        if empty := [label for label, found in zip(self.labels, self._sources(), strict=True) if not found]:
            return f"there is no segment of {', '.join(empty)}"
        if self.framing.is_long and self.data.frame_samples < SIDE * SIDE:
            return f"a segment needs at least {SIDE * SIDE:,} samples"
        return None

    def requests(self) -> list[list[Request]]:
        """Class by class."""
        framing, result = self.framing, []
        for sources in self._sources():
            needed = math.ceil(self.options.frames_per_class / len(sources))
            limit = 1 if framing.is_long else max(FEWEST_CACHED_FRAMES, 1 << (needed - 1).bit_length())
            result.append([Request(source, framing, limit) for source in sources])
        return result

    def examples(self, cache: FeatureCache) -> tuple[Examples, list[Source]]:
        """The examples, and where each came from."""
        tensors, labels, sources = [], [], []
        for label, requests in enumerate(self.requests()):
            frames = [cache.read(request) for request in requests]
            origins = np.repeat(np.arange(len(requests)), [len(part) for part in frames])
            kept = np.arange(len(origins))
            if self.task.paper == 1:
                kept = evenly(kept, self.options.frames_per_class)
            tensors.append(np.concatenate(frames)[kept])
            labels += [label] * len(kept)
            sources += [requests[origin].source for origin in origins[kept]]
        return Examples(np.concatenate(tensors), np.array(labels, np.int64)), sources
