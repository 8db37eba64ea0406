# SPDX-License-Identifier: GPL-3.0-or-later
"""Each benchmark's rows."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

from dronewatch.arrays import Samples
from dronewatch.benchmarks import flowgraphs, inputs
from dronewatch.benchmarks.timing import Job, best_times
from dronewatch.dsp.td_framer import TdFramer
from dronewatch.inference.classifier import Classifier
from dronewatch.recordings import open_recording

YARDSTICK = "GNU Radio spectrogram"
MONITOR = "whole monitor, busy"
_TD_FRAME_SAMPLES = 2048


@dataclass(frozen=True)
class Row:
    """`ratio` is by the clock, and `processor_ratio` by processor time, which other work disturbs less."""

    name: str
    against: str
    ratio: float
    processor_ratio: float
    samples_per_s: float | None = None


def _rows(builders: dict[str, Callable[[], Job]], samples: int, rounds: int) -> Iterator[Row]:
    """The first job is the one that all are compared with."""
    times = best_times(builders, rounds)
    against, reference = next(iter(times.items()))
    for name, own in times.items():
        yield Row(
            name,
            against,
            reference.clock / own.clock,
            reference.processor / own.processor,
            samples / own.clock,
        )


def flowgraph_rows(folder: Path, duration_s: float, rounds: int, model: Classifier) -> Iterator[Row]:
    busy_scene = inputs.busy_scene(duration_s)
    busy = inputs.write_bands(busy_scene, folder / "busy")
    quiet = inputs.write_bands(inputs.quiet_scene(duration_s), folder / "quiet")
    builders: dict[str, Callable[[], Job]] = {
        YARDSTICK: partial(flowgraphs.yardstick, busy),
        "burst finding, quiet": partial(flowgraphs.one_block, flowgraphs.finder, quiet),
        "burst finding, busy": partial(flowgraphs.one_block, flowgraphs.finder, busy),
        "burst framer with tensors, busy": partial(flowgraphs.one_block, flowgraphs.FRAMER, busy),
        "whole monitor, quiet": partial(flowgraphs.monitor, model, quiet),
        MONITOR: partial(flowgraphs.monitor, model, busy),
        **{name: partial(flowgraphs.one_block, make, busy) for name, make in flowgraphs.PAPER_BLOCKS.items()},
    }
    yield from _rows(builders, len(busy) * (busy_scene.sample_count or 0), rounds)


def _scipy_moments(frames: Samples) -> list[np.ndarray]:
    """Only the moments: the framer also gives six summaries and an SNR."""
    phase = np.angle(frames)
    components = (np.abs(frames), phase, np.diff(np.unwrap(phase), prepend=phase[:, :1]))
    parts = [values.reshape(len(frames), slices, -1) for values in components for slices in (8, 1)]
    return [moment(part, axis=2) for part in parts for moment in (np.std, np.var, stats.skew, stats.kurtosis)]


def feature_rows(rounds: int) -> Iterator[Row]:
    samples = np.random.default_rng(0).standard_normal(1 << 21, np.float32).view(np.complex64)
    builders: dict[str, Callable[[], Job]] = {
        "scipy.stats": lambda: partial(_scipy_moments, samples.reshape(-1, _TD_FRAME_SAMPLES)),
        "TD features": lambda: partial(TdFramer(inputs.RATE_HZ, [0]).push, samples),
    }
    yield from _rows(builders, len(samples), rounds)


def csv_rows(folder: Path, rounds: int) -> Iterator[Row]:
    path = inputs.write_dronerf_csv(folder)
    builders: dict[str, Callable[[], Job]] = {
        "numpy.loadtxt": lambda: partial(np.loadtxt, path, np.float32, delimiter=","),
        "DroneRF CSV reader": lambda: lambda: deque(open_recording(path).chunks(), 0),
    }
    yield from _rows(builders, inputs.DRONERF_VALUES // 2, rounds)
