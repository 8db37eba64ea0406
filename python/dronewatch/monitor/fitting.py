# SPDX-License-Identifier: GPL-3.0-or-later
"""Builds the framer that a model's card asks for, fitted to the stream at hand."""

import logging
import math
from collections.abc import Sequence
from functools import partial

from dronewatch.dsp.fitted_framers import DownsampledFramer, MakeFramer, PerBandFramer
from dronewatch.dsp.framers import make_framer
from dronewatch.dsp.records import Framer
from dronewatch.errors import InputError
from dronewatch.inference.card import RATE_TOLERANCE
from dronewatch.inference.classifier import Classifier
from dronewatch.units import format_hz

logger = logging.getLogger(__name__)

MAX_DOWNSAMPLING = 128


def fit_framer(model: Classifier, sample_rate_hz: float, centers_hz: Sequence[float]) -> Framer:
    card = model.card
    make: MakeFramer = partial(make_framer, card.framer, **card.framer_parameters)
    if (card.band_count, len(centers_hz)) == (2, 1):
        raise InputError("the model reads two bands. Give a lower and an upper recording, or another model.")
    if (card.band_count, len(centers_hz)) == (1, 2):
        make = partial(PerBandFramer, make)

    lowest_hz, highest_hz = card.sample_rates_hz
    rate, lowest, highest = (format_hz(hertz, "S/s") for hertz in (sample_rate_hz, lowest_hz, highest_hz))
    too_fast = sample_rate_hz > MAX_DOWNSAMPLING * highest_hz
    if too_fast or sample_rate_hz < lowest_hz * (1 - RATE_TOLERANCE):
        valid = lowest if math.isclose(lowest_hz, highest_hz) else f"{lowest} to {highest}"
        raise InputError(
            f"the model is valid at {valid} and the stream has {rate}. Check --rate, record at the "
            "model's rate, or train a model at this one."
        )
    if sample_rate_hz > highest_hz * (1 + RATE_TOLERANCE):
        message = "resampling from %s to the model's %s: only the middle %s of each band is examined"
        logger.warning(message, rate, highest, format_hz(highest_hz))
        make = partial(DownsampledFramer, make, new_rate_hz=highest_hz)

    framer = make(sample_rate_hz, centers_hz)
    if framer.tensor_size != model.tensor_size:
        raise InputError(
            f"the model's card does not fit its network: on {len(centers_hz)} band(s) the {card.framer} "
            f"framer gives {framer.tensor_size} values and the network reads {model.tensor_size}. "
            "Export the model again."
        )
    return framer
