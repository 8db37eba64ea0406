# SPDX-License-Identifier: GPL-3.0-or-later
"""A spectrogram to look at: fine rows of a stream, and an overview of any length in fixed memory."""

import math
from dataclasses import dataclass

import numpy as np

from dronewatch.arrays import Floats
from dronewatch.dsp.fft import Fft
from dronewatch.stream import Chunk

_GROUP_FRAMES = 64
_FFT_SIZES = (128, 512)
_SMALLEST_POWER = 1e-30


@dataclass(frozen=True, slots=True)
class Tile:
    """Rows of one band's power in decibels, lowest frequency first."""

    time_s: float
    center_hz: float
    power_db: Floats


class Waterfall:
    """Averages spectra into rows of at most about `row_s`, the same however the stream is chunked."""

    def __init__(self, sample_rate_hz: float, row_s: float) -> None:
        row_samples = max(row_s * sample_rate_hz, 1)
        self.bins = int(np.clip(2 ** math.floor(math.log2(max(row_samples / 2, 1))), *_FFT_SIZES))
        self._frames_per_row = max(1, int(row_samples // self.bins))
        self._row_samples = self._frames_per_row * self.bins
        self.row_s = self._row_samples / sample_rate_hz
        self._rate_hz = sample_rate_hz
        self._window = (np.hanning(self.bins + 1)[:-1] / self.bins).astype(np.float32)
        self._fft = Fft(self.bins, _GROUP_FRAMES)
        self._held: list[np.ndarray] = []

    def push(self, chunk: Chunk) -> list[Tile]:
        held = [] if chunk.follows_gap else self._held
        bands = (
            [np.concatenate(pair) for pair in zip(held, chunk.bands, strict=True)] if held else chunk.bands
        )
        time_s = chunk.time_s - (len(bands[0]) - len(chunk.bands[0])) / self._rate_hz
        whole = len(bands[0]) - len(bands[0]) % self._row_samples
        self._held = [band[whole:].copy() for band in bands]
        pairs = zip(bands, chunk.centers_hz, strict=True)
        return [Tile(time_s, center_hz, self._rows(band[:whole])) for band, center_hz in pairs if whole]

    def _rows(self, samples: np.ndarray) -> Floats:
        frames, fft = samples.reshape(-1, self.bins), self._fft
        power = np.empty(frames.shape, np.float32)
        for first in range(0, len(frames), _GROUP_FRAMES):
            group = frames[first : first + _GROUP_FRAMES]
            np.multiply(group, self._window, out=fft.inputs[: len(group)])
            fft.execute()
            squares = np.square(fft.outputs[: len(group)].view(np.float32))
            np.add(squares[:, ::2], squares[:, 1::2], out=power[first : first + len(group)])
        rows = power.reshape(-1, self._frames_per_row, self.bins).mean(axis=1)
        return np.fft.fftshift(10 * np.log10(rows + np.float32(_SMALLEST_POWER)), axes=1)


class Strip:
    """One band from `start_s` on, in at most `capacity` rows. NaN marks time that was not heard.

    When the rows run out, pairs of them merge and keep their peak, so a short burst stays visible.
    """

    def __init__(self, start_s: float, row_s: float, capacity: int, bins: int) -> None:
        self.start_s, self._fine_s, self._merged = start_s, row_s, 1
        self._power_db = np.full((capacity + capacity % 2, bins), np.nan, np.float32)
        self._used = 0

    @property
    def power_db(self) -> Floats:
        return self._power_db[: self._used]

    @property
    def end_s(self) -> float:
        return self.start_s + self._used * self._merged * self._fine_s

    def add(self, tile: Tile, until_s: float = math.inf) -> None:
        """Take the tile's rows from `start_s` up to `until_s`."""
        fine = math.floor((tile.time_s - self.start_s) / self._fine_s + 0.501) + np.arange(len(tile.power_db))
        wanted = (fine >= 0) & (fine < (until_s - self.start_s) / self._fine_s)
        fine, rows = fine[wanted], tile.power_db[wanted]
        if len(fine) == 0:
            return
        capacity = len(self._power_db)
        while fine[-1] >= capacity * self._merged:
            self._power_db[: capacity // 2] = np.fmax(self._power_db[::2], self._power_db[1::2])
            self._power_db[capacity // 2 :] = np.nan
            self._merged *= 2
        targets, firsts = np.unique(fine // self._merged, return_index=True)
        for target, part in zip(targets, np.split(rows, firsts[1:]), strict=True):
            np.fmax(self._power_db[target], part.max(axis=0), out=self._power_db[target])
        self._used = int(targets[-1]) + 1
