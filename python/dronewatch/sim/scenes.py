# SPDX-License-Identifier: GPL-3.0-or-later
"""Ready-made scenes, and random backgrounds from which to compose others."""

from dataclasses import replace
from functools import partial

import numpy as np

from dronewatch.errors import InputError
from dronewatch.sim.catalogue import DRONES, TRANSMITTERS, Configurable
from dronewatch.sim.channel import Channel
from dronewatch.sim.draws import pick
from dronewatch.sim.dronerf import with_stand_ins
from dronewatch.sim.emitter import Emitter, bands_heard
from dronewatch.sim.receiver import Receiver
from dronewatch.sim.scene import Scene
from dronewatch.sim.transmission import Band

SCENE_NAMES = ("demo", "quiet", "background", "sim_wifi", *DRONES)
_CENTERS_HZ = {"crossfire": 910e6, "analog_video": 5800e6, "sim_wifi": 2422e6}
_DEFAULT_CENTER_HZ = 2440e6
_DRONE_SNR_DB = 12.0

# Lowest and highest frequency, then the mean number of each kind of transmitter.
_ANYWHERE = {"carrier": 0.3, "sweep": 0.1, "impulsive_noise": 0.15}
_NEIGHBOURHOODS: tuple[tuple[float, float, dict[str, float]], ...] = (
    (
        2400e6,
        2484e6,
        {
            "wifi": 1.5,
            "bluetooth_classic": 1.0,
            "ble_advertising": 1.5,
            "ble_connection": 1.0,
            "zigbee": 0.5,
            "wireless_mouse": 0.5,
            "microwave": 0.2,
        },
    ),
    (5150e6, 5900e6, {"wifi": 2.0, "sweep": 0.2}),
    (863e6, 928e6, {"lorawan": 1.5, "meter": 2.0, "lte_uplink": 0.3, "lte_downlink": 0.15}),
    (433e6, 435e6, {"lorawan": 0.5, "meter": 2.0}),
)
_ELSEWHERE = {"lte_downlink": 1.0, "lte_uplink": 0.5}
_CLEAN_RADIO = Receiver(
    noise_dbfs=-48,
    slope_db=1,
    cutoff=0.97,
    filter_order=40,
    converter_noise_db=-20,
    dc=0.05,
    clips=True,
    bits=12,
)


def random_background(
    rng: np.random.Generator, band: Band, *, busyness: float = 1.0, snr_db: tuple[float, float] = (3.0, 32.0)
) -> list[Emitter]:
    """What the band might hold with no drone about: at least one of its usual occupants.

    `busyness` scales the number of emitters, and `snr_db` is the range of their levels in their own bands.
    """
    usual = next(
        (
            means
            for low_hz, high_hz, means in _NEIGHBOURHOODS
            if low_hz < band.high_hz and high_hz > band.low_hz
        ),
        _ELSEWHERE,
    )
    means = _ANYWHERE | usual
    names = [max(usual, key=usual.__getitem__)]
    for name, mean in means.items():
        names += [name] * max(rng.poisson(mean * busyness) - (name == names[0]), 0)
    emitters = [Emitter(_occupant(rng, name), rng.uniform(*snr_db), snr_bandwidth_hz=None) for name in names]
    if "wifi" in usual and rng.random() < 0.25 * busyness:
        emitters.append(loud_neighbour(rng, band))
    return emitters


def _occupant(rng: np.random.Generator, name: str) -> Configurable:
    if name == "wifi":  # a duty rules out the packet trains of a test instrument
        return partial(TRANSMITTERS[name], duty=rng.uniform(0.15, 0.9) ** 2)
    return TRANSMITTERS[name]


def loud_neighbour(rng: np.random.Generator, band: Band) -> Emitter:
    """Overdriven Wi-Fi at the edge of the band, which splatters into it."""
    center_hz = band.center_hz + pick(rng, (-1, 1)) * (band.width_hz / 2 + rng.uniform(-5e6, 12e6))
    channel = replace(Channel.random(rng), backoff_db=rng.uniform(3, 8))
    return Emitter(partial(_occupant(rng, "wifi"), center_hz=center_hz), rng.uniform(28, 40), channel=channel)


def named_scene(
    name: str,
    *,
    seed: int | None = None,
    sample_rate_hz: float | None = None,
    centers_hz: tuple[float, ...] | None = None,
    duration_s: float | None = None,
) -> Scene:
    """One of `SCENE_NAMES`. What is left out takes the scene's default; `math.inf` seconds never end."""
    if name not in SCENE_NAMES:
        raise InputError(f"there is no scene {name!r}; choose from {', '.join(SCENE_NAMES)}")
    default_rate_hz = 20e6 if name in ("quiet", "background") else 40e6
    duration_s = (1.5 if name == "demo" else 1.0) if duration_s is None else duration_s
    scene = Scene(
        default_rate_hz if sample_rate_hz is None else sample_rate_hz,
        tuple(centers_hz or [_CENTERS_HZ.get(name, _DEFAULT_CENTER_HZ)]),
        None if duration_s == np.inf else duration_s,
        receiver=_CLEAN_RADIO,
        seed=seed or 0,
    )
    rng = np.random.default_rng(scene.seed)
    bands = bands_heard(scene.sample_rate_hz, scene.centers_hz)
    if name == "demo":
        scene = replace(scene, emitters=_demo_emitters(bands[0]))
    elif name == "background":
        emitters = [replace(each, band=band) for band in bands for each in random_background(rng, band)]
        scene = replace(scene, emitters=emitters, receiver=Receiver.random(rng))
    elif name == "sim_wifi":
        scene = with_stand_ins(scene)
    elif name != "quiet":
        scene = replace(scene, emitters=[Emitter(DRONES[name], _DRONE_SNR_DB, band=bands[0])])
    scene.check_emitters()
    return scene


def _demo_emitters(band: Band) -> list[Emitter]:
    """A DJI drone, then an ExpressLRS pilot, among Wi-Fi, Bluetooth and 802.15.4."""

    def emitter(name: str, snr_db: float, start_s: float = 0.0, **keywords: object) -> Emitter:
        return Emitter(
            partial(TRANSMITTERS[name], **keywords), snr_db, start_s, snr_bandwidth_hz=None, band=band
        )

    def at(share: float) -> float:
        return band.center_hz + share * band.width_hz

    return [
        emitter("dji_video", 17, mode="ocusync_10mhz", center_hz=at(0.3375), duty=0.45),
        emitter("dji_droneid", 24, center_hz=at(0.0875), symbols=9, encrypted=False, first_s=0.05),
        emitter("expresslrs", 24, 0.2, mode="lora_250hz", telemetry=False),
        emitter("wifi", 20, mode="n20", center_hz=at(-0.25), duty=0.2),
        emitter("bluetooth_classic", 18, mode="a2dp"),
        emitter("ble_advertising", 20, interval_s=0.05),
        emitter("zigbee", 16, interval_s=0.08),
    ]
