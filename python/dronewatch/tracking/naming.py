# SPDX-License-Identifier: GPL-3.0-or-later
"""Weighs a train of packets against the pattern that found it. Scores are natural-log odds."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

from dronewatch.labels import UNKNOWN_LINK
from dronewatch.links.family import Range
from dronewatch.tracking.packets import STAYING_SHARE, Packet, staying_put
from dronewatch.tracking.patterns import ANY_HOPPER, Pattern
from dronewatch.tracking.trains import Train

# How widely the periods and lengths of hoppers in general vary, in nepers.
_PERIOD_SPREAD = 3.2
_DURATION_SPREAD = 3.5
_BLUETOOTH_SLOT_S = 0.625e-3
_BLE_SPACING_HZ = 2e6
_COMMON_GRIDS_S = (1e-3, _BLUETOOTH_SLOT_S)  # USB and LTE keep to the first
_SLOWEST_MOUSE_S = 8.1e-3
_SURE_BELIEF = 0.8
_SHORT_CYCLE = 16
_MAINS_GRIDS_S = (1 / 100, 1 / 120)
_ROUND_PERIOD_EVIDENCE = 3.0
ABSOLUTE_HZ = 250e6  # below this, frequencies are offsets from an unknown centre
_INDEPENDENT_VERDICTS = 5  # the network errs alike on the packets of one transmitter

_LEAST_NAME_SCORE = 7.0
_LEAST_SURPRISE = 2.5
_LEAST_TOTAL = 19.0
_SURE_SURPRISE = 20.0
_CLOCK_ERROR = 1e-3
_DRIFT_PENALTY = 3.0
_OTHER_BAND_PENALTY = 6.0
_LEAST_FOUND_SHARE, _SPARSE_PENALTY = 0.25, 5.0
_CLEAR_DB = 8.0
_LONE_PACKET_PENALTY = 2.0
_CLEAR_LEAD = 4.0
_ENOUGH_PACKETS = 10
_UNKNOWN_SURPRISE = 28.0
_UNKNOWN_PACKETS = 12
_UNKNOWN_CHANNELS = 4
_UNKNOWN_SPAN_S = 0.15
_SPARSE_PERIODS = 5
_TRACE_OF_BLUETOOTH = 0.1


@dataclass(frozen=True, slots=True)
class Verdict:
    """`score` is for this name against any other steady hopper."""

    train: Train
    score: float
    spacing_hz: float | None = None

    @property
    def label(self) -> str:
        return self.train.pattern.label

    @property
    def total(self) -> float:
        return self.score + self.train.surprise

    @property
    def capped_total(self) -> float:
        """However sure the grid, it says no more about the name."""
        return self.score + min(self.train.surprise, self.score)

    @property
    def is_convincing(self) -> bool:
        if self.label == UNKNOWN_LINK:
            return self.score >= 0
        return (
            self.score >= _LEAST_NAME_SCORE
            and self.train.surprise >= _LEAST_SURPRISE
            and self.total >= _LEAST_TOTAL
        )

    @property
    def confidence(self) -> float:
        if self.label == UNKNOWN_LINK:
            return 0.9 * (1 - fmean(packet.background for packet in self.train.packets))
        return 0.995 / (1 + math.exp(-0.45 * (self.score - _LEAST_NAME_SCORE + 2)))

    @property
    def evidence(self) -> str:
        train, channels = self.train, len(self.train.channels())
        text = f"{train.count} packets of {train.typical.duration_s * 1e3:.2f} ms"
        text += f" on a {train.period_s * 1e3:.2f} ms grid, {channels} channel{'s' * (channels > 1)}"
        if self.spacing_hz:
            text += f" on a raster {self.spacing_hz / 1e6:g} MHz apart"
        return text + (
            f", as in mode {train.pattern.name}" if train.pattern.name else ", fitting no known family"
        )


def _is_on_grid(period_s: float, grid_s: float, error: float) -> bool:
    return abs(math.remainder(period_s, grid_s)) < error * period_s


def _specificity(spread: float, allowed: Range) -> float:
    return math.log(spread / math.log(allowed.high / allowed.low))


def _is_one_channel_of_a_cycle(train: Train, periods: int) -> bool:
    """A narrow receiver may hear a single channel, once in each round of the hop set."""
    pattern = train.pattern
    is_a_round = any(
        periods * len(pattern.offsets_s) == plan.count for plan in pattern.plans if plan.count > 2
    )
    return (
        is_a_round
        and pattern.is_exact
        and len(train.members) >= 5
        and train.belief(pattern.label) > _SURE_BELIEF
    )


def _repeats_a_short_cycle(train: Train) -> bool:
    is_short = any(2 < plan.count <= _SHORT_CYCLE for plan in train.pattern.plans)
    return (
        is_short
        and train.pattern.packets_per_hop == 1
        and len(train.pattern.offsets_s) == 1
        and train.belief(train.pattern.label) > _SURE_BELIEF
    )


def _has_longer_period(train: Train) -> bool:
    """Whether the packets keep to every second, third or fifth slot more than chance would have them do."""
    periods = {member.period for member in train.members}
    common = math.gcd(*(period - min(periods) for period in periods))
    if _is_one_channel_of_a_cycle(train, common):
        return False
    trials = len(periods)
    if _repeats_a_short_cycle(train):  # each channel then falls on the same slots in every round
        trials = min(trials, len(train.channels()))
    if (trials - 1) * math.log(max(common, 1)) > 3.5:
        return True
    return trials >= 10 and any(
        max(Counter(period % step for period in periods).values())
        > (0.88 if step == 2 else 0.78) * len(periods)
        for step in (2, 3, 5)
    )


def _is_no_bluetooth(train: Train) -> bool:
    """Whether a sure grid on many channels rules out 802.15.4, which stays put, and Bluetooth's slots.

    The exchanges of a BLE connection keep to no slots, but to its channels.
    """
    error = 1e-4 + 3 * train.typical.slack_s / train.span_s
    on_slots = any(_is_on_grid(train.period_s, _BLUETOOTH_SLOT_S / parts, error) for parts in (2, 3))
    is_sure = train.surprise > _SURE_SURPRISE and len(train.channels()) >= 5
    return is_sure and not on_slots and train.raster_evidence(_BLE_SPACING_HZ) < 1


def _hop_evidence(train: Train) -> float:
    """Whether packets in neighbouring slots change channel as often as the pattern says."""
    share = min(1 / train.pattern.packets_per_hop, 0.95)
    changes = [hopped for slots, hopped in train.hops() if slots == 1]
    odds = sum(math.log(2 * (share if hopped else 1 - share)) for hopped in changes)
    if len(changes) >= 6 and abs(fmean(changes) - share) > 0.45:
        return -8.0
    # A link that stays on each channel for several packets seldom shows a clear one alone.
    lone = sum(
        came and went and packet.snr_db > _CLEAR_DB
        for packet, ((_, came), (_, went)) in zip(train.packets[1:], pairwise(train.hops()), strict=False)
    )
    if train.pattern.packets_per_hop > len(train.pattern.offsets_s) and lone > 0.6 * (len(train.members) - 2):
        odds -= _LONE_PACKET_PENALTY * lone
    return max(min(odds, 1.0), -6.0)


def _density_evidence(train: Train) -> float:
    """Against a train that fills far fewer slots than a hopper would in the span of its channels."""
    channels = train.channels()
    widest_hz = max(plan.high_hz - plan.low_hz for plan in train.pattern.plans)
    heard = min((channels[-1].center_hz - channels[0].center_hz) / widest_hz, 1)
    filled = (len(train.members) - 1) / sum(slots for slots, _ in train.hops())
    shortfall = math.log(filled / (_LEAST_FOUND_SHARE * heard)) if heard else 0.0
    return max(min(shortfall, 0) * (len(train.members) - 1), -_SPARSE_PENALTY)


def weigh(train: Train) -> Verdict | None:
    """None if the train is no hopper, or is plainly background."""
    pattern, packets = train.pattern, train.packets
    ruled_out = train.belief("bluetooth") + train.belief("zigbee") if _is_no_bluetooth(train) else 0.0
    if fmean(packet.background for packet in packets) - ruled_out > 0.45 or _has_longer_period(train):
        return None
    if pattern.label == UNKNOWN_LINK:
        return Verdict(train, 0.0 if _is_steady_hopper(train) else -1.0)
    if _keeps_to_few_channels(train) or not _has_the_length(train) or _may_be_bluetooth(train):
        return None
    center_hz = fmean(packet.center_hz for packet in packets)
    plans = [plan for plan in pattern.plans if plan.low_hz - 15e6 < center_hz < plan.high_hz + 15e6]
    score = 0.0 if plans or abs(center_hz) < ABSOLUTE_HZ else -_OTHER_BAND_PENALTY
    raster, spacing_hz = max(
        (train.raster_evidence(plan.spacing_hz), plan.spacing_hz) for plan in plans or pattern.plans
    )
    period = _specificity(_PERIOD_SPREAD, pattern.period_s)
    nominal_s = sum(pattern.period_s) / 2 if pattern.is_exact else train.period_s
    if any(_is_on_grid(nominal_s, grid_s, 5e-4) for grid_s in _COMMON_GRIDS_S):
        period = min(period, _ROUND_PERIOD_EVIDENCE)
        ruled_out = ruled_out if nominal_s > _SLOWEST_MOUSE_S else 0.0
    network = math.log((train.belief(pattern.label) / (1 - 0.8 * ruled_out) + 0.02) / 0.12) * min(
        len(packets), _INDEPENDENT_VERDICTS
    )
    score += (
        period
        + _specificity(_DURATION_SPREAD, pattern.duration_s)
        + max(min(raster, 6.0), -6.0)
        + _hop_evidence(train)
        + _density_evidence(train)
        + network
    )
    score -= pattern.rarity
    drift = abs(2 * train.period_s / sum(pattern.period_s) - 1)
    if pattern.is_exact and drift > _CLOCK_ERROR + train.typical.slack_s / train.span_s:
        score -= _DRIFT_PENALTY
    if len(pattern.offsets_s) > 1 and len(packets) >= 4:
        score += 3.0 if len({member.phase for member in train.members}) > 1 else -min(len(packets), 8) / 2
    return Verdict(train, score, spacing_hz if raster > 1 else None)


def _stays_put(train: Train) -> bool:
    staying = staying_put([packet.detection for packet in train.packets])
    return staying > max(STAYING_SHARE * len(train.members), train.pattern.packets_per_hop + 1)


def _keeps_to_few_channels(train: Train) -> bool:
    """One or two channels will do for a link that has no more, or if the rest of its slots are elsewhere."""
    channels, count = len(train.channels()), min(plan.count for plan in train.pattern.plans)
    channels = 1 if _stays_put(train) else channels
    slots = sum(slots for slots, _ in train.hops()) + 1
    is_glimpse = channels == 2 and len(train.members) / slots < 2 * channels / count
    # DJI's uplink is too like LTE's synchronisation block for the network's word to do.
    is_plain = (
        len(train.members) >= 5
        and train.pattern.label != "dji_control"
        and train.belief(train.pattern.label) > _SURE_BELIEF
    )
    hops_away = channels == 2 or len(train.members) / slots < 2 / count
    return channels < 3 and count > 2 and not is_glimpse and not (is_plain and hops_away)


def _has_the_length(train: Train) -> bool:
    """Many packets fix their length far better than one, and a mouse's are not much shorter than FLRC's."""
    packets, allowed = train.packets, train.pattern.duration_s
    doubt_s = 15e-6 + 1.5 * median(each.slack_s for each in packets) / math.sqrt(len(packets))
    return allowed.low - doubt_s < median(each.duration_s for each in packets) < allowed.high + 2 * doubt_s


def _may_keep_bluetooth_slots(train: Train) -> bool:
    """Strays at a train's ends tilt its grid, and a sparse one may drift from one piconet to another."""
    is_sparse = train.usual_gap_s > _SPARSE_PERIODS * train.period_s
    error = 2 * train.typical.slack_s / (train.usual_gap_s if is_sparse else train.span_s / 4)
    return _is_on_grid(train.period_s, _BLUETOOTH_SLOT_S, max(error, 1e-3))


def _may_be_bluetooth(train: Train) -> bool:
    """On Bluetooth's slots the grid proves nothing, so the network must leave little doubt."""
    doubt = max(_TRACE_OF_BLUETOOTH, train.belief(train.pattern.label) / 3)
    return train.belief("bluetooth") > doubt and _may_keep_bluetooth_slots(train)


def _is_steady_hopper(train: Train) -> bool:
    """A period that USB, LTE, Bluetooth or the mains might set needs more proof."""
    hops, channels = train.hops(), train.channels()
    apart = 1 + sum(
        upper.center_hz - lower.center_hz > 0.6 * lower.bandwidth_hz for lower, upper in pairwise(channels)
    )
    is_common = any(_is_on_grid(train.period_s, grid_s, 1e-3) for grid_s in _COMMON_GRIDS_S) or any(
        _is_on_grid(train.period_s, grid_s, 5e-3) for grid_s in _MAINS_GRIDS_S
    )
    background = fmean(packet.background for packet in train.packets)
    return (
        train.surprise >= _UNKNOWN_SURPRISE
        and len(train.members) >= _UNKNOWN_PACKETS
        and (train.span_s >= _UNKNOWN_SPAN_S or len(train.members) == train.members.maxlen)
        and apart >= _UNKNOWN_CHANNELS * (2 if is_common or background > 0.3 else 1)
        and sum(hopped for _, hopped in hops) >= (0.6 if is_common else 0.2) * len(hops)
        and not _stays_put(train)
        and not (_may_be_bluetooth(train) or (is_common and background > 0.2))
    )


def weigh_all(packets: Sequence[Packet], patterns: Sequence[Pattern]) -> list[Verdict]:
    """A verdict for each pattern that has a train ending with `packets[0]`. The rest go back in time."""
    trains = (Train.find(pattern, packets) for pattern in patterns if pattern.fits(packets[0]))
    return [verdict for train in trains if train and train.surprise > 0 and (verdict := weigh(train))]


def _is_part_of(train: Train, free: Train) -> bool:
    """Whether the train only picks packets from a longer or a faster one, which fit its grid by chance."""
    if free.surprise > 2 * train.surprise + 10:
        return True
    replies_s = train.pattern.reply_offset_s
    may_be_replies = (
        replies_s
        and replies_s.low - train.typical.slack_s < free.period_s < replies_s.high + train.typical.slack_s
    )
    is_faster = abs(train.period_s / free.period_s - 2) < 0.02 and len(free.members) > 1.5 * len(
        train.members
    )
    return is_faster and len(train.pattern.offsets_s) == 1 and not may_be_replies


def best_verdict(packets: Sequence[Packet], verdicts: Sequence[Verdict]) -> Verdict | None:
    """The name to alert under, failing that `unknown_link`, or None while more packets are needed."""
    named = max((each for each in verdicts if each.is_convincing), key=lambda each: each.total, default=None)
    free = Train.find(ANY_HOPPER, packets) if len(packets) >= 6 else None
    if named and not (free and _is_part_of(named.train, free)):
        is_contested = any(
            each.label != named.label and each.total > named.total - _CLEAR_LEAD for each in verdicts
        )
        return None if is_contested and len(named.train.members) < _ENOUGH_PACKETS else named
    unknown = weigh(free) if free and ANY_HOPPER.fits(packets[0]) else None
    return unknown if unknown and unknown.is_convincing else None
