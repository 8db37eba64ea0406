# SPDX-License-Identifier: GPL-3.0-or-later
"""The monitor on stand-in radios, each in a real driver's process, and on other live streams."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest
import radio_kit
from block_kit import RATE_HZ, loudness_model, noise, only
from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection, Progress
from dronewatch.inference.classifier import Classifier
from dronewatch.monitor import heartbeat, live
from dronewatch.monitor.flowgraph import Monitor
from dronewatch.monitor.sources import open_source, stream_source
from dronewatch.monitor.warm_up import warm_up
from dronewatch.radios import ring, stream
from dronewatch.radios.bands import parse_bands
from dronewatch.radios.reception import SETTLE_S
from dronewatch.recordings.recording import Recording
from dronewatch.reports import Health

CENTER_HZ = 2440e6


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Classifier(loudness_model(tmp_path_factory.mktemp("model")))


@pytest.fixture
def radio(monkeypatch, tmp_path):
    monkeypatch.setattr(stream, "RETRY_S", (0.01, 30.0))
    monkeypatch.setattr(heartbeat, "HEARTBEAT_S", 0.1)

    def source(kind, *openings, centers_hz=(CENTER_HZ,), **options):
        device_args = radio_kit.plug_in(monkeypatch, tmp_path, *openings)
        return open_source([f"{kind}:{device_args}"], RATE_HZ, centers_hz, **options)

    return source


def run_until(monitor, is_enough):
    events = []
    for batch in monitor.run():
        events += batch
        if is_enough(events):
            monitor.interrupt()
    return events


def driver_is_gone(folder):
    with pytest.raises(ProcessLookupError):
        os.kill(int((folder / "pid").read_text()), 0)
    return True


def test_a_usrp_is_followed_through_overflow_stall_unplugging_and_a_crash(radio, model, tmp_path):
    source = radio(
        "uhd",
        {"tone_hz": CENTER_HZ, "overflows": [[150_000, 33_333]], "samples": 300_000, "then": "stall"},
        {"absent": True},
        {"samples": 100_000, "then": "crash"},
        {"tone_hz": CENTER_HZ},
        centers_hz=(CENTER_HZ, CENTER_HZ + RATE_HZ),
    )
    *events, summary = run_until(Monitor(source, model), lambda events: len(only(Alert, events)) >= 3)
    reports = only(Health, events)
    states = [next(group) for _, group in itertools.groupby(reports, lambda each: each.detail)]
    _, stalled, absent, back, crashed, again = states
    assert (stalled.problems, stalled.overflows, stalled.lost) == (("stalled",), 1, 2 * 33_333)
    assert (stalled.time_coverage, stalled.centers_hz) == (0, ())
    assert any("lost_samples" in each.problems for each in reports if each.time_s < stalled.time_s)
    assert absent.problems == crashed.problems == ("unplugged",)
    assert "No devices found" in absent.detail and "driver ended" in crashed.detail
    assert (back.reopened, again.reopened, again.centers_hz) == (1, 2, source.centers_hz)
    assert len(reports) > 10  # the heartbeat goes on in the silence

    for kind in (Health, Progress, Alert):
        times_s = [event.time_s for event in only(kind, events)]
        assert times_s == sorted(times_s)
    first, ended, second, _ = only(Alert, events)
    assert first.time_s < 0.1 and ended.time_s < back.time_s and second.time_s > crashed.time_s
    starts_s = [each.time_s + SETTLE_S for each in only(Detection, events)]
    assert min(start_s for start_s in starts_s if start_s > 0.15) == pytest.approx(0.183333)
    assert stalled.time_s > 0.333333 - SETTLE_S + stream.STALL_S
    assert summary.dropped > summary.lost > 2 * stream.STALL_S * RATE_HZ
    assert driver_is_gone(tmp_path)


def test_a_scanning_hackrf_hears_a_tone_only_where_it_is_and_lingers_there(radio, model):
    source = radio("soapy", {"tone_hz": 2401.4e6}, centers_hz=(), bands=parse_bands("2400M-2402.7M"))

    def visits(events):
        return [list(group) for _, group in itertools.groupby(only(Detection, events), lambda e: e.center_hz)]

    events = run_until(Monitor(source, model), lambda events: len(visits(events)) > 3)
    low, middle, high, *_ = visits(events)
    assert [{frame.label for frame in visit} for visit in (low, middle, high)] == [
        {"quiet"},
        {"loud"},
        {"quiet"},
    ]
    assert len(middle) > 2 * len(high)
    health = only(Health, events)[-1]
    assert source.scanned_bands and health.band_coverage == pytest.approx(1 / 2.7, abs=0.02)
    assert 0 < health.time_coverage < 0.98 and events[-1].dropped >= 3 * 20_000


def test_overload_is_shed_and_counted(radio, model, monkeypatch):
    monkeypatch.setattr(ring, "QUEUE_S", 0.1)
    relieved, examined = threading.Event(), []

    def slow_stage(chunk):
        relieved.wait()
        examined.append(chunk)

    def has_recovered(events):
        if any("overload" in health.problems for health in only(Health, events)):
            relieved.set()
        return any(chunk.follows_gap for chunk in examined)

    *events, summary = run_until(Monitor(radio("uhd", {}), model, [slow_stage]), has_recovered)
    assert 0 < only(Health, events)[-1].shed <= summary.shed < summary.dropped
    assert summary.samples - summary.dropped == sum(len(chunk.bands[0]) for chunk in examined)
    assert (summary.lost, summary.alerts) == (0, 0)


def test_a_radio_that_is_not_there_at_the_start_is_bad_input(radio, model):
    with pytest.raises(InputError, match="No devices found"):
        list(Monitor(radio("uhd", {"absent": True}), model).run())


def test_a_signal_ends_the_run_in_order_though_the_driver_hangs(monkeypatch, tmp_path):
    opening = {"tone_hz": CENTER_HZ, "samples": 200_000, "then": "hang"}
    program = (
        "import dronewatch.monitor, radio_kit; radio_kit.settings.open_uhd = radio_kit.open_usrp; "
        "from dronewatch.cli.main import main; main()"
    )
    name = f"uhd:{radio_kit.plug_in(monkeypatch, tmp_path, opening)}"
    options = ["--rate", "1M", "--center", "2440M", "--json", "--model", loudness_model(tmp_path)]
    with subprocess.Popen(
        [sys.executable, "-c", program, "monitor", name, *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": str(Path(radio_kit.__file__).parent)},
    ) as process:
        next(line for line in process.stdout if b'"start"' in line)
        next(line for line in process.stderr if b"hanging" in line)
        process.send_signal(signal.SIGTERM)
        *events, summary = map(json.loads, process.stdout)
    assert [event["state"] for event in events if "state" in event][-1] == "end"
    assert (process.returncode, summary["type"]) == (0, "summary")  # at its deadline it would exit with 1
    assert driver_is_gone(tmp_path)


def test_a_silent_pipe_is_reported(model, monkeypatch):
    monkeypatch.setattr(live, "PIPE_STALL_S", 0.1)
    noticed = threading.Event()

    def read(_):
        yield (noise(200_000),)
        noticed.wait()
        yield (noise(200_000),)

    pipe, problems = live.ClockedStream(Recording("pipe", read, None, RATE_HZ), paced=False), []
    for events in Monitor(replace(stream_source(pipe), live=pipe), model).run():
        problems += [health.problems for health in only(Health, events)]
        if ("stalled",) in problems:
            noticed.set()
    assert problems[-1] == () and events[-1].samples == 400_000


def test_a_pipe_that_flows_gives_the_events_of_its_file(model, monkeypatch):
    monkeypatch.setattr(heartbeat, "HEARTBEAT_S", 1e6)
    samples = noise(1_500_000)
    samples[200_000:300_000] = 0
    file = Recording("clip", lambda _: iter([(samples,)]), None, RATE_HZ)
    pipe = live.ClockedStream(file, paced=False)
    runs = [
        [
            (each.time_s, each.problems)
            for events in Monitor(source, model).run()
            for each in only(Health, events)
        ]
        for source in (stream_source(file), replace(stream_source(pipe), live=pipe))
    ]
    assert runs[0] == runs[1] and len(runs[0]) == 3


def test_a_run_that_ends_deaf_counts_the_silence(radio, model):
    source = radio("uhd", {"samples": 100_000, "then": "crash"}, {"absent": True})
    monitor = Monitor(source, model)
    *events, summary = run_until(
        monitor, lambda events: any("No dev" in h.detail for h in only(Health, events))
    )
    assert summary.lost >= (only(Health, events)[-1].time_s - 0.1) * RATE_HZ > 0


def test_a_paced_scene_keeps_time_and_may_be_endless(model, monkeypatch):
    monkeypatch.setattr(heartbeat, "HEARTBEAT_S", 0.05)
    assert not open_source(["scene:quiet"], RATE_HZ).is_live
    source = open_source(["scene:quiet"], RATE_HZ, paced=True, endless=True)
    start_s = live.time.monotonic()
    events = run_until(Monitor(source, model), lambda events: len(only(Health, events)) > 3)
    assert source.is_live and source.duration_s is None
    assert 0 < events[-1].duration_s <= live.time.monotonic() - start_s
    assert only(Health, events)[-1].centers_hz == (CENTER_HZ,)


def test_a_radios_options_are_refused_elsewhere():
    with pytest.raises(InputError, match="--gain sets up a radio"):
        open_source(["scene:quiet"], gain_db=0)


def test_the_warm_up_compiles_the_decoders_and_the_tracker():
    from dronewatch.links.droneid.turbo import _extrinsic
    from dronewatch.links.wifi.dsss_receiver import _rake
    from dronewatch.links.wifi.viterbi import viterbi
    from dronewatch.tracking.grid_fit import fit_grid

    warm_up(Classifier(), 2e6, [915e6])
    assert all(kernel.signatures for kernel in (_extrinsic, _rake, viterbi, fit_grid))


def test_a_slow_pipe_is_not_held_back_for_a_large_chunk():
    asked = []
    pipe = Recording("pipe", lambda count: iter(asked.append(count) or ()), None, 2e6)
    assert list(live.ClockedStream(pipe, paced=False).chunks()) == []
    assert asked == [100_000]
