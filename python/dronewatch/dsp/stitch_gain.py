# SPDX-License-Identifier: GPL-3.0-or-later
"""Measures how the upper of two tuners differs from the lower at their seam."""

import numpy as np

from dronewatch.arrays import Samples

ZONE_SHARE = 1 / 16  # of a band, beside or across the seam
PARTS = 16
QUIET_RATIO = 2.0  # a zone this far above its band's floor holds a signal
NOISELESS_RATIO = 1e-10  # a zone this far below its band's mean holds rounding errors, not receiver noise
LARGEST_MISMATCH_DB = 30.0
MEMORY = 64  # measurements
LEAST_COHERENCE = 0.5


class SeamMatcher:
    """`factor` brings the upper band to the lower's level.

    Bands that overlap hear the same signals there, which gives gain and phase. Bands that only adjoin are
    matched by their noise beside the seam, when both sides are quiet, or until then by their noise floors.
    """

    def __init__(self, size: int, overlap_bins: int) -> None:
        width = round(size * ZONE_SHARE)
        self._shared = overlap_bins >= width // 2
        if self._shared:
            width = min(width, overlap_bins)
            first = (overlap_bins - width) // 2
            lower_first = size - overlap_bins + first
            self._zones = (slice(lower_first, lower_first + width), slice(first, first + width))
        else:
            self._zones = (slice(size - width, size), slice(0, width))
        self.gain_db = 0.0
        self._count = 0
        self._agreement = 0j

    @property
    def factor(self) -> complex:
        return complex(10 ** (self.gain_db / 20) * np.exp(1j * np.angle(self._agreement)))

    def measure(self, lower: Samples, upper: Samples) -> None:
        """Take both bands' windowed spectra of the same time, lowest frequency first."""
        powers = [np.square(np.abs(spectrum), dtype=np.float64) for spectrum in (lower, upper)]
        seams = np.array([np.median(power[zone]) for power, zone in zip(powers, self._zones, strict=True)])
        if any(seam <= NOISELESS_RATIO * power.mean() for seam, power in zip(seams, powers, strict=True)):
            return
        if self._shared:
            self._match_phase(lower[self._zones[0]].astype(complex), upper[self._zones[1]].astype(complex))
        else:
            floors = np.sort(np.median(np.reshape(powers, (2, PARTS, -1)), axis=2))[:, PARTS // 4]
            if (seams > QUIET_RATIO * floors).any():
                if self._count == 0 and floors.all():
                    self._match_gain(floors, weight=1.0)
                return
        self._count += self._match_gain(seams, weight=1 / min(self._count + 1, MEMORY))

    def _match_gain(self, levels: np.ndarray, weight: float) -> bool:
        mismatch_db = float(10 * np.log10(levels[0] / levels[1]))
        plausible = abs(mismatch_db) <= LARGEST_MISMATCH_DB
        if plausible:
            self.gain_db += weight * (mismatch_db - self.gain_db)
        return plausible

    def _match_phase(self, lower: np.ndarray, upper: np.ndarray) -> None:
        coherence = np.vdot(upper, lower) / (np.linalg.norm(lower) * np.linalg.norm(upper))
        if abs(coherence) > LEAST_COHERENCE:
            self._agreement += (coherence - self._agreement) / 4
