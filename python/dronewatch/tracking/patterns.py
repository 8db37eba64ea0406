# SPDX-License-Identifier: GPL-3.0-or-later
"""The ways in which each hopping mode of the link files can look to the burst finder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from dronewatch.labels import UNKNOWN_LINK
from dronewatch.links.family import ChannelPlan, Family, Mode, Range
from dronewatch.tracking.packets import Packet

_PERIOD_ERROR = 0.008  # published periods are rounded
_DURATION_ERROR = 1.12
_WIDTH_ERROR = 1.35
_FINDER_BLUR_HZ = 110e3


@dataclass(frozen=True, slots=True)
class Pattern:
    label: str
    name: str
    period_s: Range
    offsets_s: tuple[float, ...]
    duration_s: Range
    bandwidth_hz: Range
    packets_per_hop: int
    plans: tuple[ChannelPlan, ...]
    reply_shift_hz: float = 0.0
    reply_offset_s: Range | None = None
    weak_only: bool = False
    is_exact: bool = False  # the period is published, and lies in the middle of `period_s`
    rarity: float = 0.0  # log odds against looking like this

    def fits(self, packet: Packet) -> bool:
        """Whether the burst has this pattern's length and width. A weak one shows only its core."""
        is_weak = packet.snr_db < 6
        return (
            self.duration_s.low - 1.5 * packet.slack_s
            < packet.duration_s
            < self.duration_s.high + 1.5 * packet.slack_s
            and self.bandwidth_hz.low * (0.35 if is_weak else 0.75) < packet.bandwidth_hz
            and packet.bandwidth_hz < self.bandwidth_hz.high + _FINDER_BLUR_HZ + packet.slack_hz
            and (is_weak or not self.weak_only)
        )

    def admits(self, packet: Packet) -> bool:
        """Whether the burst fits, or would if the part of it that was hidden had been seen."""
        is_cut = (
            packet.detection.truncated and 0.3 * self.duration_s.low < packet.duration_s < self.duration_s.low
        )
        return self.fits(replace(packet, duration_s=self.duration_s.low) if is_cut else packet)


ANY_HOPPER = Pattern(
    UNKNOWN_LINK, "", Range(0.9e-3, 45e-3), (0.0,), Range(0.2e-3, 35e-3), Range(30e3, 5e6), 1, ()
)


def _patterns_of(label: str, mode: Mode) -> Iterator[Pattern]:
    period_s = Range(mode.period_s.low * (1 - _PERIOD_ERROR), mode.period_s.high * (1 + _PERIOD_ERROR))
    plain = Pattern(
        label,
        mode.name,
        period_s,
        mode.offsets_s,
        Range(mode.duration_s.low / _DURATION_ERROR, mode.duration_s.high * _DURATION_ERROR),
        Range(mode.bandwidth_hz.low / _WIDTH_ERROR, mode.bandwidth_hz.high * _WIDTH_ERROR),
        mode.packets_per_hop,
        mode.bands,
        mode.reply.shift_hz if mode.reply else 0.0,
        mode.reply.offset_s if mode.reply else None,
        is_exact=mode.period_s.low == mode.period_s.high,
    )
    yield plain
    if mode.reply and mode.reply.offset_s.high == 0 and mode.reply.every.low == 2:
        # Every other slot is the aircraft's, which may be out of earshot.
        doubled = Range(2 * period_s.low, 2 * period_s.high)
        yield replace(plain, period_s=doubled, packets_per_hop=max(mode.packets_per_hop // 2, 1), rarity=3.0)
    spacing_s = mode.offsets_s[-1] or mode.period_s.high
    if mode.packets_per_hop > 1 and mode.duration_s.high > 0.35 * spacing_s:
        # The short gaps between the packets of one hop are lost in noise.
        periods = mode.packets_per_hop // len(mode.offsets_s)
        lead_s = (periods - 1) * mode.period_s.high + mode.offsets_s[-1]
        yield replace(
            plain,
            period_s=Range(periods * period_s.low, periods * period_s.high),
            offsets_s=(0.0,),
            duration_s=Range(lead_s + plain.duration_s.low, lead_s + plain.duration_s.high),
            packets_per_hop=1,
            weak_only=len(mode.offsets_s) == 1,
        )


def hop_patterns(families: Iterable[Family]) -> list[Pattern]:
    return [
        pattern
        for family in families
        for mode in family.modes
        if mode.hopping
        for pattern in _patterns_of(family.label, mode)
    ]
