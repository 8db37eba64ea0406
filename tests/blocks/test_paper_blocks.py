# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pmt
import pytest
from block_kit import noise, run_framer, tag
from dronewatch.blocks.band_stitcher import band_stitcher
from dronewatch.blocks.dft_framer import dft_framer
from dronewatch.blocks.dual_band_source import dual_band_source
from dronewatch.blocks.psd_framer import psd_framer
from dronewatch.blocks.stft_framer import stft_framer
from dronewatch.blocks.td_features import td_features
from dronewatch.dsp.stitcher import GUARD
from dronewatch.errors import InputError
from gnuradio import blocks, gr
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
from scipy import signal
from uhd_stand_in import Hardware, b210

BLOCKS = {"dft": dft_framer, "stft": stft_framer, "psd": psd_framer, "td": td_features}
every_case = pytest.mark.parametrize(("name", "parameters"), CASES, ids=CASE_IDS)


def uneven_sources(bands, tags=((), ())):
    chains = []
    for band, own_tags, most in zip(bands, tags, (4099, 997), strict=False):
        chains.append((blocks.vector_source_c(band.tolist(), False, 1, own_tags), blocks.copy(8)))
        chains[-1][-1].set_max_noutput_items(most)
    return chains


def run_stitcher(block, chains):
    top, sink = gr.top_block(), blocks.vector_sink_c()
    for port, chain in enumerate(chains):
        top.connect(*chain, (block, port))
    top.connect(block, sink)
    top.run()
    return np.array(sink.data()), tags_by_key(sink)


def tags_by_key(sink):
    found = {"rx_time": [], "rx_rate": [], "rx_freq": []}
    for item in sink.tags():
        value = pmt.to_python(item.value)
        found[str(item.key)].append((item.offset, sum(value) if isinstance(value, tuple) else value))
    return found


@every_case
@pytest.mark.parametrize("band_count", [1, 2])
def test_a_framer_block_matches_numpy_and_scipy(name, parameters, band_count):
    bands = two_bands(51_234)[:band_count]
    block = BLOCKS[name](RATE_HZ, CENTERS_HZ[:band_count], **parameters)
    assert_as_reference(run_framer(block, *uneven_sources(bands))[0], block.framer, name, parameters, bands)


@every_case
@pytest.mark.parametrize("segment", ["10000?_0", "00000?_21"])
def test_a_framer_block_matches_numpy_and_scipy_on_real_dronerf(recordings, segment, name, parameters):
    bands = excerpt(recordings, segment)
    block = BLOCKS[name](RATE_HZ, CENTERS_HZ, **parameters)
    assert_as_reference(run_framer(block, *uneven_sources(bands))[0], block.framer, name, parameters, bands)


def test_the_real_access_point_stands_on_channel_11_in_the_psd(recordings):
    block = psd_framer(RATE_HZ, CENTERS_HZ, bins=128, frame_samples=50_000)
    bels = frames_of(run_framer(block, *uneven_sources(excerpt(recordings, "11000?_0")))[0])["tensor"][0]
    upper_hz = 2442e6 + 625e3 * np.arange(64)
    occupied_hz = upper_hz[bels[64:] > 1]
    assert np.abs(occupied_hz - 2462e6).max() < 9e6
    assert np.ptp(occupied_hz) > 10e6  # the rest of the channel is in a fade


@pytest.mark.parametrize("segment", [None, "10000?_0", "11000?_0"])
def test_the_stitcher_matches_resampling_and_mixing(segment, request):
    bands = excerpt(request.getfixturevalue("recordings"), segment) if segment else two_bands(50_000)
    output, tags = run_stitcher(band_stitcher(match_gain=False), uneven_sources(bands))
    lower, upper = (signal.resample(band, 100_000) for band in bands)
    expected = lower * tone(-20e6, 100_000, 80e6) + upper * tone(20e6, 100_000, 80e6)
    window, offsets_hz = signal.windows.tukey(100_000, 0.2), np.abs(np.fft.fftfreq(100_000, 1 / 80e6))
    clear = (offsets_hz > 60e3) & (offsets_hz < 40e6 - 60e3)
    error, wanted = (np.fft.fft(samples * window)[clear] for samples in (output - expected, expected))
    assert np.linalg.norm(error) < 1e-3 * np.linalg.norm(wanted)
    assert tags == {"rx_time": [(0, 0)], "rx_rate": [(0, 80e6)], "rx_freq": [(0, 2442e6)]}


def test_the_stitcher_realigns_after_a_late_start_and_a_loss_on_either_side():
    ticks = [np.r_[0:20_000, 20_777:60_000], np.r_[123:40_000, 41_001:60_000]]
    # One tone in each band, and one in the overlap that both hear.
    bands = [(tone(-5e6, 60_000) + tone(17.01e6, 60_000)), (tone(3e6, 60_000) + tone(-16.99e6, 60_000))]
    tags = [
        [
            tag(int(i), "rx_time", (1_800_000_000, own[i] / RATE_HZ))
            for i in np.flatnonzero(np.diff(own, prepend=-2) > 1)
        ]
        for own in ticks
    ]
    sources = uneven_sources([band[own] for band, own in zip(bands, ticks, strict=True)], tags)
    output, found = run_stitcher(band_stitcher(RATE_HZ, (2425e6, 2459e6), match_gain=False), sources)
    expected = sum(tone(offset_hz, 120_000, 80e6) for offset_hz in (-22e6, 10e3, 20e6))
    offsets, times_s = zip(*found["rx_time"], strict=True)
    assert np.array(times_s) * RATE_HZ == pytest.approx([123, 20_777, 41_001])
    for part, (first, end) in zip(
        np.split(output, offsets[1:]), [(123, 20_000), (20_777, 40_000), (41_001, 60_000)], strict=True
    ):
        assert np.abs(part - expected[2 * first : 2 * end])[2 * GUARD : -2 * GUARD].max() < 2e-3


def test_the_dual_band_source_starts_both_tuners_together_and_tags_an_overflow(monkeypatch):
    Hardware(sample_count=9000, overflows={5000: 400}).plug_in(monkeypatch)
    top, source, sinks = (
        gr.top_block(),
        dual_band_source(gain_db=20),
        [blocks.vector_sink_c() for _ in range(2)],
    )
    for port, sink in enumerate(sinks):
        top.connect((source, port), sink)
    source.set_gain_db(7)
    top.run()
    assert source.radio.source.gains_db == [7, 7]
    for sink, center_hz in zip(sinks, source.centers_hz, strict=True):
        np.testing.assert_array_equal(sink.data(), np.r_[0:5000, 5400:9400])
        tags = tags_by_key(sink)
        np.testing.assert_allclose(
            tags["rx_time"], [(0, 1234.6), (5000, 1234.6 + 5400 / RATE_HZ)], rtol=1e-12
        )
        assert tags["rx_freq"] == [(0, center_hz), (5000, center_hz)]


def test_real_dronerf_through_the_source_is_framed_on_both_sides_of_an_overflow(monkeypatch, recordings):
    bands = excerpt(recordings, "10000?_0")
    hardware = Hardware(sample_count=49_000, overflows={20_000: 480})
    hardware.air = lambda center_hz, rate_hz, ticks: bands[center_hz > 2442e6][ticks]
    hardware.plug_in(monkeypatch)
    source, block = dual_band_source(), dft_framer(RATE_HZ, CENTERS_HZ)
    frames = frames_of(run_framer(block, ((source, 0),), ((source, 1),))[0])
    whole = frames_of(dft_framer(RATE_HZ, CENTERS_HZ).framer.push(*bands))
    np.testing.assert_array_equal(frames["tensor"], np.delete(whole["tensor"], 19, axis=0))
    np.testing.assert_allclose(frames["time_s"], np.delete(whole["time_s"], 19))


def test_the_source_and_the_stitcher_put_a_tone_at_its_true_frequency(monkeypatch):
    def air(center_hz, rate_hz, ticks):
        heard = np.exp(2j * np.pi * (2471e6 - center_hz) * ticks / rate_hz) * (center_hz > 2442e6)
        return heard + noise(len(ticks), int(ticks[0]))

    Hardware(boards=2, air=air, sample_count=20_000).plug_in(monkeypatch)
    source = dual_band_source("addr0=first,addr1=second")
    output, tags = run_stitcher(band_stitcher(), [((source, 0),), ((source, 1),)])
    peak_hz = np.fft.fftfreq(len(output), 1 / 80e6)[np.abs(np.fft.fft(output)).argmax()]
    assert tags["rx_freq"][0][1] + peak_hz == pytest.approx(2471e6, abs=1)


def test_the_dual_band_source_refuses_a_b210_and_a_single_centre(monkeypatch):
    b210().plug_in(monkeypatch)
    with pytest.raises(InputError, match="share one oscillator"):
        dual_band_source()
    with pytest.raises(InputError, match="two centres"):
        dual_band_source(centers_hz=[2422e6])
