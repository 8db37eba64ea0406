#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-3.0-or-later
"""The headless receiver: the same program as `dronewatch monitor`."""

import sys

from dronewatch.cli.main import main

if __name__ == "__main__":
    main(["monitor", *sys.argv[1:]], prog_name="dronewatch")
