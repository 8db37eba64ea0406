# SPDX-License-Identifier: GPL-3.0-or-later
"""Steady hoppers that fit no link file."""

from collections.abc import Iterator

import numpy as np

from dronewatch.labels import UNKNOWN_LINK
from dronewatch.links.family import ChannelPlan, Mode, Range, Reply, load_families
from dronewatch.sim.bluetooth import SLOT_S
from dronewatch.sim.draws import log_uniform, pick, pick_mode
from dronewatch.sim.drone_links import hopper, plans_heard
from dronewatch.sim.transmission import Band, Transmission

_GRAUPNER_HOTT = Mode(
    name="hott",
    hopping=True,
    bands=(ChannelPlan(2404e6, 2478e6, 1e6, 75),),
    period_s=Range(10e-3, 10e-3),
    offsets_s=(0.0,),
    duration_s=Range(1.8e-3, 3.8e-3),
    bandwidth_hz=Range(280e3, 400e3),
    packets_per_hop=1,
    reply=Reply(Range(4.5e-3, 6e-3), Range(0.9e-3, 2e-3), Range(1, 1)),
    modulations=("fsk",),
    parameters={
        "bit_rate_hz": Range(250e3, 250e3),
        "deviation_hz": Range(62.5e3, 62.5e3),
        "preamble_bits": Range(32, 32),
        "sync_bits": Range(32, 32),
    },
)
MODES = ("hott", "fsk", "gfsk", "dsss_fsk", "dsss_psk", "lora", "ofdm")


def unknown_link(rng: np.random.Generator, band: Band, *, mode: str | None = None) -> Iterator[Transmission]:
    """Graupner HoTT, or an invented link of the given modulation."""
    # Once a link file describes HoTT, calling it unknown would teach the model two names for it.
    draws_hott = plans_heard(_GRAUPNER_HOTT, band) and "hott" not in load_families()
    name = pick_mode(rng, MODES if draws_hott or mode else MODES[1:], mode)
    chosen = _GRAUPNER_HOTT if name == "hott" else _invent(rng, band, name)
    return hopper(rng, band, UNKNOWN_LINK, chosen)


def _invent(rng: np.random.Generator, band: Band, modulation: str) -> Mode:
    while True:
        width_hz = log_uniform(rng, 100e3, 1.6e6 if modulation == "lora" else 3e6)
        period_s = log_uniform(rng, 2.5e-3, 25e-3)
        duration_s = period_s * rng.uniform(0.1, 0.6)
        if not _is_taken(period_s, duration_s, width_hz):
            break
    spacing_hz = width_hz * rng.uniform(1.1, 3)
    span_hz = min(
        max(band.width_hz, rng.uniform(20e6, 80e6) if band.center_hz > 2e9 else 10e6), 80 * spacing_hz
    )
    steps = max(int(span_hz / spacing_hz), 4)
    low_hz = band.center_hz - spacing_hz * (steps / 2 + rng.random())
    index = rng.uniform(0.4, 1.6 if "dsss" not in modulation else 0.7)
    rate_hz = width_hz / (index + 0.75)
    carriers = int(rng.integers(24, 100))
    values = {
        "bit_rate_hz": rate_hz,
        "chip_rate_hz": rate_hz,
        "deviation_hz": index * rate_hz / 2,
        "chips_per_bit": pick(rng, (7, 8, 13, 15, 31)),
        "preamble_bits": pick(rng, (8, 16, 32, 64)),
        "sync_bits": pick(rng, (16, 32)),
        "spreading_factor": np.clip(int(np.log2(duration_s * width_hz / 25)), 5, 9),
        "preamble_symbols": rng.integers(6, 13),
        "subcarrier_spacing_hz": width_hz / carriers,
        "carriers": carriers,
    }
    return Mode(
        name=modulation,
        hopping=True,
        bands=(
            ChannelPlan(
                low_hz, low_hz + steps * spacing_hz, spacing_hz, int(rng.integers(steps // 2 + 2, steps + 2))
            ),
        ),
        period_s=Range(period_s, period_s),
        offsets_s=(0.0,),
        duration_s=Range(duration_s, duration_s),
        bandwidth_hz=Range(width_hz, width_hz),
        packets_per_hop=pick(rng, (1, 1, 1, 2)),
        reply=None,
        modulations=(modulation,),
        parameters={name: Range(float(value), float(value)) for name, value in values.items()},
    )


def _is_taken(period_s: float, duration_s: float, width_hz: float) -> bool:
    """Whether a known link, or Bluetooth, has about this timing and shape."""
    slots = period_s / SLOT_S
    return abs(slots - round(slots)) < 0.05 or any(
        0.97 * mode.period_s.low <= period_s <= 1.03 * mode.period_s.high
        and 0.7 * mode.duration_s.low <= duration_s <= 1.4 * mode.duration_s.high
        and 0.5 * mode.bandwidth_hz.low <= width_hz <= 2 * mode.bandwidth_hz.high
        for family in load_families().values()
        for mode in family.modes
        if mode.hopping
    )
