# SPDX-License-Identifier: GPL-3.0-or-later
"""Signal processing: numpy in, numpy out."""
