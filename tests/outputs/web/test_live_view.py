# SPDX-License-Identifier: GPL-3.0-or-later
import base64

import numpy as np
import pytest
from dronewatch.dsp.waterfall import Waterfall
from dronewatch.events import Finding
from dronewatch.outputs.web import live_view
from dronewatch.outputs.web.live_view import MAX_BURSTS, MAX_TUNINGS, SHOWN_ROWS, WATCH_S, LiveView
from dronewatch.stream import Chunk
from hypothesis import given
from hypothesis import strategies as st
from web_kit import CENTER_HZ, RATE_HZ, burst, tone_in_noise

SAMPLES = tone_in_noise(0.03)
CHUNK = Chunk((SAMPLES,), 0.0, (CENTER_HZ,))


def watched(rate_hz=RATE_HZ):
    view = LiveView(rate_hz, lambda: 0.0)
    view.read(0)
    return view


def levels(row):
    return np.frombuffer(base64.b64decode(row[2]), np.uint8)


@pytest.fixture
def transformed(monkeypatch):
    counts, push = [], Waterfall.push
    monkeypatch.setattr(
        Waterfall, "push", lambda self, chunk: counts.append(len(chunk.bands[0])) or push(self, chunk)
    )
    return counts


@pytest.mark.parametrize("gain", [1e-4, 1.0, 1e4])
def test_a_tone_stands_at_its_frequency_at_any_gain(gain):
    view = watched()
    view.see(Chunk((SAMPLES * np.float32(gain),), 0.0, (CENTER_HZ,)))
    rows = view.read(0)["rows"]
    assert [row[:2] for row in rows] == [[0, CENTER_HZ], [1, CENTER_HZ], [2, CENTER_HZ]]
    for row in map(levels, rows):
        assert row[len(row) * 3 // 4] == 255
        assert np.median(row) < 15


@given(st.lists(st.integers(1, len(SAMPLES) - 1), max_size=40, unique=True))
def test_rows_do_not_depend_on_chunking(cuts):
    whole, pieces, starts = watched(), watched(), [0, *sorted(cuts)]
    whole.see(CHUNK)
    for start, part in zip(starts, np.split(SAMPLES, starts[1:]), strict=True):
        pieces.see(Chunk((part,), start / RATE_HZ, (CENTER_HZ,)))
    assert pieces.read(0) == whole.read(0)


def test_a_row_never_mixes_two_tunings():
    view, silence = watched(), np.zeros(10_000, np.complex64)
    view.see(Chunk((SAMPLES[:10_000], silence), 0.0, (2.42e9, 2.46e9)))
    view.see(Chunk((silence, SAMPLES[:10_000]), 0.005, (5.74e9, 5.78e9), follows_gap=True))
    view.see(Chunk((silence, silence), 1.0, (2.42e9, 2.46e9), follows_gap=True))
    peaks = {row[1]: levels(row).max() > 240 for row in view.read(0)["rows"]}
    assert peaks == {2.42e9: True, 2.46e9: False, 5.74e9: False, 5.78e9: True}


def test_nothing_is_transformed_or_kept_while_nobody_watches(transformed):
    now_s = 0.0
    view = LiveView(RATE_HZ, lambda: now_s)
    view.see(CHUNK)
    view.write([burst()])
    assert (transformed, view.read(0)["cursor"], view.tunings_hz) == ([], 0, [CENTER_HZ])
    view.see(CHUNK)
    assert len(transformed) == 3
    now_s += WATCH_S + 1
    view.see(CHUNK)
    assert (len(transformed), view.read(0)["rows"]) == (3, [])


def test_a_fast_stream_is_only_sampled(transformed):
    watched(80e6).see(Chunk((np.zeros(1_600_000, np.complex64),), 0.0, (CENTER_HZ,)))
    assert 0 < sum(transformed) < 0.025 * 1_600_000


def test_a_reader_gets_each_burst_once_under_its_best_name():
    view = watched()
    proof = Finding("remote_id", 1.0, "a valid checksum")
    view.write([burst(findings=(proof,)), burst("frsky", confidence=0.4), burst(time_s=float("nan"))])
    first = view.read(0)
    assert first["bursts"] == {label: [[0.1, 0.05, CENTER_HZ, 2e5]] for label in ("remote_id", "other")}
    assert not any(view.read(first["cursor"])["bursts"].values())


def test_what_is_kept_is_bounded():
    view = watched()
    view.write([burst("frsky"), *[burst()] * (2 * MAX_BURSTS)])
    for step in range(3 * SHOWN_ROWS):
        view.see(Chunk((SAMPLES[: live_view.LOOK_SAMPLES],), step, (1e9 + step * RATE_HZ,), follows_gap=True))
    kept = view.read(0)
    assert {label: len(boxes) for label, boxes in kept["bursts"].items()} == {"frsky": 1, "wifi": MAX_BURSTS}
    assert (len(kept["rows"]), len(view.tunings_hz)) == (2 * SHOWN_ROWS, MAX_TUNINGS)
