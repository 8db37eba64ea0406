# SPDX-License-Identifier: GPL-3.0-or-later
"""A simulated radio: its filter, its noise and the faults of its converter."""

import cmath
import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from dronewatch.arrays import Floats, Samples
from dronewatch.sim.kernels import digitise
from dronewatch.sim.modulation import phasors

BLOCK_SAMPLES = 1 << 16
_SMALL_POOL, _LARGE_POOL = 1 << 17, 1 << 20
_RESPONSE_POINTS = 2048


@dataclass(frozen=True, slots=True)
class Receiver:
    """The defaults are an ideal radio. A position is a frequency offset over half the sample rate."""

    noise_dbfs: float = -50.0  # in the whole band, were the floor flat
    slope_db: float = 0.0  # from the lower edge to the upper
    cutoff: float = 1.0  # position of the anti-alias filter's 3 dB point; above 1, neighbours fold in
    filter_order: float = 200.0
    converter_noise_db: float = -math.inf  # white, added after the filter; relative to the floor
    image: complex = 0j  # IQ imbalance, as the mirror image's relative amplitude
    dc: complex = 0j  # relative to the noise amplitude
    spurs: tuple[tuple[float, float], ...] = ()  # position, and dB over the noise in the whole band
    gain_step_db: float = 0.0  # the gain jumps about within this range
    gain_step_interval_s: float = 0.5
    band_mismatch_db: float = 0.0  # gain of the second band
    clips: bool = False  # at a full scale of 1
    bits: int | None = None

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Receiver":
        """Anything from a laboratory radio to an 8-bit dongle."""
        bits = (8, 12, 12, 14, 16)[rng.integers(5)]
        cutoff_range = ((0.72, 0.98), (0.72, 0.98), (0.98, 1.0), (1.0, 1.15))[rng.integers(4)]
        return cls(
            noise_dbfs=rng.uniform(-42, -30) if bits == 8 else rng.uniform(-58, -40),
            slope_db=rng.normal(0, 1.5),
            cutoff=rng.uniform(*cutoff_range),
            filter_order=math.exp(rng.uniform(math.log(8), math.log(80))),
            converter_noise_db=rng.uniform(-30, -8),
            image=cmath.rect(10 ** (rng.uniform(-60, -26) / 20), rng.uniform(0, math.tau)),
            dc=cmath.rect(10 ** (rng.uniform(-35, 8) / 20), rng.uniform(0, math.tau)),
            spurs=tuple((rng.uniform(-1, 1), rng.uniform(-32, -5)) for _ in range(rng.integers(5))),
            gain_step_db=rng.uniform(2, 12) if rng.random() < 0.15 else 0.0,
            gain_step_interval_s=rng.uniform(0.1, 2),
            band_mismatch_db=rng.uniform(-4, 4),
            clips=True,
            bits=bits,
        )

    @property
    def reach(self) -> float:
        """The position at which the filter is 20 dB down."""
        return self.cutoff * 10 ** (1 / self.filter_order)

    def power_response(self, position: ArrayLike) -> Floats:
        position = np.asarray(position, np.float32)
        log_ratio = np.log(np.abs(position) / np.float32(self.cutoff) + np.float32(1e-9))
        stop = np.exp(np.clip(np.float32(2 * self.filter_order) * log_ratio, -30, 30))
        return np.exp(np.float32(self.slope_db * math.log(10) / 20) * position) / (1 + stop)

    def noise_density(self, position: ArrayLike) -> Floats:
        """Relative to a flat floor, with what folds in over the nearer edge."""
        position = np.asarray(position, np.float32)
        folded = self.power_response(position - np.copysign(np.float32(2), position))
        return self.power_response(position) + folded + np.float32(10 ** (self.converter_noise_db / 10))


@cache
def _phase_table() -> Samples:
    return phasors(np.arange(256) / 256)


class FrontEnd:
    """Turns one band's clean signal, in blocks of `BLOCK_SAMPLES`, into what a receiver delivers.

    Drawing fresh noise would take most of a scene's time. Each block instead sums two stretches of one
    pool, at random places and phases, so no stretch of noise comes twice.
    """

    def __init__(
        self,
        receiver: Receiver,
        sample_rate_hz: float,
        band_index: int,
        sample_count: int | None,
        rng: np.random.Generator,
    ) -> None:
        self._receiver, self._rng = receiver, rng
        self._noise_amplitude = 10 ** (receiver.noise_dbfs / 20)
        is_short = sample_count is not None and sample_count < 1 << 24
        self._pool = self._noise_pool(_SMALL_POOL if is_short else _LARGE_POOL)
        self._tones = self._dc_and_spurs()
        self._band_gain = 1 + 0j
        if band_index:
            self._band_gain = cmath.rect(10 ** (receiver.band_mismatch_db / 20), rng.uniform(0, math.tau))
        self._gain = self._band_gain
        self._mean_step_samples = receiver.gain_step_interval_s * sample_rate_hz
        self._samples_to_step = self._draw_step_samples()

    def receive(self, block: Samples) -> None:
        """Works in place."""
        receiver, start = self._receiver, 0
        while start < len(block):
            count = min(len(block) - start, self._samples_to_step)
            place_a, place_b, turns_a, turns_b = self._rng.random(4).tolist()
            half = len(self._pool) // 2
            room = half - BLOCK_SAMPLES
            digitise(
                block[start : start + count],
                self._pool[int(place_a * room) :],
                self._pool[half + int(place_b * room) :],
                np.complex64(cmath.rect(math.sqrt(0.5), math.tau * turns_a)),
                np.complex64(cmath.rect(math.sqrt(0.5), math.tau * turns_b)),
                self._tones[start:],
                np.complex64(self._gain),
                np.complex64(receiver.image),
                np.float32(1 if receiver.clips else 1e30),
                np.float32(1 << receiver.bits - 1 if receiver.bits else 0),
            )
            start += count
            self._samples_to_step -= count
            if not self._samples_to_step:
                step_db = receiver.gain_step_db * self._rng.uniform(-0.5, 0.5)
                self._gain = self._band_gain * 10 ** (step_db / 20)
                self._samples_to_step = self._draw_step_samples()

    def _draw_step_samples(self) -> int:
        if not self._receiver.gain_step_db:
            return 1 << 62
        return 1 + int(self._rng.exponential(self._mean_step_samples))

    def _noise_pool(self, size: int) -> Samples:
        """Two independent loops of noise, each followed by enough of its start to read a block anywhere."""
        positions = 2 * scipy.fft.fftfreq(_RESPONSE_POINTS) + 1 / _RESPONSE_POINTS
        shape = np.sqrt(self._receiver.noise_density(positions) * size) * np.float32(self._noise_amplitude)
        # Fixed magnitudes keep the pool's own ripple out of long averages; the samples are Gaussian still.
        phases = np.frombuffer(self._rng.bytes(2 * size), np.uint8)
        spectra = _phase_table().take(phases).reshape(2, _RESPONSE_POINTS, -1)
        spectra *= shape.astype(np.complex64)[:, None]
        loops = scipy.fft.ifft(spectra.reshape(2, size), overwrite_x=True)
        return np.concatenate([loops, loops[:, :BLOCK_SAMPLES]], axis=1).ravel()

    def _dc_and_spurs(self) -> Samples:
        """Whole cycles in a block, so that the same samples serve every block."""
        spectrum = np.zeros(BLOCK_SAMPLES, np.complex64)
        spectrum[0] = self._receiver.dc
        for position, level_db in self._receiver.spurs:
            spectrum[round(position * BLOCK_SAMPLES / 2)] += 10 ** (level_db / 20)
        return scipy.fft.ifft(spectrum, norm="forward") * np.float32(self._noise_amplitude)
