# SPDX-License-Identifier: GPL-3.0-or-later
"""Analog video, recognised by the line rate in its frequency modulation."""

LINE_RATES_HZ = {"NTSC": 4.5e6 / 286, "PAL": 15625.0}
