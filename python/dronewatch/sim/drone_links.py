# SPDX-License-Identifier: GPL-3.0-or-later
"""Transmitters driven by the link files: control links that hop, and DJI's video."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dronewatch.errors import InputError
from dronewatch.links.family import ChannelPlan, Mode, load_families
from dronewatch.sim.draws import channel_in, log_uniform, pick, pick_mode, picks
from dronewatch.sim.modulation import variants
from dronewatch.sim.packets import Radio, draw_radio
from dronewatch.sim.transmission import Band, Transmission, Waveform

Packets = Iterator[Callable[[], Waveform]]

_VARIANTS = 8
_HOP_SET_TRIES = 50


def plans_heard(mode: Mode, band: Band) -> list[ChannelPlan]:
    return [plan for plan in mode.bands if plan.low_hz < band.high_hz and plan.high_hz > band.low_hz]


def _choose_mode(rng: np.random.Generator, band: Band, label: str, name: str | None) -> Mode:
    modes = {mode.name: mode for mode in load_families()[label].modes}
    if name is not None:
        modes = {name: modes[pick_mode(rng, list(modes), name)]}
    if heard := [mode for mode in modes.values() if plans_heard(mode, band)]:
        return pick(rng, heard)
    spans = {
        f"{plan.low_hz / 1e6:g}-{plan.high_hz / 1e6:g}" for mode in modes.values() for plan in mode.bands
    }
    raise InputError(
        f"{label} is not heard at {band.center_hz / 1e6:g} MHz; tune within {', '.join(sorted(spans))} MHz"
    )


def _packets(
    rng: np.random.Generator, radio: Radio, duration_s: float, count: int = _VARIANTS
) -> tuple[float, Packets]:
    duration_s = radio.whole_symbols_s(duration_s)
    return duration_s, picks(rng, variants(rng, partial(radio.modulate, duration_s), count))


def _hop_set(rng: np.random.Generator, band: Band, plan: ChannelPlan) -> list[float]:
    """In the order of use, with at least one channel that the band hears if that can be had."""
    for _ in range(_HOP_SET_TRIES):
        centers_hz = rng.permutation(plan.centers_hz)[: plan.count]
        if np.any(np.abs(centers_hz - band.center_hz) < 0.4 * band.width_hz):
            break
    return centers_hz.tolist()


def control_link(
    rng: np.random.Generator,
    band: Band,
    *,
    label: str,
    mode: str | None = None,
    telemetry: bool | None = None,
) -> Iterator[Transmission]:
    """A controller of one family and, with `telemetry`, the aircraft's replies."""
    return hopper(rng, band, label, _choose_mode(rng, band, label, mode), telemetry)


def hopper(
    rng: np.random.Generator, band: Band, label: str, mode: Mode, telemetry: bool | None = None
) -> Iterator[Transmission]:
    radio = draw_radio(rng, mode)
    period_s = rng.uniform(*mode.period_s)
    duration_s, packets = _packets(rng, radio, rng.uniform(*mode.duration_s))
    hop_set = _hop_set(rng, band, pick(rng, plans_heard(mode, band) or mode.bands))
    channels = itertools.cycle([hz for hz in hop_set for _ in range(mode.packets_per_hop)])
    for _ in range(rng.integers(mode.packets_per_hop) // len(mode.offsets_s)):
        next(channels)

    # A link may leave room for replies from an aircraft that is too far off to be heard.
    reply = mode.reply if (rng.random() < 0.75 if telemetry is None else telemetry) else None
    is_answered = telemetry or rng.random() < 0.7
    if reply:
        every = 1 << round(math.log2(log_uniform(rng, *reply.every)))
        reply_offset_s, reply_gain_db = rng.uniform(*reply.offset_s), rng.uniform(-20, 2)
        reply_s, replies = _packets(rng, radio, rng.uniform(*reply.duration_s), _VARIANTS // 2)

    origin_s, first_turn = -rng.uniform(0, period_s), int(rng.integers(128))
    for index in itertools.count():
        frame_s = origin_s + index * period_s
        is_reply_turn = reply is not None and (index + first_turn) % every == 0
        for offset_s in mode.offsets_s:
            center_hz = next(channels)
            if not (is_reply_turn and reply_offset_s == 0):
                yield Transmission(
                    label, frame_s + offset_s, duration_s, center_hz, radio.bandwidth_hz, next(packets)
                )
        if reply and is_reply_turn and is_answered:
            start_s, center_hz = frame_s + reply_offset_s, center_hz + reply.shift_hz
            yield Transmission(
                label, start_s, reply_s, center_hz, radio.bandwidth_hz, next(replies), reply_gain_db
            )


def dji_video(
    rng: np.random.Generator,
    band: Band,
    *,
    mode: str | None = None,
    center_hz: float | None = None,
    duty: float | None = None,
) -> Iterator[Transmission]:
    """Frames of OFDM bursts on one channel, with a gap in each frame for the uplink."""
    chosen = _choose_mode(rng, band, "dji_video", mode)
    radio = draw_radio(rng, chosen)
    if center_hz is None:
        centers_hz = pick(rng, plans_heard(chosen, band)).centers_hz
        center_hz = channel_in(rng, band, centers_hz, radio.bandwidth_hz * pick(rng, (1, 1, 0.5)))
    period_s = rng.uniform(*chosen.period_s)
    if chosen.period_s.low < chosen.period_s.high:
        period_s = round(period_s, 3)
    busy_s = period_s * (rng.uniform(0.15, 0.9) if duty is None else duty)
    gap_s = pick(rng, (0.0, rng.uniform(20e-6, 150e-6), rng.uniform(100e-6, 900e-6)))
    kinds = [_packets(rng, radio, rng.uniform(*chosen.duration_s), 3) for _ in range(rng.integers(1, 4))]
    frame: list[tuple[float, float, Packets]] = []
    offset_s = 0.0
    for duration_s, packets in itertools.cycle(kinds):
        if frame and (offset_s + duration_s > period_s - 0.1e-3 or busy_s < duration_s / 2):
            break
        frame.append((offset_s, duration_s, packets))
        offset_s, busy_s = offset_s + duration_s + gap_s, busy_s - duration_s
    skip_chance = pick(rng, (0, 0, 0.2)) if duty is None else 0
    for frame_s in itertools.count(-rng.uniform(0, period_s), period_s):
        for offset_s, duration_s, packets in frame:
            if not offset_s or rng.random() >= skip_chance:
                yield Transmission(
                    "dji_video", frame_s + offset_s, duration_s, center_hz, radio.bandwidth_hz, next(packets)
                )
