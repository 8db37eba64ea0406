# SPDX-License-Identifier: GPL-3.0-or-later
"""Events, samples and a served page, for the tests of the web output."""

from contextlib import closing
from dataclasses import replace

import numpy as np
from dronewatch.events import Alert, Detection, Progress
from dronewatch.outputs.web import WebOutput

RATE_HZ = 2e6
CENTER_HZ = 2440e6
TOKEN = "correct+horse/battery&staple="


def serving(address="127.0.0.1:0", token=None):
    return closing(WebOutput(address, token, sensor_id="roof", source_name="test", sample_rate_hz=RATE_HZ))


def alert(state="start", **changes):
    usual = Alert(state, 1, "dji_droneid", "high", 0.99, 0.5, CENTER_HZ, 1e5, 20.0, "a valid checksum")
    return replace(usual, **changes)


def burst(label="wifi", **changes):
    return replace(Detection(label, 0.9, 0.1, 0.05, CENTER_HZ, 2e5, 15.0), **changes)


def progress(time_s):
    return Progress(time_s, CENTER_HZ, RATE_HZ)


def tone_in_noise(duration_s, offset_hz=RATE_HZ / 4):
    count = round(duration_s * RATE_HZ)
    noise = np.random.default_rng(1).standard_normal(2 * count, np.float32).view(np.complex64)
    return noise + (20 * np.exp(2j * np.pi * offset_hz / RATE_HZ * np.arange(count))).astype(np.complex64)
