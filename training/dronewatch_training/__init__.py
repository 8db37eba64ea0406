# SPDX-License-Identifier: GPL-3.0-or-later
"""Models, data sets, training and ONNX export for dronewatch."""
