# SPDX-License-Identifier: GPL-3.0-or-later
"""A training machine often has no GNU Radio, or one that does not match its numpy."""

import subprocess
import sys

IMPORT_ALL = """
import importlib, pkgutil, sys
sys.modules["gnuradio"] = sys.modules["pmt"] = None
import dronewatch.cli.commands.reproduce, dronewatch.cli.commands.train, dronewatch_training
for module in pkgutil.walk_packages(dronewatch_training.__path__, "dronewatch_training."):
    print(importlib.import_module(module.name).__name__)
"""


def test_no_training_module_reaches_gnu_radio_through_another():
    imported = subprocess.check_output([sys.executable, "-c", IMPORT_ALL], text=True).split()
    assert "dronewatch_training.finetune.tuning" in imported
