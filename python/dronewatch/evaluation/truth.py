# SPDX-License-Identifier: GPL-3.0-or-later
"""Which annotation each found burst came from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dronewatch.stream import Annotation

NO_MATCH = -1
_FAINTEST_EXCESS = 0.03  # over the noise, averaged across the burst's box
_UNKNOWN_SNR_DB = 20.0


def _overlaps(starts: np.ndarray, lengths: np.ndarray, start: float, length: float) -> np.ndarray:
    """The share of (start, length) that each of the others covers."""
    return np.maximum(np.minimum(starts + lengths, start + length) - np.maximum(starts, start), 0) / length


def match_bursts(
    bursts: NDArray[np.void], annotations: Sequence[Annotation]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """For each burst, the annotation that puts most power in its box, and its label's share of that power.

    `bursts` has the fields of a record. A box that no annotation accounts for gets NO_MATCH.
    """
    matches, shares = np.full(len(bursts), NO_MATCH), np.zeros(len(bursts))
    if not annotations:
        return matches, shares
    order = np.argsort([each.time_s for each in annotations], kind="stable")
    ordered = [annotations[index] for index in order]
    times_s, durations_s, centers_hz, widths_hz = np.array(
        [(each.time_s, each.duration_s, each.center_hz, each.bandwidth_hz) for each in ordered]
    ).T
    levels = 10 ** (
        np.array([_UNKNOWN_SNR_DB if each.snr_db is None else each.snr_db for each in ordered]) / 10
    )
    labels = np.unique([each.label for each in ordered], return_inverse=True)[1]
    latest_ends_s = np.maximum.accumulate(times_s + durations_s)
    fields = bursts[["time_s", "duration_s", "center_hz", "bandwidth_hz", "snr_db"]].tolist()
    for row, (time_s, duration_s, center_hz, width_hz, snr_db) in enumerate(fields):
        near = slice(np.searchsorted(latest_ends_s, time_s), np.searchsorted(times_s, time_s + duration_s))
        power = levels[near] * _overlaps(times_s[near], durations_s[near], time_s, duration_s)
        power *= _overlaps(
            centers_hz[near] - widths_hz[near] / 2, widths_hz[near], center_hz - width_hz / 2, width_hz
        )
        if power.sum() > max(_FAINTEST_EXCESS, 10 ** (min(snr_db, _UNKNOWN_SNR_DB) / 10) / 30):
            by_label = np.bincount(labels[near], power)
            best = np.where(labels[near] == by_label.argmax(), power, 0).argmax()
            matches[row], shares[row] = order[near][best], by_label.max() / power.sum()
    return matches, shares
