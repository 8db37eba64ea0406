# SPDX-License-Identifier: GPL-3.0-or-later
"""Prints what the web page's tap costs, as a share of one core, for docs/web.md."""

import time

import numpy as np
from dronewatch.outputs.web.live_view import LiveView
from dronewatch.stream import CHUNK_SAMPLES, Chunk

SIGNAL_S = 20


def share_of_a_core(rate_hz, band_count, watched):
    # Many different chunks, so that the samples are not already in the processor's cache.
    noise = np.random.default_rng(1_000_000).standard_normal((32, 2 * CHUNK_SAMPLES), np.float32)
    pool, centers_hz = noise.view(np.complex64), (2420e6, 2460e6)[:band_count]
    view = LiveView(rate_hz, lambda: 0.0)
    if watched:
        view.read(0)
    before_s = time.process_time()
    for index in range(round(SIGNAL_S * rate_hz / CHUNK_SAMPLES)):
        bands = tuple(pool[(index * band_count + band) % len(pool)] for band in range(band_count))
        view.see(Chunk(bands, index * CHUNK_SAMPLES / rate_hz, centers_hz))
    return (time.process_time() - before_s) / SIGNAL_S


if __name__ == "__main__":
    for rate_hz, band_count in ((20e6, 1), (80e6, 1), (40e6, 2)):
        idle, watched = (share_of_a_core(rate_hz, band_count, each) for each in (False, True))
        print(f"{band_count} x {rate_hz / 1e6:.0f} MS/s: {idle:.2%} unwatched, {watched:.1%} watched")
