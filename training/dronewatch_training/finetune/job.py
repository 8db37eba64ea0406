# SPDX-License-Identifier: GPL-3.0-or-later
"""One run of `dronewatch train`: checks everything first, then fine-tunes or trains a frame model."""

import itertools
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dronewatch.dsp.burst_framer import BurstFramer
from dronewatch.errors import InputError
from dronewatch.inference.card import DEFAULT_MODEL
from dronewatch.labels import OTHER, UNKNOWN_LINK
from dronewatch.outputs.wording import counted, printable
from dronewatch.recordings.labelled import BACKGROUND_LABEL, LabelledRecording
from dronewatch.recordings.recording import Bands, Capture, Recording

from dronewatch_training.architectures.registry import architecture_named, check_width
from dronewatch_training.distributed import this_worker
from dronewatch_training.files import check_writable, digest
from dronewatch_training.from_recordings import train_on_recordings

MOST_LABELS = 100


@dataclass(frozen=True)
class Job:
    """With no `architecture`, the shipped burst model is fine-tuned."""

    output: Path
    architecture: str | None = None
    width: float = 1.0
    epochs: int | None = None
    seed: int = 0
    built_in: bool = True
    replay_scenes: int = 750

    @property
    def picture(self) -> Path:
        return self.output.with_suffix(".bursts.png")

    @property
    def checkpoints(self) -> Path:
        return self.output.with_name(f".{self.output.name}.checkpoints")


def _check_output(job: Job) -> None:
    if job.output.suffix.lower() != ".onnx":
        raise InputError(f"the model is an ONNX file, so {job.output} cannot be its name. End it in .onnx.")
    if job.output.resolve() == DEFAULT_MODEL.resolve():
        raise InputError(f"{job.output} is the shipped model, which fine-tuning needs. Choose another name.")
    check_writable(job.output)
    if not job.architecture:
        check_writable(job.picture)


def _check_labels(labels: set[str], job: Job) -> None:
    if labels == {BACKGROUND_LABEL}:
        raise InputError(
            f"the only label is {BACKGROUND_LABEL}, so there is no drone to learn. "
            "Record one with `dronewatch record SOURCE --label NAME`."
        )
    if len(labels) > MOST_LABELS:
        raise InputError(
            f"there are {len(labels)} labels, and the limit is {MOST_LABELS}. "
            "Give a folder that holds one folder for each label, not for each recording."
        )
    if reserved := sorted(labels & {OTHER} if job.architecture else labels & {OTHER, UNKNOWN_LINK}):
        raise InputError(
            f"{reserved[0]} is what the monitor calls a signal that it cannot name. Rename that folder: "
            f"to {BACKGROUND_LABEL} if it holds no drone."
        )


def _check_recording(entry: LabelledRecording, rates_checked: set[float] | None) -> None:
    try:
        recording = entry.open()
        if next(recording.chunks(1024), None) is None:
            raise InputError("it holds no samples. Remove it.")
        if rates_checked is not None and recording.sample_rate_hz not in rates_checked:
            BurstFramer(recording.sample_rate_hz, recording.centers_hz, confirm=False)
            rates_checked.add(recording.sample_rate_hz)
    except InputError as error:
        raise InputError(
            printable(error if entry.path.name in str(error) else f"{entry.path}: {error}")
        ) from error


def _checkpoint(entries: Sequence[LabelledRecording], job: Job) -> Path:
    """Named after the options and the files, so that a run with others starts afresh."""
    paths = [DEFAULT_MODEL, *(entry.path for entry in entries)]
    files = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    return job.checkpoints / f"{digest(job, files)}.pt"


def _joined(parts: Sequence[Recording]) -> Recording:
    """A data set's session as one recording with gaps, which keeps it on one side of the split."""
    if len(parts) == 1:
        return parts[0]
    if len({(part.sample_rate_hz, len(part.centers_hz)) for part in parts}) > 1:
        raise InputError(f"the session of {parts[0].name} mixes sample rates or bands. Keep one kind.")
    starts = [0, *itertools.accumulate(part.sample_count or 0 for part in parts)]
    captures = [
        Capture(start, start, part.centers_hz, start > 0) for start, part in zip(starts, parts, strict=False)
    ]

    def read(count: int) -> Iterator[Bands]:
        for part in parts:
            yield from part.read(count)

    return replace(parts[0], read=read, sample_count=starts[-1], captures=captures, annotations=())


def _train_frames(entries: Sequence[LabelledRecording], job: Job, checkpoint: Path) -> list[str]:
    assert job.architecture
    sessions: dict[str, dict[str, list[Recording]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        sessions[entry.label][entry.group].append(entry.open())
    recordings = {label: list(map(_joined, groups.values())) for label, groups in sessions.items()}
    trained = train_on_recordings(
        job.architecture,
        recordings,
        job.output,
        trained_on=f"{counted(len(entries), 'recording')} of the user's",
        width=job.width,
        epochs=job.epochs,
        seed=job.seed,
        checkpoint=checkpoint,
    )
    if trained.scores is None:
        lines = ["Too little data for an honest test: every label needs two recordings or more."]
    else:
        lines = [f"Accuracy on the frames of held-out recordings: {trained.scores.accuracy:.1%}"]
        for index, (label, row) in enumerate(zip(recordings, trained.scores.confusion, strict=False)):
            lines.append(f"  {printable(label)}: {row[index]} of {sum(row)} right")
    if BACKGROUND_LABEL not in recordings:
        lines.append(
            f"There is no {BACKGROUND_LABEL}, so any other signal will get one of your labels. "
            "Record the site with the drones off."
        )
    return lines


def train(entries: Sequence[LabelledRecording], job: Job) -> list[str]:
    """Writes the model, and returns the lines of the report. Under torchrun only the leader does either."""
    if job.architecture:
        architecture_named(job.architecture)
    check_width(job.width)
    _check_labels({entry.label for entry in entries}, job)
    _check_output(job)
    rates_checked: set[float] | None = None if job.architecture else set()
    for entry in entries:
        _check_recording(entry, rates_checked)
    worker, checkpoint = this_worker(), _checkpoint(entries, job)
    if job.architecture:
        lines = _train_frames(entries, job, checkpoint)
    else:
        from dronewatch_training.finetune.tuning import fine_tune

        lines = fine_tune(entries, job, checkpoint)
    if not worker.leads:
        return []
    shutil.rmtree(job.checkpoints, ignore_errors=True)
    return [*lines, f"Wrote {printable(job.output)}. Give it to `dronewatch monitor` with --model."]
