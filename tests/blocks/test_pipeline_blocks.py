# SPDX-License-Identifier: GPL-3.0-or-later
import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pmt
import pytest
from block_kit import FRAME_SAMPLES, RATE_HZ, loudness_model, noise, only, run_framer, stored, with_drone
from dronewatch.blocks.base import Supervisor
from dronewatch.blocks.burst_framer import burst_framer
from dronewatch.blocks.classifier import classifier
from dronewatch.blocks.dft_framer import dft_framer
from dronewatch.blocks.event_block import DONE, MAX_QUEUED_MESSAGES, SYSTEM, EventListener
from dronewatch.blocks.event_log import event_log
from dronewatch.blocks.messages import DETECTIONS, EVENTS, from_message, to_message
from dronewatch.blocks.recording_source import recording_source
from dronewatch.blocks.scene_source import scene_source
from dronewatch.blocks.tracker import tracker
from dronewatch.dsp.burst_framer import BurstFramer
from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection, Progress
from dronewatch.inference.classifier import Classifier
from dronewatch.sim.scenes import named_scene
from gnuradio import blocks, gr


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return loudness_model(tmp_path_factory.mktemp("model"))


def classified(source, model):
    top, framer, sink = gr.top_block(), dft_framer(RATE_HZ, form="iq", normalize=False), classifier(model)
    top.connect(source, framer, sink)
    return top, framer, sink


def events_in(debug):
    return [event for message in stored(debug) for event in from_message(message)]


def played(source, count):
    top, sink = gr.top_block(), blocks.vector_sink_c()
    top.connect(source, blocks.head(8, count), sink)
    top.run()
    return np.array(sink.data(), np.complex64), {
        str(tag.key): pmt.to_python(tag.value) for tag in sink.tags()
    }


@pytest.mark.parametrize("repeat", [False, True])
def test_recording_source_plays_the_file_with_a_radios_tags(repeat, tmp_path):
    samples = noise(3001)
    samples.tofile(tmp_path / "clip.cf32")
    source = recording_source(
        tmp_path / "clip.cf32", sample_rate_hz=RATE_HZ, centers_hz=[2.4e9], repeat=repeat
    )
    output, tags = played(source, 7000)
    assert np.array_equal(output, np.resize(samples, 7000) if repeat else samples)
    assert tags == {"rx_time": (0, 0.0), "rx_rate": RATE_HZ, "rx_freq": 2.4e9}


def test_scene_source_plays_the_scene():
    output, _ = played(scene_source("quiet", RATE_HZ, [915e6], 0.01, seed=3), 20_000)
    scene = named_scene("quiet", sample_rate_hz=RATE_HZ, centers_hz=(915e6,), duration_s=0.01, seed=3)
    assert np.array_equal(output, np.concatenate([chunk.bands[0] for chunk in scene.chunks()]))


def test_burst_framer_emits_the_framers_records_up_to_the_last_sample():
    samples = with_drone(0.05, 0.045, 0.05)
    records, _ = run_framer(burst_framer(RATE_HZ, [915e6], confirm=False), blocks.vector_source_c(samples))
    framer = BurstFramer(RATE_HZ, [915e6], confirm=False)
    assert records.tobytes() == framer.push(samples).tobytes() + framer.flush().tobytes()
    assert np.isclose(records["center_hz"], 915.1e6, atol=30e3, rtol=0).any()


def test_classifier_sends_a_message_for_each_record_in_order(model):
    top, framer, sink = classified(blocks.vector_source_c(with_drone(0.15, 0.1, 0.15)), model)
    single, packed, vectors = blocks.message_debug(), blocks.message_debug(), blocks.vector_sink_f(4608, 1)
    top.connect(framer, vectors)
    top.msg_connect(sink, "detections", single, "store")
    top.msg_connect(sink, "batches", packed, "store")
    top.run()
    records = np.array(vectors.data(), np.float32).view(framer.framer.flush().dtype)
    assert events_in(single) == events_in(packed) == Classifier(model).detect(records)
    assert single.num_messages() == len(records)
    assert len(only(Detection, events_in(single))) == 150_000 // FRAME_SAMPLES


def test_classifier_loses_no_frame_of_a_stream_without_progress_records(model, monkeypatch):
    monkeypatch.setattr("dronewatch.blocks.classifier.PATIENCE_S", 0.01)
    top, sink, debug = gr.top_block(), classifier(model), blocks.message_debug()
    top.connect(blocks.null_source(4 * 4608), blocks.head(4 * 4608, 45), sink)
    top.msg_connect(sink, "detections", debug, "store")
    top.run()
    assert [event.label for event in events_in(debug)] == ["quiet"] * 45


def test_classifier_refuses_frames_of_another_size(model):
    with pytest.raises(InputError, match="reads 4096 values"):
        classifier(model, tensor_size=16384)


@pytest.mark.parametrize("model_rate_hz", [RATE_HZ / 4, RATE_HZ * 4])
def test_classifier_refuses_frames_at_another_rate(model_rate_hz, tmp_path):
    model, faults = loudness_model(tmp_path, sample_rates_hz=(model_rate_hz,) * 2, band_count=1), []
    supervisor = Supervisor(faults.append)
    with supervisor.adopting():
        top, *_ = classified(blocks.vector_source_c(noise(100_000)), model)
    top.run()
    assert isinstance(faults[0], InputError) and "not valid for frames 1 MHz wide" in str(faults[0])


@pytest.mark.parametrize("port", ["detections", "batches"])
def test_open_alerts_end_with_the_stream_and_reach_the_log(port, model, tmp_path):
    top, framer, sink = classified(blocks.vector_source_c(with_drone(0.1, 0.05, 0.1)), model)
    tracking, debug, log = tracker(model), blocks.message_debug(), event_log(tmp_path / "log")
    top.msg_connect(sink, port, tracking, "detections")
    top.msg_connect(tracking, "alerts", debug, "store")
    top.msg_connect(tracking, "alerts", log, "events")
    top.msg_connect(framer, "health", log, "events")  # this publisher ends first
    top.run()
    assert [(alert.state, alert.label) for alert in events_in(debug)] == [("start", "loud"), ("end", "loud")]
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert sorted(line.get("state", line["type"]) for line in lines) == ["end", "health", "start"]


class Listener(EventListener):
    def __init__(self, handle):
        super().__init__("listener", EVENTS)
        self.handle = handle


def test_open_alerts_end_when_the_flowgraph_is_stopped(model, tmp_path):
    top, _, sink = classified(blocks.vector_source_c([0.5] * 4096, True), model)
    alerted = threading.Event()
    tracking, log = tracker(model), event_log(tmp_path / "log")
    top.msg_connect(sink, "batches", tracking, "detections")
    top.msg_connect(tracking, "alerts", log, "events")
    top.msg_connect(tracking, "alerts", Listener(lambda events: alerted.set()), "events")
    top.start()
    assert alerted.wait(30)
    top.stop()
    top.wait()
    assert json.loads((tmp_path / "log").read_text().splitlines()[-1])["state"] == "end"


def test_tracker_counts_bad_messages_and_carries_on(model):
    top, tracking, debug = gr.top_block(), tracker(model), blocks.message_debug()
    top.msg_connect(tracking, "alerts", debug, "store")
    for frame in range(8):
        tracking.post(DETECTIONS, to_message(Detection("loud", 0.9, frame * 1e-3, 1e-3, 0.0, RATE_HZ, 20.0)))
        tracking.post(DETECTIONS, pmt.to_pmt({"type": "burst"} if frame % 2 else frame))
    tracking.post(DETECTIONS, to_message(Progress(0.01, 0.0, RATE_HZ)))
    tracking.post(SYSTEM, DONE)
    top.run()
    assert [alert.state for alert in only(Alert, events_in(debug))] == ["start", "end"]
    assert tracking.bad_messages == 8


def test_a_slow_listener_holds_the_classifier_back_and_loses_nothing(model):
    queued, full = [], threading.Event()

    def handle(events):
        assert full.wait(30)
        queued.append(listener.nmsgs(EVENTS))

    def is_behind():
        if behind := EventListener.is_behind(listener):
            full.set()
        return behind

    top, _, sink = classified(blocks.vector_source_c(noise(100 * FRAME_SAMPLES)), model)
    listener = Listener(handle)
    listener.is_behind = is_behind
    top.msg_connect(sink, "detections", listener, "events")
    top.run()
    assert len(queued) > 100
    assert max(queued) <= MAX_QUEUED_MESSAGES


FLOWGRAPH = """
import gc
from block_kit import RATE_HZ, SliceFramer
from gnuradio import blocks, gr
from dronewatch.blocks.framer_block import FramerBlock

class Top(gr.top_block):
    def __init__(self):
        super().__init__()
        framer = FramerBlock(SliceFramer(), RATE_HZ, [0.0])
        self.connect(blocks.null_source(8), blocks.head(8, 9999), framer, blocks.null_sink(4 * 1536))

top = Top()
gc.collect()
top.run()
print("survived", flush=True)
SliceFramer.push = lambda *_: 1 / 0
Top().run()
print("went on deaf")
"""


def test_blocks_outlive_their_variables_and_a_failed_one_ends_the_process():
    tests = Path(__file__).parent.parent
    result = subprocess.run([sys.executable, "-c", FLOWGRAPH], cwd=tests, capture_output=True, text=True)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (1, "survived")
    assert "ZeroDivisionError" in result.stderr
