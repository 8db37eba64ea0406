# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs samples and scenes through the burst framer, for the findings of its checks."""

from functools import partial

import numpy as np
import scipy.fft
from dronewatch.dsp.burst_framer import BurstFramer
from dronewatch.dsp.records import unpack_findings
from dronewatch.recordings import open_recording
from dronewatch.sim.catalogue import TRANSMITTERS
from dronewatch.sim.scene import Emitter, Scene

CENTER_HZ = 2437e6


def timed_findings(chunks, rate_hz, center_hz=0.0):
    framer = BurstFramer(rate_hz, [center_hz])
    parts = [*map(framer.push, chunks), framer.flush()]
    return [
        (float(record["time_s"]), finding)
        for records in parts
        for record in records
        for finding in unpack_findings(record["findings"])
    ]


def findings(samples, rate_hz):
    return [finding for _, finding in timed_findings([samples], rate_hz)]


def emitter(name, snr_db, start_s=0.0, **keywords):
    """`snr_db` is in the signal's own band."""
    return Emitter(partial(TRANSMITTERS[name], **keywords), snr_db, start_s, snr_bandwidth_hz=None)


def timed_scene_findings(emitters, duration_s, seed=0, rate_hz=20e6):
    scene = Scene(rate_hz, (CENTER_HZ,), duration_s, emitters, seed=seed)
    return timed_findings((chunk.bands[0] for chunk in scene.chunks()), rate_hz, CENTER_HZ)


def scene_findings(emitters, duration_s, seed=0, rate_hz=20e6):
    return [finding for _, finding in timed_scene_findings(emitters, duration_s, seed, rate_hz)]


def read_samples(path, rate_hz=None):
    return np.concatenate([chunk.bands[0] for chunk in open_recording(path, sample_rate_hz=rate_hz).chunks()])


def with_noise(samples, power, seed=0):
    noise = np.random.default_rng(seed).standard_normal(2 * len(samples), np.float32).view(np.complex64)
    return (samples + noise * np.sqrt(power / 2)).astype(np.complex64)


def shifted(samples, turns_per_sample):
    return (samples * np.exp(2j * np.pi * turns_per_sample * np.arange(len(samples)))).astype(np.complex64)


def resampled(samples, ratio):
    count = round(len(samples) * ratio)
    half = min(count, len(samples)) // 2
    spectrum, result = scipy.fft.fft(samples, norm="forward"), np.zeros(count, np.complex64)
    result[:half], result[-half:] = spectrum[:half], spectrum[-half:]
    return scipy.fft.ifft(result, norm="forward")
