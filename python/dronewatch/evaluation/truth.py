# SPDX-License-Identifier: GPL-3.0-or-later
"""Pairs found bursts with annotations."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dronewatch.events import Detection
from dronewatch.stream import Annotation

NO_MATCH = -1
_FAINTEST_EXCESS = 0.03  # over the noise, averaged across the burst's box
_UNKNOWN_SNR_DB = 20.0
_HEADROOM = 8.0
_LEAST_COVER = 0.1


class _Boxes:
    """Boxes in order of time, so that each look-up touches only its neighbours."""

    def __init__(self, boxes: Sequence[Annotation | Detection]) -> None:
        self.order = np.argsort([box.time_s for box in boxes], kind="stable")
        table = np.array([(box.time_s, box.duration_s, box.center_hz, box.bandwidth_hz) for box in boxes])
        self._starts_s, durations_s, centers_hz, widths_hz = table.reshape(-1, 4)[self.order].T
        self._ends_s, self._lows_hz, self._highs_hz = (
            self._starts_s + durations_s,
            centers_hz - widths_hz / 2,
            centers_hz + widths_hz / 2,
        )
        self._latest_ends_s = np.maximum.accumulate(self._ends_s)
        self.areas = np.array([box.duration_s * box.bandwidth_hz for box in boxes])

    def cover(
        self, time_s: float, duration_s: float, center_hz: float, width_hz: float
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The indices of the boxes near this one, and the share of it that each covers."""
        near = slice(
            np.searchsorted(self._latest_ends_s, time_s), np.searchsorted(self._starts_s, time_s + duration_s)
        )
        shared_s = np.minimum(self._ends_s[near], time_s + duration_s) - np.maximum(
            self._starts_s[near], time_s
        )
        shared_hz = np.minimum(self._highs_hz[near], center_hz + width_hz / 2) - np.maximum(
            self._lows_hz[near], center_hz - width_hz / 2
        )
        return self.order[near], np.maximum(shared_s, 0) * np.maximum(shared_hz, 0) / max(
            duration_s * width_hz, 1e-9
        )


def match_bursts(
    bursts: NDArray[np.void], annotations: Sequence[Annotation]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """For each burst, the annotation that puts most power in its box, and its label's share of that power.

    `bursts` has the fields of a record. A box that no annotation accounts for gets NO_MATCH.
    """
    matches, shares = np.full(len(bursts), NO_MATCH), np.zeros(len(bursts))
    boxes = _Boxes(annotations)
    levels = 10 ** (
        np.array([_UNKNOWN_SNR_DB if each.snr_db is None else each.snr_db for each in annotations]) / 10
    )
    labels = np.unique([each.label for each in annotations], return_inverse=True)[1]
    for row, (*box, snr_db) in enumerate(
        bursts[["time_s", "duration_s", "center_hz", "bandwidth_hz", "snr_db"]].tolist()
    ):
        near, covered = boxes.cover(*box)
        # The finder measures a burst around any stronger one that crosses it.
        power = np.minimum(levels[near], _HEADROOM * 10 ** (snr_db / 10)) * covered
        if power.sum() > max(_FAINTEST_EXCESS, 10 ** (min(snr_db, _UNKNOWN_SNR_DB) / 10) / 30):
            by_label = np.bincount(labels[near], power)
            matches[row] = near[np.where(labels[near] == by_label.argmax(), power, 0).argmax()]
            shares[row] = by_label.max() / power.sum()
    return matches, shares


def match_annotations(
    annotations: Sequence[Annotation], detections: Sequence[Detection]
) -> list[Detection | None]:
    """For each annotation, the detection whose box is most like its own, if any covers a tenth of it."""
    boxes, matches = _Boxes(detections), []
    for each in annotations:
        near, covered = boxes.cover(each.time_s, each.duration_s, each.center_hz, each.bandwidth_hz)
        likeness = np.where(covered > _LEAST_COVER, covered**2 / boxes.areas[near], 0)
        matches.append(detections[near[likeness.argmax()]] if likeness.any() else None)
    return matches
