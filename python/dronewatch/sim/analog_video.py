# SPDX-License-Identifier: GPL-3.0-or-later
"""Analog FPV video: an NTSC or PAL composite signal on a frequency-modulated carrier."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from dronewatch.arrays import Floats
from dronewatch.links.family import load_families
from dronewatch.links.video import LINE_RATES_HZ
from dronewatch.sim.draws import channel_or_anywhere, log_uniform, pick_mode
from dronewatch.sim.modulation import frequency_modulate, phasors
from dronewatch.sim.transmission import Band, Transmission, Waveform

_SYNC_LEVEL = -0.4  # blanking is 0 and white is 1
_SYNC_US, _BURST_US, _PICTURE_US = 4.7, (5.4, 7.8), (9.8, 62.2)
_FRAMES_PER_VIEW = 8  # the camera moves this seldom, so that a scene can reuse the pieces in between


@dataclass(frozen=True, slots=True)
class _Standard:
    line_rate_hz: float
    lines: int
    piece_lines: int
    blank_lines: int
    vertical_pulses: int
    colour_cycles: float  # in a line
    alternates_phase: bool


_STANDARDS = {
    "ntsc": _Standard(LINE_RATES_HZ["NTSC"], 525, 75, 20, 6, 227.5, False),
    "pal": _Standard(LINE_RATES_HZ["PAL"], 625, 125, 25, 5, 283.7516, True),
}
_COLOUR_FRAMES = 4  # after which either standard's colour phase repeats


@dataclass(frozen=True, slots=True)
class _Radio:
    standard: _Standard
    line_samples: int
    hz_per_level: float  # negative for inverted video
    emphasis: float
    burst_level: float
    grain: float
    audio: tuple[tuple[float, float], ...]  # frequency and modulation index of each subcarrier

    @property
    def rate_hz(self) -> float:
        return self.line_samples * self.standard.line_rate_hz


@dataclass(frozen=True, slots=True)
class _Picture:
    """A panorama with a row for each line of a field, which wraps round as the camera pans."""

    luma: Floats
    chroma: NDArray[np.complex64]


def analog_video(
    rng: np.random.Generator,
    band: Band,
    *,
    center_hz: float | None = None,
    standard: str | None = None,
    deviation_hz: float | None = None,
) -> Iterator[Transmission]:
    """An FPV transmitter. `standard` is "ntsc" or "pal"; `deviation_hz` spans from sync tip to white."""
    standard = pick_mode(rng, list(_STANDARDS), standard)
    if center_hz is None:
        center_hz = channel_or_anywhere(rng, band, load_families()["analog_video"].centers_hz, 10e6)
    radio = _radio(rng, _STANDARDS[standard], deviation_hz or log_uniform(rng, 2.2e6, 11e6))
    return _pieces(rng, radio, _picture(rng, radio), center_hz)


def _radio(rng: np.random.Generator, standard: _Standard, deviation_hz: float) -> _Radio:
    subcarriers_hz = ((), (), (6.5e6,), (6e6, 6.5e6))[rng.integers(4)]
    return _Radio(
        standard,
        line_samples=2048 if subcarriers_hz or deviation_hz > 6e6 else 1280,
        hz_per_level=deviation_hz / (1 - _SYNC_LEVEL) * (1 if rng.random() < 0.7 else -1),
        emphasis=rng.uniform(0.3, 1.5) if rng.random() < 0.4 else 0.0,
        burst_level=rng.uniform(0.1, 0.22) if rng.random() < 0.9 else 0.0,
        grain=rng.uniform(0.002, 0.04),
        audio=tuple((hz, rng.uniform(0.04, 0.2)) for hz in subcarriers_hz),
    )


def _picture(rng: np.random.Generator, radio: _Radio) -> _Picture:
    """From a flat wall to a busy street: fractal texture, a horizon, objects and an on-screen display."""
    rows, columns = radio.standard.lines // 2 + 1, 512
    frequency = np.hypot(fft.fftfreq(rows)[:, None], fft.rfftfreq(columns)) + 0.004

    def texture(slope: float) -> Floats:
        field = fft.irfft2(
            np.exp(2j * np.pi * rng.random(frequency.shape)) * frequency**-slope, (rows, columns)
        )
        return ((field - field.mean()) / field.std()).astype(np.float32)

    contrast = rng.uniform(0.005, 0.05) if rng.random() < 0.2 else rng.uniform(0.08, 0.35)
    luma = rng.uniform(0.08, 0.7) + contrast * texture(rng.uniform(1.1, 2.2))
    luma[: rng.integers(rows)] += contrast * rng.uniform(0, 2)
    for _ in range(rng.integers(25)):
        row, column = rng.integers(rows), rng.integers(columns)
        luma[row : row + rng.integers(5, rows), column : column + rng.integers(3, 90)] += rng.normal(
            0, contrast
        )
    for row in rng.integers(rows - 8, size=rng.integers(3)):
        luma[row : row + 8, 40:200] = np.repeat(rng.integers(2, size=(8, 80)), 2, axis=1)
    hue = 2 * np.pi * rng.random() + texture(2.2)
    saturation = radio.burst_level * rng.uniform(0, 0.7) * abs(texture(1.8))
    return _Picture(
        luma.clip(0.03, 1).astype(np.float32), (saturation * np.exp(1j * hue)).astype(np.complex64)
    )


def _pieces(
    rng: np.random.Generator, radio: _Radio, picture: _Picture, carrier_hz: float
) -> Iterator[Transmission]:
    standard = radio.standard
    duration_s = standard.piece_lines / standard.line_rate_hz
    pieces_per_frame = standard.lines // standard.piece_lines
    first_lines = standard.piece_lines * np.arange(_COLOUR_FRAMES * pieces_per_frame)
    first_lines += rng.integers(standard.lines)
    # The transmitter's loop holds the mean frequency on the channel; the spectrum is lopsided around it.
    mean_hz = radio.hz_per_level * (0.81 * float(picture.luma.mean()) + 0.08 * _SYNC_LEVEL)
    low_hz, high_hz = _occupied_band(radio, picture)
    middle_hz = (low_hz + high_hz) / 2
    pan_step = int(rng.integers(-60, 61))
    for number in count():
        view, piece = divmod(number, _FRAMES_PER_VIEW * pieces_per_frame)
        if piece == 0:
            pool = [
                partial(_modulate, radio, picture, view * pan_step, middle_hz, line) for line in first_lines
            ]
        yield Transmission(
            "analog_video",
            number * duration_s,
            duration_s,
            carrier_hz - mean_hz + middle_hz,
            high_hz - low_hz,
            pool[piece % len(pool)],
            continues=number > 0,
        )


def _occupied_band(radio: _Radio, picture: _Picture) -> tuple[float, float]:
    """Where 98% of the power lies, measured from the frequency of blanking."""
    middle_hz = 0.3 * radio.hz_per_level
    lines = np.linspace(0, radio.standard.lines // 2, 48).astype(int)
    samples = frequency_modulate(_frequency(radio, picture, 0, lines) - middle_hz, radio.rate_hz)
    spectra = fft.fft(samples.reshape(-1, 256) * np.hanning(256))
    power = np.cumsum(fft.fftshift((abs(spectra) ** 2).sum(axis=0)))
    low, high = (np.searchsorted(power, np.array([0.01, 0.99]) * power[-1]) / 256 - 0.5) * radio.rate_hz
    return middle_hz + low, middle_hz + high


def _modulate(radio: _Radio, picture: _Picture, pan: int, middle_hz: float, first_line: int) -> Waveform:
    lines = first_line + np.arange(radio.standard.piece_lines)
    steps = (_frequency(radio, picture, pan, lines) - np.float32(middle_hz)) / np.float32(radio.rate_hz)
    turns = np.cumsum(steps, dtype=np.float64)
    # Every piece makes whole turns, at a cost of 100 Hz or so, so that any piece can follow any other.
    turns -= np.arange(1, len(turns) + 1) * ((turns[-1] - round(turns[-1])) / len(turns))
    return Waveform(phasors(turns), radio.rate_hz)


def _frequency(radio: _Radio, picture: _Picture, pan: int, lines: NDArray[np.intp]) -> Floats:
    level = _composite(radio, picture, pan, lines)
    frequency_hz = fft.rfftfreq(radio.line_samples, 1 / radio.rate_hz)
    shelf = 1 + radio.emphasis * 1j * frequency_hz / (1e6 + 1j * frequency_hz)
    response = radio.hz_per_level * shelf / (1 + (frequency_hz / 5.2e6) ** 8) / (1 + 0.3 * radio.emphasis)
    spectrum = fft.rfft(level) * response.astype(np.complex64)
    for subcarrier_hz, index in radio.audio:
        spectrum[:, round(subcarrier_hz / radio.standard.line_rate_hz)] += (
            index * subcarrier_hz * radio.line_samples / 2
        )
    return fft.irfft(spectrum).ravel()


def _composite(radio: _Radio, picture: _Picture, pan: int, lines: NDArray[np.intp]) -> Floats:
    """The video level as (lines, samples). Each line starts in the front porch, where the level is steady."""
    standard, size = radio.standard, radio.line_samples
    line_us = 1e6 / standard.line_rate_hz
    time_us = np.arange(size) * (line_us / size) - 0.7
    half_lines = 2 * lines % standard.lines  # since the start of the field
    burst, active = (slice(*np.searchsorted(time_us, span)) for span in (_BURST_US, _PICTURE_US))
    width = picture.luma.shape[1]
    columns = (np.linspace(0, 0.8 * width, active.stop - active.start).astype(int) + pan) % width

    level = np.zeros((len(lines), size), np.float32)
    level[:, active] = picture.luma[half_lines // 2].take(columns, axis=1)
    grain = np.random.default_rng([int(lines[0]), abs(pan)]).random(level[:, active].shape, np.float32)
    level[:, active] += (grain - 0.5) * np.float32(3.5 * radio.grain)
    chroma = np.zeros(level.shape, np.complex64)
    chroma[:, active] = picture.chroma[half_lines // 2].take(columns, axis=1)
    level[half_lines < 2 * standard.blank_lines] = chroma[half_lines < 2 * standard.blank_lines] = 0
    chroma[:, burst] = radio.burst_level * (np.exp(0.75j * np.pi) if standard.alternates_phase else -1)
    if standard.alternates_phase:
        chroma.imag[lines % 2 == 1] *= -1
    chroma *= phasors(standard.colour_cycles * lines)[:, None]
    level += (chroma * phasors(standard.colour_cycles / size * np.arange(size))).real
    level[:, (time_us >= 0) & (time_us < _SYNC_US)] = _SYNC_LEVEL

    # Vertical sync: narrow, broad and narrow pulses at twice the line rate.
    halves = level.reshape(-1, size // 2)
    group = (half_lines[:, None] + [0, 1]).ravel() % standard.lines // standard.vertical_pulses
    pulse_us = np.where(group[group < 3] == 1, line_us / 2 - _SYNC_US, _SYNC_US / 2)[:, None]
    halves[group < 3] = _SYNC_LEVEL * ((time_us[: size // 2] >= 0) & (time_us[: size // 2] < pulse_us))
    return level
