# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs every compiled kernel once. The first time that takes tens of seconds, which a radio cannot wait."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.dsp.framers import make_framer
from dronewatch.dsp.health import HealthMeter
from dronewatch.dsp.records import Framer
from dronewatch.events import Detection
from dronewatch.inference.classifier import Classifier
from dronewatch.monitor.fitting import fit_framer
from dronewatch.sim.catalogue import TRANSMITTERS
from dronewatch.sim.channel import Channel
from dronewatch.sim.scene import Emitter, Scene
from dronewatch.tracking.tracker import Tracker

_RATE_HZ, _CENTER_HZ = 20e6, 2437e6
_CLIP_S = 0.08
_HOPPER_CLIP_S = 0.25


def _clips() -> list[Scene]:
    """One for each check and decoder, and one for the tracker of hoppers."""

    def clip(name: str, duration_s: float = _CLIP_S, **keywords: object) -> Scene:
        emitter = Emitter(partial(TRANSMITTERS[name], **keywords), 25, channel=Channel())
        return Scene(_RATE_HZ, (_CENTER_HZ,), duration_s, [emitter])

    return [
        clip("dji_droneid", center_hz=_CENTER_HZ, encrypted=False, first_s=0.01),
        clip("analog_video", center_hz=_CENTER_HZ),
        clip("remote_id", megabits=1, first_s=0.01),
        clip("remote_id", megabits=6, first_s=0.01),
        clip("expresslrs", _HOPPER_CLIP_S, mode="lora_500hz"),
    ]


def warm_up(model: Classifier, sample_rate_hz: float, centers_hz: Sequence[float]) -> None:
    """Uses framers and trackers of its own, so that nothing simulated reaches the monitor's."""
    card = model.card
    HealthMeter(sample_rate_hz, 1, 1.0).clean([np.zeros(2, np.complex64)])
    noise = np.random.default_rng(0).standard_normal(2 * round(_CLIP_S * sample_rate_hz), np.float32)
    _run(model, fit_framer(model, sample_rate_hz, centers_hz), [noise.view(np.complex64)] * len(centers_hz))
    for clip in _clips() if card.framer == "burst" else []:
        _run(
            model,
            make_framer(card.framer, _RATE_HZ, clip.centers_hz, **card.framer_parameters),
            clip.render(),
        )


def _run(model: Classifier, framer: Framer, bands: Sequence[Samples]) -> None:
    tracker = Tracker(model.card)
    for records in (framer.push(*bands), framer.flush()):
        for event in model.detect(records):
            if isinstance(event, Detection):
                tracker.add(event)
            else:
                tracker.advance(event)
