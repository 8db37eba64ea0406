# SPDX-License-Identifier: GPL-3.0-or-later
"""Which values can be computed with. A larger one, an infinity or a NaN counts as zero."""

import numpy as np
from numba import njit

LARGEST_VALUE = np.float32(1e12)  # beyond this, sums of squares overflow single precision


@njit(cache=True, nogil=True)
def usable(value: np.float32) -> np.float32:
    return value if abs(value) <= LARGEST_VALUE else np.float32(0)
