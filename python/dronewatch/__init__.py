# SPDX-License-Identifier: GPL-3.0-or-later
"""Detect and identify drones from their radio signals."""

__version__ = "0.1.0"
