# SPDX-License-Identifier: GPL-3.0-or-later
"""Names for the array types that cross module boundaries."""

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.complex64]
Floats = NDArray[np.float32]
Bits = NDArray[np.uint8]
