# SPDX-License-Identifier: GPL-3.0-or-later
"""Signals that never pause become part of the floor. This finds them there."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter, minimum_filter1d, uniform_filter1d

from dronewatch.arrays import Floats
from dronewatch.dsp.box_merge import occupied_band
from dronewatch.dsp.burst import Burst
from dronewatch.dsp.burst_features import TENSOR_SIZE, is_more_than_noise
from dronewatch.dsp.burst_grid import POOLED_ROWS
from dronewatch.dsp.burst_samples import HeldSamples
from dronewatch.dsp.burst_tensors import MOST_INDEPENDENT_SAMPLES, describe

_SMOOTHING_COLUMNS = 7
_HUMP_RATIO = 1.5
_MOST_CANDIDATES = 4
_STRETCH_S = 400e-6


def _humps(floor: Floats, left: int, right: int, depth: int) -> Iterator[tuple[int, int, float]]:
    """Stretches of columns that stand above their surroundings, each with the level of those."""
    inner = floor[left:right]
    base = float(np.sort(inner)[len(inner) // (8 if depth else 16)])
    edges = np.flatnonzero(np.diff(inner > _HUMP_RATIO * base, prepend=False, append=False)).reshape(-1, 2)
    runs: list[list[int]] = []
    for start, stop in edges.tolist():
        if runs and start - runs[-1][1] < 0.15 * (stop - runs[-1][0]):
            runs[-1][1] = stop
        else:
            runs.append([start, stop])
    for start, stop in sorted(runs, key=lambda run: -inner[run[0] : run[1]].sum())[:_MOST_CANDIDATES]:
        if stop - start < _SMOOTHING_COLUMNS:
            continue
        hump = (left + start, left + stop, base)
        # A hump may be only the receiver's passband, with a signal standing on it.
        nested = list(_humps(floor, hump[0], hump[1], depth + 1)) if depth < 2 else []
        standing = [part for part in nested if _stands_on_plateau(floor, part, hump)]
        yield from standing
        yield hump


def _stands_on_plateau(floor: Floats, part: tuple[int, int, float], hump: tuple[int, int, float]) -> bool:
    rest = np.sort(np.concatenate([floor[hump[0] : part[0]], floor[part[1] : hump[1]]]))
    if len(rest) < 0.12 * (hump[1] - hump[0]):
        return False
    low, high = rest[len(rest) // 4], rest[len(rest) * 3 // 4]
    return bool(high < 1.5 * low and floor[part[0] : part[1]].mean() > 1.8 * high)


def steady_candidates(floor: Floats, held: HeldSamples, time_s: float) -> list[tuple[Burst, slice]]:
    """Where a steady signal may be from `time_s` on, likeliest first, each with its columns.

    The whole band is the last resort, since a signal that fills it leaves no noise to stand above.
    """
    grid = held.grid
    smooth = uniform_filter1d(median_filter(floor, _SMOOTHING_COLUMNS).astype(float), _SMOOTHING_COLUMNS)
    humps = list(_humps(smooth, 0, len(smooth), 0))[:_MOST_CANDIDATES]
    if all(right - left < 0.8 * len(smooth) for left, right, _ in humps):
        humps.append((0, len(smooth), 0.0))
    candidates = []
    for left, right, base in humps:
        excess = (smooth[left:right] - base) / smooth[left:right].mean()
        low, high = (left + edge for edge in occupied_band(excess.astype(np.float32), 0.7 * excess.mean()))
        low_hz, high_hz = grid.frequency_hz(low), grid.frequency_hz(high)
        level = smooth[int(low) : math.ceil(high)].mean() / base - 1 if base else 1.0
        piece = Burst(
            time_s,
            held.end_s - time_s,
            (low_hz + high_hz) / 2,
            high_hz - low_hz,
            10 * math.log10(max(level, 0.01)),
            truncated=True,
            at_band_edge=min(low, len(smooth) - high) < 0.02 * len(smooth),
        )
        candidates.append((piece, slice(int(low), math.ceil(high))))
    return candidates


def is_steady_signal(piece: Burst, pooled: Floats, floor: Floats, held: HeldSamples) -> bool:
    """Whether the piece is more than noise even at its quietest. `pooled` and `floor` are its columns."""
    row_s = POOLED_ROWS * held.grid.frame_s
    line = np.einsum("rc,c->r", pooled, 1 / floor) / len(floor)
    rows = min(round(max(_STRETCH_S, 800 / piece.bandwidth_hz) / row_s), len(line))
    # A dropout is quiet too, and its edges would pass for a signal.
    levels = np.convolve(
        np.where(minimum_filter1d(line, 3) > 1e-6, line, 1e3), np.full(rows, 1 / rows), "valid"
    )
    quietest = int(levels.argmin())
    stretch = replace(
        piece, time_s=piece.time_s + quietest * row_s, duration_s=min(rows * row_s, piece.duration_s)
    )
    mostly_bursts = np.median(line) > 8
    if levels[quietest] >= 1.5 or mostly_bursts:
        return False
    tensors = np.zeros((1, TENSOR_SIZE), np.float32)
    describe([stretch], held, tensors, excise_tones=True)
    samples = min(stretch.duration_s * stretch.bandwidth_hz, MOST_INDEPENDENT_SAMPLES)
    return is_more_than_noise(tensors[0], stretch.bandwidth_hz, samples)
