# SPDX-License-Identifier: GPL-3.0-or-later
"""Simulated transmitters, channels and receivers, with ground truth."""
