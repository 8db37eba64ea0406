# SPDX-License-Identifier: GPL-3.0-or-later
"""Packet modulators built from the parameters in a link file."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dronewatch.arrays import Bits
from dronewatch.links.family import Mode, Range
from dronewatch.sim import modulation
from dronewatch.sim.draws import log_uniform, pick
from dronewatch.sim.transmission import Waveform

_PREFIX_SHARE = 144 / 2048
_MOST_UPLINK_CARRIERS = 250
# Which symbols are references. Only every seventh, in OcuSync 2 video, is published.
_VIDEO_REFERENCES = (*[np.s_[::7]] * 4, np.s_[::6], np.s_[::14], np.s_[3::7], np.s_[1::5], np.s_[:0])
_UPLINK_REFERENCES = (*[np.s_[::3]] * 2, *[np.s_[::6]] * 2, np.s_[:1], np.s_[3::7], np.s_[1::4], np.s_[:0])


class Radio(NamedTuple):
    """One transmitter's draw from a mode's ranges."""

    bandwidth_hz: float
    modulate: Callable[[float, np.random.Generator], Waveform]  # makes a packet of a given duration
    symbol_s: float = 0.0  # if set, packets last a whole number of these

    def whole_symbols_s(self, duration_s: float) -> float:
        return max(round(duration_s / self.symbol_s), 1) * self.symbol_s if self.symbol_s else duration_s


def draw_radio(rng: np.random.Generator, mode: Mode) -> Radio:
    return _RADIOS[pick(rng, mode.modulations)](rng, mode)


def _whole(rng: np.random.Generator, values: Range) -> int:
    return int(rng.integers(int(values.low), int(values.high) + 1))


def _fsk_radio(rng: np.random.Generator, mode: Mode, gaussian: bool) -> Radio:
    bit_rate_hz, deviation_hz = (
        rng.uniform(*mode.parameters[key]) for key in ("bit_rate_hz", "deviation_hz")
    )
    bt = pick(rng, (0.5, 0.5, 0.7, 1.0)) if gaussian else None
    preamble = modulation.alternating_bits(_whole(rng, mode.parameters["preamble_bits"]))
    sync = modulation.random_bits(rng, _whole(rng, mode.parameters["sync_bits"]))
    header = np.concatenate([preamble, sync, modulation.random_bits(rng, 24)])
    is_whitened = rng.random() < 0.6
    lead_s, ramp_s = pick(rng, (0, rng.uniform(0, 40e-6))), log_uniform(rng, 1e-6, 25e-6)

    def modulate(duration_s: float, rng: np.random.Generator) -> Waveform:
        count = round((duration_s - lead_s) * bit_rate_hz)
        bits = np.concatenate([header, _payload(rng, count, is_whitened)])[:count]
        return modulation.ramped(modulation.fsk(bits, bit_rate_hz, deviation_hz, bt, lead_s), ramp_s)

    return Radio(modulation.fsk_bandwidth_hz(bit_rate_hz, deviation_hz, bt), modulate)


def _payload(rng: np.random.Generator, count: int, is_whitened: bool) -> Bits:
    """Without whitening, sticks at rest repeat one word, and unused fields are zero."""
    bits = modulation.random_bits(rng, count)
    if not is_whitened:
        first, last = np.sort(rng.integers(count + 1, size=2))
        word = (rng.random(pick(rng, (8, 12, 16))) < rng.uniform(0.1, 0.6)).astype(np.uint8)
        bits[first:last] = np.resize(word, last - first)
    return bits


def _dsss_radio(rng: np.random.Generator, mode: Mode, keys_phase: bool) -> Radio:
    chip_rate_hz, deviation_hz = (
        rng.uniform(*mode.parameters[key]) for key in ("chip_rate_hz", "deviation_hz")
    )
    length = int(pick(rng, mode.parameters["chips_per_bit"]))
    # A long code carries several bits, as its rotation.
    rotates = length >= 32 and rng.random() < 0.6
    roll_off, ramp_s = rng.uniform(0.3, 0.9), log_uniform(rng, 1e-6, 20e-6)
    code = rng.permutation(modulation.alternating_bits(length))

    def modulate(duration_s: float, rng: np.random.Generator) -> Waveform:
        count = round(duration_s * chip_rate_hz)
        bits = modulation.random_bits(rng, count // length + 1)
        shifts = rng.integers(length if rotates else 1, size=len(bits))
        bits[:4] = shifts[:4] = 0
        chips = (code[(np.arange(length) + shifts[:, None]) % length] ^ bits[:, None]).ravel()[:count]
        if keys_phase:
            symbols = (2.0 * chips - 1).astype(np.complex64)
            waveform = Waveform(modulation.root_raised_cosine(symbols, 4, roll_off), 4 * chip_rate_hz)
        else:
            waveform = modulation.fsk(chips, chip_rate_hz, deviation_hz, 0.5)
        return modulation.ramped(waveform, ramp_s)

    if keys_phase:
        return Radio(chip_rate_hz * (1 + roll_off / 2), modulate)
    return Radio(modulation.fsk_bandwidth_hz(chip_rate_hz, deviation_hz, 0.5), modulate)


def _lora_radio(rng: np.random.Generator, mode: Mode) -> Radio:
    bandwidth_hz = pick(rng, mode.bandwidth_hz)
    factor, preamble = (_whole(rng, mode.parameters[key]) for key in ("spreading_factor", "preamble_symbols"))
    inverts, ramp_s = rng.random() < 0.5, log_uniform(rng, 2e-6, 40e-6)

    def modulate(duration_s: float, rng: np.random.Generator) -> Waveform:
        waveform = modulation.lora(rng, bandwidth_hz, factor, duration_s, preamble)
        samples = waveform.samples.conj() if inverts else waveform.samples
        return modulation.ramped(Waveform(samples, waveform.sample_rate_hz), ramp_s)

    return Radio(bandwidth_hz, modulate)


def _ofdm_radio(rng: np.random.Generator, mode: Mode) -> Radio:
    """DJI's numerology: that of LTE, with whole symbols of Zadoff-Chu reference and no pilots."""
    spacing_hz = mode.parameters["subcarrier_spacing_hz"].low
    carriers = _whole(rng, mode.parameters["carriers"]) | 1
    fft_size = max(128, 1 << int(1.15 * carriers).bit_length())
    prefix = round(fft_size * _PREFIX_SHARE)
    overlap = pick(rng, (0, prefix // 8, prefix // 4, prefix // 2))
    roots = [pick(rng, (1, carriers - 1, *rng.integers(2, carriers - 1, 4).tolist())) for _ in range(2)]
    references = [modulation.zadoff_chu(root, carriers) for root in roots]
    is_video = carriers > _MOST_UPLINK_CARRIERS
    reference_rows = pick(rng, _VIDEO_REFERENCES if is_video else _UPLINK_REFERENCES)
    bits_per_symbol = pick(rng, (2, 4, 6) if is_video else (2, 2, 4))

    def modulate(duration_s: float, rng: np.random.Generator) -> Waveform:
        count = round(duration_s * spacing_hz / (1 + _PREFIX_SHARE))
        grid = modulation.qam(rng, (count, carriers), bits_per_symbol)
        grid[1:2] = modulation.qam(rng, carriers)
        for index, row in enumerate(grid[reference_rows]):
            row[:] = references[index % 2]
        grid[:, carriers // 2] = 0
        is_long = (np.arange(count) % 7 == 0) | (np.arange(count) == count - 1)
        prefixes = (prefix + is_long * (fft_size // 128)).tolist()
        return Waveform(modulation.ofdm(grid, fft_size, prefixes, overlap), fft_size * spacing_hz)

    return Radio(carriers * spacing_hz, modulate, 15 / 14 / spacing_hz)


_RADIOS: dict[str, Callable[[np.random.Generator, Mode], Radio]] = {
    "fsk": partial(_fsk_radio, gaussian=False),
    "gfsk": partial(_fsk_radio, gaussian=True),
    "dsss_fsk": partial(_dsss_radio, keys_phase=False),
    "dsss_psk": partial(_dsss_radio, keys_phase=True),
    "lora": _lora_radio,
    "ofdm": _ofdm_radio,
}
