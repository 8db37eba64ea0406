# SPDX-License-Identifier: GPL-3.0-or-later
"""More examples: the user's bursts as other radios would hear them, and simulated bursts of other sites."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from dronewatch import __version__
from dronewatch.arrays import Floats
from dronewatch.dsp.burst_framer import BurstFramer
from dronewatch.dsp.feeding import frames_of
from dronewatch.errors import InputError
from dronewatch.inference.card import DEFAULT_MODEL
from dronewatch.recordings.labelled import LabelledRecording
from dronewatch.recordings.recording import Recording
from dronewatch.sim.impair import impair
from dronewatch.sim.receiver import Receiver
from dronewatch.stream import Annotation, Chunk
from numpy.typing import NDArray

from dronewatch_training.bursts.data import LABELS, simulated_examples
from dronewatch_training.examples import Examples, Indices, evenly
from dronewatch_training.files import check_writable, digest
from dronewatch_training.finetune.bursts import Boxes, Bursts
from dronewatch_training.finetune.choosing import UNUSED, matched_labels
from dronewatch_training.finetune.network import SHAPE, Base

FIRST_REPLAY_SEED = 800_000  # clear of the shipped model's validation seeds, and of test seeds
RENDERINGS = 96  # for each label
_WINDOW_S = 0.04
_WINDOW_SAMPLES = (1 << 14, 1 << 21)
_MOST_PER_RENDERING = 40
_NOISE_BELOW_BURST_DB = (2.0, 35.0)
_NEAR_MISS_NEPERS = 0.35


def _windows(recording: Recording, times_s: Sequence[float]) -> Iterator[Chunk]:
    """The stretches of the recording that hold these times."""
    size = int(np.clip(_WINDOW_S * recording.sample_rate_hz, *_WINDOW_SAMPLES))
    for chunk in recording.chunks(size):
        end_s = chunk.time_s + len(chunk.bands[0]) / recording.sample_rate_hz
        if any(chunk.time_s <= time_s < end_s for time_s in times_s):
            yield replace(chunk, bands=tuple(np.nan_to_num(band, posinf=0, neginf=0) for band in chunk.bands))
        if end_s > max(times_s):
            return


def _rendering(
    window: Chunk, rate_hz: float, boxes: Boxes, rng: np.random.Generator
) -> tuple[NDArray[np.int64], Floats]:
    """Which of the boxes are found again after the simulator's impairments, and their new tensors."""
    focus = boxes[rng.integers(len(boxes))]
    band = int(np.argmin(np.abs(np.array(window.centers_hz) - focus["center_hz"])))
    samples, center_hz = window.bands[band], window.centers_hz[band]
    first = max(round((focus["time_s"] - window.time_s) * rate_hz), 0)
    # The simulator sets its noise by the strongest signal, which is often not the drone.
    spectrum = np.abs(np.fft.fft(samples[first : first + max(round(focus["duration_s"] * rate_hz), 16)])) ** 2
    offsets_hz = np.fft.fftfreq(len(spectrum), 1 / rate_hz) + center_hz - focus["center_hz"]
    power = spectrum[np.abs(offsets_hz) <= focus["bandwidth_hz"] / 2].sum() / len(spectrum) ** 2
    powers = np.abs(samples).astype(np.float64) ** 2
    peak = np.add.reduceat(powers, np.arange(0, len(powers), 1024)).max() / min(len(powers), 1024)
    snr_db = rng.uniform(*_NOISE_BELOW_BURST_DB) + 10 * np.log10(
        (peak + 1e-30) / (power + 1e-30) * min(focus["bandwidth_hz"] / rate_hz, 1)
    )
    shift_hz = rng.uniform(-0.1, 0.1) * rate_hz * (rng.random() < 0.6)
    receiver = replace(Receiver.random(rng), clips=False, bits=None)
    heard = impair(samples, rate_hz, rng, snr_db=min(snr_db, 70), shift_hz=shift_hz, receiver=receiver)
    # Another start moves the bursts across the finder's grid, and cuts a steady signal elsewhere.
    skipped = int(rng.integers(len(heard) // 8 + 1) * (rng.random() < 0.5))
    framer = BurstFramer(rate_hz, (center_hz,))
    found = list(frames_of(framer, [Chunk((heard[skipped:],), 0.0, (center_hz,))]))
    if not found:
        return np.zeros(0, np.int64), np.zeros((0, framer.tensor_size), np.float32)
    records, start_s = np.concatenate(found), window.time_s + skipped / rate_hz
    marks = [
        Annotation(
            str(row),
            box["time_s"] - start_s,
            box["duration_s"],
            box["center_hz"] + shift_hz,
            box["bandwidth_hz"],
        )
        for row, box in enumerate(boxes)
    ]
    rows = np.array(
        [-1 if name == UNUSED else int(name) for name in matched_labels(records, marks)], np.int64
    )
    is_whole = (records["bandwidth_hz"] > 0.4 * boxes["bandwidth_hz"][rows]) & (
        records["duration_s"] > 0.3 * boxes["duration_s"][rows]
    )
    is_itself = (records["bandwidth_hz"] < 1.6 * boxes["bandwidth_hz"][rows]) & (
        (records["duration_s"] < 2 * boxes["duration_s"][rows]) | (boxes["bandwidth_hz"][rows] > 4e6)
    )
    kept = evenly(np.flatnonzero((rows >= 0) & is_whole & is_itself), _MOST_PER_RENDERING)
    return rows[kept], records["tensor"][kept]


def impaired(
    entries: Sequence[LabelledRecording], bursts: Bursts, rows: Indices, count: int, rng: np.random.Generator
) -> tuple[Indices, Floats, tuple[Chunk, float, int] | None]:
    """New tensors of the bursts in `rows`, each with the row that it came from, from `count` renderings.

    Also the fullest window that was used, with its rate and its recording's number, for the picture.
    """
    boxes = bursts.boxes[rows]
    weights = np.sqrt(boxes["duration_s"])
    picked = boxes[rng.choice(len(boxes), count, p=weights / weights.sum())]
    origins, tensors, shown, most = [], [], None, 0
    for number in np.unique(picked["entry"]).tolist():
        recording = entries[number].open()
        times_s = np.maximum(picked["time_s"][picked["entry"] == number], 0)
        for window in _windows(recording, times_s.tolist()):
            end_s = window.time_s + len(window.bands[0]) / recording.sample_rate_hz
            starts_s = np.maximum(boxes["time_s"], 0)
            inside = np.flatnonzero(
                (boxes["entry"] == number) & (starts_s >= window.time_s) & (starts_s < end_s)
            )
            if len(inside) > most:
                shown, most = (window, recording.sample_rate_hz, number), len(inside)
            for _ in range(((times_s >= window.time_s) & (times_s < end_s)).sum()):
                sources, new = _rendering(window, recording.sample_rate_hz, boxes[inside], rng)
                origins.append(rows[inside[sources]])
                tensors.append(new)
    return np.concatenate(origins), np.concatenate(tensors), shown


def near_misses(tensors: Floats, own_shapes: Floats, knows_lengths: bool, rng: np.random.Generator) -> Floats:
    """The same waveforms at widths, or lengths, that the drone never showed: those of some other link."""
    moved = tensors.copy()
    moved[:, SHAPE] += rng.normal(0, 1, (len(moved), 2)) * (0.7, 0.7 * knows_lengths)
    compared = slice(0, 2 if knows_lengths else 1)
    usual = evenly(own_shapes, 2000)[:, compared]
    near = (np.abs(moved[:, SHAPE][:, None, compared] - usual) < _NEAR_MISS_NEPERS).all(2)
    return moved[near.mean(1) < 0.005]


def _replay_cache() -> Path | None:
    """Simulating takes most of a small run. A new release, link family or model changes its bursts."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    folder = home / "dronewatch" / f"replay-{digest(__version__, LABELS, DEFAULT_MODEL.read_bytes())}"
    try:
        check_writable(folder / "bursts")
    except InputError:
        return None
    return folder


def replay(base: Base, scenes: int) -> Examples:
    """The features of simulated bursts of every built-in class, numbered as in `bursts.data.LABELS`."""
    examples = simulated_examples(range(FIRST_REPLAY_SEED, FIRST_REPLAY_SEED + scenes), _replay_cache())
    features = [base.features(examples.read(batch)) for batch in examples.batches(1024)]
    return Examples(np.concatenate(features), examples.labels)
