# SPDX-License-Identifier: GPL-3.0-or-later
import threading

import numpy as np
import pytest
from block_kit import RATE_HZ, SliceFramer, noise, run_framer, tag
from dronewatch.blocks.aligned_block import MAX_QUEUED_ARRAYS
from dronewatch.blocks.base import Supervisor
from dronewatch.blocks.framer_block import FramerBlock
from dronewatch.blocks.messages import from_message
from dronewatch.dsp.records import PROGRESS
from dronewatch.errors import InputError
from dronewatch.stream import CHUNK_SAMPLES
from gnuradio import blocks, gr

EPOCH = 1_800_000_000


def make_block(centers_hz=(0.0,), full_scale=None, **options):
    return FramerBlock(SliceFramer(RATE_HZ, centers_hz, **options), RATE_HZ, centers_hz, full_scale)


def frames_of(records):
    return records[records["flags"] & PROGRESS == 0]


def expected(samples, **options):
    framer = SliceFramer(**options)
    return np.concatenate([framer.push(samples), framer.flush()])


@pytest.mark.parametrize("kind", ["vector", "file", "head", "trickle"])
@pytest.mark.parametrize("count", [1, 30_011])
def test_no_finite_source_loses_its_tail(kind, count, tmp_path):
    samples = noise(count)
    source = blocks.vector_source_c(samples, kind == "head")
    if kind == "file":
        samples.tofile(tmp_path / "clip")
        source = blocks.file_source(8, str(tmp_path / "clip"))
    if kind == "trickle":
        source.set_max_noutput_items(37)
    records, _ = run_framer(make_block(), (source, blocks.head(8, count)) if kind == "head" else source)
    assert records.tobytes() == expected(samples).tobytes()


def test_a_frame_larger_than_the_default_buffer_does_not_freeze_the_graph():
    samples = noise(50_000)
    records, _ = run_framer(make_block(frame_samples=10_240), blocks.vector_source_c(samples))
    assert records.tobytes() == expected(samples, frame_samples=10_240).tobytes()


def test_a_stock_source_gives_large_chunks():
    block = make_block(frame_samples=4096)
    run_framer(block, (blocks.null_source(8), blocks.head(8, 500_000)))
    assert max(block.framer.pushes) > 8 * 8192


def test_an_overflow_moves_time_on_and_a_retune_moves_the_centre():
    tags = [tag(0, "rx_time", (EPOCH, 0.75)), tag(0, "rx_freq", 2.4e9), tag(0, "rx_rate", RATE_HZ)]
    tags += [tag(1024, "rx_time", (EPOCH + 1, 0.25)), tag(1024, "rx_freq", 2.4e9)]
    tags += [tag(1536, "rx_freq", 5.8e9)]
    block = make_block()
    records, health = run_framer(block, blocks.vector_source_c(noise(2048), tags=tags))
    assert frames_of(records)["time_s"] == pytest.approx([0, 512e-6, 0.5, 0.500512], abs=1e-9)
    assert frames_of(records)["center_hz"].tolist() == [2.4e9, 2.4e9, 2.4e9, 5.8e9]
    (report,) = from_message(health[-1])
    assert (report.problems, report.lost) == (("lost_samples",), 500_000 - 1024)


def test_two_bands_realign_after_either_loses_samples():
    ramp = np.arange(1, 40_001).astype(np.complex64)
    sources = []
    for (first, last), largest in [((5_000, 7_000), 1000), ((20_000, 20_003), 333)]:
        tags = [tag(0, "rx_time", (EPOCH, 0.0)), tag(first, "rx_time", (EPOCH, last / RATE_HZ))]
        sources.append(
            (blocks.vector_source_c(np.delete(ramp, slice(first, last)), tags=tags), blocks.copy(8))
        )
        sources[-1][1].set_max_noutput_items(largest)
    block = make_block((1e6, 2e6))
    frames = frames_of(run_framer(block, *sources)[0])
    lower, upper = frames["tensor"].reshape(-1, 2, 512, 2)[..., 0].transpose(1, 0, 2)
    assert np.array_equal(lower, upper)
    assert np.array_equal(lower[lower > 0], np.delete(ramp.real, np.r_[5_000:7_000, 20_000:20_003]))
    assert frames["time_s"] * RATE_HZ == pytest.approx(lower[:, 0] - 1)
    assert (block.aligner.lost, block.aligner.discarded) == (2_003, 2_003)


def test_samples_that_are_not_numbers_are_counted_and_kept_from_the_framer():
    samples = noise(4096)
    samples[[5, 600, 601]] = [np.nan, complex(0, np.inf), 1e30]
    samples[1000:1100] = -1j
    records, health = run_framer(make_block(full_scale=1.0), blocks.vector_source_c(samples))
    samples[[5, 600, 601]] = 0
    assert records.tobytes() == expected(samples).tobytes()
    (report,) = from_message(health[-1])
    assert (report.problems, report.non_finite, report.clipped) == (("clipping", "non_finite"), 3, 100)


def test_a_source_at_another_rate_is_a_fault():
    faults = []
    supervisor = Supervisor(faults.append)
    with supervisor.adopting():
        block = make_block()
    run_framer(block, blocks.vector_source_c(noise(100), tags=[tag(0, "rx_rate", 2 * RATE_HZ)]))
    assert [type(fault) for fault in faults] == [InputError]


def test_an_endless_source_stops_when_the_reader_has_had_enough():
    top, block = gr.top_block(), make_block()
    size, sink = 4 * block.vector_length, blocks.vector_sink_f(block.vector_length)
    top.connect(blocks.null_source(8), block, blocks.head(size, 3), sink)
    top.run()
    assert len(sink.data()) == 3 * block.vector_length
    assert block.aligner.used[0] <= (MAX_QUEUED_ARRAYS + 4) * 2 * CHUNK_SAMPLES


def test_the_stream_goes_on_after_the_flowgraph_is_reconfigured():
    class Signalling(SliceFramer):
        pushed = threading.Event()

        def push(self, *bands):
            self.pushed.set()
            return super().push(*bands)

    top, block = gr.top_block(), FramerBlock(Signalling(), RATE_HZ, [0.0])
    top.connect(blocks.null_source(8), block, blocks.null_sink(4 * block.vector_length))
    top.start()
    assert Signalling.pushed.wait(20)
    top.lock()
    top.unlock()
    Signalling.pushed.clear()
    assert Signalling.pushed.wait(20)
    top.stop()
    top.wait()
