# SPDX-License-Identifier: GPL-3.0-or-later
"""Decides which bursts of a drone's recordings are the drone's."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from dronewatch.arrays import Floats
from dronewatch.errors import InputError
from dronewatch.evaluation.truth import NO_MATCH, match_bursts
from dronewatch.labels import BACKGROUND
from dronewatch.outputs.wording import printable
from dronewatch.recordings.labelled import BACKGROUND_LABEL, LabelledRecording
from dronewatch.stream import Annotation
from numpy.typing import NDArray
from scipy.spatial import KDTree

from dronewatch_training.examples import Indices
from dronewatch_training.finetune.bursts import STEADY_S, Boxes, Bursts, Mask
from dronewatch_training.finetune.network import Base

UNUSED = ""
_NEIGHBOURS = 12
_MOST_NEIGHBOURS = 64
_MOST_BACKGROUND_SHARE = 0.12
_FEW_BURSTS = 100  # of a label: too few to compare densities
_OTHER_WIDTH_NEPERS = 0.4
_LEAST_REPEATS = 10
_FEWEST_SYMBOLS = 25
_NARROWEST_WIFI_HZ = 4e6  # what a band's edge may leave of it
_WIDEST_SPUR_HZ = 2e6
_FAINTER_DB = 14.0
_LEAST_SIGMAS = 12.0
_ROWS_AT_ONCE = 1024


def matched_labels(boxes: Boxes, annotations: Sequence[Annotation]) -> list[str]:
    """The label of the annotation that each burst lies in, or UNUSED."""
    labels = []
    for box, match in zip(boxes, match_bursts(boxes, annotations)[0].tolist(), strict=True):
        mark = None if match == NO_MATCH else annotations[match]
        is_inside = (
            mark is not None
            and abs(box["center_hz"] - mark.center_hz) < max(mark.bandwidth_hz, box["bandwidth_hz"]) / 2
            and box["bandwidth_hz"] < 2.5 * mark.bandwidth_hz
        )
        labels.append(mark.label if mark and is_inside else UNUSED)
    return labels


def _neighbours(points: Floats, among: Floats, count: int) -> Indices:
    """The nearest of `among`, which begins with `points`, to each point, itself left out."""
    others, parts = torch.from_numpy(among), []
    for first in range(0, len(points), _ROWS_AT_ONCE):
        distances = torch.cdist(torch.from_numpy(points[first : first + _ROWS_AT_ONCE]), others)
        distances.diagonal(first).fill_(torch.inf)
        parts.append(distances.topk(count, largest=False).indices.numpy())
    return np.concatenate(parts)


def _unlike(bursts: Bursts, rows: Indices, site: Indices, base: Base, time_ratio: float) -> Mask:
    """Whether bursts like each of `rows` were far rarer among `site`, which were heard with the drone off."""
    both = np.concatenate([rows, site])
    features, is_site = bursts.features[both], np.arange(len(both)) >= len(rows)
    embeddings = features[:, base.embedding]
    directions = embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + np.float32(1e-6))
    points = np.concatenate([features[:, :2], directions], 1)
    wanted = min(round(_NEIGHBOURS * max(time_ratio, 1)), _MOST_NEIGHBOURS)
    near = _neighbours(points[: len(rows)], points, max(min(wanted, len(rows) // 4), 1))
    rates_hz = bursts.rates_hz[both][near]
    chosen = (rates_hz * is_site[near]).sum(1) < _MOST_BACKGROUND_SHARE * rates_hz.sum(1)
    # Chance leaves a few of the site's bursts with no neighbour from it, but not whole groups.
    chosen &= np.concatenate([chosen, np.zeros(len(site), bool)])[near].mean(1) > 0.6

    verdicts = base.verdicts(features)
    if len(rows) < _FEW_BURSTS:
        is_as_wide = np.abs(points[: len(rows), :1] - points[len(rows) :, 0]) < _OTHER_WIDTH_NEPERS
        return chosen | ~(is_as_wide & (verdicts[: len(rows), None] == verdicts[len(rows) :])).any(1)
    # A kind of burst is judged as a whole, since the built-in network errs on single ones.
    return _without_clutter(bursts.boxes[rows], chosen, verdicts[np.c_[np.arange(len(rows)), near]])


def _repeats(boxes: Boxes, among: Mask) -> Indices:
    """For each burst of `among`, how many of them have its shape."""
    rows, counts = np.flatnonzero(among), np.zeros(len(boxes), np.int64)
    shapes = np.c_[np.log(boxes["bandwidth_hz"][rows]) / 0.15, np.log(boxes["duration_s"][rows]) / 0.05]
    counts[rows] = KDTree(shapes).query_ball_point(shapes, 1, np.inf, return_length=True)
    return counts


def _shares_channel(boxes: Boxes, is_wifi: Mask) -> Mask:
    """Whether many bursts of each one's width and centre are Wi-Fi. Then all are, however they were read."""
    places = np.c_[np.log(boxes["bandwidth_hz"]) / 0.15, boxes["center_hz"] / 1.5e6]
    wifi, every = (
        KDTree(among).query_ball_point(places, 1, np.inf, return_length=True)
        for among in (places[is_wifi], places)
    )
    return np.asarray((wifi > 0.15 * every) & (boxes["bandwidth_hz"] > _NARROWEST_WIFI_HZ))


def _without_clutter(boxes: Boxes, chosen: Mask, verdicts: NDArray[np.str_]) -> Mask:
    """A site is never the same twice. Each usual sort of clutter goes, if that leaves a link behind."""

    def without(clutter: Mask, least_share: float) -> Mask:
        rest = chosen & ~clutter
        repeated = (_repeats(boxes, rest) >= _LEAST_REPEATS).sum()
        return rest if repeated >= max(least_share * chosen.sum(), 1) else chosen

    def looks_like(*labels: str) -> Mask:
        return np.asarray(np.isin(verdicts, labels).mean(1) > 0.5)

    is_click = boxes["duration_s"] * boxes["bandwidth_hz"] < _FEWEST_SYMBOLS
    chosen = without(boxes["is_echo"] | is_click, 0.0)
    chosen = without((boxes["duration_s"] > STEADY_S) & (boxes["bandwidth_hz"] < _WIDEST_SPUR_HZ), 0.02)
    chosen = without(looks_like("wifi", "microwave") | _shares_channel(boxes, verdicts[:, 0] == "wifi"), 0.02)
    repeats = _repeats(boxes, chosen)
    chosen = without(repeats < max(_LEAST_REPEATS / 2, 0.1 * repeats.max()), 0.02)
    chosen = without(looks_like("bluetooth", "zigbee"), 0.3)
    if chosen.any():
        chosen = without(boxes["snr_db"] < np.percentile(boxes["snr_db"][chosen], 75) - _FAINTER_DB, 0.1)
    return chosen


def _is_clear(boxes: Boxes) -> Mask:
    """Noise alone gives a few faint bursts every second. A signal that faint must be long or wide."""
    snrs = 10 ** (boxes["snr_db"] / 10)
    sigmas = snrs * np.sqrt(boxes["duration_s"] * boxes["bandwidth_hz"])
    return np.asarray(sigmas > _LEAST_SIGMAS)


def _annotated(
    boxes: Boxes, annotations: Sequence[Annotation], folder: str, labels: Collection[str]
) -> tuple[list[str], bool]:
    """Each burst's label, and whether the annotations have settled which bursts are the folder's."""
    names = {each.label for each in annotations}
    meanings = {UNUSED: UNUSED}
    for name in names:
        if name in labels:
            meanings[name] = name
        elif name.lower() in (*BACKGROUND, BACKGROUND_LABEL):
            meanings[name] = BACKGROUND_LABEL
        else:  # the drone under another name, unless some annotation has the folder's
            meanings[name] = UNUSED if folder in names and folder != BACKGROUND_LABEL else folder
    is_settled = folder != BACKGROUND_LABEL and folder in meanings.values()
    return [meanings[name] for name in matched_labels(boxes, annotations)], is_settled


def choose(bursts: Bursts, entries: Sequence[LabelledRecording], base: Base) -> NDArray[np.str_]:
    """For each burst a drone's label, `background`, or UNUSED."""
    labels = np.full(len(bursts.boxes), UNUSED, object)
    is_open = np.ones(len(labels), bool)
    for number in np.unique(bursts.boxes["entry"]).tolist():
        if annotations := entries[number].open().annotations:
            rows = np.flatnonzero(bursts.boxes["entry"] == number)
            labels[rows], is_settled = _annotated(
                bursts.boxes[rows], annotations, entries[number].label, bursts.found
            )
            is_open[rows] = (labels[rows] == UNUSED) & (not is_settled)
    labels[is_open & (bursts.folders == BACKGROUND_LABEL)] = BACKGROUND_LABEL
    site = np.flatnonzero((labels == BACKGROUND_LABEL) & (bursts.folders == BACKGROUND_LABEL))
    for label in (label for label in bursts.found if label != BACKGROUND_LABEL):
        rows = np.flatnonzero(is_open & (bursts.folders == label))
        rows = rows[_is_clear(bursts.boxes[rows])]
        if len(rows) and len(site):
            ratio = bursts.recorded_s[label] / bursts.recorded_s[BACKGROUND_LABEL]
            rows = rows[_unlike(bursts, rows, site, base, ratio)]
        labels[rows] = label
        if not (labels == label).any():
            raise InputError(_nothing_of(printable(label), bursts.found[label]))
    return labels.astype(str)


def _nothing_of(label: str, found: int) -> str:
    if not found:
        return (
            f"the recordings of {label} hold no burst. Record it again, closer or with more gain, or train "
            "a frame model with --arch."
        )
    return (
        f"all {found:,} bursts of {label} are like those of {BACKGROUND_LABEL}, too faint, or annotated as "
        f"something else. Check that the drone was on and in the band, and off for {BACKGROUND_LABEL}."
    )
