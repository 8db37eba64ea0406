# SPDX-License-Identifier: GPL-3.0-or-later
"""The seeded scenes on which the detection targets are measured."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dronewatch.labels import CONTROL_LINKS
from dronewatch.links.family import load_families
from dronewatch.sim.catalogue import DRONES, TRANSMITTERS
from dronewatch.sim.draws import pick
from dronewatch.sim.scene import Emitter, Receiver, Scene
from dronewatch.sim.scenes import random_background
from dronewatch.sim.transmission import Band
from dronewatch.stream import Annotation

FIRST_TEST_SEED = 1_000_000  # training and tuning stay below this
NO_DRONE = "background"
NAMING_CLASSES = (*CONTROL_LINKS, NO_DRONE)
NAMING_SNRS_DB = tuple(range(-20, 31, 2))
WINDOW_S = 0.075
WIDE_RATE_HZ = 40e6
NARROW_RATE_HZ = 20e6
_USABLE_SHARE = 0.45  # of the sample rate, on either side of the centre


def _uses_2g4(label: str) -> bool:
    return any(2400e6 < hz < 2484e6 for hz in load_families()[label].centers_hz)


def _center_hz(rng: np.random.Generator, label: str) -> float:
    """A tuning at which the family can be heard."""
    if label == "crossfire" or (label in ("expresslrs", NO_DRONE) and rng.random() < 0.25):
        return pick(rng, (872e6, 915e6))
    if label == "analog_video" or (label.startswith("dji_") and rng.random() < 0.25):
        return rng.uniform(5760e6, 5820e6)
    if label in CONTROL_LINKS and not _uses_2g4(label):
        return pick(rng, load_families()[label].centers_hz)
    return rng.uniform(2422e6, 2458e6)


def _scene(
    rng: np.random.Generator,
    center_hz: float,
    duration_s: float,
    emitters: Sequence[Emitter],
    rate_hz: float = WIDE_RATE_HZ,
) -> Scene:
    """A radio with random faults, whose filter passes nearly all of its band."""
    receiver = replace(Receiver.random(rng), cutoff=rng.uniform(0.95, 1.0), filter_order=rng.uniform(30, 80))
    # The gain is set, as an operator would, to leave the strongest signal some headroom.
    loudest_db = max((emitter.snr_db for emitter in emitters), default=0)
    if receiver.noise_dbfs + loudest_db > -12:
        receiver = replace(receiver, noise_dbfs=-12 - loudest_db, bits=max(receiver.bits or 12, 12))
    return Scene(rate_hz, (center_hz,), duration_s, emitters, receiver, int(rng.integers(1 << 62)))


def whole_packets(scene: Scene, emitter: int = 0) -> list[Annotation]:
    """An emitter's bursts that lie wholly within the scene's time and have their centre in its passband."""
    assert scene.duration_s
    return [
        each
        for each in scene.annotations
        if each.emitter == emitter
        and each.time_s > 0
        and each.time_s + each.duration_s < scene.duration_s * (1 - 1e-6)
        and abs(each.center_hz - scene.centers_hz[0]) < _USABLE_SHARE * scene.sample_rate_hz
    ]


def link_scene(
    seed: int, label: str, snr_db: float, duration_s: float, *, traffic: float = 0.0, start_s: float = 0.0
) -> Scene:
    """Emitter 0 is the link, in a random mode. With chance `traffic`, the band holds its usual occupants too.

    Scenes are drawn until one holds a whole packet of the link.
    """
    rng = np.random.default_rng([seed, 11])
    is_busy = rng.random() < traffic
    while True:
        center_hz = _center_hz(rng, label)
        others = random_background(rng, Band(center_hz, WIDE_RATE_HZ), snr_db=(3, 25)) if is_busy else []
        if label == NO_DRONE:
            return _scene(rng, center_hz, duration_s, others)
        link = Emitter(DRONES[label], snr_db, start_s)
        scene = _scene(rng, center_hz, duration_s, [link, *others])
        if whole_packets(replace(scene, emitters=[link])):
            return scene


def naming_scene(seed: int, label: str, snr_db: float) -> Scene:
    """75 ms with at least one whole packet of the family, or with none for `NO_DRONE`. Half have traffic."""
    return link_scene(seed, label, snr_db, WINDOW_S, traffic=0.5)


def background_scene(seed: int, duration_s: float) -> Scene:
    """A busy band with no drone, through any radio: mostly 2.4 GHz, also 900 MHz, 5.8 GHz and cellular."""
    rng = np.random.default_rng([seed, 12])
    ism_hz = rng.uniform(2410e6, 2472e6)
    center_hz = pick(rng, (*[ism_hz] * 7, pick(rng, (868e6, 915e6)), rng.uniform(5740e6, 5830e6), 1815e6))
    emitters = random_background(
        rng, Band(center_hz, NARROW_RATE_HZ), busyness=rng.uniform(1, 2), snr_db=(-6, 32)
    )
    return Scene(NARROW_RATE_HZ, (center_hz,), duration_s, emitters, Receiver.random(rng), seed)


def crowd_scene(seed: int, duration_s: float = 1.5) -> tuple[Scene, list[str]]:
    """Three control links at 0 to 20 dB, two of one family, in Wi-Fi that is on half of the time."""
    rng = np.random.default_rng([seed, 13])
    twin, other = rng.choice(
        [label for label in CONTROL_LINKS if _uses_2g4(label)], 2, replace=False
    ).tolist()
    labels = [twin, twin, other]
    while True:
        links = [Emitter(DRONES[label], rng.uniform(0, 20)) for label in labels]
        wifi = Emitter(partial(TRANSMITTERS["wifi"], duty=0.5), rng.uniform(10, 25))
        scene = _scene(rng, rng.uniform(2422e6, 2458e6), duration_s, [*links, wifi])
        alone = replace(scene, emitters=links)
        if all(len(whole_packets(alone, index)) >= 8 for index in range(len(links))):
            return scene, labels
