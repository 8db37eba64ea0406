# SPDX-License-Identifier: GPL-3.0-or-later
"""The whole monitor, with default settings, on real captures and on changed copies of them."""

import csv
import json
import subprocess
import sys
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from dronewatch.evaluation.outcome import Outcome
from dronewatch.inference.classifier import Classifier
from dronewatch.monitor import watch
from dronewatch.recordings import open_recording
from scipy.ndimage import uniform_filter1d
from scipy.signal import resample_poly

WIDTHS_HZ = {
    "wifi": 16.6e6,
    "lte": 18e6,
    "zigbee": 2e6,
    "bluetooth": 1e6,
    "analog_video": 6e6,
    "dji_droneid": 9e6,
}
STEP_S = 20e-6


@pytest.fixture(scope="module")
def model():
    return Classifier()


@pytest.fixture(scope="module")
def captures(recordings):
    """Samples, rate and labels of every capture whose content is known."""
    with (recordings / "manifest.csv").open(newline="") as file:
        rows = [
            row
            for row in csv.DictReader(file)
            if row["file"].startswith(("drones/", "background/")) or row["content"] == "background"
        ]
    result = {}
    for row in rows:
        recording = open_recording(recordings / row["file"], sample_rate_hz=float(row["sample_rate_hz"]))
        samples = np.concatenate([chunk.bands[0].copy() for chunk in recording.chunks()])
        result[row["file"]] = (
            samples,
            recording.sample_rate_hz,
            [label for label in row["content"].split() if label in WIDTHS_HZ],
        )
    return result


def on_air(samples, rate_hz):
    """For each step of time, whether the capture's main signal is on."""
    power = uniform_filter1d(np.abs(samples - samples.mean()).astype(float) ** 2, round(STEP_S * rate_hz))[
        :: round(STEP_S * rate_hz)
    ]
    return power > 0.25 * np.percentile(power, 90)


def resampled(samples, rate_hz, new_rate_hz):
    ratio = Fraction(new_rate_hz / rate_hz).limit_denominator(200)
    result = resample_poly(samples, ratio.numerator, ratio.denominator, window=("kaiser", 8))
    return result.astype(np.complex64), rate_hz * float(ratio)


def shifted(samples, rate_hz, shift_hz):
    return (samples * np.exp(2j * np.pi * shift_hz / rate_hz * np.arange(len(samples)))).astype(
        np.complex64
    ), rate_hz


def buried(samples, rate_hz, width_hz, snr_db):
    is_on = np.repeat(on_air(samples, rate_hz), round(STEP_S * rate_hz))[: len(samples)]
    power = np.mean(np.abs(samples[is_on]) ** 2) / 10 ** (snr_db / 10) * rate_hz / width_hz
    noise = np.random.default_rng(0).standard_normal(2 * len(samples), np.float32).view(np.complex64)
    return samples + noise * np.float32(np.sqrt(power / 2)), rate_hz


def slowest(samples, rate_hz, width_hz):
    if rate_hz > 40e6:  # the DroneID bursts lie 2 MHz above the centre
        samples, _ = shifted(samples, rate_hz, -2e6)
    return resampled(samples, rate_hz, max(10e6, 1.1 * width_hz))


CHANGES = {
    "unchanged": lambda samples, rate_hz, width_hz: (samples, rate_hz),
    "scaled down": lambda samples, rate_hz, width_hz: (samples * np.float32(1e-4), rate_hz),
    "scaled up": lambda samples, rate_hz, width_hz: (samples * np.float32(1e4), rate_hz),
    "shifted": lambda samples, rate_hz, width_hz: shifted(samples, rate_hz, -0.3 * (rate_hz - width_hz)),
    "slowest rate": slowest,
    "28 MS/s": lambda samples, rate_hz, width_hz: resampled(samples, rate_hz, 28e6),
    "61.44 MS/s, shifted": lambda samples, rate_hz, width_hz: shifted(
        *resampled(samples, rate_hz, 61.44e6), 13e6
    ),
    "100 MS/s": lambda samples, rate_hz, width_hz: resampled(samples, rate_hz, 100e6),
    "5 dB": lambda samples, rate_hz, width_hz: buried(samples, rate_hz, width_hz, 5),
    "5 dB at 40 MS/s": lambda samples, rate_hz, width_hz: buried(
        *resampled(samples, rate_hz, 40e6), width_hz, 5
    ),
    "3 ms clip": lambda samples, rate_hz, width_hz: (samples[: round(3.3e-3 * rate_hz)], rate_hz),
}


def heard(model, capture, change):
    samples, rate_hz, labels = capture
    changed, new_rate_hz = CHANGES[change](
        samples, rate_hz, max((WIDTHS_HZ[label] for label in labels), default=1e6)
    )
    return Outcome.of(watch(changed, new_rate_hz, model=model)), on_air(
        samples[: round(len(changed) / new_rate_hz * rate_hz)], rate_hz
    )


def labels_in_time(detections, steps):
    """For each step of time, the network's label for the most powerful burst then on."""
    labels = np.full(steps, "", object)
    for burst in sorted(detections, key=lambda each: each.bandwidth_hz * 10 ** (each.snr_db / 10)):
        label = max(burst.probabilities, key=burst.probabilities.get) if burst.findings else burst.label
        labels[int(burst.time_s / STEP_S) : int((burst.time_s + burst.duration_s) / STEP_S) + 1] = label
    return labels


@pytest.mark.parametrize("change", CHANGES)
def test_drones_alert_under_their_own_name(model, captures, change):
    for name, capture in captures.items():
        if name.startswith("drones/"):
            assert heard(model, capture, change)[0].labels == capture[2], name


@pytest.mark.parametrize("change", CHANGES)
def test_background_is_named_and_never_alerts(model, captures, change):
    right, airtime = Counter(), Counter()
    for name, capture in captures.items():
        if not name.startswith("drones/"):
            outcome, is_on = heard(model, capture, change)
            assert not outcome.starts, name
            if labels := capture[2]:
                right[labels[0]] += np.isin(
                    labels_in_time(outcome.detections, len(is_on))[is_on], labels
                ).sum()
                airtime[labels[0]] += is_on.sum()
    shares = {label: round(right[label] / airtime[label], 3) for label in airtime}
    print(change, shares)
    assert len(shares) == 4 and min(shares.values()) >= 0.9, shares


@pytest.mark.parametrize("change", ["unchanged", "61.44 MS/s, shifted", "5 dB", "5 dB at 40 MS/s"])
def test_lte_is_not_dji_video_even_in_dji_s_band(model, captures, change):
    for name, (samples, rate_hz, labels) in captures.items():
        if labels == ["lte"]:
            changed, new_rate_hz = CHANGES[change](np.tile(samples, 3), rate_hz, WIDTHS_HZ["lte"])
            assert not Outcome.of(watch(changed, new_rate_hz, 2440e6, model=model)).starts, name


def monitor(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "dronewatch", "monitor", *map(str, arguments), "--json"],
        capture_output=True,
        text=True,
        check=True,
    )
    return [line for line in map(json.loads, done.stdout.splitlines()) if line["type"] == "alert"]


def test_the_command_names_the_mavic_and_its_pilot(recordings):
    last = monitor(recordings / "drones/dji_mavic_air_2.cf32", "--rate", "50M")[-1]
    identity = last["identity"]
    assert (last["label"], identity["serial"], identity["model"]) == (
        "dji_droneid",
        "1WNBH3900201N1",
        "Mavic Air 2",
    )
    assert [
        identity[key] for key in ("latitude", "longitude", "pilot_latitude", "pilot_longitude")
    ] == pytest.approx([51.44633, 7.26722, 51.44621, 7.26710], abs=1e-5)


def test_the_command_names_the_bebop_and_not_the_access_point(recordings):
    excerpts = recordings / "dronerf/excerpts"
    alerts = monitor(excerpts / "Bepop drone/10000L_0.csv")
    assert {(alert["label"], alert["identity"]["vendor"]) for alert in alerts} == {("wifi_drone", "Parrot")}
    assert not monitor(excerpts / "Phantom drone/11000H_0.csv")
