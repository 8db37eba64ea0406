# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the experiments. Every finished run is stored, so a second call goes on where the first stopped."""

import fcntl
import json
import shutil
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from dronewatch.errors import InputError
from dronewatch.inference.card import ModelCard
from dronewatch.inference.classifier import BATCH_FRAMES, Classifier
from dronewatch.recordings.dronerf import SAMPLE_RATE_HZ
from dronewatch.recordings.labelled import BACKGROUND_LABEL

from dronewatch_training.architectures.registry import ARCHITECTURES, Model, export_model
from dronewatch_training.examples import Examples
from dronewatch_training.files import SCRATCH_PREFIX, digest, replacing
from dronewatch_training.papers.cache import FeatureCache, Source, source_name
from dronewatch_training.papers.dataset import DroneRf
from dronewatch_training.papers.plan import Experiment, Options
from dronewatch_training.papers.report import MEASURES, forms_picture, write_report
from dronewatch_training.papers.splits import PAPER, SEGMENT, Split, split_at_random, split_by_segment
from dronewatch_training.scores import score
from dronewatch_training.timing import seconds_per_frame

RESULTS_VERSION = 1
OWN_FOLDER_MARK = ".dronewatch-reproduce"

Result = dict[str, Any]


@contextmanager
def claimed(output: Path) -> Iterator[None]:
    """Hold the output folder, unless it has someone else's files, and clear what a killed run left."""
    try:
        output.mkdir(parents=True, exist_ok=True)
        if not (output / OWN_FOLDER_MARK).exists() and any(output.iterdir()):
            raise InputError(f"{output} holds other files: give --output a new or empty folder")
        mark = (output / OWN_FOLDER_MARK).open("a")
    except OSError as error:
        raise InputError(
            f"cannot write to {output}: {error.strerror}. Give --output another folder."
        ) from error
    with mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"another run is using {output}: wait for it, or change --output") from error
        for leftover in list(output.rglob(f"{SCRATCH_PREFIX}*")):
            shutil.rmtree(leftover, ignore_errors=True)
        yield


def _card(experiment: Experiment, settings: dict[str, Any]) -> ModelCard:
    labels, framing = tuple(experiment.labels), experiment.framing
    data = (
        "simulated Wi-Fi in DroneRF's layout, and no real drone" if experiment.data.simulated else "DroneRF"
    )
    return ModelCard(
        architecture=experiment.entry.architecture,
        labels=labels,
        drone_labels=tuple(label for label in labels if label != BACKGROUND_LABEL),
        framer=framing.name,
        framer_parameters=framing.parameters,
        sample_rates_hz=(SAMPLE_RATE_HZ, SAMPLE_RATE_HZ),
        band_count=2,
        trained_on=data,
        details={"command": "dronewatch reproduce", "task": experiment.task.name, "width": experiment.width}
        | settings,
    )


def _export(model: Model, card: ModelCard, path: Path, examples: Examples) -> Result:
    export_model(model, card, path, examples)
    frames = examples.spread(BATCH_FRAMES).read()
    time_s = seconds_per_frame(Classifier(path, "cpu").probabilities, frames)
    return {"file": f"{path.parent.name}/{path.name}", "seconds_per_sample": time_s}


def _stored(path: Path) -> Result | None:
    try:
        return json.loads(path.read_text())
    except (FileNotFoundError, ValueError):
        return None


def _run(
    experiment: Experiment, examples: Examples, sources: list[Source], split: Split, repeat: int, stem: Path
) -> Result:
    """Train and test once. The first repeat's model is kept."""
    training, validation, test = (examples.subset(part) for part in split)
    settings, class_count = experiment.settings(repeat), len(experiment.labels)
    checkpoint = stem.with_suffix(".pt")
    model, curves = ARCHITECTURES[experiment.entry.architecture].train(
        training,
        class_count,
        experiment.width,
        settings,
        validation=validation or test,  # only for the curves: the last epoch's weights are tested
        checkpoint=checkpoint,
        title=f"{experiment.task.name} {experiment.entry.name}, repeat {repeat + 1}",
    )
    result = asdict(score(test.labels, model.probabilities(test.read()).argmax(1), class_count))
    result |= {
        "parameters": model.parameter_count,
        "examples": {"training": len(training), "validation": len(validation), "test": len(test)},
        "held_out": {
            name: sorted({source_name(sources[row]) for row in rows})
            for name, rows in (("validation", split.validation), ("test", split.test))
        },
        "curves": [asdict(epoch) for epoch in curves],
    }
    if repeat == 0:
        card = _card(experiment, {"settings": asdict(settings)})
        result |= _export(model, card, stem.with_suffix(".onnx"), test)
    with replacing(stem.with_suffix(".json")) as draft:
        draft.write_text(json.dumps({"version": RESULTS_VERSION} | result))
    checkpoint.unlink(missing_ok=True)
    return result


def _summary(runs: list[Result]) -> Result:
    """The mean over the repeats, and the sample standard deviation if there are several."""
    summary: Result = {}
    for measure in MEASURES:
        values = [run[measure] for run in runs]
        summary[measure] = {
            "mean": statistics.fmean(values),
            "std": statistics.stdev(values) if runs[1:] else None,
        }
    return summary | {"confusion": np.sum([run["confusion"] for run in runs], 0).tolist(), "runs": runs}


def _unusable(split: Split, examples: Examples, labels: list[str], unit: str) -> str | None:
    present = set(examples.labels[split.training]) & set(examples.labels[split.test])
    lacking = [label for index, label in enumerate(labels) if index not in present]
    return f"there are too few {unit} of {', '.join(lacking)} both to train and to test" if lacking else None


def _results(experiment: Experiment, cache: FeatureCache, runs_folder: Path) -> dict[str, Result]:
    """Under each split, a summary or why there is none."""
    if obstacle := experiment.obstacle():
        return {kind: {"not_run": obstacle} for kind in (PAPER, SEGMENT)}
    task, results = experiment.task, {}
    examples, sources = experiment.examples(cache)
    inputs = digest([request.name for group in experiment.requests() for request in group], len(examples))
    # With one example from each segment, the paper's split is a split by segment.
    kinds = (SEGMENT,) if task.paper == 2 and not task.mixes else (PAPER, SEGMENT)
    for kind in kinds:
        runs, reason, unit = [], None, "frames" if (task.paper, kind) == (1, PAPER) else "segments"
        for repeat in range(experiment.options.repeats):
            settings = experiment.settings(repeat)
            if kind == PAPER:
                split = split_at_random(examples.labels, task.shares, settings.seed)
            else:
                split = split_by_segment(sources, task.shares, settings.seed)
            if reason := _unusable(split, examples, experiment.labels, unit):
                continue
            key = digest(RESULTS_VERSION, inputs, experiment.width, settings, repeat)
            stem = runs_folder / f"{task.name}-{experiment.entry.name}-{kind}-{repeat + 1}-{key}"
            stored = _stored(stem.with_suffix(".json"))
            runs.append(stored or _run(experiment, examples, sources, split, repeat, stem))
        results[kind] = _summary(runs) if runs else {"not_run": reason}
    return {PAPER: results.get(PAPER, results[SEGMENT]), SEGMENT: results[SEGMENT]}


def _row(experiment: Experiment, splits: dict[str, Result]) -> Result:
    published = experiment.task.published.get(experiment.entry.name)
    exported = [run for split in splits.values() for run in split.get("runs", []) if "file" in run]
    return {
        "model": experiment.entry.name,
        "width": experiment.width,
        "framer": asdict(experiment.framing),
        "settings": asdict(experiment.settings(0))
        if ARCHITECTURES[experiment.entry.architecture].build
        else None,
        "published": published and dict(zip(("accuracy", "f1"), published, strict=True)),
        **{
            key: exported[-1][key] if exported else None
            for key in ("parameters", "seconds_per_sample", "file")
        },
        "splits": splits,
    }


def reproduce(
    data: DroneRf, options: Options, output: Path, on_row: Callable[[str, Result], None] = lambda *_: None
) -> Result:
    """Write the report and the results, also when interrupted, in `output`, which is `claimed`."""
    experiments = [Experiment(data, task, entry, options) for task, entry in options.chosen()]
    possible = [experiment for experiment in experiments if not experiment.obstacle()]
    if not possible:
        raise InputError(f"no task can run: {experiments[0].obstacle()}. Unpack the rest of DroneRF.")
    cache = FeatureCache(output / "cache")
    cache.fill(request for experiment in possible for group in experiment.requests() for request in group)
    tasks: dict[str, Result] = {}
    results = {
        "version": RESULTS_VERSION,
        "data": "simulated" if data.simulated else "real",
        "segments": len(data.segments),
        "notes": data.notes,
        "options": asdict(options),
        "complete": False,
        "tasks": tasks,
    }
    try:
        for experiment in experiments:
            task, row = experiment.task, _row(experiment, _results(experiment, cache, output / "runs"))
            heading = {"title": task.title, "paper": task.paper, "labels": experiment.labels, "rows": []}
            tasks.setdefault(task.name, heading)["rows"].append(row)
            on_row(task.name, row)
        results["complete"] = True
    finally:
        if tasks:
            write_report(results, output, forms_picture(possible, cache))
    return results
