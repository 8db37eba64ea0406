# SPDX-License-Identifier: GPL-3.0-or-later
"""Takes everything but a drone's bursts out of some samples, so that nobody else's traffic is stored."""

import math
from collections.abc import Sequence

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.events import Detection

MARGIN_S = 20e-6
MARGIN_SHARE, MARGIN_HZ = 0.1, 100e3  # on each side of a burst's band
_FLOOR_BINS, _FLOOR_FRAMES, _FLOOR_QUANTILE = 256, 256, 0.1


def keep_only(
    bursts: Sequence[Detection], samples: Samples, time_s: float, center_hz: float, sample_rate_hz: float
) -> Samples:
    """Made-up noise at the level of the floor stands in for the rest, so the result can be monitored."""
    noise = np.random.default_rng(round(abs(time_s) * sample_rate_hz)).standard_normal(
        2 * len(samples), np.float32
    )
    noise *= math.sqrt(_floor_power(samples) / 2)
    result = noise.view(np.complex64)
    for burst in bursts:
        edges_s = (burst.time_s - MARGIN_S, burst.time_s + burst.duration_s + MARGIN_S)
        span = slice(*(max(0, round((edge_s - time_s) * sample_rate_hz)) for edge_s in edges_s))
        missing = samples[span] - result[span]
        reach_hz = burst.bandwidth_hz * (0.5 + MARGIN_SHARE) + MARGIN_HZ
        if len(missing) and abs(burst.center_hz - center_hz) < sample_rate_hz / 2 + reach_hz:
            bins_hz = center_hz + np.fft.fftfreq(len(missing), 1 / sample_rate_hz)
            result[span] += np.fft.ifft(np.fft.fft(missing) * (abs(bins_hz - burst.center_hz) <= reach_hz))
    return result


def _floor_power(samples: Samples) -> float:
    bins = min(_FLOOR_BINS, len(samples))
    frames = samples[: len(samples) // bins * bins].reshape(-1, bins)
    window = np.hamming(bins)
    power = abs(np.fft.fft(frames[:: max(1, len(frames) // _FLOOR_FRAMES)] * window)) ** 2 / (window @ window)
    return float(np.quantile(power, _FLOOR_QUANTILE)) / -math.log(1 - _FLOOR_QUANTILE)
