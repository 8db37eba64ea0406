# SPDX-License-Identifier: GPL-3.0-or-later
"""The default model: a compact complex-valued CNN that names single bursts."""
