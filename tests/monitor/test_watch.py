# SPDX-License-Identifier: GPL-3.0-or-later
import gc
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from block_kit import FRAME_SAMPLES, RATE_HZ, loudness_model, noise, only, with_drone
from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection
from dronewatch.inference.classifier import Classifier
from dronewatch.monitor import watch
from dronewatch.recordings.recording import Capture, Recording
from dronewatch.reports import Health, Summary
from dronewatch.sim.scenes import named_scene
from dronewatch.tracking.frames import AGREEING
from dronewatch.tracking.tracker import Tracker
from gnuradio import gr

VOTE_S = AGREEING * FRAME_SAMPLES / RATE_HZ


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Classifier(loudness_model(tmp_path_factory.mktemp("model")))


def recording(samples, step=1 << 18, **options):
    def read(_):
        return ((samples[first : first + step],) for first in range(0, len(samples), step))

    return Recording("test", read, len(samples), RATE_HZ, **options)


def test_an_array_gives_alerts_and_a_summary(model):
    *events, summary = watch(with_drone(1.5, 0.1, 0.2), RATE_HZ, 2.44e9, model=model)
    start, end = only(Alert, events)
    assert (start.state, start.label, start.center_hz, end.state) == ("start", "loud", 2.44e9, "end")
    assert 0.1 < start.time_s < 0.1 + VOTE_S and end.time_s < 1.3
    assert (summary.samples, summary.dropped, summary.alerts, summary.complete) == (1_500_000, 0, 1, True)
    assert summary.bursts == len(only(Detection, events)) == 1_500_000 // FRAME_SAMPLES


def test_every_run_gives_the_same_events_in_the_same_order(model):
    samples = with_drone(2.0, 0.3, 0.5)
    samples[[150_000, 1_950_000]] = np.nan
    runs = [list(watch(recording(samples, step), model=model)) for step in (1 << 18, 9_973, 2_000_000)]
    assert len(only(Health, runs[0])) == 4
    assert runs[0] == runs[1] == runs[2]


def test_health_is_reported_on_each_change(model):
    samples = noise(4_000_000)
    samples[200_000:400_000] = 0.25  # stuck, as an 8-bit radio's silence is
    samples[2_000_000:2_001_000] = 1
    events = list(watch(recording(samples, full_scale=1.0), model=model))
    changes = [(round(health.time_s, 3), *health.problems) for health in only(Health, events)]
    assert [change[1:] for change in changes] == [(), ("no_signal",), (), ("clipping",), ()]
    assert [change[0] for change in changes] == pytest.approx([0.1, 0.3, 1.45, 2.1, 3.15], abs=0.06)
    assert events[-1].clipped == 1000


def test_a_gap_in_a_recording_keeps_its_length(model):
    captures = [Capture(0, 0, (2.4e9,)), Capture(1 << 18, 3_000_000, (2.4e9,))]
    events = list(watch(recording(with_drone(0.4, 0.3, 0.4), captures=captures), model=model))
    assert only(Alert, events)[0].time_s == pytest.approx(3.0 + 0.3 - 2**18 / RATE_HZ, abs=VOTE_S)
    assert (events[-1].samples, events[-1].lost, events[-1].dropped) == (400_000, 3_000_000 - 2**18, 0)


@pytest.mark.parametrize(("band_count", "center_hz"), [(None, 2.4005e9), (2, 2.4005e9), (1, 2.401e9)])
def test_a_frame_model_runs_on_two_bands(band_count, center_hz, tmp_path):
    bands = np.stack([noise(100_000), with_drone(0.1, 0.02, 0.08)])
    events = list(
        watch(bands, RATE_HZ, [2.4e9, 2.401e9], model=loudness_model(tmp_path, band_count=band_count))
    )
    assert [(each.state, each.center_hz) for each in only(Alert, events)] == [
        ("start", center_hz),
        ("end", center_hz),
    ]
    assert events[-1].samples == 200_000


def test_a_faster_stream_is_resampled_and_counted_at_its_own_rate(model, caplog):
    events = list(watch(with_drone(0.2, 0.1, 0.2, 2.5e6), 2.5e6, model=model))
    assert 0.1 < only(Alert, events)[0].time_s < 0.1 + VOTE_S
    assert (events[-1].samples, events[-1].bursts) == (500_000, 200_000 // FRAME_SAMPLES)
    assert "only the middle 1 MHz" in caplog.text


@pytest.mark.parametrize(
    ("samples", "rate_hz", "card", "message"),
    [
        (noise(9), 0.5e6, {}, "valid at 1 MS/s"),
        (noise(9), RATE_HZ, {"band_count": 2}, "two bands"),
        (noise(9), RATE_HZ, {"framer": "psd", "framer_parameters": {}}, "does not fit"),
        (noise(9), None, {}, "sample rate"),
        (np.ones(9), RATE_HZ, {}, "real-valued"),
        (noise(9).reshape(3, 3), RATE_HZ, {}, "shape"),
    ],
)
def test_what_does_not_fit_is_refused(samples, rate_hz, card, message, tmp_path):
    with pytest.raises(InputError, match=message):
        watch(samples, rate_hz, model=loudness_model(tmp_path, **card))


def test_a_fault_in_a_stream_block_reaches_the_caller_after_the_alerts_end(model):
    def read(_):
        yield (with_drone(0.1, 0.0, 0.1),)
        raise InputError("the file shrank")

    events = []
    with pytest.raises(InputError, match="shrank"):
        for event in watch(Recording("test", read, None, RATE_HZ), model=model):
            events.append(event)
    assert [alert.state for alert in only(Alert, events)] == ["start", "end"]
    assert not only(Summary, events)


def endless():
    return Recording("test", lambda count: iter(lambda: (noise(count),), None), None, RATE_HZ)


@pytest.mark.parametrize(("owner", "method"), [(Classifier, "detect"), (Tracker, "add")])
def test_a_fault_ends_an_endless_run(owner, method, model, monkeypatch):
    monkeypatch.setattr(owner, method, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        list(watch(endless(), model=model))


def test_a_run_that_is_left_early_stops_and_frees_its_buffers(model):
    gc.collect()
    before, events = gr.gr_python.buffer_ncurrently_allocated(), watch(endless(), model=model)
    next(events)
    assert gr.gr_python.buffer_ncurrently_allocated() > before
    events.close()
    assert gr.gr_python.buffer_ncurrently_allocated() <= before


def test_the_default_model_gives_the_same_bits_however_the_samples_come():
    samples = np.concatenate([chunk.bands[0] for chunk in named_scene("demo", duration_s=0.3).chunks()])
    model, runs = Classifier(), []
    for step in (1 << 18, 50_021):
        stream = replace(recording(samples, step, captures=[Capture(0, 0, (2.44e9,))]), sample_rate_hz=40e6)
        runs.append(list(watch(stream, model=model)))
    assert len(only(Detection, runs[0])) > 32
    assert only(Health, runs[0])[-1].noise_floor_db is not None
    assert runs[0] == runs[1]


@pytest.mark.parametrize(("events_taken", "calls"), [(1, ["stop", "wait"]), (None, ["wait"])])
def test_the_flowgraph_is_never_stopped_while_it_is_waited_for(events_taken, calls, model, monkeypatch):
    made = []
    for name in ("stop", "wait"):
        original = getattr(gr.top_block, name)
        monkeypatch.setattr(
            gr.top_block, name, lambda top, name=name, call=original: (made.append(name), call(top))
        )
    events = watch(noise(2_000_000), RATE_HZ, model=model)
    list(islice(events, events_taken))
    events.close()
    assert made == calls
