# SPDX-License-Identifier: GPL-3.0-or-later
"""Passes recorded samples through a simulated channel and receiver, to vary a training set."""

import math
from dataclasses import replace

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.labels import OTHER
from dronewatch.sim.channel import Channel
from dronewatch.sim.scene import Emitter, Receiver, Scene
from dronewatch.sim.transmission import Transmission, Waveform

_PIECE_SAMPLES = 1 << 16
_LEVEL_SAMPLES = 1024
_LEVEL_DBFS = -20.0


def impair(
    samples: Samples,
    sample_rate_hz: float,
    rng: np.random.Generator,
    *,
    snr_db: float | None = None,
    shift_hz: float = 0.0,
    channel: Channel | None = None,
    receiver: Receiver | None = None,
) -> Samples:
    """The samples as another radio in another place would hear them, at about the same level and times.

    `snr_db` is the power of the strongest burst over that of the added noise, in the whole band.
    What is not given is drawn from `rng`.
    """
    samples = np.asarray(samples, np.complex64)
    if not samples.any():
        return samples.copy()
    stretches = np.array_split(np.abs(samples).astype(np.float64), max(len(samples) // _LEVEL_SAMPLES, 1))
    amplitude = math.sqrt(max(np.dot(stretch, stretch) / len(stretch) for stretch in stretches))
    snr_db = rng.uniform(5, 35) if snr_db is None else snr_db
    channel = channel or replace(Channel.random(rng), clock_ppm=0.0)
    receiver = replace(receiver or Receiver.random(rng), noise_dbfs=_LEVEL_DBFS - max(snr_db, 0))

    def piece(start: int) -> Transmission:
        part = samples[start : start + _PIECE_SAMPLES]
        return Transmission(
            OTHER,
            start / sample_rate_hz,
            len(part) / sample_rate_hz,
            shift_hz,
            sample_rate_hz,
            lambda: Waveform(part / np.float32(amplitude), sample_rate_hz),
            continues=start > 0,
        )

    pieces = [piece(start) for start in range(0, len(samples), _PIECE_SAMPLES)]
    emitter = Emitter(lambda rng, band: iter(pieces), snr_db, snr_bandwidth_hz=None, channel=channel)
    duration_s = (len(samples) + 0.25) / sample_rate_hz
    scene = Scene(sample_rate_hz, (0.0,), duration_s, [emitter], receiver, int(rng.integers(1 << 62)))
    return scene.render()[0] * np.float32(amplitude / 10 ** ((receiver.noise_dbfs + snr_db) / 20))
