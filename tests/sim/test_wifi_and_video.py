# SPDX-License-Identifier: GPL-3.0-or-later
from itertools import islice, pairwise, takewhile

import numpy as np
import pytest
from dronewatch.links.wifi import dsss_format
from dronewatch.links.wifi.ofdm_receiver import next_header
from dronewatch.sim.analog_video import analog_video
from dronewatch.sim.transmission import Band
from dronewatch.sim.wifi import MODES, wifi_network
from dronewatch.sim.wifi_phy import he_packet, ht_packet

BAND = Band(2440e6, 40e6)


@pytest.mark.parametrize("mode", MODES)
def test_wifi_packets_take_turns_and_come_from_a_small_pool(mode):
    sent = list(islice(wifi_network(np.random.default_rng(0), BAND, 1.0, mode), 300))
    assert all(one.start_s + one.duration_s < following.start_s for one, following in pairwise(sent))
    pool = {packet.modulate: packet.duration_s for packet in sent}
    assert len(pool) <= 33
    for modulate, duration_s in pool.items():
        waveform = modulate()
        assert len(waveform.samples) / waveform.sample_rate_hz == pytest.approx(duration_s, abs=1e-6)
        assert np.mean(abs(waveform.samples) ** 2) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("duty", [0, 0.1, 0.5])
def test_wifi_keeps_its_duty(duty):
    network = wifi_network(np.random.default_rng(1), BAND, duty, "n20")
    airtime_s = sum(packet.duration_s for packet in takewhile(lambda packet: packet.start_s < 5, network))
    assert airtime_s / 5 == pytest.approx(duty, abs=0.05)


@pytest.mark.parametrize("packet", [ht_packet(0, 1e-3, 6, 1, True), he_packet(0, 1e-3, 4, 1, 0.8)])
def test_modern_packets_announce_their_length_in_a_legacy_header(packet):
    header = next_header(np.pad(packet.modulate().samples, 100))
    assert (header.end() - header.start) / 20e6 == pytest.approx(packet.duration_s, abs=4e-6)


def test_dsss_header_has_the_standards_example_checksum():
    assert "".join(map(str, dsss_format.header(1, 192)[32:])) == "0101101101010111"


@pytest.mark.parametrize("seed", range(4))
def test_video_pieces_join_with_no_phase_jump(seed):
    pieces = list(islice(analog_video(np.random.default_rng(seed), BAND), 4))
    for one, following in pairwise(pieces):
        assert following.continues
        assert following.start_s == pytest.approx(one.start_s + one.duration_s)
        before, after = one.modulate().samples, following.modulate().samples
        # The step across the seam is the one that starts every line.
        line = round(len(after) / following.duration_s / 15680 / 256) * 256
        assert np.angle(after[0] / before[-1]) == pytest.approx(
            np.angle(after[line] / after[line - 1]), abs=0.1
        )
