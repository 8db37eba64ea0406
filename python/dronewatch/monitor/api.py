# SPDX-License-Identifier: GPL-3.0-or-later
"""The monitor as a Python call."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from dronewatch.errors import InputError
from dronewatch.inference.card import DEFAULT_MODEL
from dronewatch.inference.classifier import Classifier
from dronewatch.monitor.flowgraph import Monitor
from dronewatch.monitor.sources import stream_source
from dronewatch.recordings.recording import Bands, Capture, Recording, real_valued
from dronewatch.reports import Event
from dronewatch.stream import SampleStream
from dronewatch.units import check_center, check_sample_rate


def watch(
    samples: SampleStream | np.ndarray,
    sample_rate_hz: float | None = None,
    centers_hz: float | Sequence[float] | None = None,
    *,
    model: Classifier | Path | str = DEFAULT_MODEL,
    provider: str = "auto",
) -> Generator[Event, None, None]:
    """Runs the flowgraph of `dronewatch monitor` and yields its events in order, a Summary last.

    `samples` is a recording, a scene, or a complex array of one band or of two rows. Only an array takes a
    rate and centres. To load a model once for many runs, pass a Classifier.
    """
    stream: SampleStream
    if isinstance(samples, np.ndarray):
        stream = _array_stream(samples, sample_rate_hz, centers_hz)
    elif sample_rate_hz is None and centers_hz is None:
        stream = samples
    else:
        raise InputError("a recording or a scene knows its rate and centres. Give them only with an array.")
    loaded = model if isinstance(model, Classifier) else Classifier(model, provider)
    return _events(Monitor(stream_source(stream), loaded))


def _events(monitor: Monitor) -> Generator[Event, None, None]:
    with closing(monitor.run()) as batches:
        for events in batches:
            yield from events


def _array_stream(
    samples: np.ndarray, sample_rate_hz: float | None, centers_hz: float | Sequence[float] | None
) -> Recording:
    if not np.iscomplexobj(samples):
        raise real_valued("the array")
    bands = np.atleast_2d(samples)
    if bands.ndim != 2 or len(bands) > 2 or not bands.size:
        raise InputError(f"the array has the shape {samples.shape}. Give one band, or two as its rows.")
    if sample_rate_hz is None:
        raise InputError("an array does not state its sample rate. Give sample_rate_hz.")
    rate_hz = check_sample_rate(sample_rate_hz)
    centers: tuple[float, ...]
    if centers_hz is None:
        centers = (0.0,) if len(bands) == 1 else (-rate_hz / 2, rate_hz / 2)
    else:
        centers = tuple(map(check_center, np.atleast_1d(centers_hz)))
    if len(set(centers)) != len(bands) or len(centers) != len(bands):
        raise InputError(f"the array holds {len(bands)} band(s). Give each its own centre.")

    def read(chunk_samples: int) -> Iterator[Bands]:
        for first in range(0, bands.shape[1], chunk_samples):
            yield tuple(bands[:, first : first + chunk_samples].astype(np.complex64, copy=False))

    return Recording("the array", read, bands.shape[1], rate_hz, [Capture(centers_hz=centers)])
