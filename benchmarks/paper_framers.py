# SPDX-License-Identifier: GPL-3.0-or-later
"""Times the papers' framers and the stitcher against GNU Radio's own spectrogram, and TD against scipy."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from dronewatch.blocks.band_stitcher import band_stitcher
from dronewatch.blocks.dft_framer import dft_framer
from dronewatch.blocks.psd_framer import psd_framer
from dronewatch.blocks.stft_framer import stft_framer
from dronewatch.blocks.td_features import td_features
from dronewatch.dsp.td_framer import TdFramer
from gnuradio import blocks, fft, gr
from scipy import stats

RATE_HZ, CENTERS_HZ = 40e6, (2422e6, 2462e6)
SAMPLES = 1 << 25  # of each band
ROUNDS = 7
BLOCKS = {
    "DFT, spectrum": dft_framer,
    "DFT, iq": partial(dft_framer, form="iq"),
    "DFT, authors": partial(dft_framer, form="authors"),
    "STFT, paper": stft_framer,
    "STFT, averaged": partial(stft_framer, form="averaged"),
    "STFT, cutting": partial(stft_framer, form="cutting"),
    "PSD": psd_framer,
    "TD features": td_features,
    "Stitcher": band_stitcher,
}


def seconds(job: Callable[[], object]) -> np.ndarray:
    """On the clock, and of the processor."""
    clock_s, processor_s = time.perf_counter(), time.process_time()
    job()
    return np.array([time.perf_counter() - clock_s, time.process_time() - processor_s])


def yardstick(paths: list[Path]) -> gr.top_block:
    top = gr.top_block()
    for path in paths:
        stages = [
            blocks.file_source(8 * 1024, str(path)),
            fft.fft_vcc(1024, True, fft.window.hann(1024)),
            blocks.complex_to_mag_squared(1024),
        ]
        for stage in stages:
            stage.set_min_output_buffer(0, (2 << 20) // stage.output_signature().sizeof_stream_item(0))
        top.connect(*stages, blocks.integrate_ff(16, 1024), blocks.null_sink(4 * 1024))
    return top


def ours(make_block: Callable[..., gr.hier_block2], paths: list[Path]) -> gr.top_block:
    top, block = gr.top_block(), make_block(RATE_HZ, CENTERS_HZ)
    for port, path in enumerate(paths):
        top.connect(blocks.file_source(8, str(path)), (block, port))
    top.connect(block, blocks.null_sink(block.output_signature().sizeof_stream_item(0)))
    return top


def scipy_statistics(frames: np.ndarray) -> list[np.ndarray]:
    """Only the moments: the framer also gives six summaries and an SNR."""
    phase = np.angle(frames)
    components = (np.abs(frames), phase, np.diff(np.unwrap(phase), prepend=phase[:, :1]))
    parts = [values.reshape(len(frames), slices, -1) for values in components for slices in (8, 1)]
    return [moment(part, axis=2) for part in parts for moment in (np.std, np.var, stats.skew, stats.kurtosis)]


def main() -> None:
    graphs = {"Yardstick": yardstick} | {name: partial(ours, make) for name, make in BLOCKS.items()}
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("lower", "upper")]
        for seed, path in enumerate(paths):
            np.random.default_rng(seed).standard_normal(2 * SAMPLES, np.float32).tofile(path)
        frames = np.fromfile(paths[0], np.complex64, 1 << 20).reshape(-1, 2048)
        best = np.min(
            [[seconds(build(paths).run) for build in graphs.values()] for _ in range(ROUNDS)], axis=0
        )
    print(f"{'':16}{'MS/s':>8}{'ratio':>8}{'MS/CPU s':>10}{'ratio':>8}")
    for name, rates, ratios in zip(graphs, 2 * SAMPLES / best / 1e6, best[0] / best, strict=True):
        print(f"{name:16}{rates[0]:8.0f}{ratios[0]:8.2f}{rates[1]:10.0f}{ratios[1]:8.2f}")
    jobs = (partial(scipy_statistics, frames), partial(TdFramer(RATE_HZ, [0]).push, frames.ravel()))
    scipy_s, framer_s = (min(seconds(job)[1] for _ in range(ROUNDS)) for job in jobs)
    print(f"TD features on {len(frames)} frames: {scipy_s / framer_s:.1f} times as fast as scipy.stats")


if __name__ == "__main__":
    main()
