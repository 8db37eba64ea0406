# SPDX-License-Identifier: GPL-3.0-or-later
"""The monitor's flowgraph. `from dronewatch.monitor import watch` runs it from Python."""

import os

# GNU Radio logs to standard output unless told otherwise before its first block is made.
os.environ["GR_CONF_LOG_LOG_FILE"] = "stderr"
os.environ.setdefault("GR_CONF_LOG_LOG_LEVEL", "error")

from dronewatch.monitor.api import watch

__all__ = ["watch"]
