# SPDX-License-Identifier: GPL-3.0-or-later
"""The first paper's time-domain features, for random forests, decision trees and SVMs."""

from collections.abc import Sequence

import numpy as np

from dronewatch.arrays import Floats
from dronewatch.dsp.compiled import kernel
from dronewatch.dsp.fft import Fft
from dronewatch.dsp.fixed_framer import FixedFramer
from dronewatch.dsp.frame_checks import checked_centers, checked_power_of_two
from dronewatch.dsp.frame_levels import PARTS, measure_parts
from dronewatch.dsp.frame_pieces import TINY, Indices, Span, load_piece
from dronewatch.dsp.records import HEADER_FLOATS

# Digest of the compiled code that this file calls, for numba's cache: 03e08d65

JOINED_SAMPLES = 2048
COMPONENTS = ("amplitude", "phase", "frequency")
STATISTICS = ("std", "variance", "skewness", "kurtosis")
SUMMARIES = ("energy_entropy", "first_moment", "second_moment", "flatness", "brightness", "roll_off")
ROLL_OFF_SHARE = 0.85
# Integer samples often turn by exactly half a cycle; rounding must not decide its sign.
HALF_TURN = np.float32(0.5001)
CONSTANT_VARIANCE = 1e-11  # below it, skewness and kurtosis would describe rounding errors


def feature_names(slices: int) -> list[str]:
    parts = [*(f"slice{number}" for number in range(slices)), "total"]
    names = [f"{name}_{part}_{value}" for name in COMPONENTS for part in parts for value in STATISTICS]
    return [*names, *SUMMARIES]


_BATCH_FRAMES = 8


@kernel
def _load(spans: tuple[Span, ...], starts: Indices, frames: Floats) -> None:
    for frame in range(len(starts)):
        for band in range(len(spans)):
            load_piece(spans[band], starts[frame], frames[frame, band])


@kernel
def _split(frames: Floats, planes: Floats) -> None:
    for frame in range(len(frames)):
        for index in range(JOINED_SAMPLES):
            # Adding zero turns -0 into 0, whose angle does not jump by a whole cycle.
            planes[0, frame, index] = frames[frame, 2 * index] + np.float32(0)
            planes[1, frame, index] = frames[frame, 2 * index + 1] + np.float32(0)


@kernel
def _describe(values: Floats, unit: float, target: Floats) -> None:
    """Write the standard deviation and variance in units of `unit`, then skewness and kurtosis."""
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index]
    mean = total / np.float32(len(values))
    second = third = fourth = np.float32(0)
    for index in range(len(values)):
        deviation = values[index] - mean
        square = deviation * deviation
        second += square
        third += square * deviation
        fourth += square * square
    variance = second / len(values)
    target[0], target[1] = np.sqrt(variance) * unit, variance * unit**2
    varies = variance > CONSTANT_VARIANCE
    target[2] = third / len(values) / (variance * np.sqrt(variance)) if varies else 0
    target[3] = fourth / len(values) / variance**2 if varies else 0


@kernel
def _describe_slices(values: Floats, slices: int, unit: float, target: Floats) -> None:
    length = JOINED_SAMPLES // slices
    for part in range(slices):
        _describe(values[part * length : (part + 1) * length], unit, target[4 * part :])
    _describe(values, unit, target[4 * slices :])


@kernel
def _centroid_and_spread(shares: Floats) -> tuple[float, float]:
    """The first moment and the second central moment of shares laid from 0 to 1."""
    first = second = np.float32(0)
    for index in range(JOINED_SAMPLES):
        place = (np.float32(index) + np.float32(0.5)) / np.float32(JOINED_SAMPLES)
        first += shares[index] * place
        second += shares[index] * place * place
    return float(first), max(0.0, float(second - first * first))


@kernel
def _to_shares(power: Floats) -> float:
    total = np.float32(0)
    for index in range(len(power)):
        total += power[index]
    for index in range(len(power)):
        power[index] /= max(total, TINY)
    return float(total)


@kernel
def _temporal(
    planes: Floats, phases: Floats, size: int, slices: int, normalize: bool, target: Floats
) -> None:
    shares, work = np.empty(JOINED_SAMPLES, np.float32), np.empty(JOINED_SAMPLES, np.float32)
    stride, length = 4 * (slices + 1), JOINED_SAMPLES // slices
    for frame in range(len(target)):
        features, phase = target[frame], phases[frame]
        for index in range(JOINED_SAMPLES):
            shares[index] = planes[0, frame, index] ** 2 + planes[1, frame, index] ** 2
        rms = np.sqrt(_to_shares(shares) / JOINED_SAMPLES)
        for index in range(JOINED_SAMPLES):
            work[index] = np.sqrt(shares[index] * np.float32(JOINED_SAMPLES))
        _describe_slices(work, slices, 1.0 if normalize else rms, features)
        _describe_slices(phase, slices, 1.0, features[stride:])
        for index in range(JOINED_SAMPLES - 1):
            turn = (phase[index + 1] - phase[index]) * np.float32(0.5 / np.pi)
            work[index + 1] = turn - np.ceil(turn - HALF_TURN)
        work[0::size] = work[1::size]  # a band's first sample has none before it
        _describe_slices(work, slices, 1.0, features[2 * stride :])
        entropy = 0.0
        for part in range(slices):
            share = shares[part * length : (part + 1) * length].sum()
            entropy -= share * np.log2(max(share, TINY))
        features[3 * stride] = entropy
        features[3 * stride + 1], features[3 * stride + 2] = _centroid_and_spread(shares)


@kernel
def _spectral(spectra: Floats, shares: Floats, target: Floats) -> None:
    """Write brightness and roll-off, and leave each frame's joined spectrum in `shares`."""
    half = spectra.shape[1] // 4
    frames = spectra.reshape(-1, 2 * JOINED_SAMPLES)
    for frame in range(len(target)):
        for part in range(JOINED_SAMPLES // half):
            source, power = frames[frame, 2 * half * (part ^ 1) :], shares[frame, half * part :]
            for index in range(half):
                power[index] = source[2 * index] ** 2 + source[2 * index + 1] ** 2
        _to_shares(shares[frame])
        target[frame, -2] = _centroid_and_spread(shares[frame])[0]
        below, edge = np.float32(0), 0
        while edge < JOINED_SAMPLES and below < ROLL_OFF_SHARE:
            below += shares[frame, edge]
            edge += 1
        target[frame, -1] = edge / JOINED_SAMPLES


class TdFramer(FixedFramer):
    """Statistics of 2048 samples of one band, or of 1024 of each of two, the lower band first.

    `names` gives the features in order. `normalize` measures amplitude against the frame's RMS.
    """

    def __init__(
        self,
        sample_rate_hz: float,
        centers_hz: Sequence[float],
        slices: int = 8,
        hop_samples: int | None = None,
        gate_db: float | None = None,
        normalize: bool = True,
    ) -> None:
        self._slices = checked_power_of_two("slices", slices, 2, 128)
        self.names = feature_names(self._slices)
        size = JOINED_SAMPLES // len(checked_centers(centers_hz))
        super().__init__(
            sample_rate_hz,
            centers_hz,
            shape=(len(self.names),),
            frame_samples=size,
            piece_samples=size,
            hop_samples=hop_samples,
            gate_db=gate_db,
            normalize=normalize,
        )
        self._fft = Fft(size, _BATCH_FRAMES * len(centers_hz))

    def _fill(self, spans: list[Span], count: int, tensors: Floats, slots: Indices, levels: Floats) -> None:
        starts = self._frame_starts(len(slots))
        frames, spectra = (
            part.view(np.float32).reshape(_BATCH_FRAMES, len(spans), -1)
            for part in (self._fft.inputs, self._fft.outputs)
        )
        planes = np.empty((2, len(frames), JOINED_SAMPLES), np.float32)
        work = np.zeros((len(frames), JOINED_SAMPLES), np.float32)
        features = np.empty((len(slots), self.tensor_size), np.float32)
        for first in range(0, len(slots), _BATCH_FRAMES):
            batch = slice(first, first + _BATCH_FRAMES)
            target = features[batch]
            used = len(target)
            _load(tuple(spans), starts[batch], frames)
            _split(frames.reshape(_BATCH_FRAMES, -1), planes)
            np.arctan2(planes[1, :used], planes[0, :used], out=work[:used])
            _temporal(planes, work, self.frame_samples, self._slices, self._normalize, target)
            self._fft.execute()
            measure_parts(spectra.reshape(-1, spectra.shape[2]), levels[batch].reshape(-1, PARTS))
            _spectral(spectra.reshape(-1, spectra.shape[2]), work, target)
            logs = np.log(np.maximum(work[:used], np.float32(1e-16)))
            target[:, -3] = np.exp(logs.mean(axis=1)) * JOINED_SAMPLES
        tensors[slots, HEADER_FLOATS:] = features
