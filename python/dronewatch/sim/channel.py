# SPDX-License-Identifier: GPL-3.0-or-later
"""What happens to a waveform between the modulator and the receiver's converter."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from dronewatch.arrays import Floats, Samples
from dronewatch.sim.kernels import amplify
from dronewatch.sim.modulation import phasors
from dronewatch.sim.transmission import Waveform

_PHASE_KNOT_S = 10e-6
_FLAT_FADING_BELOW_HZ = 5e6


@dataclass(frozen=True, slots=True)
class Channel:
    """One transmitter's faults and its path to the receiver. The defaults change nothing."""

    echoes: tuple[tuple[float, complex], ...] = ()  # delay in seconds, amplitude relative to the direct path
    clock_ppm: float = 0.0  # moves the carrier and stretches time
    linewidth_hz: float = 0.0  # phase noise
    backoff_db: float = math.inf  # of the amplifier from saturation: the less, the more splatter
    fading: tuple[tuple[float, float, float], ...] = ()  # sinusoids of gain: dB, hertz, turns

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Channel":
        """From a cable to a street with strong echoes."""
        spread_s = math.exp(rng.uniform(math.log(15e-9), math.log(400e-9)))
        count = int(rng.integers(6))
        strength = 10 ** (rng.uniform(-20, -2) / 20) / math.sqrt(2 * max(count, 1))
        depth_db = rng.uniform(0, 1.5)
        return cls(
            echoes=tuple(
                (spread_s * min(rng.exponential(), 4), strength * complex(*rng.normal(size=2)))
                for _ in range(count)
            ),
            clock_ppm=rng.uniform(-20, 20) * rng.random(),
            linewidth_hz=10 ** rng.uniform(-1, 1.7),
            backoff_db=rng.uniform(5, 22),
            fading=tuple((depth_db, 10 ** rng.uniform(-0.7, 1), rng.random()) for _ in range(3)),
        )

    def fading_db(self, time_s: float) -> float:
        total = 0.0
        for depth_db, rate_hz, turns in self.fading:
            total += depth_db * math.sin(math.tau * (rate_hz * time_s + turns))
        return total

    def flat_gain(self, center_hz: float, bandwidth_hz: float) -> float:
        """The power gain that echoes give a narrow signal, which differs from hop to hop. Its mean is 1."""
        if bandwidth_hz > _FLAT_FADING_BELOW_HZ:
            return 1.0
        total = 1 + sum(
            gain * cmath.exp(-1j * math.tau * center_hz * delay_s) for delay_s, gain in self.echoes
        )
        return abs(total) ** 2 / (1 + sum(abs(gain) ** 2 for _, gain in self.echoes))

    def _echo_response(self, frequencies_hz: NDArray[np.float64], bandwidth_hz: float) -> Samples:
        """Of unit power over the signal's own band."""
        response = np.ones(len(frequencies_hz), np.complex64)
        for delay_s, gain in self.echoes:
            response += np.complex64(gain) * phasors(-frequencies_hz * delay_s)
        occupied = response[np.abs(frequencies_hz) <= bandwidth_hz / 2]
        return response / np.float32(np.sqrt(np.mean(np.abs(occupied) ** 2)))

    def propagate(
        self,
        waveform: Waveform,
        bandwidth_hz: float,
        is_piece: bool,
        margin_s: float,
        receive_filter: Callable[[NDArray[np.float64]], Floats] | None,
        rng: np.random.Generator,
    ) -> tuple[Waveform, float]:
        """The waveform as received, oversampled at least twice, and the time by which it starts early.

        The margins at both ends hold the filters' tails, so the pieces of a continuous signal add up with
        no seam. `receive_filter` gives the amplitude response at offsets from the waveform's centre.
        """
        samples, rate_hz = waveform.samples, waveform.sample_rate_hz
        if is_piece:  # saturating a piece together with its tails would leave a seam
            samples = samples.astype(np.complex64)
            self._amplify(samples, rate_hz, rng, keep_power=False)
        margin = 64 + math.ceil(margin_s * rate_hz)
        used = len(samples) + 2 * margin
        padded = np.zeros(_fast_length(used), np.complex64)
        padded[margin : margin + len(samples)] = samples
        factor = 3 if bandwidth_hz > 0.6 * rate_hz and not is_piece else 2
        spectrum = _widened(scipy.fft.fft(padded, norm="forward", overwrite_x=True), factor)
        rate_hz *= factor
        if not is_piece:
            samples = scipy.fft.ifft(spectrum, norm="forward", overwrite_x=True)
            self._amplify(samples, rate_hz, rng, keep_power=True)
            spectrum = scipy.fft.fft(samples, norm="forward", overwrite_x=True)
        frequencies_hz = scipy.fft.fftfreq(len(spectrum), 1 / rate_hz)
        if self.echoes:
            spectrum *= self._echo_response(frequencies_hz, bandwidth_hz)
        if receive_filter:
            spectrum *= receive_filter(frequencies_hz)
        samples = scipy.fft.ifft(spectrum, norm="forward", overwrite_x=True)[: used * factor]
        return Waveform(samples, rate_hz), margin * factor / rate_hz

    def _amplify(self, samples: Samples, rate_hz: float, rng: np.random.Generator, keep_power: bool) -> None:
        steps = max(1, int(len(samples) / max(16, _PHASE_KNOT_S * rate_hz)))
        step_s = len(samples) / rate_hz / steps
        walk = rng.normal(0, math.sqrt(self.linewidth_hz * step_s / math.tau), steps)
        turns = np.concatenate([[0], np.cumsum(walk - walk.mean())])  # back at zero for the next piece
        drive = 10 ** (-self.backoff_db / 10)
        energy = np.vdot(samples, samples).real
        amplify(samples, drive, phasors(turns) * np.float32((1 + drive**2) ** 0.25))
        if keep_power and energy:
            samples *= np.float32(math.sqrt(energy / np.vdot(samples, samples).real))


def _fast_length(count: int) -> int:
    """Few different lengths, so that FFT plans are found again."""
    unit = 1 << max(count.bit_length() - 4, 1)
    return unit * next(size for size in (8, 9, 10, 12, 15, 16) if size * unit >= count)


def _widened(spectrum: Samples, factor: int) -> Samples:
    """Interpolates by `factor`. Tapering the outermost bins keeps the filter's tails short."""
    half, edge = len(spectrum) // 2, len(spectrum) // 32
    spectrum[half - edge : half + edge] *= (
        np.sin(np.pi / 2 * np.arange(-edge, edge, dtype=np.float32) / edge) ** 2
    )
    result = np.zeros(len(spectrum) * factor, np.complex64)
    result[:half], result[-half:] = spectrum[:half], spectrum[half:]
    return result
