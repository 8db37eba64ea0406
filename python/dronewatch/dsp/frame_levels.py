# SPDX-License-Identifier: GPL-3.0-or-later
"""A frame's signal-to-noise ratio, from the power in coarse parts of its spectrum."""

import numpy as np
from numpy.typing import NDArray

from dronewatch.arrays import Floats
from dronewatch.dsp.compiled import kernel, lean_kernel

PARTS = 16  # of each band
FLOOR_RISE_DB_PER_S = 10.0
FLOOR_FALL = 0.8  # per frame, so that one damaged frame cannot hold the gate open


@kernel
def strongest_over_floor(levels: Floats, floors: NDArray[np.float64], rise: float) -> Floats:
    """Each frame's strongest part over its band's floor, in dB. `levels` is (frame, band, part).

    A band's floor follows the lower quartile of its parts: down quickly, and up slowly so that a burst
    that fills the band still stands out. `floors` carries it from call to call.
    """
    snr_db = np.empty(len(levels), np.float32)
    for frame in range(len(levels)):
        ratio = 1.0
        for band in range(len(floors)):
            first = second = third = quartile = np.float32(3e38)
            strongest = np.float32(0)
            for part in range(PARTS):
                level = levels[frame, band, part]
                strongest = max(strongest, level)
                first, level = min(first, level), max(first, level)
                second, level = min(second, level), max(second, level)
                third, level = min(third, level), max(third, level)
                quartile = min(quartile, level)
            if strongest > 0:
                quiet = max(float(quartile), 1e-12 * float(strongest))
                floor = floors[band] if floors[band] > 0 else quiet
                floors[band] = min(max(quiet, floor * FLOOR_FALL), floor * rise)
                ratio = max(ratio, float(strongest) / min(quiet, float(floors[band])))
        snr_db[frame] = 10 * np.log10(ratio)
    return snr_db


@lean_kernel
def measure_parts(spectra: Floats, levels: Floats) -> None:
    """Fill `levels` from one interleaved spectrum for each band, without the receiver's DC offset."""
    width = spectra.shape[1] // PARTS
    for row in range(len(levels)):
        real, imaginary = spectra[row, 0], spectra[row, 1]
        spectra[row, 0] = spectra[row, 1] = 0
        for part in range(PARTS):
            values, total = spectra[row, part * width :], np.float32(0)
            for index in range(width):
                total += values[index] * values[index]
            levels[row, part] = total
        spectra[row, 0], spectra[row, 1] = real, imaginary
