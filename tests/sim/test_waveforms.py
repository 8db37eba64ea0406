# SPDX-License-Identifier: GPL-3.0-or-later
"""Each transmitter, demodulated or measured without the simulator's own code."""

import itertools

import numpy as np
import pytest
from dronewatch.errors import InputError
from dronewatch.labels import CONTROL_LINKS
from dronewatch.links.family import load_families
from dronewatch.sim import modulation
from dronewatch.sim.catalogue import TRANSMITTERS
from dronewatch.sim.transmission import Band

ISM = Band(2440e6, 100e6)
MODES = [(label, mode) for label in (*CONTROL_LINKS, "dji_video") for mode in load_families()[label].modes]


def send(name, count=1, seed=0, band=ISM, **keywords):
    return list(itertools.islice(TRANSMITTERS[name](np.random.default_rng(seed), band, **keywords), count))


def frequency_hz(waveform):
    return (
        np.angle(waveform.samples[1:] * waveform.samples[:-1].conj()) * waveform.sample_rate_hz / (2 * np.pi)
    )


def occupied_hz(waveform):
    share = np.cumsum(np.fft.fftshift(np.abs(np.fft.fft(waveform.samples)) ** 2))
    return (
        np.ptp(np.searchsorted(share, [0.01 * share[-1], 0.99 * share[-1]]))
        * waveform.sample_rate_hz
        / len(share)
    )


def symbols(waveform, fft_size, starts):
    return np.array([np.fft.fftshift(np.fft.fft(waveform.samples[start:][:fft_size])) for start in starts])


@pytest.mark.parametrize(("label", "mode"), MODES, ids=[f"{label}-{mode.name}" for label, mode in MODES])
def test_a_mode_keeps_to_its_link_file(label, mode):
    plan = mode.bands[0]
    band = Band((plan.low_hz + plan.high_hz) / 2, plan.high_hz - plan.low_hz + 1e6)
    for seed in range(3):
        sent = send(label, 200, seed, band, mode=mode.name, **({"telemetry": False} if mode.hopping else {}))
        waveform = sent[0].modulate()
        duration_s = len(waveform.samples) / waveform.sample_rate_hz
        assert duration_s == pytest.approx(sent[0].duration_s, rel=0.02)
        assert 0.92 * mode.duration_s.low < duration_s < 1.08 * mode.duration_s.high
        assert 0.85 * mode.bandwidth_hz.low < occupied_hz(waveform) < 1.15 * mode.bandwidth_hz.high
        assert occupied_hz(waveform) == pytest.approx(sent[0].bandwidth_hz, rel=0.25)
        assert np.mean(np.abs(waveform.samples) ** 2) == pytest.approx(1, abs=0.15)
        if mode.hopping:
            periods_s = np.diff([each.start_s for each in sent[:: len(mode.offsets_s)]])
            assert np.ptp(periods_s) < 1e-9
            assert mode.period_s.low - 1e-9 <= periods_s[0] <= mode.period_s.high + 1e-9
            centers_hz = [each.center_hz for each in sent]
            assert any(set(centers_hz) <= set(each.centers_hz) for each in mode.bands)
            dwells = [len(list(run)) for _, run in itertools.groupby(centers_hz)]
            assert set(dwells[1:-1]) == {mode.packets_per_hop}


@pytest.mark.parametrize("name", TRANSMITTERS)
def test_transmissions_come_in_order_and_repeat_exactly(name):
    band = Band(load_families()[name].centers_hz[0], 100e6) if name in CONTROL_LINKS else ISM
    for seed in range(4):
        sent = send(name, 100, seed, band)
        assert np.all(np.diff([each.start_s for each in sent]) > 0)
    assert np.array_equal(sent[0].modulate().samples, sent[0].modulate().samples)


def test_an_unknown_mode_is_refused():
    with pytest.raises(InputError, match="d16_fcc"):
        send("frsky", mode="d17")


@pytest.mark.parametrize("bt", [None, 0.5])
def test_fsk_carries_its_bits(bt):
    bits = modulation.random_bits(np.random.default_rng(0), 500)
    heard_hz = frequency_hz(modulation.fsk(bits, 100e3, 40e3, bt))[3::8]
    assert np.array_equal(heard_hz > 0, bits)
    assert np.abs(heard_hz).max() == pytest.approx(40e3, rel=0.01)


def test_lora_dechirps_to_its_preamble_and_sync_word():
    chips = (
        modulation.lora(np.random.default_rng(0), 500e3, 7, 8e-3).samples[::4][: 12 * 128].reshape(12, 128)
    )
    chirp = np.exp(1j * np.pi * (np.arange(128) ** 2 / 128 - np.arange(128)))
    assert np.abs(np.fft.fft(chips[:10] * chirp.conj())).argmax(axis=1).tolist() == [0] * 8 + [8, 16]
    assert np.abs(np.fft.fft(chips[10:] * chirp)).max(axis=1).min() > 110


def test_ocusync_video_has_fifteen_symbols_and_three_references():
    starts = np.cumsum([80 if index % 7 == 0 else 72 for index in range(15)]) + 1024 * np.arange(15)
    layouts = []
    for seed in range(12):
        burst = send("dji_video", seed=seed, mode="ocusync_10mhz")[0]
        if burst.duration_s > 1.05e-3:
            grid = symbols(burst.modulate(), 1024, starts)[:, 212:512]
            sweeps = grid[:, 2:] * grid[:, :-2] * grid[:, 1:-1].conj() ** 2  # constant for Zadoff-Chu
            layouts.append(np.flatnonzero(np.abs(sweeps.mean(axis=1)) > 0.99 * np.abs(sweeps).mean(axis=1)))
    assert [0, 7, 14] in [layout.tolist() for layout in layouts]


def test_an_idle_lte_cell_sends_references_on_every_sixth_carrier_and_a_pss_every_5_ms():
    starts = np.cumsum([40 if index % 7 == 0 else 36 for index in range(14)]) + 512 * np.arange(14)
    sent = send("lte_downlink", 10, seed=3, mode="fdd", width_mhz=5, load=0.0)
    grids = np.array([np.delete(symbols(each.modulate(), 512, starts), 256, 1)[:, 106:406] for each in sent])
    index = np.delete(np.arange(63), 31)
    primaries = np.exp(1j * np.pi * np.outer([25, 29, 34], index * (index + 1)) / 63)
    match = np.abs(grids[:, 6, 119:181] @ primaries.T).max(axis=1)
    assert np.diff(np.flatnonzero(match > 0.6 * match.max())).tolist() == [5]
    power = np.median(np.abs(grids) ** 2, axis=0)
    assert power[[4, 7, 11]].mean() > 5 * power[[5, 8, 12]].mean()
    assert np.sort(power[7].reshape(-1, 6).mean(axis=0))[-2:].sum() > 0.6 * power[7].mean() * 6


def test_lte_tdd_is_silent_in_its_uplink_subframes():
    starts_ms = [each.start_s * 1e3 for each in send("lte_downlink", 30, mode="tdd")]
    assert max(np.diff(starts_ms)) > 1.9


def test_zigbee_despreads_to_its_preamble_and_delimiter():
    samples = send("zigbee")[0].modulate().samples
    chips = np.column_stack([samples.real[6::12][:160], samples.imag[12::12][:160]]).reshape(10, 32) > 0
    words = ["".join(map(str, row.astype(int))) for row in chips]
    assert words[1:8] == ["11011001110000110101001000101110"] * 7
    assert words[8:] == ["10011100001101010010001011101101", "01111011100011001001011000000111"]


@pytest.mark.parametrize("mode", ["a2dp", "sco", "esco", "data", "sniff"])
def test_bluetooth_keeps_to_its_slots_and_channels(mode):
    sent = send("bluetooth_classic", 400, mode=mode)
    slots = np.diff([each.start_s for each in sent]) / 625e-6
    assert np.allclose(slots, np.round(slots))
    assert np.all(np.array([each.duration_s for each in sent[:-1]]) < slots * 625e-6)
    assert 30 < len({each.center_hz for each in sent}) <= 79


@pytest.mark.parametrize(("mode", "deviation_hz"), [("1m", 250e3), ("2m", 500e3), ("coded", 250e3)])
def test_ble_answers_after_150_us_at_its_deviation(mode, deviation_hz):
    first, answer = send("ble_connection", 2, mode=mode)
    assert answer.start_s - first.start_s - first.duration_s == pytest.approx(150e-6)
    assert np.abs(frequency_hz(first.modulate())).max() == pytest.approx(deviation_hz, rel=0.11)


def test_hott_is_no_unknown_link_once_it_has_a_link_file(monkeypatch):
    def draws_hott():
        periods_s = [
            np.diff([each.start_s for each in send("unknown_link", 9, seed) if not each.gain_db])[0]
            for seed in range(30)
        ]
        return np.isclose(periods_s, 10e-3).any()

    monkeypatch.delitem(load_families(), "hott", raising=False)
    assert draws_hott()
    monkeypatch.setitem(load_families(), "hott", load_families()["frsky"])
    assert not draws_hott()


def test_hott_is_msk_on_a_10_ms_grid():
    sent = [each for each in send("unknown_link", 200, mode="hott") if not each.gain_db]
    assert np.allclose(np.diff([each.start_s for each in sent]), 10e-3)
    assert len({each.center_hz for each in sent}) == 75
    assert np.median(np.abs(frequency_hz(sent[0].modulate()))) == pytest.approx(62.5e3, rel=0.01)
