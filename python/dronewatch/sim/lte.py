# SPDX-License-Identifier: GPL-3.0-or-later
"""LTE, which shares its subcarrier spacing and widths with DJI's links."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.fft

from dronewatch.arrays import Samples
from dronewatch.sim import modulation
from dronewatch.sim.draws import anywhere_in, log_uniform, pick, pick_mode, picks
from dronewatch.sim.transmission import Band, Transmission, Waveform

SUBFRAME_S = 1e-3
_SPACING_HZ = 15e3
_SYMBOLS = 14
# Channel width in megahertz: resource blocks and FFT size.
_WIDTHS = {1.4: (6, 128), 3: (15, 256), 5: (25, 512), 10: (50, 1024), 15: (75, 1536), 20: (100, 2048)}
_TDD_PATTERNS = ("DSUUUDSUUU", "DSUUDDSUUD", "DSUDDDSUDD", "DSUDDDSUDD", "DSUUUDDDDD", "DSUDDDDDDD")


@dataclass(frozen=True, slots=True)
class _Cell:
    identity: int
    antenna_gains: tuple[complex, ...]
    control_symbols: int
    load: float
    data_gain: float


def _pick_width(rng: np.random.Generator, band: Band, width_mhz: float | None) -> tuple[int, int]:
    fitting = [mhz for mhz in (1.4, 3, 5, 5, 10, 10, 10, 15, 20, 20, 20) if mhz * 1e6 <= 2 * band.width_hz]
    return _WIDTHS[width_mhz or pick(rng, fitting or [1.4])]


def _subframe(grid: Samples, fft_size: int) -> Waveform:
    prefixes = [fft_size * (160 if symbol % 7 == 0 else 144) // 2048 for symbol in range(len(grid))]
    return Waveform(modulation.ofdm(grid, fft_size, prefixes, fft_size // 32), fft_size * _SPACING_HZ)


def _downlink_grid(rng: np.random.Generator, cell: _Cell, blocks: int, number: int, is_tdd: bool) -> Samples:
    """Subframe `number` of one cell, without the unused centre carrier."""
    carriers = 12 * blocks
    group = pick(rng, (2, 4, 8, blocks // 2, blocks))
    is_used = np.repeat(rng.random(blocks // group + 1) < cell.load, group)[:blocks]
    if rng.random() < 0.25:  # paging and system information
        is_used[rng.integers(blocks - 3) :][: rng.integers(2, 9)] = True
    grid = modulation.qam(rng, (_SYMBOLS, carriers), pick(rng, (2, 4, 6)))
    grid *= np.repeat(is_used, 12) * np.float32(cell.data_gain)
    control = (cell.control_symbols, carriers)
    in_control = rng.random((cell.control_symbols, carriers // 4)) < 0.08 + 0.7 * cell.load
    grid[: cell.control_symbols] = modulation.qam(rng, control) * np.repeat(in_control, 4, axis=1)
    middle = slice(carriers // 2 - 36, carriers // 2 + 36)
    if number == 0:
        grid[7:11, middle] = modulation.qam(rng, (4, 72))
    for port, gain in enumerate(cell.antenna_gains):
        for symbol in (0, 4, 7, 11):
            first = (cell.identity + 3 * (port + (symbol in (4, 11)))) % 6
            grid[symbol, first::6] = gain * modulation.qam(rng, 2 * blocks)
    if number % 5 == 0:
        secondary = 2.0 * modulation.random_bits(np.random.default_rng([cell.identity, number]), 62) - 1
        grid[13 if is_tdd else 5, middle] = np.pad(secondary, 5)
    if number % 5 == (1 if is_tdd else 0):
        primary = np.delete(modulation.zadoff_chu((25, 29, 34)[cell.identity % 3], 63), 31)
        grid[2 if is_tdd else 6, middle] = np.pad(primary, 5)
    return grid


def lte_downlink(
    rng: np.random.Generator,
    band: Band,
    *,
    mode: str | None = None,
    width_mhz: float | None = None,
    load: float | None = None,
    center_hz: float | None = None,
) -> Iterator[Transmission]:
    """One to three cells on a channel, FDD or TDD. An idle cell sends little but its reference symbols."""
    is_tdd = pick_mode(rng, ("fdd", "fdd", "tdd"), mode) == "tdd"
    blocks, fft_size = _pick_width(rng, band, width_mhz)
    width_hz = (12 * blocks + 1) * _SPACING_HZ
    center_hz = anywhere_in(rng, band, width_hz) if center_hz is None else center_hz
    load = (
        pick(rng, (0.0, 0.02, rng.uniform(0, 0.3), rng.random(), rng.random(), 1.0)) if load is None else load
    )
    cells = [
        _Cell(
            identity=int(rng.integers(504)),
            antenna_gains=(1, complex(*rng.normal(0, 0.6, 2)))[: pick(rng, (1, 2, 2))],
            control_symbols=int(rng.integers(1, 4)),
            load=load,
            data_gain=pick(rng, (1.0, 1.0, 0.7)),
        )
        for _ in range(pick(rng, (1, 1, 2, 3)))
    ]
    levels = np.array([1.0] + [10 ** (rng.uniform(-18, -2) / 20) for _ in cells[1:]])
    # TDD cells keep in step; FDD cells need not.
    lags = [0] + [0 if is_tdd else pick(rng, (0, int(rng.integers(_SYMBOLS)))) for _ in cells[1:]]
    pattern = pick(rng, _TDD_PATTERNS) if is_tdd else "D" * 10
    special_symbols = pick(rng, (3, 9, 10, 10, 11, 12))

    def mixed_grid(rng: np.random.Generator, number: int) -> Samples:
        grids = (_downlink_grid(rng, cell, blocks, number, is_tdd) for cell in cells)
        return np.sum(
            [
                np.roll(grid, lag, 0) * np.float32(level)
                for grid, lag, level in zip(grids, lags, levels, strict=True)
            ],
            axis=0,
        )

    scale = np.float32(np.mean([np.abs(mixed_grid(rng, number)) ** 2 for number in (0, 3, 4, 9)]) ** -0.5)

    def modulate(number: int, symbols: int, rng: np.random.Generator) -> Waveform:
        return _subframe(
            np.insert(scale * mixed_grid(rng, number)[:symbols], 6 * blocks, 0, axis=1), fft_size
        )

    symbol_counts = [{"D": _SYMBOLS, "S": special_symbols, "U": 0}[kind] for kind in pattern]
    subframes = [
        picks(rng, modulation.variants(rng, partial(modulate, number, symbols), 3))
        for number, symbols in enumerate(symbol_counts)
    ]
    first, origin_s = int(rng.integers(10)), -rng.uniform(0, SUBFRAME_S)
    for index in itertools.count():
        number = (first + index) % 10
        if symbol_counts[number]:
            start_s, duration_s = origin_s + index * SUBFRAME_S, SUBFRAME_S * symbol_counts[number] / _SYMBOLS
            continues = index > 0 and symbol_counts[number - 1] == _SYMBOLS
            yield Transmission(
                "lte", start_s, duration_s, center_hz, width_hz, next(subframes[number]), continues=continues
            )


def _uplink_subframe(blocks: int, bits_per_symbol: int, rng: np.random.Generator) -> Waveform:
    """SC-FDMA, with a Zadoff-Chu reference in the middle of each slot."""
    carriers = 12 * blocks
    grid = scipy.fft.fft(modulation.qam(rng, (_SYMBOLS, carriers), bits_per_symbol), norm="ortho")
    prime = next(n for n in range(carriers - 1, 2, -1) if all(n % d for d in range(2, int(n**0.5) + 1)))
    grid[3] = grid[10] = np.resize(modulation.zadoff_chu(int(rng.integers(1, prime)), prime), carriers)
    return _subframe(grid, max(128, 1 << int(1.3 * carriers).bit_length()))


def lte_uplink(
    rng: np.random.Generator, band: Band, *, width_mhz: float | None = None
) -> Iterator[Transmission]:
    """A handset: whole subframes on the resource blocks that it is granted."""
    blocks, _ = _pick_width(rng, band, width_mhz)
    block_hz = 12 * _SPACING_HZ
    low_hz = anywhere_in(rng, band, blocks * block_hz) - blocks * block_hz / 2
    sizes = [size for size in (1, 2, 3, 4, 6, 8, 12, 16, 24, 36, 45, 48, 72, 96) if size <= blocks]
    grants = [
        (size, low_hz + (int(rng.integers(blocks - size + 1)) + size / 2) * block_hz, modulate)
        for size in [pick(rng, sizes) for _ in range(rng.integers(2, 7))]
        for modulate in modulation.variants(rng, partial(_uplink_subframe, size, pick(rng, (2, 4))), 2)
    ]
    chance, start_s = log_uniform(rng, 0.05, 0.9), -rng.uniform(0, SUBFRAME_S)
    for size, center_hz, modulate in picks(rng, grants):
        yield Transmission("lte", start_s, SUBFRAME_S, center_hz, size * block_hz, modulate)
        start_s += SUBFRAME_S * int(rng.geometric(chance))
