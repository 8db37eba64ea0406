# SPDX-License-Identifier: GPL-3.0-or-later
"""Joins the boxes that are parts of one burst, drops its echoes, and measures what remains."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dronewatch.arrays import Floats
from dronewatch.dsp.box_search import Boxes

_WIDE_HZ = 4.5e6  # narrower signals seldom fade apart, and may be two transmitters side by side
_NARROW_HZ = 1.3e6
_CHIRP_HZ = 0.72e6
_SWEEP_ROWS = 100
_BREAK_ROWS = 13  # well short of the pause between two LoRa packets
_FAINT_LEVEL = 4.0
_TAIL_SHARE = 0.02


@njit(cache=True, nogil=True, inline="always")
def _power(box: np.void) -> float:
    return (box["level"] - 1) * (box["right"] - box["left"])


@njit(cache=True, nogil=True, inline="always")
def _is_as_strong(one: np.void, other: np.void) -> bool:
    return 0.2 < _power(other) / _power(one) < 5


@njit(cache=True, nogil=True, inline="always")
def _shared_edges(one: np.void, other: np.void) -> int:
    rows = min(one["bottom"] - one["top"], other["bottom"] - other["top"])
    slack = 1 + rows // 24 + (1 + rows // 8 if min(one["level"], other["level"]) < 3 else 0)
    return int(abs(one["top"] - other["top"]) <= slack) + int(abs(one["bottom"] - other["bottom"]) <= slack)


@njit(cache=True, nogil=True)
def _is_other_lobe(host: np.void, part: np.void, bin_hz: float) -> bool:
    """Multipath cuts a wide burst into lobes that start and stop together."""
    span = max(host["right"], part["right"]) - min(host["left"], part["left"])
    gap = max(host["left"], part["left"]) - min(host["right"], part["right"])
    alike = 0.01 < (part["level"] - 1) / (host["level"] - 1) < 100
    near = gap * bin_hz < 0.1e6 or (span * bin_hz > _WIDE_HZ and gap < 0.4 * span and gap * bin_hz < 5e6)
    return alike and near and _shared_edges(host, part) == 2


@njit(cache=True, nogil=True)
def _is_next_sweep(host: np.void, part: np.void, bin_hz: float) -> bool:
    """A slow chirp falls into short pieces that follow each other without a pause."""
    span = max(host["right"], part["right"]) - min(host["left"], part["left"])
    gap = max(host["top"], part["top"]) - min(host["bottom"], part["bottom"])
    is_short = min(part["bottom"] - part["top"], host["bottom"] - host["top"]) <= _SWEEP_ROWS
    return is_short and _is_as_strong(host, part) and gap <= 1 and span * bin_hz < _CHIRP_HZ


@njit(cache=True, nogil=True)
def _is_detail(host: np.void, part: np.void, bin_hz: float) -> bool:
    """A hot spot in a burst, such as a stretch of chirp or a preamble's tones."""
    rows = part["bottom"] - part["top"]
    if part["left"] < host["left"] - 3 or part["right"] > host["right"] + 3:
        return False
    if part["top"] < host["top"] - 2 - rows // 4 or part["bottom"] > host["bottom"] + 2 + rows // 4:
        return False
    narrow = (host["right"] - host["left"]) * bin_hz < _NARROW_HZ
    return _power(part) < 3 * _power(host) and (narrow or rows <= 6 or part["level"] < 3 * host["level"])


@njit(cache=True, nogil=True)
def _is_halo(host: np.void, part: np.void) -> bool:
    """Around the start or end of a very strong burst, its click and skirts make a faint box of their own."""
    if part["level"] > min(8, host["level"] / 500):
        return False
    top, bottom = part["top"] - 1, part["bottom"] + 1
    holds_edge = top <= host["top"] <= bottom or top <= host["bottom"] <= bottom
    overlaps = part["left"] < host["right"] and host["left"] < part["right"]
    is_snug = part["right"] - part["left"] <= 6 * (host["right"] - host["left"])
    return holds_edge and (part["bottom"] - part["top"] <= 6 or (overlaps and is_snug))


@njit(cache=True, nogil=True)
def _is_echo(host: np.void, part: np.void, bin_hz: float) -> bool:
    """Splatter, a key click or the mirror image of a much stronger burst."""
    rows = part["bottom"] - part["top"]
    is_click = (
        rows <= 2
        and part["left"] < host["right"]
        and host["left"] < part["right"]
        and host["bottom"] - host["top"] > 8
    )
    edges = _shared_edges(host, part)
    is_thin_spread = (rows <= 3 or edges == 2) and part["level"] < host["level"] / 100
    if _power(part) > _power(host) / (2 if is_click else 25) and not is_thin_spread:
        return False
    if part["top"] < host["top"] - 2 - rows // 6 or part["bottom"] > host["bottom"] + 2 + rows // 6:
        return False
    gap = max(host["skirt_left"], part["left"]) - min(host["skirt_right"], part["right"])
    is_narrow = (host["right"] - host["left"]) * bin_hz < _NARROW_HZ
    return edges == 2 or rows <= 3 or (gap <= 3 and (is_narrow or edges == 1 or part["level"] < 1.6))


@njit(cache=True, nogil=True)
def _join(host: np.void, host_spectrum: Floats, part: np.void, part_spectrum: Floats) -> None:
    left, right = min(host["skirt_left"], part["skirt_left"]), max(host["skirt_right"], part["skirt_right"])
    host_spectrum[left : host["skirt_left"]] = 0
    host_spectrum[host["skirt_right"] : right] = 0
    for column in range(part["skirt_left"], part["skirt_right"]):
        host_spectrum[column] = max(host_spectrum[column], part_spectrum[column])
    power = _power(host) + _power(part)
    host["skirt_left"], host["skirt_right"] = left, right
    host["left"], host["right"] = min(host["left"], part["left"]), max(host["right"], part["right"])
    host["level"] = 1 + power / (host["right"] - host["left"])


@njit(cache=True, nogil=True)
def _append(host: np.void, host_spectrum: Floats, part: np.void, part_spectrum: Floats) -> None:
    power = _power(host)
    _join(host, host_spectrum, part, part_spectrum)
    host["level"] = 1 + power / (host["right"] - host["left"])
    host_spectrum[host["skirt_left"] : host["skirt_right"]] = 0
    host_spectrum[host["left"] : host["right"]] = host["level"] - 1
    host["top"], host["bottom"] = min(host["top"], part["top"]), max(host["bottom"], part["bottom"])
    host["start"], host["end"] = min(host["start"], part["start"]), max(host["end"], part["end"])
    host["hidden_edge"] = False


@njit(cache=True, nogil=True)
def occupied_band(excess: Floats, ceiling: float) -> tuple[float, float]:
    """Column edges that hold nearly all the power. Capping keeps a peak from standing for the whole."""
    running = np.zeros(len(excess) + 1)
    for column in range(len(excess)):
        running[column + 1] = running[column] + min(max(excess[column], 1e-9), ceiling)
    edges = np.empty(2)
    for side, share in enumerate((_TAIL_SHARE, 1 - _TAIL_SHARE)):
        column = np.searchsorted(running, share * running[-1]) - 1
        edges[side] = column + (share * running[-1] - running[column]) / (
            running[column + 1] - running[column]
        )
    tail = (edges[1] - edges[0]) * _TAIL_SHARE / (1 - 2 * _TAIL_SHARE)
    return max(edges[0] - tail, 0.0), min(edges[1] + tail, len(excess))


@njit(cache=True, nogil=True)
def _absorb(host: np.void, host_spectrum: Floats, part: np.void) -> None:
    host["start"], host["end"] = min(host["start"], part["start"]), max(host["end"], part["end"])
    for column in range(max(part["left"], host["left"]), min(part["right"], host["right"])):
        host_spectrum[column] = max(host_spectrum[column], host["level"] - 1)


@njit(cache=True, nogil=True)
def _mend_chirps(boxes: Boxes, spectra: Floats, hosts: NDArray[np.int64], bin_hz: float) -> None:
    """Near the noise a long packet of chirps breaks anywhere, and a little of it is lost at each break."""
    by_time = np.argsort(boxes["top"], kind="mergesort")
    for index in by_time:
        host = boxes[index]
        is_long = host["bottom"] - host["top"] > _SWEEP_ROWS
        is_wide = _CHIRP_HZ / 2 < (host["right"] - host["left"]) * bin_hz < _CHIRP_HZ
        if hosts[index] != index or not (is_long and is_wide and host["level"] < _FAINT_LEVEL):
            continue
        for part_index in np.concatenate((by_time, by_time[::-1])):
            part = boxes[part_index]
            span = max(host["right"], part["right"]) - min(host["left"], part["left"])
            gap = max(host["top"], part["top"]) - min(host["bottom"], part["bottom"])
            is_free = hosts[part_index] == part_index != index
            if is_free and gap <= _BREAK_ROWS and span * bin_hz < _CHIRP_HZ and _is_as_strong(host, part):
                _append(host, spectra[index], part, spectra[part_index])
                hosts[part_index] = index


@njit(cache=True, nogil=True)
def merge_boxes(boxes: Boxes, spectra: Floats, floor: Floats, bin_hz: float) -> None:
    """Set each box's `host`, and `low`, `high` and `level` of those that are their own."""
    tops, hosts = boxes["top"].copy(), np.arange(len(boxes))
    by_time = np.argsort(tops, kind="mergesort")
    for growing in (True, True, False):
        if not growing:
            _mend_chirps(boxes, spectra, hosts, bin_hz)
        for host_index in by_time:
            host = boxes[host_index]
            for part_index in by_time:
                if hosts[host_index] != host_index or tops[part_index] > host["bottom"] + 2:
                    break
                part = boxes[part_index]
                if (
                    part["bottom"] < host["top"] - 2
                    or part_index == host_index
                    or hosts[part_index] != part_index
                ):
                    continue
                if growing and _is_other_lobe(host, part, bin_hz):
                    _join(host, spectra[host_index], part, spectra[part_index])
                elif growing and _is_next_sweep(host, part, bin_hz):
                    _append(host, spectra[host_index], part, spectra[part_index])
                elif not growing and _is_detail(host, part, bin_hz):
                    _absorb(host, spectra[host_index], part)
                elif growing or not (_is_echo(host, part, bin_hz) or _is_halo(host, part)):
                    continue
                hosts[part_index] = host_index
    for index in range(len(boxes)):
        box = boxes[index]
        box["host"] = index
        while hosts[box["host"]] != box["host"]:
            box["host"] = hosts[box["host"]]
        if box["host"] == index:
            noise = floor[box["skirt_left"] : box["skirt_right"]]
            excess = spectra[index, box["skirt_left"] : box["skirt_right"]]
            # Where the floor falls away, as at the band's edges, a faint skirt has a high ratio to it.
            power = excess * noise / noise.mean()
            core = power[box["left"] - box["skirt_left"] : box["right"] - box["skirt_left"]]
            low, high = occupied_band(power, max(0.7 * core.mean(), 1e-6))
            box["low"], box["high"] = box["skirt_left"] + low, box["skirt_left"] + high
            box["level"] = 1 + max(excess.sum(), _power(box)) / (high - low)
