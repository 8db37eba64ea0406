# SPDX-License-Identifier: GPL-3.0-or-later
"""Bluetooth classic and Low Energy: the hoppers most easily taken for a control link."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dronewatch.sim import modulation
from dronewatch.sim.draws import channel_in, log_uniform, pick, pick_mode, picks
from dronewatch.sim.transmission import Band, Transmission, Waveform

SLOT_S = 625e-6
CLASSIC_MODES = ("a2dp", "sco", "esco", "data", "sniff")
LE_PHYS = ("1m", "1m", "1m", "2m", "coded")
_HEADER_BITS = 126
_LONGEST_PACKET_US = {1: 366, 3: 1622, 5: 2870}
_INTER_FRAME_S = 150e-6
_ADVERTISING_HZ = (2402e6, 2426e6, 2480e6)
_LE_DATA_HZ = [hz * 1e6 for hz in range(2404, 2480, 2) if hz != 2426]

# Each gives a duration, a width and a modulator.
Packets = Iterator[tuple[float, float, Callable[[], Waveform]]]


def _adapted(rng: np.random.Generator, centers_hz: list[float]) -> list[float]:
    """Adaptive hopping leaves out the Wi-Fi channels in use."""
    avoided_hz = rng.permutation([2412e6, 2437e6, 2462e6])[: rng.integers(3)].tolist()
    return [hz for hz in centers_hz if all(abs(hz - wifi_hz) > 10e6 for wifi_hz in avoided_hz)]


def _classic_packets(rng: np.random.Generator, lengths_us: list[int], bits_per_symbol: int) -> Packets:
    access_code = modulation.random_bits(rng, 72)
    deviation_hz, ramp_s, lead_s = rng.uniform(140e3, 175e3), rng.uniform(1e-6, 4e-6), rng.uniform(0, 6e-6)

    def modulate(length_us: int, rng: np.random.Generator) -> Waveform:
        header = np.concatenate([access_code, np.repeat(modulation.random_bits(rng, 18), 3)])
        payload_us = length_us - _HEADER_BITS
        basic = modulation.random_bits(rng, payload_us if bits_per_symbol == 1 else 0)
        waveform = modulation.fsk(np.concatenate([header, basic]), 1e6, deviation_hz, 0.5, lead_s)
        if bits_per_symbol > 1 and payload_us:  # enhanced data rate: pi/4-DQPSK or 8DPSK after the header
            steps = rng.integers(8, size=payload_us) | (bits_per_symbol == 2)
            steps[:5] = 0
            payload = modulation.root_raised_cosine(modulation.phasors(np.cumsum(steps) / 8), 8, 0.4)
            payload *= modulation.phasors(np.angle(waveform.samples[-1] / payload[0]) / (2 * np.pi))
            waveform = Waveform(np.concatenate([waveform.samples, payload]), waveform.sample_rate_hz)
        return modulation.ramped(waveform, ramp_s)

    return picks(
        rng,
        [
            (us * 1e-6 + lead_s, 1.2e6 if bits_per_symbol > 1 and us > _HEADER_BITS else 1e6, each)
            for us in lengths_us
            for each in modulation.variants(rng, partial(modulate, us), 3)
        ],
    )


def bluetooth_classic(
    rng: np.random.Generator, band: Band, *, mode: str | None = None
) -> Iterator[Transmission]:
    """A piconet on 625 us slots: streamed audio, a call, a file transfer or an idle link."""
    mode = pick_mode(rng, CLASSIC_MODES, mode)
    is_call = mode in ("sco", "esco")
    slots = (
        pick(rng, (3, 5, 5)) if mode in ("a2dp", "data") else pick(rng, (1, 1, 3)) if mode == "esco" else 1
    )
    longest_us = _LONGEST_PACKET_US[slots]
    lengths_us = [
        int(longest_us * rng.uniform(0.6, 1)) for _ in range(0 if mode == "sco" else 1 if is_call else 2)
    ]
    if mode != "esco":
        lengths_us.append(_HEADER_BITS if mode == "sniff" else longest_us)
    data = _classic_packets(rng, lengths_us, 1 if mode == "sco" else pick(rng, (1, 2, 2, 3)))
    answers = data if is_call else _classic_packets(rng, [_HEADER_BITS], 1)
    exchange_slots = 2 * slots if is_call else slots + 1
    interval_slots = {
        "a2dp": 2 * int(rng.integers(5, 22)),
        "sco": pick(rng, (2, 4, 6, 6)),
        "esco": max(pick(rng, (6, 12, 12)), 4 * slots),
        "data": exchange_slots,
        "sniff": pick(rng, (12, 18, 20, 40, 160, 800)),
    }[mode]
    extra_chance = rng.uniform(0, 0.4) if mode in ("a2dp", "data") else 0
    channels = picks(rng, _adapted(rng, [hz * 1e6 for hz in range(2402, 2481)]))
    answers_on_same_channel, peer_db = rng.random() < 0.75, rng.uniform(-15, 3)
    origin_s, slot = -rng.uniform(0, interval_slots * SLOT_S), 0
    while True:
        start_s, center_hz = origin_s + slot * SLOT_S, next(channels)
        duration_s, width_hz, modulate = next(data)
        yield Transmission("bluetooth", start_s, duration_s, center_hz, width_hz, modulate)
        center_hz = center_hz if answers_on_same_channel else next(channels)
        duration_s, width_hz, modulate = next(answers)
        yield Transmission(
            "bluetooth", start_s + slots * SLOT_S, duration_s, center_hz, width_hz, modulate, peer_db
        )
        if extra_chance and rng.random() < extra_chance:  # a retransmission, or a pause in the data
            slot += exchange_slots + 2 * int(rng.integers(4))
        else:
            slot += interval_slots


def _le_packets(rng: np.random.Generator, phy: str, payload_bytes: list[int]) -> Packets:
    rate_hz = 2e6 if phy == "2m" else 1e6
    deviation_hz = rate_hz * rng.uniform(0.225, 0.275)
    ramp_s, lead_s = rng.uniform(1e-6, 5e-6), pick(rng, (rng.uniform(0, 4e-6), rng.uniform(4e-6, 25e-6)))
    chips_per_bit = pick(rng, (2, 8)) if phy == "coded" else 1
    address = modulation.random_bits(rng, 32)

    def spread(bits: np.ndarray) -> np.ndarray:
        return (bits[:, None] ^ np.array([0, 0, 1, 1], np.uint8)).ravel()

    if phy == "coded":
        preamble = np.tile(np.array([0, 0, 1, 1, 1, 1, 0, 0], np.uint8), 10)
        header = np.concatenate([preamble, spread(modulation.random_bits(rng, 74))])
    else:
        header = np.concatenate([modulation.alternating_bits(16 if phy == "2m" else 8), address])

    def modulate(chips: int, rng: np.random.Generator) -> Waveform:
        body = modulation.random_bits(rng, chips)
        body = spread(body[: chips // 4]) if chips_per_bit == 8 else body
        return modulation.ramped(
            modulation.fsk(np.concatenate([header, body]), rate_hz, deviation_hz, 0.5, lead_s), ramp_s
        )

    width_hz = modulation.fsk_bandwidth_hz(rate_hz, deviation_hz, 0.5)
    return picks(
        rng,
        [
            ((len(header) + chips) / rate_hz + lead_s, width_hz, each)
            for chips in (8 * (count + 5) * chips_per_bit for count in payload_bytes)
            for each in modulation.variants(rng, partial(modulate, chips), 2)
        ],
    )


def ble_advertising(
    rng: np.random.Generator, band: Band, *, interval_s: float | None = None
) -> Iterator[Transmission]:
    """The same packet on the three advertising channels, at times with a long one on a data channel."""
    interval_s = interval_s or log_uniform(rng, 20e-3, 300e-3)
    packets = _le_packets(rng, "1m", [int(rng.integers(8, 38))])
    hears_primary = any(band.low_hz < hz < band.high_hz for hz in _ADVERTISING_HZ)
    is_extended = rng.random() < 0.2 or not hears_primary
    extensions = _le_packets(rng, pick(rng, LE_PHYS), [int(rng.integers(40, 256))])
    gap_s, event_s = log_uniform(rng, 200e-6, 3e-3), rng.uniform(0, 0.3 * interval_s)
    while True:
        start_s = event_s
        duration_s, width_hz, modulate = next(packets)
        for center_hz in _ADVERTISING_HZ:
            yield Transmission("bluetooth", start_s, duration_s, center_hz, width_hz, modulate)
            start_s += duration_s + gap_s
        if is_extended:
            duration_s, width_hz, modulate = next(extensions)
            yield Transmission(
                "bluetooth", start_s, duration_s, channel_in(rng, band, _LE_DATA_HZ), width_hz, modulate
            )
        event_s = max(event_s + interval_s, start_s + duration_s) + rng.uniform(0, 10e-3)


def ble_connection(
    rng: np.random.Generator, band: Band, *, mode: str | None = None, interval_s: float | None = None
) -> Iterator[Transmission]:
    """Events on a 1.25 ms grid, each one or more exchanges on a channel of its own."""
    phy = pick_mode(rng, LE_PHYS, mode)
    interval_s = interval_s or 1.25e-3 * pick(rng, (6, 6, 8, 9, 12, 16, 24, 36, 40, int(rng.integers(6, 80))))
    largest = pick(rng, (0, 27, 27, 120, 251)) if phy != "coded" else pick(rng, (0, 20))
    central = _le_packets(rng, phy, [largest, pick(rng, (largest, int(rng.integers(largest + 1))))])
    peripheral = _le_packets(rng, phy, [0, pick(rng, (0, int(rng.integers(21))))])
    most_exchanges, peer_db = pick(rng, (1, 1, 2, 6)), rng.uniform(-15, 3)
    used_hz, hop = _adapted(rng, _LE_DATA_HZ), int(rng.integers(5, 17))
    in_steps = (used_hz[index % 37 % len(used_hz)] for index in itertools.count(int(rng.integers(37)), hop))
    channels = in_steps if rng.random() < 0.5 else picks(rng, used_hz)
    for event_s in itertools.count(-rng.uniform(0, interval_s), interval_s):
        start_s, center_hz = event_s, next(channels)
        for exchange in range(1 + int(rng.random() * most_exchanges)):
            pair = (next(central), next(peripheral))
            if exchange and start_s + pair[0][0] + pair[1][0] + 2 * _INTER_FRAME_S > event_s + interval_s:
                break
            for (duration_s, width_hz, modulate), gain_db in zip(pair, (0.0, peer_db), strict=True):
                yield Transmission("bluetooth", start_s, duration_s, center_hz, width_hz, modulate, gain_db)
                start_s += duration_s + _INTER_FRAME_S
