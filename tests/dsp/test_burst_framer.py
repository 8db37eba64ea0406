# SPDX-License-Identifier: GPL-3.0-or-later
from concurrent.futures import Future

import numpy as np
import pytest
from dronewatch.dsp.box_cells import Cells
from dronewatch.dsp.box_search import BOX, find_boxes, tile_levels
from dronewatch.dsp.burst_features import IQ_SAMPLES
from dronewatch.dsp.burst_framer import BurstFramer
from dronewatch.dsp.burst_grid import BurstGrid
from dronewatch.dsp.burst_samples import HeldSamples
from dronewatch.dsp.records import PROGRESS, TRUNCATED
from dronewatch.errors import InputError
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

RATE_HZ = 10e6


def noise(duration_s, rate_hz=RATE_HZ, seed=0):
    values = np.random.default_rng(seed).standard_normal(2 * round(duration_s * rate_hz), np.float32)
    return values.view(np.complex64) * np.float32(0.5**0.5)


def add_burst(samples, time_s, duration_s, offset_hz, width_hz, snr_db, rate_hz=RATE_HZ, seed=1):
    """Flat noise with the given level over the unit floor, in its own band."""
    spectrum = np.fft.fft(noise(duration_s, rate_hz, seed))
    spectrum[np.abs(np.fft.fftfreq(len(spectrum), 1 / rate_hz) - offset_hz) > width_hz / 2] = 0
    first = round(time_s * rate_hz)
    samples[first : first + len(spectrum)] += np.fft.ifft(spectrum) * 10 ** (snr_db / 20)
    return samples


def records_of(*bands, rate_hz=RATE_HZ, centers_hz=(0.0,), cuts=()):
    framer = BurstFramer(rate_hz, centers_hz, confirm=False)
    parts = [framer.push(*pieces) for pieces in zip(*(np.split(band, cuts) for band in bands), strict=True)]
    return np.concatenate([*parts, framer.flush()])


def bursts_of(*bands, above_db=0, **keywords):
    records = records_of(*bands, **keywords)
    return records[(records["flags"] & PROGRESS == 0) & (records["snr_db"] > above_db)]


@settings(max_examples=15)
@given(
    st.floats(0.002, 0.1),
    st.floats(0.3e-3, 8e-3),
    st.floats(-2.5e6, 2.5e6),
    st.floats(0.6e6, 4e6),
    st.floats(10, 40),
)
@example(0.07797267, 3.75e-3, 0, 2.548e6, 40)
@example(0.074, 8e-3, 2.16e6, 0.6e6, 37.8)
def test_a_burst_anywhere_is_found_once_and_measured(time_s, duration_s, offset_hz, width_hz, snr_db):
    (burst,) = bursts_of(add_burst(noise(0.115), time_s, duration_s, offset_hz, width_hz, snr_db), above_db=4)
    assert burst["time_s"] == pytest.approx(time_s, abs=40e-6)
    assert burst["duration_s"] == pytest.approx(duration_s, abs=60e-6)
    assert burst["center_hz"] == pytest.approx(offset_hz, abs=60e3)
    assert burst["bandwidth_hz"] == pytest.approx(width_hz, abs=130e3)
    assert burst["snr_db"] == pytest.approx(snr_db, abs=1.5)


def test_a_burst_below_the_noise_is_found():
    bursts = bursts_of(add_burst(noise(0.08), 0.03, 4e-3, 1e6, 0.8e6, -6), above_db=-20)
    best = bursts[np.argmax(bursts["duration_s"] * bursts["bandwidth_hz"])]
    assert (best["time_s"], best["duration_s"]) == pytest.approx((0.03, 4e-3), abs=0.5e-3)
    assert best["center_hz"] == pytest.approx(1e6, abs=0.15e6)


@pytest.mark.parametrize("narrow_db", [8, 34])
def test_a_narrow_burst_that_crosses_a_wide_one_stays_whole(narrow_db):
    samples = add_burst(
        add_burst(noise(0.03), 0.010, 4e-3, 1e6, 0.4e6, narrow_db), 0.0115, 0.6e-3, 0, 7e6, 20, seed=2
    )
    narrow, wide = bursts_of(samples)
    assert (narrow["duration_s"], wide["duration_s"]) == pytest.approx((4e-3, 0.6e-3), abs=80e-6)
    assert (narrow["bandwidth_hz"], wide["bandwidth_hz"]) == pytest.approx((0.4e6, 7e6), abs=0.2e6)


def test_a_wide_burst_is_no_echo_of_a_strong_tone_within_it():
    samples = add_burst(add_burst(noise(0.01), 0.004, 0.64e-3, 0, 6e6, 12), 0.00412, 0.35e-3, 1e6, 0.1e6, 37)
    assert bursts_of(samples)["bandwidth_hz"].max() == pytest.approx(6e6, abs=0.3e6)


@settings(max_examples=6)
@given(st.lists(st.integers(0, 1_200_000), max_size=12).map(sorted))
def test_chunking_changes_no_bit(cuts):
    samples = add_burst(add_burst(noise(0.12), 0.075, 6e-3, 0, 1e6, 15), 0.119, 1e-3, 2e6, 1e6, 15)
    assert records_of(samples, cuts=cuts).tobytes() == records_of(samples).tobytes()


def test_no_burst_starts_before_progress_already_reported():
    samples = noise(0.2)
    for index, time_s in enumerate(np.arange(0.001, 0.17, 0.0093)):
        add_burst(samples, time_s, 0.012, (index % 4 - 1.5) * 2e6, 0.5e6, 15, seed=index + 1)
    records = records_of(samples)
    is_progress = records["flags"] & PROGRESS != 0
    assert (records["time_s"] >= np.maximum.accumulate(np.where(is_progress, records["time_s"], 0))).all()
    assert is_progress[-1] and records["time_s"][-1] == pytest.approx(0.2)
    assert (records["snr_db"] > 10).sum() == 19


def test_the_last_samples_are_searched():
    (burst,) = bursts_of(add_burst(noise(0.10001), 0.0997, 0.31e-3, 0, 2e6, 20))
    assert burst["flags"] & TRUNCATED


@pytest.mark.parametrize("gain", [1e-4, 1e4])
def test_gain_does_not_reach_the_tensor(gain):
    samples = add_burst(noise(0.01), 0.004, 2e-3, 1e6, 1e6, 20)
    (plain,), (scaled,) = bursts_of(samples), bursts_of(samples * np.float32(gain))
    np.testing.assert_allclose(scaled["tensor"], plain["tensor"], atol=0.02)
    assert np.mean(plain["tensor"][: 2 * IQ_SAMPLES] ** 2) == pytest.approx(0.5, rel=0.15)


@pytest.mark.parametrize("spoiler", [np.nan, np.inf, 3e38, 0])
def test_bad_samples_do_not_blind_the_finder(spoiler):
    samples = add_burst(noise(0.1), 0.06, 3e-3, 1e6, 1e6, 0)
    samples[100_000:300_000] = spoiler
    bursts = bursts_of(samples, above_db=-2)
    assert bursts["time_s"].tolist() == pytest.approx([0.06], abs=0.1e-3)
    assert np.isfinite(bursts["tensor"]).all()


def test_silence_holds_no_burst_and_a_noiseless_burst_is_found():
    assert not len(bursts_of(np.zeros(500_000, np.complex64), above_db=-99))
    bursts = bursts_of(add_burst(np.zeros(500_000, np.complex64), 0.02, 2e-3, 1e6, 1e6, 0))
    assert bursts["duration_s"][np.argmax(bursts["snr_db"])] == pytest.approx(2e-3, abs=60e-6)


def test_a_gain_step_does_not_hide_a_weak_burst_soon_after():
    samples = add_burst(noise(0.25), 0.2, 3e-3, 1e6, 1e6, 0)
    samples[1_200_000:] *= 3
    bursts = bursts_of(samples, above_db=-2)
    assert bursts["time_s"][bursts["time_s"] > 0.17].tolist() == pytest.approx([0.2], abs=0.1e-3)


def test_a_faint_rise_of_the_floor_is_grown_once_and_not_from_every_seed():
    power = np.random.default_rng(0).exponential(1.048, (1480, 256)).astype(np.float32)
    cells = Cells(power, np.ones(256, np.float32))
    tiles = tile_levels(power.reshape(-1, 4, 256).mean(axis=1), cells.inverse_floor)
    find_boxes(cells, tiles, 5000.0, np.zeros(64, BOX), np.empty((64, 256), np.float32))
    assert np.mean(tiles == 1) > 0.5


def test_a_burst_with_a_hole_in_its_middle_is_one_box():
    power = np.random.default_rng(0).exponential(1, (400, 256)).astype(np.float32)
    power[100:300, 28:228] *= 4
    power[100:300, 124:132] /= 4
    cells, boxes = Cells(power, np.ones(256, np.float32)), np.zeros(64, BOX)
    tiles = tile_levels(power.reshape(-1, 4, 256).mean(axis=1), cells.inverse_floor)
    found = boxes[: find_boxes(cells, tiles, 5000.0, boxes, np.empty((64, 256), np.float32))]
    assert 1 <= len(found) <= 2 and (found["left"].min(), found["right"].max()) == pytest.approx(
        (28, 228), abs=2
    )


def test_a_burst_across_the_seam_is_one_burst():
    wide = np.fft.fftshift(np.fft.fft(add_burst(noise(0.01, 20e6), 0.004, 1e-3, 1e6, 6e6, 20, 20e6)))
    lower, upper = (np.fft.ifft(np.fft.ifftshift(half)).astype(np.complex64) for half in np.split(wide, 2))
    (burst,) = bursts_of(lower, upper * np.complex64(2j), centers_hz=(995e6, 1005e6), above_db=10)
    assert (burst["center_hz"], burst["bandwidth_hz"]) == pytest.approx((1001e6, 6e6), abs=0.2e6)


def test_bands_far_apart_are_searched_separately():
    lower, upper = (add_burst(noise(0.01, seed=seed), 0.004, 1e-3, 1e6, 1e6, 20) for seed in (3, 4))
    bursts = bursts_of(lower, upper, centers_hz=(915e6, 2440e6))
    assert bursts["center_hz"].tolist() == pytest.approx([916e6, 2441e6], abs=50e3)


def test_a_restart_moves_time_and_frequency():
    framer, samples = (
        BurstFramer(RATE_HZ, [1e9], confirm=False),
        add_burst(noise(0.01), 0.004, 1e-3, 0, 1e6, 20),
    )
    records = np.concatenate(
        [framer.push(samples), framer.restart(5.0, [2e9]), framer.push(samples), framer.flush()]
    )
    bursts = records[records["snr_db"] > 10]
    assert bursts["time_s"].tolist() == pytest.approx([0.004, 5.004], abs=40e-6)
    assert bursts["center_hz"].tolist() == pytest.approx([1e9, 2e9], abs=50e3)


def test_a_steady_signal_that_fills_the_band_comes_in_pieces():
    symbols = noise(0.1).reshape(-1, 1000)[:, :667]
    pieces = bursts_of(np.concatenate([symbols[:, -47:], symbols], axis=1).ravel(), above_db=-1)
    assert pieces["duration_s"].sum() == pytest.approx(0.0714, rel=0.01)
    assert (pieces["bandwidth_hz"] > 9e6).all()


@given(st.floats(-3e6, 3e6), st.sampled_from([100e3, 768e3, 1.92e6, 15.36e6]), st.floats(-0.3, 0.3))
def test_baseband_moves_a_tone_to_its_offset_and_drops_dc(center_hz, rate_hz, share):
    tone_hz = share * min(rate_hz, 4e6)
    assume(abs(center_hz + tone_hz) > 5e3)
    samples = np.exp(2j * np.pi * (center_hz + tone_hz) / RATE_HZ * np.arange(100_000)).astype(np.complex64)
    held = HeldSamples(BurstGrid(RATE_HZ, [0.0]), [samples + np.complex64(1 + 1j)], 1.0)
    result = held.baseband(1.002, 4e-3, center_hz, rate_hz, rate_hz)
    assert len(result) == round(4e-3 * rate_hz)
    assert np.abs(result).mean() == pytest.approx(1, abs=0.06)
    assert np.angle(np.vdot(result[:-1], result[1:])) / (2 * np.pi) * rate_hz == pytest.approx(
        tone_hz, abs=250
    )


def test_an_absurd_rate_is_refused():
    with pytest.raises(InputError, match="sample rate"):
        BurstFramer(20, [0.0])


def test_without_tensors_the_same_bursts_are_found():
    samples = add_burst(noise(0.2), 0.11, 2e-3, 1e6, 1e6, 15)
    framer = BurstFramer(RATE_HZ, [0.0], confirm=False, tensors=False)
    records, fields = np.concatenate([framer.push(samples), framer.flush()]), ["time_s", "center_hz", "flags"]
    assert records["tensor"].size == 0
    assert records[fields].tolist() == records_of(samples)[fields].tolist()


@pytest.mark.parametrize("centers_hz", [[], [np.nan], [1e9, 2e9, 3e9]])
def test_impossible_centres_are_refused(centers_hz):
    with pytest.raises(InputError, match="centre"):
        BurstFramer(RATE_HZ, centers_hz)


def test_no_buffer_is_reused_while_its_tensors_are_still_to_be_made(monkeypatch):
    samples = noise(0.4)
    for time_s in np.arange(0.002, 0.39, 0.003):
        add_burst(samples, time_s, 1e-3, 1e6, 1e6, 15)
    expected = records_of(samples)

    class WhenAskedFor(Future):
        """The latest that a thread could do the work."""

        def __init__(self, *job):
            super().__init__()
            self.job = job

        def result(self):
            latest_search[0].result()
            return self.job[0](*self.job[1:])

    framer, latest_search = BurstFramer(RATE_HZ, [0.0], confirm=False), []
    submit = framer._searcher.submit
    monkeypatch.setattr(
        framer._searcher, "submit", lambda *job: latest_search.insert(0, submit(*job)) or latest_search[0]
    )
    monkeypatch.setattr(framer._spans[0].stage._describer, "submit", WhenAskedFor)
    assert np.concatenate([framer.push(samples), framer.flush()]).tobytes() == expected.tobytes()


def test_noise_in_two_touching_bands_is_no_steady_signal():
    bands = np.random.default_rng(0).standard_normal((2, 6_000_000), np.float32).view(np.complex64)
    framer = BurstFramer(20e6, [2430e6, 2450e6], confirm=False)
    records = np.r_[framer.push(*bands), framer.flush()]
    assert not np.any(records["duration_s"] > 0.02)
