# SPDX-License-Identifier: GPL-3.0-or-later
"""DJI DroneID bursts."""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np
from numpy.typing import NDArray

from dronewatch.links.droneid import format as droneid
from dronewatch.links.droneid.message import build_message
from dronewatch.sim.draws import anywhere_in
from dronewatch.sim.modulation import ofdm
from dronewatch.sim.transmission import Band, Transmission, Waveform

CHANNELS_HZ = 1e6 * np.array([2399.5, 2414.5, 2429.5, 2444.5, 2459.5, 5756.5, 5776.5, 5796.5])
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
    position: tuple[float, float] | None = None,
    pilot_position: tuple[float, float] | None = None,
    period_s: float | None = None,
    first_s: float | None = None,
) -> Iterator[Transmission]:
    """A hovering DJI drone, with 8 or 9 `symbols` a burst. Positions are latitude and longitude.

    One that is given neither a serial nor a position may be `encrypted`, and then sends random bytes.
    """
    center_hz = (
        channel_or_anywhere(rng, band, CHANNELS_HZ, droneid.WIDTH_HZ) if center_hz is None else center_hz
    )
    symbols = symbols or (8 if rng.random() < 0.3 else 9)
    if encrypted is None:
        encrypted = serial is None and position is None and rng.random() < 0.25
    serial = serial or "".join(rng.choice(_SERIAL_LETTERS, 14))
    device_type = device_type or int(rng.choice(_DEVICE_TYPES[symbols]))
    position = position or (rng.uniform(-60, 60), rng.uniform(-170, 170))
    pilot_position = pilot_position or (position[0] - 0.002, position[1] + 0.001)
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


def channel_or_anywhere(
    rng: np.random.Generator, band: Band, channels_hz: NDArray[np.floating], width_hz: float
) -> float:
    """One of the usual channels, or any place in a band that holds none of them whole."""
    heard = channels_hz[abs(channels_hz - band.center_hz) <= (band.width_hz - width_hz) / 2]
    return float(rng.choice(heard)) if len(heard) else anywhere_in(rng, band, width_hz)
