# SPDX-License-Identifier: GPL-3.0-or-later
import tracemalloc

import numpy as np
import pytest
from block_kit import noise
from dronewatch.dsp.framers import make_framer
from dronewatch.dsp.records import PROGRESS
from dronewatch.errors import InputError
from hypothesis import given, settings
from hypothesis import strategies as st
from paper_kit import (
    CASE_IDS,
    CASES,
    CENTERS_HZ,
    RATE_HZ,
    assert_as_reference,
    excerpt,
    frames_of,
    tone,
    two_bands,
)

every_case = pytest.mark.parametrize(("name", "parameters"), CASES, ids=CASE_IDS)
BANDS = two_bands(110_000)


def framed(name, parameters, bands, cuts=(), centers_hz=CENTERS_HZ, rate_hz=RATE_HZ):
    framer = make_framer(name, rate_hz, centers_hz[: len(bands)], **parameters)
    chunks = zip(*(np.split(band, sorted(cuts)) for band in bands), strict=True)
    return np.concatenate([*(framer.push(*chunk) for chunk in chunks), framer.flush()]), framer


@every_case
@pytest.mark.parametrize(("band_count", "hop_frames"), [(1, 1), (2, 0.37), (2, 1.15)])
def test_tensors_are_those_of_numpy_and_scipy(name, parameters, band_count, hop_frames):
    other = make_framer(name, RATE_HZ, CENTERS_HZ, **parameters)
    parameters = {**parameters, "hop_samples": round(hop_frames * other.frame_samples)}
    records, framer = framed(name, parameters, BANDS[:band_count], [33_333])
    assert_as_reference(records, framer, name, parameters, BANDS[:band_count])
    assert framer.shape == other.shape
    assert set(records[["center_hz", "bandwidth_hz"]].tolist()) == {
        [(2422e6, 40e6), (2442e6, 80e6)][band_count - 1]
    }


def test_the_default_spectrogram_has_the_papers_window_and_overlap():
    click = np.zeros(5_000_000, np.complex64)
    click[3 * 39_000 + 4_999] = click[100 * 39_000 + 5_000] = 1  # the overlap's last sample, and the next
    image = frames_of(framed("stft", {}, [click])[0])["tensor"].reshape(128, 128)
    assert np.flatnonzero(image.max(axis=0) > 0).tolist() == [2, 3, 100]


@every_case
@settings(max_examples=8)
@given(
    cuts=st.lists(st.integers(0, 110_000) | st.integers(1020, 1030), max_size=12),
    hop=st.integers(3200, 30_000),
)
def test_no_bit_depends_on_the_chunking(name, parameters, cuts, hop):
    parameters = {**parameters, "hop_samples": hop, "gate_db": 5}
    whole, cut = (framed(name, parameters, BANDS, c, rate_hz=1e6)[0] for c in ((), cuts))
    assert whole.tobytes() == cut.tobytes()


@every_case
@pytest.mark.parametrize("gain", [2.0**-14, 2.0**20])
def test_the_radios_gain_does_not_reach_the_tensor(name, parameters, gain):
    plain, scaled = (framed(name, parameters, [b * np.float32(g) for b in BANDS])[0] for g in (1, gain))
    np.testing.assert_allclose(scaled["tensor"], plain["tensor"], atol=1e-4)
    np.testing.assert_allclose(scaled["snr_db"], plain["snr_db"], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "parameters", "power_of"),
    [
        ("dft", {}, lambda tensor: 2 * np.mean(tensor**2)),
        ("dft", {"form": "iq"}, lambda tensor: 2 * np.mean(tensor**2)),
        ("psd", {"frame_samples": 50_000}, lambda tensor: np.mean(10**tensor)),
        ("stft", {"frame_samples": 50_000}, lambda tensor: 2 * np.mean(10**tensor)),
        ("td", {}, lambda tensor: np.mean(tensor[:, 33]) / (1 - np.pi / 4)),
    ],
)
def test_without_normalizing_the_level_is_kept(name, parameters, power_of):
    records, _ = framed(name, {**parameters, "normalize": False}, [noise(50_000, scale=3)])
    assert power_of(frames_of(records)["tensor"]) == pytest.approx(18, rel=0.05)


@every_case
def test_values_that_are_no_numbers_count_as_zero(name, parameters):
    broken, zeroed = BANDS[0].copy(), BANDS[0].copy()
    broken.real[[5, 700, 60_000]], zeroed.real[[5, 700, 60_000]] = [np.nan, -np.inf, 3e38], 0
    assert framed(name, parameters, [broken])[0].tobytes() == framed(name, parameters, [zeroed])[0].tobytes()


@every_case
@pytest.mark.parametrize("value", [0, np.nan, 1 + 1j, 9e11, 1e-30])
def test_a_dead_band_gives_finite_records(name, parameters, value):
    dead = np.full(50_000, value, np.complex64)
    for bands in ([dead, dead], [BANDS[0][:50_000], dead]):
        frames = frames_of(framed(name, parameters, bands)[0])
        assert len(frames) and np.isfinite(frames["tensor"]).all() and np.isfinite(frames["snr_db"]).all()


@every_case
def test_no_frame_spans_a_gap(name, parameters):
    framer = make_framer(name, RATE_HZ, CENTERS_HZ, **parameters)
    framer.push(*(band[:19_999] for band in BANDS[::-1]))
    assert framer.restart(2.0, (5.78e9, 5.74e9))[["flags", "time_s"]].tolist() == [
        (PROGRESS, 19_999 / RATE_HZ)
    ]
    after, fresh = frames_of(framer.push(*BANDS[::-1])), frames_of(framed(name, parameters, BANDS)[0])
    np.testing.assert_array_equal(after["tensor"], fresh["tensor"])
    np.testing.assert_array_equal(after["time_s"], fresh["time_s"] + 2)
    assert set(after["center_hz"]) == {5.76e9}


def test_progress_goes_on_in_silence_and_keeps_its_promise():
    quiet = [noise(100_000)]
    gated = framed("dft", {"gate_db": 6}, quiet, rate_hz=1e6)[0]
    assert gated["flags"].all()
    np.testing.assert_allclose(gated["time_s"], [0.02048, 0.04096, 0.06144, 0.08192, 0.1])
    assert (np.diff(framed("dft", {"hop_samples": 500}, quiet, rate_hz=1e6)[0]["time_s"]) >= 0).all()


@pytest.mark.parametrize(("name", "parameters"), [("dft", {}), ("dft", {"form": "iq"}), ("td", {})])
def test_the_gate_passes_signals_but_not_noise_or_a_dc_offset(name, parameters):
    lower, upper = noise(40 * 1024, 1) + np.float32(0.3), noise(40 * 1024, 2, scale=0.1)
    lower[10 * 1024 : 13 * 1024] += noise(3 * 1024, 3, scale=0.03)  # fills its band
    lower[20 * 1024 : 21 * 1024 - 9] = np.nan
    upper[30 * 1024 :] += tone(5e6, 10 * 1024) / 8
    frames = frames_of(framed(name, {**parameters, "gate_db": 6}, [lower, upper])[0])
    passed = set(np.round(frames["time_s"] * RATE_HZ / 1024)) - {20}
    assert passed == {10, 11, 12, *range(30, 40)}


def test_the_gate_finds_the_real_bebops_packets_and_nothing_in_the_real_background(recordings):
    assert len(frames_of(framed("dft", {"gate_db": 8}, excerpt(recordings, "00000?_21"))[0])) == 0
    frames = frames_of(framed("dft", {"gate_db": 8}, excerpt(recordings, "10000?_0"))[0])
    assert len(frames) == 12
    for packet_s in (0.70e-3, 0.77e-3, 0.83e-3, 0.91e-3):
        assert np.abs(frames["time_s"] - packet_s).min() < 26e-6


@pytest.mark.parametrize(("name", "parameters"), [("stft", {}), ("stft", {"form": "averaged"}), ("psd", {})])
def test_a_long_frame_is_never_held(name, parameters):
    framer = make_framer(name, RATE_HZ, CENTERS_HZ, **parameters)
    framer.push(*BANDS)
    tracemalloc.start()
    count = sum(len(frames_of(framer.push(*BANDS))) for _ in range(46))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1 and peak_bytes < 4e6


@pytest.mark.parametrize(
    ("name", "parameters", "reason"),
    [
        ("wavelet", {}, "choose burst, dft"),
        (["dft"], {}, "no framer"),
        ("dft", {"size": 3}, "it takes form, hop_samples"),
        ("dft", {"sample_rate_hz": 3}, "no parameter"),
        ("dft", {"form": ["iq"]}, "choose spectrum, iq, authors"),
        ("dft", {"hop_samples": 1}, "from 64"),
        ("dft", {"gate_db": True}, "decibels"),
        ("td", {"normalize": "no"}, "true or false"),
        ("td", {"slices": 7}, "power of two"),
        ("stft", {"frame_samples": "5e6"}, "whole number"),
        ("stft", {"frame_samples": 1e12}, "to 100,000,000"),
        ("psd", {"frame_samples": float("nan")}, "whole number"),
        ("psd", {"frame_samples": 100}, "from 512"),
        ("psd", {"bins": 10**400}, "whole number"),
    ],
)
def test_a_bad_card_is_refused_with_the_fix(name, parameters, reason):
    with pytest.raises(InputError, match=reason):
        make_framer(name, RATE_HZ, CENTERS_HZ, **parameters)


@pytest.mark.parametrize(("rate_hz", "centers_hz"), [(0, [0]), (1e6, []), (1e6, [1, 2, 3]), (1e6, 2.4e9)])
def test_bad_bands_are_refused(rate_hz, centers_hz):
    with pytest.raises(InputError):
        make_framer("td", rate_hz, centers_hz)


def test_memory_is_reused_only_once_no_view_of_it_is_left():
    framer = make_framer("dft", RATE_HZ, CENTERS_HZ)
    kept = framer.push(*BANDS)["tensor"][3]
    address, values = kept.ctypes.data, kept.copy()
    other = framer.push(*BANDS[::-1])
    np.testing.assert_array_equal(kept, values)
    assert not np.shares_memory(kept, other)
    del kept
    assert framer.push(*(band[:50_000] for band in BANDS))["tensor"][3].ctypes.data == address
