# SPDX-License-Identifier: GPL-3.0-or-later
"""Models, data sets, training and ONNX export for dronewatch."""

# Under conda this loads conda's C++ library. torch would load the system's, which is too old for its scipy.
import numpy  # noqa: F401
