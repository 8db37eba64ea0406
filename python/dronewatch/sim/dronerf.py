# SPDX-License-Identifier: GPL-3.0-or-later
"""A simulated stand-in for DroneRF: three Wi-Fi transmitters that differ in hardware faults and traffic.

They take the places of the data set's three drones, but imitate none of them.
"""

import cmath
import json
import math
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from dronewatch.arrays import Samples
from dronewatch.errors import InputError
from dronewatch.recordings.dronerf import CENTERS_HZ, SAMPLE_RATE_HZ, DroneRfName
from dronewatch.sim.channel import Channel
from dronewatch.sim.scene import Emitter, Receiver, Scene
from dronewatch.sim.transmission import Band, Transmission, Transmitter
from dronewatch.sim.wifi import send, wifi_network
from dronewatch.sim.wifi_phy import ht_packet

BANDS_HZ = tuple(CENTERS_HZ.values())
SEGMENT_S = 0.01
TURN_S = 0.25
MARKER = "SIMULATED.json"  # lies beside the files of each class
MARKER_VERSION = 1
SEGMENT_COUNTS = {"00000": 41, "10111": 18} | dict.fromkeys(
    ("10000", "10001", "10010", "10011", "10100", "10101", "10110", "11000"), 21
)
_FULL_SCALE_COUNTS = 1 << 14
_BYTES_PER_SAMPLE = 22
_RECEIVER = Receiver(noise_dbfs=-73.7, slope_db=1.0, dc=0.05 + 0.03j, clips=True)  # noise of 2.4 counts
_NEIGHBOUR_CHANNELS_HZ = (2412e6, 2437e6, 2462e6)
_PACKET_POOL = 12


@dataclass(frozen=True, slots=True)
class _Radio:
    label: str
    center_hz: float
    faults: Channel  # the echo stands for ripple in the transmitter's own filter
    short_guard: bool
    pace: float  # stretches its packets and the gaps between them


@dataclass(frozen=True, slots=True)
class _Traffic:
    period_s: float
    packet_s: float
    carrier_bits: int
    snr_db: float


# Two share a channel, so that frequency alone does not tell them apart.
_RADIOS = {
    "bebop": _Radio("sim_wifi_a", 2422e6, Channel(((100e-9, 0.35),), 14, 5, 6), False, 1.0),
    "ar": _Radio("sim_wifi_b", 2422e6, Channel(((200e-9, -0.35j),), -11, 40, 12), True, 0.7),
    "phantom": _Radio("sim_wifi_c", 2427e6, Channel(((50e-9, 0.3j),), 3, 15, 9), False, 1.3),
}
_TRAFFIC = {
    "connected": _Traffic(0.9e-3, 150e-6, 2, 34),
    "hovering": _Traffic(0.5e-3, 100e-6, 2, 29),
    "flying": _Traffic(0.9e-3, 300e-6, 4, 24),
    "video": _Traffic(1.3e-3, 600e-6, 6, 29),
}
# DroneRF's name for each class, and the label of what stands in for it.
LABELS = {"background": "background"} | {drone: radio.label for drone, radio in _RADIOS.items()}


def _packets(
    radio: _Radio, traffic: _Traffic, rng: np.random.Generator, band: Band
) -> Iterator[Transmission]:
    period_s = traffic.period_s * radio.pace
    pool = [
        ht_packet(int(rng.integers(1 << 62)), length_s, traffic.carrier_bits, 1, radio.short_guard)
        for length_s in traffic.packet_s * radio.pace * rng.uniform(0.7, 1.3, _PACKET_POOL)
    ]
    start_s = rng.uniform(0, period_s)
    while True:
        yield send(pool[rng.integers(_PACKET_POOL)], radio.label, start_s, radio.center_hz)
        start_s += period_s * rng.uniform(0.7, 1.3)


def _drone(drone: str, mode: str, rng: np.random.Generator) -> Emitter:
    """Its level and one echo differ from segment to segment."""
    radio, traffic = _RADIOS[drone], _TRAFFIC[mode]
    echo = (rng.uniform(20e-9, 300e-9), cmath.rect(rng.uniform(0, 0.25), rng.uniform(0, math.tau)))
    channel = replace(radio.faults, echoes=(*radio.faults.echoes, echo))
    return Emitter(partial(_packets, radio, traffic), traffic.snr_db + rng.normal(0, 2.5), channel=channel)


def _neighbour(rng: np.random.Generator) -> Emitter:
    center_hz, mode = float(rng.choice(_NEIGHBOUR_CHANNELS_HZ)), str(rng.choice(["g", "n20"]))
    network = partial(wifi_network, duty=rng.uniform(0.1, 0.25), mode=mode, center_hz=center_hz)
    return Emitter(network, rng.uniform(12, 28))


def segment_scene(
    code: str, seed: int, duration_s: float = SEGMENT_S, centers_hz: tuple[float, ...] = BANDS_HZ
) -> Scene:
    """One segment of the class with DroneRF's five-digit `code`. A neighbour's Wi-Fi is always there."""
    name, rng = DroneRfName(code, 0, "L"), np.random.default_rng([seed, int(code, 2)])
    emitters = [_neighbour(rng), *([_drone(name.drone, name.mode, rng)] if name.mode else [])]
    return Scene(SAMPLE_RATE_HZ, centers_hz, duration_s, emitters, _RECEIVER, 32 * seed + int(code, 2))


def _in_turn(
    turn: int, transmitter: Transmitter, rng: np.random.Generator, band: Band
) -> Iterator[Transmission]:
    for packet in transmitter(rng, band):
        if packet.start_s // TURN_S % len(LABELS) == turn:
            yield replace(packet, label="wifi")


def with_stand_ins(scene: Scene) -> Scene:
    """What the shipped frame models know: amid other Wi-Fi, no stand-in and then A, B and C, round and round.

    To the ground truth they are the Wi-Fi that they really are, from emitters 1, 2 and 3.
    """
    rng = np.random.default_rng(scene.seed)
    drones = [_drone(drone, "connected", rng) for drone in _RADIOS]
    turns = [replace(d, transmitter=partial(_in_turn, n, d.transmitter)) for n, d in enumerate(drones, 1)]
    return replace(scene, emitters=[_neighbour(rng), *turns], receiver=_RECEIVER)


@cache
def _texts() -> np.ndarray:
    return np.array([b"%f," % count for count in range(-_FULL_SCALE_COUNTS, _FULL_SCALE_COUNTS + 1)])


def _csv_row(samples: Samples) -> bytes:
    counts = np.rint(samples.view(np.float32).clip(-1, 1) * _FULL_SCALE_COUNTS).astype(np.int32)
    return _texts()[counts + _FULL_SCALE_COUNTS].tobytes().translate(None, b"\0")[:-1] + b"\n"


def _segment_paths(folder: Path, code: str, segment: int) -> list[Path]:
    label = LABELS[DroneRfName(code, segment, "L").drone]
    return [folder / label / f"{code}{band}_{segment}.csv" for band in CENTERS_HZ]


def _claim(folder: Path, marker: str) -> None:
    """Mark an empty folder as simulated, or check that it holds a set with the same settings."""
    markers = [folder / label / MARKER for label in LABELS.values()]
    found = [path.read_text(errors="replace") for path in markers if path.exists()]
    if any(text != marker for text in found):
        raise InputError(f"{folder} holds a simulated set with other settings: name a new folder")
    if not found and folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty: name a new folder for the simulated set")
    for path in markers:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(marker)


def segment_names(most_segments: int | None = None) -> list[tuple[str, int]]:
    """The code and number of each segment: as many of each class as DroneRF has, or `most_segments`."""
    return [(code, n) for code, count in sorted(SEGMENT_COUNTS.items()) for n in range(count)[:most_segments]]


def write_dronerf(
    folder: Path,
    *,
    duration_s: float = SEGMENT_S,
    most_segments: int | None = None,
    on_segment: Callable[[], object] = lambda: None,
) -> None:
    """Write the set in DroneRF's layout. A second call adds only what is missing."""
    marker = {"version": MARKER_VERSION, "content": "simulated Wi-Fi, not DroneRF", "duration_s": duration_s}
    names = segment_names(most_segments)
    segment_scene(*names[0], duration_s)  # refuses a bad duration before anything is written
    try:
        missing = {name for name in names if not all(map(Path.exists, _segment_paths(folder, *name)))}
        needed_bytes = len(missing) * len(BANDS_HZ) * duration_s * SAMPLE_RATE_HZ * _BYTES_PER_SAMPLE
        if needed_bytes > shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free:
            raise InputError(
                f"the set needs {needed_bytes / 1e9:.1f} GB: free some space, or make it smaller"
            )
        _claim(folder, json.dumps(marker))
        for name in names:
            if name in missing:
                bands = segment_scene(*name, duration_s).render()
                for path, samples in zip(_segment_paths(folder, *name), bands, strict=True):
                    path.with_suffix(".partial").write_bytes(_csv_row(samples))
                    path.with_suffix(".partial").replace(path)
            on_segment()
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Choose another folder.") from error
