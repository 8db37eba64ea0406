# SPDX-License-Identifier: GPL-3.0-or-later
"""A small framer, a tiny model and flowgraph helpers for the tests of the blocks and the monitor."""

import numpy as np
import onnx.parser
import pmt
from dronewatch.dsp.records import progress_record, record_dtype
from dronewatch.inference.card import CARD_KEY, ModelCard
from gnuradio import blocks, gr

RATE_HZ = 1e6
FRAME_SAMPLES = 2048


class SliceFramer:
    """Cuts the bands into frames, and pads the last, so that every sample shows in the output."""

    def __init__(self, sample_rate_hz=RATE_HZ, centers_hz=(0.0,), frame_samples=512):
        self.tensor_size = 2 * frame_samples * len(centers_hz)
        self.rate_hz, self.frame_samples = sample_rate_hz, frame_samples
        self.pushes = []
        self._begin(0.0, centers_hz)

    def _begin(self, time_s, centers_hz):
        self.start_s, self.centers_hz, self.done = time_s, centers_hz, 0
        self.held = np.zeros((len(centers_hz), 0), np.complex64)

    def push(self, *bands):
        self.pushes.append(len(bands[0]))
        self.held = np.hstack([self.held, np.stack(bands)])
        count = self.held.shape[1] // self.frame_samples
        frames, self.held = np.hsplit(self.held, [count * self.frame_samples])
        frames = frames.reshape(len(bands), count, self.frame_samples).transpose(1, 0, 2).copy()
        records = np.zeros(count, record_dtype(self.tensor_size))
        records["tensor"] = frames.view(np.float32).reshape(count, self.tensor_size)
        records["time_s"] = self.start_s + (self.done + np.arange(count) * self.frame_samples) / self.rate_hz
        records["duration_s"] = self.frame_samples / self.rate_hz
        records["center_hz"], records["bandwidth_hz"] = self.centers_hz[-1], self.rate_hz
        self.done += count * self.frame_samples
        return records

    def flush(self):
        padding = np.zeros((len(self.held), -self.held.shape[1] % self.frame_samples), np.complex64)
        records = self.push(*padding)
        end_s = self.start_s + self.done / self.rate_hz
        return np.concatenate([records, progress_record(self.tensor_size, end_s, 0.0, self.rate_hz)])

    def restart(self, time_s, centers_hz):
        records = self.flush()
        self._begin(time_s, centers_hz)
        return records


def noise(count, seed=0, scale=0.01):
    return (np.random.default_rng(seed).standard_normal(2 * count, np.float32) * scale).view(np.complex64)


def tag(offset, key, value):
    if key == "rx_time":
        value = pmt.make_tuple(pmt.from_uint64(value[0]), pmt.from_double(value[1]))
    else:
        value = pmt.from_double(value)
    return gr.tag_utils.python_to_tag((offset, pmt.intern(key), value, pmt.PMT_F))


def run_framer(block, *chains):
    """Run chains of blocks into a FramerBlock's inputs. Returns its records and its health messages."""
    top, sink, health = gr.top_block(), blocks.vector_sink_f(block.vector_length, 1), blocks.message_debug()
    for port, chain in enumerate(chains):
        top.connect(*(chain if isinstance(chain, tuple) else (chain,)), (block, port))
    top.connect(block, sink)
    top.msg_connect(block, "health", health, "store")
    top.run()
    return np.array(sink.data(), np.float32).view(record_dtype(block.framer.tensor_size)), stored(health)


def stored(debug):
    return [debug.get_message(index) for index in range(debug.num_messages())]


_LOUDNESS_GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
loudness (float[N, 4096] x) => (float[N, 2] probabilities) <float[2] w = {0, 1000}, float[2] b = {3, 0}> {
    squares = Mul(x, x)
    power = ReduceMean<axes = [1]>(squares)
    scaled = Mul(power, w)
    logits = Add(scaled, b)
    probabilities = Softmax(logits)
}
"""


def loudness_model(folder, **changes):
    """A frame model at RATE_HZ that calls any loud frame a drone."""
    fields = {
        "architecture": "loudness",
        "labels": ("quiet", "loud"),
        "drone_labels": ("loud",),
        "framer": "dft",
        "framer_parameters": {"form": "iq", "normalize": False},
        "sample_rates_hz": (RATE_HZ, RATE_HZ),
        "trained_on": "nothing",
    }
    model = onnx.parser.parse_model(_LOUDNESS_GRAPH)
    onnx.helper.set_model_props(model, {CARD_KEY: ModelCard(**fields | changes).to_json()})
    onnx.save(model, folder / "loudness.onnx")
    return folder / "loudness.onnx"


def with_drone(duration_s, start_s, end_s, rate_hz=RATE_HZ):
    """Noise, with a tone at +100 kHz that the loudness model alerts on."""
    samples = noise(round(duration_s * rate_hz))
    index = np.arange(round(start_s * rate_hz), round(end_s * rate_hz))
    samples[index] += 0.3 * np.exp(2j * np.pi * 100e3 / rate_hz * index)
    return samples


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]
