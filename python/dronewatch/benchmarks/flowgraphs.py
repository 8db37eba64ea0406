# SPDX-License-Identifier: GPL-3.0-or-later
"""The flowgraphs that are timed, each on the two files of a recording."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from gnuradio import blocks, fft, gr

from dronewatch.benchmarks.inputs import CENTERS_HZ, RATE_HZ
from dronewatch.benchmarks.timing import Job
from dronewatch.blocks.band_stitcher import band_stitcher
from dronewatch.blocks.base import Supervisor, end_process
from dronewatch.blocks.burst_framer import burst_framer
from dronewatch.blocks.dft_framer import dft_framer
from dronewatch.blocks.framer_block import FramerBlock
from dronewatch.blocks.psd_framer import psd_framer
from dronewatch.blocks.stft_framer import stft_framer
from dronewatch.dsp.burst_framer import BurstFramer
from dronewatch.inference.classifier import Classifier
from dronewatch.monitor import watch
from dronewatch.recordings import open_recordings

_FFT_SIZE = 1024
_BUFFER_BYTES = 2 << 20
FRAMER = partial(burst_framer, confirm=False)
PAPER_BLOCKS: dict[str, Callable[..., gr.hier_block2]] = {
    "DFT framer, spectrum": dft_framer,
    "DFT framer, iq": partial(dft_framer, form="iq"),
    "DFT framer, authors": partial(dft_framer, form="authors"),
    "STFT framer, paper": stft_framer,
    "STFT framer, averaged": partial(stft_framer, form="averaged"),
    "STFT framer, cutting": partial(stft_framer, form="cutting"),
    "PSD framer": psd_framer,
    "band stitcher": band_stitcher,
}


def finder(sample_rate_hz: float, centers_hz: Sequence[float]) -> FramerBlock:
    """The burst framer with neither tensors nor decoders."""
    framer = BurstFramer(sample_rate_hz, centers_hz, confirm=False, tensors=False)
    return FramerBlock(framer, sample_rate_hz, centers_hz)


def yardstick(paths: Sequence[Path]) -> Job:
    """GNU Radio's own C++ blocks, computing only a spectrogram."""
    top = gr.top_block()
    for path in paths:
        stages = [
            blocks.file_source(gr.sizeof_gr_complex * _FFT_SIZE, str(path)),
            fft.fft_vcc(_FFT_SIZE, True, fft.window.hann(_FFT_SIZE)),
            blocks.complex_to_mag_squared(_FFT_SIZE),
        ]
        for stage in stages:
            stage.set_min_output_buffer(0, _BUFFER_BYTES // stage.output_signature().sizeof_stream_item(0))
        top.connect(
            *stages, blocks.integrate_ff(16, _FFT_SIZE), blocks.null_sink(gr.sizeof_float * _FFT_SIZE)
        )
    return top.run


def one_block(make_block: Callable[..., gr.hier_block2], paths: Sequence[Path]) -> Job:
    """A block between stock file sources, with their default buffers, and a null sink."""
    top, supervisor = gr.top_block(), Supervisor(end_process)
    with supervisor.adopting():
        block = make_block(RATE_HZ, CENTERS_HZ)
    for port, path in enumerate(paths):
        top.connect(blocks.file_source(gr.sizeof_gr_complex, str(path)), (block, port))
    top.connect(block, blocks.null_sink(block.output_signature().sizeof_stream_item(0)))

    def run() -> None:
        top.run()
        block.release()
        supervisor.release()

    return run


def monitor(model: Classifier, paths: Sequence[Path]) -> Job:
    recording = open_recordings([*map(str, paths)], sample_rate_hz=RATE_HZ, centers_hz=CENTERS_HZ)
    return partial(deque, watch(recording, model=model), 0)
