# SPDX-License-Identifier: GPL-3.0-or-later
"""DJI DroneID bursts."""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np

from dronewatch.links.droneid import format as droneid
from dronewatch.links.droneid.message import build_message
from dronewatch.links.family import load_families
from dronewatch.sim.draws import Position, channel_or_anywhere, drone_and_pilot
from dronewatch.sim.modulation import ofdm
from dronewatch.sim.transmission import Band, Transmission, Waveform

CHANNELS_HZ = load_families()["dji_droneid"].centers_hz
_DEVICE_TYPES = {8: (16, 41), 9: (58, 61, 63, 66)}  # by number of symbols
_SERIAL_LETTERS = list("0123456789ABCDEFGHJKLMNPQRSTUVWXYZ")


def droneid_waveform(payload: bytes, symbols: int = 9) -> Waveform:
    points = np.empty((len(droneid.PREFIXES), len(droneid.CARRIERS)), np.complex64)
    points[list(droneid.DATA_SYMBOLS)] = droneid.encode(payload)
    points[0] = (
        np.where(droneid.scrambler()[: 2 * points.shape[1]], -1, 1).astype(np.float32).view(np.complex64)
    )
    points[0] *= 0.5**0.5
    for index, root in droneid.REFERENCE_ROOTS.items():
        points[index] = droneid.reference_symbol(root)
    grid = np.insert(points[-symbols:], points.shape[1] // 2, 0, axis=1)
    return Waveform(ofdm(grid, droneid.FFT_SIZE, droneid.PREFIXES[-symbols:]), droneid.RATE_HZ)


def dji_droneid(
    rng: np.random.Generator,
    band: Band,
    *,
    center_hz: float | None = None,
    symbols: int | None = None,
    encrypted: bool | None = None,
    serial: str | None = None,
    device_type: int | None = None,
    position: Position | None = None,
    period_s: float | None = None,
    first_s: float | None = None,
) -> Iterator[Transmission]:
    """A hovering DJI drone, with 8 or 9 `symbols` a burst.

    One that is given neither a serial nor a position may be `encrypted`, and then sends random bytes.
    """
    if center_hz is None:
        center_hz = channel_or_anywhere(rng, band, CHANNELS_HZ, droneid.WIDTH_HZ)
    symbols = symbols or (8 if rng.random() < 0.3 else 9)
    if encrypted is None:
        encrypted = serial is None and position is None and rng.random() < 0.25
    serial = serial or "".join(rng.choice(_SERIAL_LETTERS, 14))
    device_type = device_type or int(rng.choice(_DEVICE_TYPES[symbols]))
    position, pilot_position = drone_and_pilot(rng, position)
    period_s = period_s or rng.uniform(0.58, 0.66)
    first_s = rng.uniform(0, period_s) if first_s is None else first_s
    duration_s = (sum(droneid.PREFIXES[-symbols:]) + symbols * droneid.FFT_SIZE) / droneid.RATE_HZ
    first_sequence = int(rng.integers(1 << 16))
    for number in count():
        if encrypted:
            payload = rng.bytes(droneid.PAYLOAD_BYTES)
        else:
            places = position, pilot_position, pilot_position
            payload = build_message(first_sequence + number, serial, device_type, *places)
        modulate = partial(droneid_waveform, payload, symbols)
        yield Transmission(
            "dji_droneid", first_s + number * period_s, duration_s, center_hz, droneid.WIDTH_HZ, modulate
        )
