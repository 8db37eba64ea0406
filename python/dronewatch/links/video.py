# SPDX-License-Identifier: GPL-3.0-or-later
"""Analog video, recognised by the sync pulse that starts each line of its frequency modulation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from dronewatch.arrays import Samples

LINE_RATES_HZ = {"NTSC": 4.5e6 / 286, "PAL": 15625.0}
CELL_RATE_HZ = 2e6
_SEARCHED_HZ = (15550.0, 15810.0)
_HARMONICS = np.r_[-20:0, 1:21]
_LINE_CELLS = 128
_LEAST_STEP_HZ = 300e3
_WHITE_DEPTHS = 3.5  # from the tip of the pulse to white
# Parts of a line, in cells of 0.5 us from the sync pulse's start: the front porch, then the pulse and
# the back porch in two halves each.
_PARTS = ((-2, 0), (1, 5), (5, 9), (10, 14), (14, 18))


@dataclass(frozen=True, slots=True)
class LineSync:
    line_rate_hz: float
    score: float  # the pulse's depth in standard errors
    swept_hz: tuple[float, float]  # offsets of the lowest and highest frequency, at the pulse and at white

    @property
    def standard(self) -> str:
        return min(LINE_RATES_HZ, key=lambda name: abs(LINE_RATES_HZ[name] - self.line_rate_hz))


def find_line_sync(samples: Samples, rate_hz: float) -> LineSync:
    """The best evidence of sync pulses. `rate_hz` is a multiple of CELL_RATE_HZ."""
    cells = _discriminate(samples, round(rate_hz / CELL_RATE_HZ))
    line_rate_hz = _line_rate(cells)
    line_cells = CELL_RATE_HZ / line_rate_hz
    count = int((len(cells) - 1) / line_cells) * _LINE_CELLS
    lines = cells[(np.arange(count) * (line_cells / _LINE_CELLS) + 0.5).astype(np.intp)].reshape(
        -1, _LINE_CELLS
    )
    hz_per_radian = rate_hz / (2 * np.pi)
    score, tip, depth = _best_pulse(lines, _LEAST_STEP_HZ / hz_per_radian)
    low, high = sorted((tip, tip + _WHITE_DEPTHS * depth))
    return LineSync(line_rate_hz, score, (low * hz_per_radian, high * hz_per_radian))


def _discriminate(samples: Samples, cell_samples: int) -> Samples:
    """Phase steps as complex numbers: unlike angles, their mean still tells the frequency below the noise."""
    block = cell_samples * _LINE_CELLS
    count = (len(samples) - 1) // block * block
    # Each block is levelled, so that a strong packet on top weighs no more than the time that it lasts.
    levels = np.abs(samples[:count]).reshape(-1, block).mean(axis=1, keepdims=True) + np.float32(1e-30)
    now, later = (samples[lag : count + lag].reshape(-1, block) * (1 / levels) for lag in (0, 1))
    return np.einsum("ij->i", (later * now.conj()).reshape(-1, cell_samples))


def _line_rate(cells: Samples) -> float:
    pairs = cells[0::2] + cells[1::2]
    size = 1 << (3 * len(pairs)).bit_length()
    amplitude = np.abs(fft.fft(pairs - pairs.mean(), size))
    bin_hz = CELL_RATE_HZ / 2 / size
    rates_hz = np.arange(*_SEARCHED_HZ, bin_hz / _HARMONICS[-1])
    comb = amplitude[np.rint(rates_hz[:, None] / bin_hz * _HARMONICS).astype(np.intp)].sum(axis=1)
    return float(rates_hz[comb.argmax()])


def _best_pulse(lines: NDArray[np.complex64], least_step: float) -> tuple[float, float, float]:
    """Its score, the phase step at its tip, and how far that of blanking lies above.

    Periodicity is not enough, since a sweep or chirp may repeat at this rate: the shape must fit too.
    """
    profile = lines.mean(axis=0)
    starts = np.arange(_LINE_CELLS)[:, None]
    front, early, late, breeze, back = (
        profile.take(starts + np.arange(*part), mode="wrap").mean(axis=1) for part in _PARTS
    )
    pulse, porch = (early + late) / 2, (breeze + back) / 2
    step = _apart(pulse, porch)
    shaped = (step > least_step) & (_apart(front, porch) < 0.45 * step)
    shaped &= (_apart(early, late) < 0.3 * step) & (_apart(breeze, back) < 0.3 * step)
    places = np.flatnonzero(shaped)
    if len(places) == 0:
        return 0.0, 0.0, 0.0

    def angle_variance(first: int, end: int) -> NDArray[np.float32]:
        each = lines.take(places[:, None] + np.arange(first, end), axis=1, mode="wrap").mean(axis=2)
        return each.var(axis=0) / (2 * len(lines) * np.abs(each.mean(axis=0)) ** 2 + 1e-20)

    variance = angle_variance(_PARTS[1][0], _PARTS[2][1]) + angle_variance(_PARTS[3][0], _PARTS[4][1])
    scores = (
        step[places] / np.sqrt(variance + 1e-6) * (angle_variance(*_PARTS[0]) < (0.4 * step[places]) ** 2)
    )
    best = places[scores.argmax()]
    # A line has one pulse. More of them at the same frequency are a pattern of bits.
    elsewhere = abs((places - best + _LINE_CELLS // 2) % _LINE_CELLS - _LINE_CELLS // 2) > 12
    twins = elsewhere & (_apart(pulse[places], pulse[best]) < 0.3 * step[best]) & (scores > scores.max() / 2)
    tip, depth = np.angle([pulse[best], porch[best] * pulse[best].conj()]).tolist()
    return 0.0 if twins.any() else float(scores.max()), tip, depth


def _apart(one: Samples, other: Samples) -> NDArray[np.float32]:
    return np.abs(np.angle(one * other.conj()))
