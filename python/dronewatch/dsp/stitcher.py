# SPDX-License-Identifier: GPL-3.0-or-later
"""Joins two adjoining or overlapping bands into one stream at twice their rate."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.dsp.fft import Fft
from dronewatch.dsp.frame_checks import checked_centers, checked_rate
from dronewatch.dsp.frame_memory import Recycler
from dronewatch.dsp.frame_pieces import BandHistory, Span, load_piece
from dronewatch.dsp.stitch_gain import SeamMatcher
from dronewatch.errors import InputError

BLOCK = 16_000  # samples of each band in one overlap-save transform; FFTW takes twice as long for 16,384
GUARD = BLOCK // 8  # the filters' reach to each side
STEP = BLOCK - 2 * GUARD
KAISER_BETA = 8.0  # about 80 dB
TRANSITION = 0.0013  # of a band's rate, for that window and reach
SPACING_TOLERANCE = 1e-4  # tuners land a few hertz off
FIRST_MEASURED_BLOCKS = 8
BLOCKS_PER_MEASUREMENT = 32


def _lower_response(spacing: float) -> np.ndarray:
    """The lower band's filter on the output's bins, lowest first. `spacing` is in units of a band's rate.

    It is closed at the band's own edges, where a tone could as well belong to the opposite edge. Where the
    bands overlap it crosses over at the seam, and sums to 1 with its mirror image.
    """
    low, high = (-spacing - 1 + TRANSITION) / 4, min(0.0, (1 - spacing - TRANSITION) / 4)
    delays = np.arange(-2 * GUARD, 2 * GUARD + 1)
    taps = np.zeros(2 * BLOCK, complex)
    ideal = (high - low) * np.sinc((high - low) * delays) * np.exp(1j * np.pi * (high + low) * delays)
    taps[delays] = ideal * np.kaiser(len(delays), KAISER_BETA)
    return np.fft.fftshift(np.fft.fft(taps).real)


class Stitcher:
    """Output sample 2n has the time of input sample n, and `center_hz` is midway between the centres.

    Centres of (0, 0) mean unknown, and the bands are taken to adjoin. Non-finite values count as zero.
    """

    _position: int  # samples taken of each band since the last restart
    _next_block: int

    def __init__(self, sample_rate_hz: float, centers_hz: Sequence[float], match_gain: bool = True) -> None:
        self._rate_hz = checked_rate(sample_rate_hz)
        self.output_rate_hz = 2 * self._rate_hz
        self._match_gain = match_gain
        self._memory = Recycler()
        self._forward, self._inverse = Fft(BLOCK, 2), Fft(2 * BLOCK, inverse=True)
        self._tune(checked_centers(centers_hz))
        self._begin(0)

    @property
    def gain_db(self) -> float:
        """What the upper band is being raised by."""
        return self._matcher.gain_db

    def push(self, *bands: Samples) -> Samples:
        """Take equally many samples of each band. The output lags by at most one block."""
        if len(bands) != 2 or len(bands[0]) != len(bands[1]):
            raise ValueError("expected two bands of equal length")
        spans = [
            self._histories[band].extend(np.ascontiguousarray(bands[band], np.complex64))
            for band in self._band_order
        ]
        complete = max(0, self._position + len(bands[0]) - GUARD) // STEP
        output = self._memory.empty(complete - self._next_block, 4 * STEP).view(np.complex64)
        for block, target in enumerate(output, self._next_block):
            target[:] = self._join(spans, block)[2 * GUARD : -2 * GUARD]
        self._position, self._next_block = self._position + len(bands[0]), complete
        return output.reshape(-1)

    def flush(self) -> Samples:
        """The rest of the output, so that it is exactly twice as long as each input."""
        end, pending = self._origin + self._position, self._position - self._next_block * STEP
        match_gain, self._match_gain = self._match_gain, self._match_gain and self._next_block == 0
        tail = self.push(*np.zeros((2, -pending % STEP + GUARD), np.complex64))[: 2 * pending]
        self._match_gain = match_gain
        self._begin(end)
        return tail

    def restart(self, time_s: float, centers_hz: Sequence[float]) -> Samples:
        """Flush, then take the next samples to be at `time_s`."""
        tail = self.flush()
        if tuple(centers_hz) != self._centers_hz:
            self._tune(checked_centers(centers_hz))
        self._begin(round(time_s * self._rate_hz))
        return tail

    def _tune(self, centers_hz: tuple[float, ...]) -> None:
        if len(centers_hz) != 2:
            raise InputError("stitching needs two bands: give two centres")
        spacing_hz = self._rate_hz if centers_hz == (0, 0) else abs(centers_hz[1] - centers_hz[0])
        spacing = spacing_hz / self._rate_hz
        if not 0 < spacing <= 1 + SPACING_TOLERANCE:
            raise InputError(
                f"bands of {self._rate_hz / 1e6:g} MHz whose centres are {spacing_hz / 1e6:g} MHz apart "
                "cannot be stitched: give two different centres, no further apart than the sample rate"
            )
        self._centers_hz, self.center_hz = centers_hz, sum(centers_hz) / 2
        self._band_order = np.argsort(centers_hz, kind="stable").tolist()
        self._cycles_per_sample = Fraction(spacing_hz) / Fraction(self._rate_hz) / 2
        # Each band moves by whole bins in the spectrum, and by the remainder before it.
        self._shift_bins = min(round(spacing / 2 * BLOCK), BLOCK // 2)
        remainder = np.exp(2j * np.pi * (spacing / 2 - self._shift_bins / BLOCK) * np.arange(BLOCK))
        # Alternating signs put a spectrum's lowest frequency first.
        signs = (-1.0) ** np.arange(BLOCK)
        self._mixers = (np.array([remainder.conj(), remainder]) * signs).astype(np.complex64)
        first = BLOCK // 2 - self._shift_bins
        lower = _lower_response(spacing)[first : first + BLOCK] / BLOCK
        self._responses = np.array([lower, np.roll(lower[::-1], 1)], np.complex64)
        self._matcher = SeamMatcher(BLOCK, BLOCK - 2 * self._shift_bins)

    def _begin(self, origin: int) -> None:
        self._histories = [BandHistory(BLOCK) for _ in range(2)]
        self._origin, self._position, self._next_block = origin, 0, 0

    def _join(self, spans: list[Span], block: int) -> Samples:
        forward, inverse = self._forward, self._inverse
        start = block * STEP - GUARD
        samples, spectra = forward.inputs, forward.outputs
        for band, span in enumerate(spans):
            load_piece(span, start - self._position, samples[band].view(np.float32))
        samples *= self._mixers
        forward.execute()
        turn = np.exp(2j * np.pi * float((self._origin + start) * self._cycles_per_sample % 1))
        if self._match_gain and (block < FIRST_MEASURED_BLOCKS or block % BLOCKS_PER_MEASUREMENT == 0):
            hann = spectra - (np.roll(spectra, 1, axis=1) + np.roll(spectra, -1, axis=1)) / np.float32(2)
            self._matcher.measure(hann[0] * np.complex64(turn.conjugate()), hann[1] * np.complex64(turn))
        spectra *= self._responses
        spectra[0] *= np.complex64(turn.conjugate())
        spectra[1] *= np.complex64(turn * self._matcher.factor)
        # Each band holds the positive or the negative frequencies, and spills over the seam by `past` bins.
        joined, reach = inverse.inputs[0], BLOCK // 2 + self._shift_bins
        past = BLOCK - reach
        joined[:reach], joined[reach:-reach], joined[-reach:] = spectra[1, past:], 0, spectra[0, :reach]
        joined[:past] += spectra[0, reach:]
        joined[2 * BLOCK - past :] += spectra[1, :past]
        inverse.execute()
        return inverse.outputs[0]
