# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from block_kit import RATE_HZ, SliceFramer, noise
from dronewatch.dsp.fitted_framers import DownsampledFramer


def downsampled(samples, rate_hz, chunk_samples):
    framer = DownsampledFramer(SliceFramer, rate_hz, [0.0], RATE_HZ)
    parts = [framer.push(samples[first:][:chunk_samples]) for first in range(0, len(samples), chunk_samples)]
    return np.concatenate([*parts, framer.flush()])["tensor"].ravel().view(np.complex64)


@pytest.mark.parametrize("rate_hz", [1.25e6, 1.536e6, 5e6])
@pytest.mark.parametrize("count", [9_000, 17_777, 36_001])
def test_a_tone_keeps_its_phase_to_the_end_and_one_outside_the_band_goes(rate_hz, count):
    time_s = np.arange(int(count * rate_hz / RATE_HZ)) / rate_hz
    samples = (np.exp(2j * np.pi * -410e3 * time_s) + np.exp(2j * np.pi * 560e3 * time_s)).astype(
        np.complex64
    )
    output = downsampled(samples, rate_hz, 10_000)
    expected = np.exp(2j * np.pi * -410e3 * np.arange(count) / RATE_HZ)
    assert np.abs(output[:count] - expected)[200:-200].max() < 2e-3
    assert np.flatnonzero(output)[-1] == pytest.approx(count, abs=2)


def test_chunking_changes_nothing():
    samples = noise(70_000)
    assert np.array_equal(downsampled(samples, 2.5e6, 70_000), downsampled(samples, 2.5e6, 333))
