# SPDX-License-Identifier: GPL-3.0-or-later
"""Gathers and prints the facts of `dronewatch inspect`."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from dronewatch.events import Alert
from dronewatch.inference.card import DEFAULT_MODEL
from dronewatch.inference.classifier import Classifier
from dronewatch.outputs.wording import advice, printable
from dronewatch.reports import Health, Summary
from dronewatch.units import format_hz

Facts = dict[str, Any]


def model_facts(path: Path) -> Facts:
    card = Classifier(path, "cpu").card
    return {"model": str(path), "bytes": path.stat().st_size, **asdict(card)}


def folder_facts(
    folder: Path, sample_rate_hz: float | None, center_hz: float | None, sample_format: str | None
) -> Facts:
    from dronewatch.recordings.labelled import find_labelled

    found = defaultdict(list)
    for entry in find_labelled(
        folder, sample_rate_hz=sample_rate_hz, center_hz=center_hz, sample_format=sample_format
    ):
        recording = entry.open()
        found[entry.label].append((recording.sample_count or 0, recording.sample_rate_hz))
    labels = {
        label: {
            "recordings": len(rows),
            "duration_s": sum(count / rate_hz for count, rate_hz in rows),
            "sample_rates_hz": sorted({rate_hz for _, rate_hz in rows}),
        }
        for label, rows in found.items()
    }
    return {"folder": str(folder), "labels": labels}


def _unused_picture(stem: str) -> Path:
    paths = (Path(f"{stem}.png" if n == 1 else f"{stem}-{n}.png") for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


def recording_facts(
    path: Path,
    sample_rate_hz: float | None,
    centers_hz: Sequence[float],
    sample_format: str | None,
    model: Path | None,
    plot: Path | None,
) -> Facts:
    from dronewatch.monitor.flowgraph import Monitor
    from dronewatch.monitor.sources import stream_source
    from dronewatch.outputs.plot import Plot
    from dronewatch.recordings import open_recordings

    recording = open_recordings(
        [str(path)], sample_rate_hz=sample_rate_hz, centers_hz=centers_hz, sample_format=sample_format
    )
    source = stream_source(recording, recording.name)
    plot = plot or _unused_picture("stdin" if str(path) == "-" else path.stem)
    picture = Plot(plot, source.name, source.sample_rate_hz, source.duration_s, not source.has_centers)
    alerts: dict[int, str] = {}
    problems: dict[str, None] = {}
    floor_db = None
    with closing(Monitor(source, Classifier(model or DEFAULT_MODEL), [picture.see]).run()) as batches:
        for events in batches:
            picture.write(events)
            for event in events:
                if isinstance(event, Alert):
                    alerts[event.id] = event.label
                elif isinstance(event, Health):
                    problems |= dict.fromkeys(event.problems)
                    floor_db = floor_db if event.noise_floor_db is None else event.noise_floor_db
                elif isinstance(event, Summary):
                    summary = event
    picture.close()
    return {
        "recording": recording.name,
        "format": recording.sample_format and recording.sample_format.sigmf_datatype,
        "sample_rate_hz": recording.sample_rate_hz,
        "centers_hz": sorted({hz for each in recording.captures for hz in each.centers_hz if hz > 0}),
        "start_time": recording.start_time and recording.start_time.isoformat(),
        "duration_s": summary.duration_s,
        "samples": summary.samples,
        "lost_samples": summary.lost,
        "clipped_samples": summary.clipped,
        "noise_floor_dbfs_per_hertz": floor_db,
        "problems": [advice(problem) for problem in problems],
        "annotations": dict(Counter(each.label for each in recording.annotations).most_common()),
        "bursts": summary.labels,
        "alerts": list(alerts.values()),
        "picture": str(plot),
    }


def _text(key: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(_text(key, each) for each in value) or "none"
    if isinstance(value, int | float) and key.endswith("_hz"):
        return format_hz(value, "S/s" if "rate" in key else "Hz")
    if isinstance(value, float):
        return f"{value:.4g}{' s' * key.endswith('_s')}"
    return "not stated" if value is None else "none" if value == {} else printable(value)


def _lines(facts: Facts, depth: int = 0, keys_are_labels: bool = False) -> Iterator[str]:
    for key, value in facts.items():
        name = key if keys_are_labels else key.removesuffix("_hz").removesuffix("_s").replace("_", " ")
        head = f"{'  ' * depth}{printable(name)}:"
        if isinstance(value, dict) and value:
            yield head
            by_label = not keys_are_labels and key in ("labels", "annotations", "bursts", "training_frames")
            yield from _lines(value, depth + 1, by_label)
        else:
            yield f"{head} {_text('' if keys_are_labels else key, value)}"


def show(facts: Facts, as_json: bool) -> None:
    click.echo(json.dumps(facts) if as_json else "\n".join(_lines(facts)))
