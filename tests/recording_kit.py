# SPDX-License-Identifier: GPL-3.0-or-later
"""Helpers for the tests of recordings."""

import numpy as np


def noise(count, level=0.05, seed=0):
    return (level * np.random.default_rng(seed).normal(size=2 * count)).astype(np.float32).view(np.complex64)


def read_all(recording, chunk_samples=1000):
    """One row for each band."""
    chunks = list(recording.chunks(chunk_samples))
    assert all(0 < len(band) <= chunk_samples for chunk in chunks for band in chunk.bands)
    assert all(band.dtype == np.complex64 and band.flags.carray for chunk in chunks for band in chunk.bands)
    samples = np.concatenate([np.stack(chunk.bands) for chunk in chunks], axis=1)
    assert recording.sample_count in (None, samples.shape[1])
    return samples
