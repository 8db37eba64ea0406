# SPDX-License-Identifier: GPL-3.0-or-later
"""Tells the long OFDM symbols of DJI's video and of cellular networks from Wi-Fi's, by the cyclic prefix."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dronewatch.arrays import Samples
from dronewatch.dsp.burst import BasebandReader, Burst
from dronewatch.links.budget import Budget

_SPACINGS_HZ = (15e3, 30e3)
RATE_HZ = 7.68e6  # a multiple of both, within the narrowest video
_PREFIX_SHARE = 144 / 2048
_SYMBOL_SHARE = 15 / 14  # on average, since every seventh prefix is longer
_STEPS_PER_PREFIX = 4
_LEAST_SIGMAS = 4.1  # high, since a beacon that passed by chance would do so again and again
_WRONG_LAGS, _MOST_AT_WRONG_LAGS = (-4, -2, 2, 4), 0.4
_NARROWEST_HZ, _SHORTEST_S = 7e6, 0.35e-3
_LOOK_S, _FAINT_LOOK_S, _FAINT_DB = 0.75e-3, 2e-3, 2.0
_MOST_CONSIDERED = 8  # in a window, when work is short


def _repeats(samples: Samples, spacing_hz: float, extra_lag: int = 0) -> NDArray[np.float64]:
    """For each moment of a symbol, how clearly the samples repeat a symbol later. Noise gives about one."""
    useful = round(RATE_HZ / spacing_hz)
    lag, prefix, symbol = useful + extra_lag, round(_PREFIX_SHARE * useful), _SYMBOL_SHARE * useful
    moments = np.arange(0, symbol - 1, prefix / _STEPS_PER_PREFIX)
    symbols = int((len(samples) - lag - prefix) / symbol)
    if symbols < 3:
        return np.zeros(len(moments))
    running = np.cumsum(samples[lag:] * samples[:-lag].conj(), dtype=np.complex128)
    starts = np.add.outer(np.arange(symbols) * symbol, moments).astype(np.intp)
    sums = running[starts + prefix] - running[starts]
    sums -= sums.mean(axis=1, keepdims=True)  # a tone repeats at every moment
    # Each symbol counts alike, or a strong packet on top would decide.
    sums /= np.sqrt(np.mean(np.abs(sums) ** 2, axis=1, keepdims=True)) + 1e-300
    return np.abs(sums.sum(axis=0)) / np.sqrt(symbols)


def _has_prefix(samples: Samples, spacing_hz: float) -> bool:
    """Whether they repeat at one moment of each symbol only, and at exactly its length."""
    repeats = _repeats(samples, spacing_hz)
    moment = repeats.argmax()
    if repeats[moment] < _LEAST_SIGMAS * max(np.sort(repeats)[len(repeats) * 2 // 3], 1):
        return False
    # A sweep or a narrow signal repeats just as well at a slightly wrong lag.
    wrong = [_repeats(samples, spacing_hz, extra_lag)[moment] for extra_lag in _WRONG_LAGS]
    return bool(np.mean(wrong) < _MOST_AT_WRONG_LAGS * repeats[moment])


def measure_spacing_hz(samples: Samples) -> float | None:
    """15 or 30 kHz if the samples, at `RATE_HZ`, have the prefix of such symbols."""
    return next((each for each in _SPACINGS_HZ if _has_prefix(samples, each)), None)


class NumerologyCheck:
    """The network sees too few symbols of a wide burst to be sure of them. This proves no drone by itself."""

    def __init__(self) -> None:
        self.budget = Budget(0.015)
        self._rng = np.random.default_rng(0)

    def spacings_hz(self, bursts: Sequence[Burst], reader: BasebandReader) -> dict[int, float]:
        """The subcarrier spacing, by index, of the bursts that were tried and have one of the two."""
        wide = [
            index
            for index, burst in enumerate(bursts)
            if burst.bandwidth_hz > _NARROWEST_HZ and burst.duration_s > _SHORTEST_S
        ]
        found = {}
        for index in self.budget.sample(wide, _MOST_CONSIDERED):
            burst = bursts[index]
            kind = round(burst.center_hz / 4e6), round(burst.bandwidth_hz / 4e6), round(burst.snr_db / 5)
            if self.budget.grant(kind) and (spacing_hz := self._spacing_hz(burst, reader)):
                self.budget.favour(kind)
                found[index] = spacing_hz
        return found

    def _spacing_hz(self, burst: Burst, reader: BasebandReader) -> float | None:
        look_s = min(_FAINT_LOOK_S if burst.snr_db < _FAINT_DB else _LOOK_S, burst.duration_s)
        # Echoes may have put a notch anywhere in the band.
        spare_hz = max(burst.bandwidth_hz - RATE_HZ, 0)
        time_s = burst.time_s + self._rng.uniform(0, burst.duration_s - look_s)
        center_hz = burst.center_hz + spare_hz * self._rng.uniform(-0.5, 0.5)
        samples = self.budget.read(reader, time_s, look_s, center_hz, RATE_HZ)
        self.budget.spend(100e-6 + 0.08 * look_s)
        return measure_spacing_hz(samples)
