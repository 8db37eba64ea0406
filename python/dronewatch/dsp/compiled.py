# SPDX-License-Identifier: GPL-3.0-or-later
"""Options for compiled loops that may meet bad samples or must allocate nothing, and what counts as bad."""

from typing import Any

import numpy as np
from numba import njit

LARGEST_VALUE = np.float32(1e12)  # beyond this, sums of squares overflow single precision

# Sums may be reordered, but NaN keeps its meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH}
kernel = njit(**_OPTIONS)
# For code that allocates nothing. Counting references to its arrays would stall the processor's stores.
_LEAN_OPTIONS: dict[str, Any] = {**_OPTIONS, "_nrt": False}
lean_kernel = njit(**_LEAN_OPTIONS)


@lean_kernel
def usable(value: np.float32) -> np.float32:
    """Zero for what is too large, infinite or not a number."""
    return value if abs(value) <= LARGEST_VALUE else np.float32(0)
