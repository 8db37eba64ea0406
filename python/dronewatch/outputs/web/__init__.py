# SPDX-License-Identifier: GPL-3.0-or-later
"""The monitor's read-only web page."""

from dronewatch.outputs.web.access import DEFAULT_ADDRESS
from dronewatch.outputs.web.output import WebOutput

__all__ = ["DEFAULT_ADDRESS", "WebOutput"]
