# SPDX-License-Identifier: GPL-3.0-or-later
"""The burst framer: every sample in, one record for each burst out."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.dsp.burst_features import TENSOR_SIZE
from dronewatch.dsp.burst_finder import BLOCK_ROWS, CARRY_ROWS
from dronewatch.dsp.burst_grid import POOLED_ROWS, BurstGrid, copy_finite, touching_groups
from dronewatch.dsp.burst_samples import HeldSamples
from dronewatch.dsp.burst_stage import BurstStage, Examiner
from dronewatch.dsp.records import Records, progress_record, record_dtype
from dronewatch.errors import InputError

__all__ = ["SAMPLE_RATES_HZ", "TENSOR_SIZE", "BurstFramer"]

SAMPLE_RATES_HZ = (200e3, 500e6)
_ROWS = CARRY_ROWS + BLOCK_ROWS
_STEP_ROWS = 32  # frames are transformed in fixed groups, so chunking cannot change a bit of the result


class _Span:
    """One grid's two buffers: one fills while the other is searched.

    A block is written after room for the rows that the window before will hand on. The first window
    fills that room too, which gives the floor a longer first look.
    """

    def __init__(self, grid: BurstGrid, bands: list[int]) -> None:
        self.grid, self.bands = grid, bands
        self.stage = BurstStage(grid)
        self.samples = np.empty((2, len(bands), _ROWS * grid.fft_size), np.complex64)
        self.power = np.empty((2, _ROWS, grid.columns), np.float32)
        self.pooled = np.empty((2, _ROWS // POOLED_ROWS, grid.columns), np.float32)
        self.carried_rows = 0

    def transform(self, side: int, first_row: int, last_row: int) -> None:
        power, pooled = self.power[side, first_row:last_row], self.pooled[side, first_row // POOLED_ROWS :]
        for band, samples in enumerate(self.samples[side]):
            self.grid.transform(
                band, samples[first_row * self.grid.fft_size : last_row * self.grid.fft_size], power, pooled
            )

    def search(
        self, side: int, first_row: int, filled: int, zero_s: float, examiner: Examiner | None, final: bool
    ) -> tuple[Records, float]:
        """Records of the window that ends at sample `filled`, and the time up to which it is complete."""
        size, carried = self.grid.fft_size, self.carried_rows
        top, bottom = first_row - carried, filled // size
        power = self.power[side, top:bottom]
        pooled = self.pooled[side, top // POOLED_ROWS : -(-bottom // POOLED_ROWS)]
        samples = self.samples[side, :, top * size : filled]
        held = HeldSamples(self.grid, list(samples), zero_s + top * self.grid.frame_s)
        records, carry = self.stage.process(power, pooled, held, carried, examiner, final)
        self.carried_rows = carry
        if carry:
            first = CARRY_ROWS - carry
            np.abs(power[-carry:], out=self.power[1 - side, first:CARRY_ROWS])
            self.pooled[1 - side, first // POOLED_ROWS : CARRY_ROWS // POOLED_ROWS] = pooled[
                -carry // POOLED_ROWS :
            ]
            self.samples[1 - side, :, first * size : CARRY_ROWS * size] = samples[:, -carry * size :]
        return records, held.end_s - carry * self.grid.frame_s


class BurstFramer:
    """Finds bursts in one band or two, and frames each for the burst model. Follows `Framer`.

    Bands that touch or overlap are searched as one. With `confirm`, the physical checks and decoders run
    on each burst, and their findings travel in its record.
    """

    tensor_size = TENSOR_SIZE
    shape = (TENSOR_SIZE,)
    _side: int
    _first_row: int
    _transformed_rows: int
    _filled: int
    _zero_s: float

    def __init__(self, sample_rate_hz: float, centers_hz: Sequence[float], confirm: bool = True) -> None:
        if not SAMPLE_RATES_HZ[0] <= sample_rate_hz <= SAMPLE_RATES_HZ[1]:
            raise InputError(
                f"bursts are found at {SAMPLE_RATES_HZ[0] / 1e6:g} to {SAMPLE_RATES_HZ[1] / 1e6:g} MS/s, "
                f"not at {sample_rate_hz:g} samples a second. Check the sample rate."
            )
        self._sample_rate_hz = sample_rate_hz
        self._examiner: Examiner | None = None
        if confirm:
            from dronewatch.links.confirm import Confirmer

            self._examiner = Confirmer()
        self._searcher = ThreadPoolExecutor(1, "burst search")
        self._searching: Future[Records] | None = None
        self._tune(centers_hz)
        self._begin(0.0)

    @property
    def noise_floor_db(self) -> float | None:
        """The median floor, in dB per hertz relative to a sample of magnitude one."""
        if self._searching:
            self._searching.result()
        floors = [span.stage.floor.spectrum for span in self._spans if span.stage.floor.spectrum is not None]
        return (
            float(10 * np.log10(float(np.median(np.concatenate(floors))) / self._sample_rate_hz))
            if floors
            else None
        )

    def push(self, *bands: Samples) -> Records:
        bands = tuple(np.ascontiguousarray(band, np.complex64) for band in bands)
        if len(bands) != len(self._centers_hz) or len({len(band) for band in bands}) != 1:
            raise InputError(
                f"the framer needs equally many samples of each of {len(self._centers_hz)} band(s)"
            )
        parts, position, step = [], 0, _STEP_ROWS * self._frame_samples
        while position < len(bands[0]):
            count = min(len(bands[0]) - position, _ROWS * self._frame_samples - self._filled, 4 * step)
            for span in self._spans:
                for target, band in zip(span.samples[self._side], span.bands, strict=True):
                    source = bands[band][position : position + count]
                    copy_finite(
                        source.view(np.float32), target[self._filled : self._filled + count].view(np.float32)
                    )
            position += count
            self._filled += count
            self._transform_until(self._filled // step * _STEP_ROWS)
            if self._transformed_rows == _ROWS:
                parts += self._collect()
                self._searching = self._searcher.submit(
                    self._search, self._side, self._first_row, self._filled, self._zero_s, False
                )
                self._side, self._zero_s = (
                    1 - self._side,
                    self._zero_s + BLOCK_ROWS * self._frame_samples / self._sample_rate_hz,
                )
                self._first_row = self._transformed_rows = CARRY_ROWS
                self._filled = CARRY_ROWS * self._frame_samples
        if self._searching and self._searching.done():
            parts += self._collect()
        return _joined(parts)

    def flush(self) -> Records:
        parts = self._collect()
        size = self._frame_samples
        if self._filled >= size:
            self._transform_until(self._filled // size)
            last = self._searcher.submit(
                self._search, self._side, self._first_row, self._filled, self._zero_s, True
            )
            parts.append(last.result())
        self._begin(self._zero_s + self._filled / self._sample_rate_hz)
        return _joined(parts)

    def restart(self, time_s: float, centers_hz: Sequence[float]) -> Records:
        records = self.flush()
        if tuple(centers_hz) != self._centers_hz:
            self._tune(centers_hz)
        self._begin(time_s)
        return records

    def _tune(self, centers_hz: Sequence[float]) -> None:
        self._centers_hz = tuple(centers_hz)
        self._spans = [
            _Span(BurstGrid(self._sample_rate_hz, [centers_hz[band] for band in bands]), bands)
            for bands in touching_groups(self._sample_rate_hz, centers_hz)
        ]
        self._frame_samples = self._spans[0].grid.fft_size

    def _begin(self, time_s: float) -> None:
        self._zero_s = time_s  # of the buffer's first row
        self._side = self._first_row = self._transformed_rows = self._filled = 0

    def _transform_until(self, row: int) -> None:
        first = self._transformed_rows
        if row > first:
            for span in self._spans:
                span.transform(self._side, first, row)
            self._transformed_rows = row

    def _collect(self) -> list[Records]:
        searching, self._searching = self._searching, None
        return [searching.result()] if searching else []

    def _search(self, side: int, first_row: int, filled: int, zero_s: float, final: bool) -> Records:
        results = [
            span.search(side, first_row, filled, zero_s, self._examiner, final) for span in self._spans
        ]
        complete_s = min(time_s for _, time_s in results)
        parts = [records for records, _ in results]
        for span in self._spans:
            low_hz, high_hz = span.grid.edges_hz[0], span.grid.edges_hz[-1]
            parts.append(progress_record(TENSOR_SIZE, complete_s, (low_hz + high_hz) / 2, high_hz - low_hz))
        return _joined(parts)


def _joined(parts: list[Records]) -> Records:
    if len(parts) == 1:
        return parts[0]
    # As plain bytes, records copy many times faster than field by field.
    return np.concatenate([np.zeros(0, np.uint8), *(part.view(np.uint8) for part in parts)]).view(
        record_dtype(TENSOR_SIZE)
    )
