# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from block_kit import noise
from dronewatch.dsp.stitcher import GUARD, Stitcher
from dronewatch.errors import InputError
from hypothesis import example, given, settings
from hypothesis import strategies as st
from paper_kit import CENTERS_HZ, RATE_HZ, tone, two_bands

COUNT = 40_000
INNER = slice(2 * GUARD, -2 * GUARD)  # clear of the filters' run-in and run-out


def stitched(bands, centers_hz=CENTERS_HZ, cuts=(), **options):
    stitcher = Stitcher(RATE_HZ, centers_hz, **options)
    chunks = zip(*(np.split(band, sorted(cuts)) for band in bands), strict=True)
    return np.concatenate([*(stitcher.push(*chunk) for chunk in chunks), stitcher.flush()]), stitcher


def received(wide, offset_hz):
    """What an ideal tuner at that offset hears of a signal sampled at twice its rate."""
    spectrum = np.fft.fft(wide * tone(-offset_hz, len(wide), 2 * RATE_HZ))
    quarter = len(wide) // 4
    return np.fft.ifft(np.r_[spectrum[:quarter], spectrum[-quarter:]] / 2).astype(np.complex64)


@given(spacing_hz=st.just(40e6) | st.floats(1e6, 39.8e6), place=st.floats(-1, 1))
@example(spacing_hz=33_333_333.0, place=0.0)
@example(spacing_hz=40e6 + 300, place=0.5)
def test_a_tone_anywhere_keeps_its_frequency_level_and_phase(spacing_hz, place):
    offset_hz = place * ((spacing_hz + RATE_HZ) / 2 - 60e3)
    if spacing_hz >= RATE_HZ and abs(offset_hz) < 60e3:
        offset_hz = 60e3  # bands that only adjoin leave a notch
    centers_hz = (2442e6 - spacing_hz / 2, 2442e6 + spacing_hz / 2)
    heard_hz = [offset_hz + 2442e6 - center_hz for center_hz in centers_hz]
    output, stitcher = stitched([tone(f, COUNT) * (abs(f) < RATE_HZ / 2) for f in heard_hz], centers_hz)
    assert (stitcher.center_hz, stitcher.output_rate_hz) == (pytest.approx(2442e6, abs=1e-3), 80e6)
    assert np.abs(output - tone(offset_hz, 2 * COUNT, 80e6))[INNER].max() < 1e-3


@pytest.mark.parametrize("offset_hz", [-19.999e6, 19.97e6, 19.999e6])
def test_a_tone_at_a_bands_edge_leaves_no_ghost_at_the_other(offset_hz):
    output = stitched([tone(offset_hz, COUNT), np.zeros(COUNT, np.complex64)])[0]
    true = tone(offset_hz - 20e6, 2 * COUNT, 80e6)[INNER]
    assert np.abs(output[INNER] - true * np.vdot(true, output[INNER]) / len(true)).max() < 1e-3


def test_a_wide_signal_across_overlapping_bands_is_restored_despite_gain_and_phase():
    wide = received(noise(8 * COUNT, scale=1), 0)
    wide = np.fft.ifft(np.fft.fft(wide) * (np.abs(np.fft.fftfreq(len(wide), 1 / 80e6)) < 9e6))
    lower, upper = received(wide, -17e6), received(wide, 17e6) * np.complex64(0.4 * np.exp(2j))
    output, stitcher = stitched([lower, upper], (2425e6, 2459e6))
    assert stitcher.gain_db == pytest.approx(7.96, abs=0.05)
    assert np.std((output - wide)[INNER]) < 0.01 * np.std(wide)


@pytest.mark.parametrize("busy_seam", [False, True])
def test_adjoining_bands_are_matched_by_their_noise_and_not_by_a_signal(busy_seam):
    count = 120_000
    beside_seam = np.fft.ifft(np.fft.fft(noise(count, 3, 0.3)) * (np.fft.fftfreq(count) > 0.3))
    output, stitcher = stitched([noise(count, 1) + busy_seam * beside_seam, noise(count, 2) / 2])
    assert stitcher.gain_db == pytest.approx(6.02, abs=0.5)
    power = (np.abs(np.fft.fftshift(np.fft.fft(output * np.hanning(len(output))))) ** 2).reshape(8, -1)
    assert power[5].mean() / power[1].mean() == pytest.approx(1, rel=0.15)


def test_a_dead_band_is_not_amplified_and_matching_can_be_turned_off():
    assert stitched([noise(COUNT), noise(COUNT, 1) / 1000])[1].gain_db == 0
    assert stitched([noise(COUNT), noise(COUNT, 1) / 2], match_gain=False)[1].gain_db == 0


@settings(max_examples=15)
@given(count=st.integers(1, COUNT), cuts=st.lists(st.integers(0, COUNT), max_size=8))
def test_the_output_is_twice_as_long_and_no_bit_depends_on_chunking_or_port_order(count, cuts):
    bands = two_bands(count)
    whole = stitched(bands)[0]
    assert len(whole) == 2 * count
    assert whole.tobytes() == stitched(bands[::-1], CENTERS_HZ[::-1], cuts)[0].tobytes()


def test_a_value_that_is_no_number_does_not_spread():
    broken, zeroed = two_bands(COUNT), two_bands(COUNT)
    broken[1][9000], zeroed[1][9000] = complex(np.nan, np.inf), 0
    np.testing.assert_array_equal(stitched(broken)[0], stitched(zeroed)[0])


@pytest.mark.parametrize("centers_hz", [(2422e6, 2463e6), (2422e6, 2422e6), (2422e6,)])
def test_bands_that_cannot_be_joined_are_refused(centers_hz):
    with pytest.raises(InputError, match="two"):
        Stitcher(RATE_HZ, centers_hz)
