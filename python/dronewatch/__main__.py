# SPDX-License-Identifier: GPL-3.0-or-later
"""`python -m dronewatch` is the dronewatch command."""

from dronewatch.cli.main import main

main(prog_name="dronewatch")
