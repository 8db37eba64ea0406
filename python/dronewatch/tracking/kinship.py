# SPDX-License-Identifier: GPL-3.0-or-later
"""Tells a link's own replies, image and broken packets from a second transmitter."""

import math
from collections.abc import Iterable
from itertools import islice
from statistics import median

from dronewatch.labels import CONTROL_LINKS, UNKNOWN_LINK
from dronewatch.tracking.packets import Packet
from dronewatch.tracking.trains import Train

Pair = tuple[Packet, Packet]  # of the new train and of the old, close in time

_ECHO_DB = 14.0
_SURE = 0.7
_CLEAN = 0.9
_TRUSTED_GAPS = 6  # a grid that has taken no packet for longer explains nothing
_SAME_CLOCK = 1e-3
_IMAGE_DB = 22.0
_SLOW_S = 15e-3
_FAINT_TWIN_DB = 9.0
_NARROWEST_SPAN_HZ = 15e6
_SEEN_SHARE = 0.85  # of a hop set, among a train's latest packets
_HOP_SET_ODDS = 3.0


def _are_rivals(one: Packet, other: Packet) -> bool:
    """On the air together, on different channels and at like levels."""
    is_together = abs(one.middle_s - other.middle_s) < max(one.duration_s, other.duration_s) / 2
    is_apart = abs(one.center_hz - other.center_hz) > one.bandwidth_hz + other.bandwidth_hz
    return is_together and is_apart and abs(one.snr_db - other.snr_db) < _ECHO_DB


def _may_answer(one: Packet, other: Packet, shift_hz: float) -> bool:
    """On one channel. Of a faint reply, only a part may be found."""
    reach_hz = abs(one.bandwidth_hz - other.bandwidth_hz) / 2
    return one.shares_channel(other, shift_hz) or abs(one.center_hz + shift_hz - other.center_hz) < reach_hz


def _is_image(faint: Packet, strong: Packet) -> bool:
    """Far weaker, and starting or ending with it."""
    shift_s = (faint.duration_s - strong.duration_s) / 2
    error_s = min(abs(faint.middle_s + side * shift_s - strong.middle_s) for side in (-1, 1))
    return faint.snr_db < strong.snr_db - _IMAGE_DB and error_s < faint.slack_s + strong.slack_s


def _are_folded(pairs: list[Pair]) -> bool:
    """Whether each packet is its partner again, folded over the band's edge: always as far from it."""
    distances_hz = [abs(one.center_hz - other.center_hz) for one, other in pairs]
    one, other = pairs[0]
    is_steady = max(distances_hz) - min(distances_hz) < one.slack_hz + other.slack_hz
    return is_steady and all(
        abs(one.middle_s - other.middle_s) < one.slack_s + other.slack_s for one, other in pairs
    )


def _edge_error_s(train: Train, packet: Packet, delay_s: float = 0.0) -> float:
    """How near the packet's start or end comes to that of one of the train's slots."""
    shift_s = (packet.duration_s - train.typical.duration_s) / 2
    return min(train.place(packet.middle_s + delay_s + side * shift_s)[0] for side in (-1, 1))


def is_leftover(packet: Packet, train: Train) -> bool:
    """Whether a packet that the train cannot take is still its link's doing."""
    if packet.middle_s - train.last_s > _TRUSTED_GAPS * train.usual_gap_s:
        return False
    latest = [member.packet for member in islice(reversed(train.members), 2)]
    reach_s = train.period_s + packet.duration_s / 2
    if any(
        packet.middle_s - each.middle_s < reach_s
        and abs(packet.center_hz - each.center_hz) < each.bandwidth_hz
        for each in latest
    ):
        return True
    verdict = packet.detection
    is_stranger = (
        verdict.label in CONTROL_LINKS and verdict.label != train.pattern.label and verdict.confidence > _SURE
    )
    is_whole = verdict.confidence > _CLEAN and not verdict.truncated
    is_other_length = abs(packet.duration_s - train.typical.duration_s) > 0.15 * train.typical.duration_s
    return (
        not is_stranger
        and not (is_whole and is_other_length)
        and packet.bandwidth_hz < 2 * train.typical.bandwidth_hz
        and not any(_are_rivals(packet, each) for each in latest)
        and _edge_error_s(train, packet) < packet.slack_s + train.typical.slack_s
    )


def _hop_set_odds(new: Train, old: Train) -> float:
    """Log odds that the new train keeps to the old one's channels. Many families pick a few from many."""
    known, channels = old.channels(), new.channels()
    centers_hz = [packet.center_hz for packet in (*known, *channels)]
    blur_hz = 1.5 * (new.typical.slack_hz + old.typical.slack_hz)
    width_hz = max([blur_hz, *(plan.spacing_hz for plan in old.pattern.plans)])
    chance = len(known) * width_hz / max(max(centers_hz) - min(centers_hz) + width_hz, _NARROWEST_SPAN_HZ)
    if chance >= _SEEN_SHARE:
        return 0.0
    shared = sum(any(packet.shares_channel(other) for other in known) for packet in channels)
    for_shared, for_other = math.log(_SEEN_SHARE / chance), math.log((1 - _SEEN_SHARE) / (1 - chance))
    return shared * for_shared + (len(channels) - shared) * for_other


def _count_new(pairs: Iterable[Pair]) -> int:
    return len({id(packet) for packet, _ in pairs})


def _answers(pairs: list[Pair], shift_hz: float) -> bool:
    """Whether the new packets mostly follow the old on their channel, or mostly come before them on it."""
    shifts_hz = {0.0, shift_hz, -shift_hz}
    for side in (-1, 1):
        neighbours = [(one, other) for one, other in pairs if side * (one.middle_s - other.middle_s) >= 0]
        answered = (pair for pair in neighbours if any(_may_answer(*pair, shift) for shift in shifts_hz))
        if _count_new(answered) >= max(2, 0.45 * _count_new(neighbours)):
            return True
    return False


def _are_on_air_together(new: Train, old: Train, pairs: list[Pair]) -> bool:
    """As only two transmitters can be. Packets that are seen in part make a weaker twin of their train."""
    new_db, old_db = (median(packet.snr_db for packet in train.packets) for train in (new, old))
    is_as_long = abs(new.typical.duration_s / old.typical.duration_s - 1) < 0.15
    if is_as_long and abs(new_db - old_db) > _FAINT_TWIN_DB:
        return False
    rivals = [pair for pair in pairs if _are_rivals(*pair)]
    return len(rivals) > max(1, 0.15 * _count_new(pairs)) and not _are_folded(rivals)


def _share_slots(short: Train, long: Train) -> bool:
    """A train may have taken one packet of a pair for the other, or a fast mode for a slow one."""
    offsets_s, last = short.pattern.offsets_s, long.members[-1].packet
    delays_s = [side * offset_s for offset_s in offsets_s for side in (-1, 1)]
    are_alike = short.pattern == long.pattern and short.typical.is_like(long.typical)
    if are_alike and len(offsets_s) > 1 and short.period_s > _SLOW_S:
        delays_s += [delay_s + short.period_s / 2 for delay_s in delays_s]
    error_s = min(_edge_error_s(short, last, delay_s) for delay_s in delays_s)
    return error_s < last.slack_s + short.window_s(last)


def _are_run_together(short: Train, long: Train) -> bool:
    """Whether the slower train's packets are as long as two of the faster's, whose gap noise may hide."""
    pair_s = short.period_s + short.typical.duration_s
    return abs(long.typical.duration_s - pair_s) < short.typical.slack_s + long.typical.slack_s


def is_same_link(new: Train, old: Train) -> bool:
    shift_hz = max(new.pattern.reply_shift_hz, old.pattern.reply_shift_hz)
    short, long = sorted((new, old), key=lambda train: train.period_s)
    pairs = [
        (packet, other)
        for packet in new.packets[-16:]
        for other in old.packets
        if abs(other.middle_s - packet.middle_s) < short.period_s
    ]
    if _answers(pairs, shift_hz) or sum(_is_image(*pair) for pair in pairs) >= max(
        3, 0.6 * _count_new(pairs)
    ):
        return True
    ratio = long.period_s / short.period_s
    doubt = _SAME_CLOCK + sum(2 * train.typical.slack_s / train.span_s for train in (new, old))
    if abs(ratio - round(ratio)) > doubt * ratio or _are_on_air_together(new, old, pairs):
        return False
    new_hz, old_hz = (median(packet.center_hz for packet in train.packets) for train in (new, old))
    if abs(abs(new_hz - old_hz) - shift_hz) < 0.5 * shift_hz:
        return True
    is_one_unknown = (new.pattern.label == UNKNOWN_LINK) != (old.pattern.label == UNKNOWN_LINK)
    if is_one_unknown and 0.45 < new.typical.bandwidth_hz / old.typical.bandwidth_hz < 2.2:
        return True  # replies of an odd length
    if new.typical.is_as_wide_as(old.typical) and _hop_set_odds(new, old) > _HOP_SET_ODDS:
        return True
    may_share = round(ratio) == 1 or new.pattern.name == old.pattern.name or _are_run_together(short, long)
    return may_share and _share_slots(short, long)
