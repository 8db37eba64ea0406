# SPDX-License-Identifier: GPL-3.0-or-later
"""The burst framer: every sample in, one record for each burst out."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyfftw

from dronewatch.arrays import Floats, Samples
from dronewatch.dsp.burst_features import TENSOR_SIZE
from dronewatch.dsp.burst_finder import BLOCK_ROWS, CARRY_ROWS
from dronewatch.dsp.burst_grid import POOLED_ROWS, BurstGrid, touching_groups
from dronewatch.dsp.burst_samples import HeldSamples
from dronewatch.dsp.burst_stage import BurstStage, Draft, Examiner
from dronewatch.dsp.frame_checks import checked_centers
from dronewatch.dsp.records import Records, progress_record, record_dtype
from dronewatch.errors import InputError

__all__ = ["SAMPLE_RATES_HZ", "TENSOR_SIZE", "BurstFramer"]

SAMPLE_RATES_HZ = (200e3, 500e6)
_ROWS = CARRY_ROWS + BLOCK_ROWS
_SIDES = 3


class _Span:
    """One grid's buffers, which take turns: one fills while those before it are searched and described.

    A block is written after room for the rows that the window before will hand on. The first window
    fills that room too, which gives the floor a longer first look.
    """

    def __init__(self, grid: BurstGrid, bands: list[int], tensor_size: int) -> None:
        self.grid, self.bands = grid, bands
        self.stage = BurstStage(grid, tensor_size)
        self.samples = pyfftw.empty_aligned((_SIDES, len(bands), _ROWS * grid.fft_size), np.complex64, n=64)
        self.power = pyfftw.empty_aligned((_SIDES, _ROWS, grid.columns), np.float32, n=64)
        self.pooled = pyfftw.empty_aligned((_SIDES, _ROWS // POOLED_ROWS, grid.columns), np.float32, n=64)
        self.carried_rows = 0

    def take(self, side: int, bands: Sequence[Samples], filled: int) -> None:
        for index, (band, held) in enumerate(zip(self.bands, self.samples[side], strict=True)):
            self.grid.take(index, bands[band], held, filled, self.power[side], self.pooled[side])

    def search(
        self, side: int, first_row: int, filled: int, zero_s: float, examiner: Examiner | None, final: bool
    ) -> tuple[Draft, float]:
        """Records of the window that ends at sample `filled`, and the time up to which it is complete."""
        size, carried = self.grid.fft_size, self.carried_rows
        top, bottom = first_row - carried, filled // size
        power = self.power[side, top:bottom]
        pooled = self.pooled[side, top // POOLED_ROWS : -(-bottom // POOLED_ROWS)]
        samples = self.samples[side, :, top * size : filled]
        held = HeldSamples(self.grid, list(samples), zero_s + top * self.grid.frame_s)
        draft, carry = self.stage.process(power, pooled, held, carried, examiner, final)
        self.carried_rows = carry
        if carry:
            first, following = CARRY_ROWS - carry, (side + 1) % _SIDES
            np.abs(power[-carry:], out=self.power[following, first:CARRY_ROWS])
            self.pooled[following, first // POOLED_ROWS : CARRY_ROWS // POOLED_ROWS] = pooled[
                -carry // POOLED_ROWS :
            ]
            self.samples[following, :, first * size : CARRY_ROWS * size] = samples[:, -carry * size :]
        return draft, held.end_s - carry * self.grid.frame_s


class _Search(NamedTuple):
    drafts: list[Draft]
    progress: list[Records]
    floors: list[Floats]


class BurstFramer:
    """Finds bursts in one band or two, and frames each for the burst model. Follows `Framer`.

    Bands that touch or overlap are searched as one. With `confirm`, the physical checks and decoders run
    on each burst, and their findings travel in its record. Without `tensors`, a record is only its header.
    """

    _side: int
    _first_row: int
    _filled: int
    _zero_s: float

    def __init__(
        self, sample_rate_hz: float, centers_hz: Sequence[float], confirm: bool = True, tensors: bool = True
    ) -> None:
        if not SAMPLE_RATES_HZ[0] <= sample_rate_hz <= SAMPLE_RATES_HZ[1]:
            raise InputError(
                f"bursts are found at {SAMPLE_RATES_HZ[0] / 1e6:g} to {SAMPLE_RATES_HZ[1] / 1e6:g} MS/s, "
                f"not at {sample_rate_hz:g} samples a second. Check the sample rate."
            )
        self._sample_rate_hz = sample_rate_hz
        self.tensor_size = TENSOR_SIZE if tensors else 0
        self.shape = (self.tensor_size,)
        self._examiner: Examiner | None = None
        if confirm:
            from dronewatch.links.confirm import Confirmer

            self._examiner = Confirmer()
        self._searcher = ThreadPoolExecutor(1, "burst search")
        self._uncollected: deque[Future[_Search]] = deque()
        self._latest: deque[Future[_Search]] = deque(maxlen=_SIDES)
        self._tune(centers_hz)
        self._begin(0.0)

    @property
    def noise_floor_db(self) -> float | None:
        """The median floor, in dB per hertz relative to a sample of magnitude one."""
        # That of a search which must be over by now, so that it is the same on every run.
        floors = self._latest[0].result().floors if self._latest else []
        if not floors:
            return None
        return float(10 * np.log10(float(np.median(np.concatenate(floors))) / self._sample_rate_hz))

    def push(self, *bands: Samples) -> Records:
        bands = tuple(np.ascontiguousarray(band, np.complex64) for band in bands)
        if len(bands) != len(self._centers_hz) or len({len(band) for band in bands}) != 1:
            raise InputError(
                f"the framer needs equally many samples of each of {len(self._centers_hz)} band(s)"
            )
        parts, position, full = [], 0, _ROWS * self._frame_samples
        while position < len(bands[0]):
            count = min(len(bands[0]) - position, full - self._filled)
            for span in self._spans:
                span.take(self._side, [band[position : position + count] for band in bands], self._filled)
            position += count
            self._filled += count
            if self._filled == full:
                # This search hands rows on to the next side, which must be free by then.
                parts += self._collect(most_left=_SIDES - 2)
                self._submit(final=False)
                self._side = (self._side + 1) % _SIDES
                self._zero_s += BLOCK_ROWS * self._frame_samples / self._sample_rate_hz
                self._first_row, self._filled = CARRY_ROWS, CARRY_ROWS * self._frame_samples
        return _joined(parts + self._collect(most_left=_SIDES), self.tensor_size)

    def flush(self) -> Records:
        if self._filled >= self._frame_samples:
            self._latest.clear()
            self._submit(final=True)
        parts = self._collect(most_left=0)
        self._begin(self._zero_s + self._filled / self._sample_rate_hz)
        return _joined(parts, self.tensor_size)

    def restart(self, time_s: float, centers_hz: Sequence[float]) -> Records:
        records = self.flush()
        if tuple(centers_hz) != self._centers_hz:
            self._tune(centers_hz)
        self._begin(time_s)
        return records

    def _tune(self, centers_hz: Sequence[float]) -> None:
        self._centers_hz = checked_centers(centers_hz)
        self._spans = [
            _Span(
                BurstGrid(self._sample_rate_hz, [centers_hz[band] for band in bands]), bands, self.tensor_size
            )
            for bands in touching_groups(self._sample_rate_hz, centers_hz)
        ]
        self._frame_samples = self._spans[0].grid.fft_size

    def _begin(self, time_s: float) -> None:
        self._zero_s = time_s  # of the buffer's first row
        self._side = self._first_row = self._filled = 0

    def _submit(self, final: bool) -> None:
        search = self._searcher.submit(
            self._search, self._side, self._first_row, self._filled, self._zero_s, final
        )
        self._uncollected.append(search)
        self._latest.append(search)

    def _collect(self, most_left: int) -> list[Records]:
        """The records that are ready, and those that must be waited for to leave so few windows."""
        parts, waiting = list[Records](), self._uncollected
        while waiting and (
            len(waiting) > most_left
            or (waiting[0].done() and all(draft.is_ready() for draft in waiting[0].result().drafts))
        ):
            search = waiting.popleft().result()
            parts += [*(draft.finished() for draft in search.drafts), *search.progress]
        return parts

    def _search(self, side: int, first_row: int, filled: int, zero_s: float, final: bool) -> _Search:
        results = [
            span.search(side, first_row, filled, zero_s, self._examiner, final) for span in self._spans
        ]
        complete_s = min(time_s for _, time_s in results)
        edges_hz = [(span.grid.edges_hz[0], span.grid.edges_hz[-1]) for span in self._spans]
        floors = (span.stage.floor.spectrum for span in self._spans)
        return _Search(
            [draft for draft, _ in results],
            [
                progress_record(self.tensor_size, complete_s, (low + high) / 2, high - low)
                for low, high in edges_hz
            ],
            [floor for floor in floors if floor is not None],
        )


def _joined(parts: list[Records], tensor_size: int) -> Records:
    # As plain bytes, records copy many times faster than field by field.
    return np.concatenate([np.zeros(0, np.uint8), *(part.view(np.uint8) for part in parts)]).view(
        record_dtype(tensor_size)
    )
