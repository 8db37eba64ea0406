# SPDX-License-Identifier: GPL-3.0-or-later
"""Scores the pipeline against ground truth."""
