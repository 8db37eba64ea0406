# SPDX-License-Identifier: GPL-3.0-or-later
"""GNU Radio blocks, one a module: `from dronewatch.blocks.burst_framer import burst_framer`."""
