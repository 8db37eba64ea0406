# SPDX-License-Identifier: GPL-3.0-or-later
"""Builds a framer from its name and parameters, as a model card gives them."""

import inspect
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from dronewatch.dsp.records import Framer
from dronewatch.errors import InputError

# Imported on demand, so that a run loads only the compiled kernels that it uses.
FRAMERS = {
    "burst": ("burst_framer", "BurstFramer"),
    "dft": ("dft_framer", "DftFramer"),
    "stft": ("stft_framer", "StftFramer"),
    "psd": ("psd_framer", "PsdFramer"),
    "td": ("td_framer", "TdFramer"),
}


def make_framer(
    name: str, sample_rate_hz: float, centers_hz: Sequence[float], /, **parameters: Any
) -> Framer:
    if not isinstance(name, str) or name not in FRAMERS:
        raise InputError(f"there is no framer {name!r}: choose {', '.join(FRAMERS)}, or upgrade dronewatch")
    module, class_name = FRAMERS[name]
    framer_class = getattr(import_module(f"dronewatch.dsp.{module}"), class_name)
    known = list(inspect.signature(framer_class).parameters)[2:]
    if unknown := [key for key in parameters if key not in known]:
        raise InputError(f"the {name} framer has no parameter {unknown[0]!r}: it takes {', '.join(known)}")
    return framer_class(sample_rate_hz, centers_hz, **parameters)
