# SPDX-License-Identifier: GPL-3.0-or-later
"""Short, crowded scenes that show the burst model many transmitters for few samples."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from dronewatch.labels import CONTROL_LINKS
from dronewatch.links.family import load_families
from dronewatch.sim.catalogue import TRANSMITTERS
from dronewatch.sim.draws import log_uniform, pick
from dronewatch.sim.scene import Emitter, Receiver, Scene
from dronewatch.sim.scenes import random_background
from dronewatch.sim.transmission import Band, Transmission

_2G4, _900 = Band(2441e6, 84e6), Band(895e6, 70e6)
# Name: share of the draws, and the bands in which its modes are found.
_NARROW: dict[str, tuple[float, tuple[Band, ...]]] = {
    "dji_control": (2.2, (_2G4,)),
    "expresslrs": (3.0, (_2G4, _2G4, _900)),
    "frsky": (1.6, (_2G4,)),
    "flysky": (1.3, (_2G4,)),
    "futaba": (1.8, (_2G4,)),
    "spektrum": (1.3, (_2G4,)),
    "crossfire": (1.6, (_900,)),
    "unknown_link": (2.0, (_2G4,)),
    "bluetooth_classic": (1.6, (_2G4,)),
    "ble_advertising": (0.7, (_2G4,)),
    "ble_connection": (2.2, (_2G4,)),
    "zigbee": (1.8, (_2G4,)),
    "lorawan": (1.2, (_900,)),
    "wireless_mouse": (0.5, (_2G4,)),
    "meter": (0.8, (_900,)),
    "lte_uplink": (0.5, (Band(1750e6, 6e6),)),
}
for _label in CONTROL_LINKS:  # a new family needs no line above
    _plans = [plan for mode in load_families()[_label].modes for plan in mode.bands]
    _NARROW.setdefault(
        _label, (1.5, tuple(Band(plan.low_hz, 2 * (plan.high_hz - plan.low_hz)) for plan in _plans))
    )
_WIDE = {
    "wifi": 5.0,
    "lte_downlink": 4.0,
    "lte_uplink": 0.7,
    "dji_video": 4.0,
    "dji_droneid": 1.5,
    "analog_video": 0.6,
    "microwave": 0.7,
    "sweep": 0.6,
    "impulsive_noise": 0.4,
    "carrier": 0.3,
    "noise_bursts": 1.2,
}
_RATES_HZ = (10e6, 12.5e6, 14e6, 15.36e6, 19.2e6, 20e6, 20e6, 20e6, 25e6, 30.72e6, 40e6, 40e6, 50e6, 61.44e6)


def _hurried(
    transmissions: Iterator[Transmission], rng: np.random.Generator, longest_gap_s: float
) -> Iterator[Transmission]:
    """The same transmissions, with long waits cut short."""
    saved_s, end_s = 0.0, 0.0
    for each in transmissions:
        if each.start_s - saved_s - end_s > longest_gap_s:
            saved_s = each.start_s - end_s - longest_gap_s * rng.uniform(0.2, 1)
        end_s = max(end_s, each.start_s - saved_s + each.duration_s)
        yield replace(each, start_s=each.start_s - saved_s)


def _narrow(name: str, rng: np.random.Generator, band: Band) -> Iterator[Transmission]:
    """Every hop is moved into the band, and the level wanders."""
    moved_hz: dict[float, float] = {}
    for each in _hurried(TRANSMITTERS[name](rng, pick(rng, _NARROW[name][1])), rng, 3e-3):
        reach_hz = max(0.48 * band.width_hz - 0.4 * each.bandwidth_hz, 0)
        center_hz = moved_hz.setdefault(each.center_hz, band.center_hz + rng.uniform(-reach_hz, reach_hz))
        gain_db = each.gain_db / 2 + (0 if each.continues else rng.normal(0, 1))
        yield replace(each, center_hz=center_hz, gain_db=gain_db)


def _wide(name: str, rng: np.random.Generator, band: Band) -> Iterator[Transmission]:
    anywhere = name in ("analog_video", "dji_droneid", "wifi", "dji_video", "lte_downlink")
    reach_hz = max(band.width_hz / 2 - 8e6, 0) + pick(rng, (0.0, 0.0, 0.1, 0.4)) * min(band.width_hz, 20e6)
    keywords: dict[str, object] = (
        {"center_hz": band.center_hz + rng.uniform(-reach_hz, reach_hz)} if anywhere else {}
    )
    if name == "wifi" and rng.random() < 0.12:
        keywords["mode"] = "generator"
    heard = Band(band.center_hz, max(band.width_hz, 20e6)) if anywhere else band
    return _hurried(TRANSMITTERS[name](rng, heard, **keywords), rng, 2.5e-3)


def _emitter(rng: np.random.Generator, wide: bool) -> Emitter:
    shares = _WIDE if wide else {name: share for name, (share, _) in _NARROW.items()}
    name = str(rng.choice(list(shares), p=np.array(list(shares.values())) / sum(shares.values())))
    snr_db = pick(rng, (rng.uniform(-7 if wide else -10, 6), rng.uniform(-3, 20), rng.uniform(8, 48)))
    if name == "noise_bursts":  # a faint burst of OFDM is noise too
        snr_db = rng.uniform(2, 35)
    start_s = pick(rng, (0.0, -rng.uniform(0, 2e-3)))
    return Emitter(partial(_wide if wide else _narrow, name), snr_db, start_s, snr_bandwidth_hz=None)


def _collision(rng: np.random.Generator, rate_hz: float) -> list[Emitter]:
    """Bluetooth and 802.15.4 on one channel, where neither waits for the other."""
    band, snr_db = Band(_2G4.center_hz + rng.uniform(-0.25, 0.25) * rate_hz, 1e3), rng.uniform(0, 35)
    names = (
        pick(rng, ("ble_connection", "bluetooth_classic")),
        pick(rng, ("zigbee", "zigbee", "ble_connection")),
    )
    return [
        Emitter(partial(_narrow, name), snr_db + rng.uniform(-5, 5), snr_bandwidth_hz=None, band=band)
        for name in names
    ]


def training_scene(seed: int) -> Scene:
    """One of: a few narrow links, a wide signal with neighbours, a collision, shards, or background."""
    rng = np.random.default_rng([seed, 7])
    rate_hz = pick(rng, _RATES_HZ) if rng.random() < 0.8 else log_uniform(rng, 10e6, 100e6)
    kind = rng.random()
    if kind < 0.43:
        rate_hz = pick(rng, (rate_hz, 10e6, 14e6, log_uniform(rng, 2e6, 20e6)))
        duration_s = log_uniform(rng, 8e-3, 80e-3) * min(20e6 / rate_hz, 1)
        emitters = [_emitter(rng, False) for _ in range(rng.integers(1, 3 + min(int(rate_hz // 4e6), 5)))]
        emitters += [_emitter(rng, True) for _ in range(rng.random() < 0.3 and rate_hz >= 10e6)]
    elif kind < 0.87:
        duration_s = log_uniform(rng, 1e-3, 20e-3)
        emitters = [_emitter(rng, True) for _ in range(1 + (rng.random() < 0.1))]
        emitters += [_emitter(rng, False) for _ in range(pick(rng, (0, 0, 0, 1, 2)))]
    elif kind < 0.91:  # once the floor has taken in an idle cell or an oven, narrow shards are left
        rate_hz, duration_s = pick(rng, (10e6, 15.36e6, 20e6)), log_uniform(rng, 30e-3, 90e-3)
        name = pick(rng, ("lte_downlink", "lte_downlink", "lte_uplink", "microwave"))
        emitters = [Emitter(TRANSMITTERS[name], rng.uniform(-8, 30), snr_bandwidth_hz=None)]
    elif kind < 0.95:
        rate_hz, duration_s = log_uniform(rng, 4e6, 20e6), 0.012
        emitters = _collision(rng, rate_hz)
    else:
        duration_s = 1.6e6 / rate_hz
        emitters = random_background(rng, Band(_2G4.center_hz, rate_hz), snr_db=(-6, 36))
    receiver = Receiver.random(rng) if rng.random() < 0.85 else Receiver()
    if rng.random() < 0.8:  # most users set the gain so that little clips
        receiver = replace(receiver, clips=False, bits=None)
    return Scene(rate_hz, (_2G4.center_hz,), duration_s, emitters, receiver, seed)
