# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
from dronewatch.dsp.fft import Fft
from dronewatch.dsp.uncached import copy_uncached
from hypothesis import given, settings
from hypothesis import strategies as st


@settings(deadline=None)
@given(st.integers(0, 20), st.integers(0, 20), st.integers(0, 100))
def test_an_uncached_copy_changes_its_target_and_nothing_else(source_start, target_start, count):
    source, memory = np.arange(1, 200, dtype=np.float32)[source_start:][:count], np.zeros(200, np.float32)
    expected = memory.copy()
    expected[target_start : target_start + count] = source
    copy_uncached(source, memory[target_start:])
    assert np.array_equal(memory, expected)


@settings(deadline=None, max_examples=30)
@given(st.integers(1, 300), st.integers(1, 3), st.booleans())
def test_fft_agrees_with_numpy(size, rows, inverse):
    samples = np.random.default_rng(size).standard_normal((rows, 2 * size), np.float32).view(np.complex64)
    fft = Fft(size, rows, inverse)
    fft.inputs[:] = samples
    fft.execute()
    expected = np.fft.ifft(samples, norm="forward") if inverse else np.fft.fft(samples)
    assert np.allclose(fft.outputs, expected, atol=1e-3)
