# SPDX-License-Identifier: GPL-3.0-or-later
"""The papers' random split, and a split in which no segment serves on two sides."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from dronewatch_training.examples import Indices
from dronewatch_training.papers.cache import Source

PAPER, SEGMENT = "paper", "segment"
TRAINING, VALIDATION, TEST, UNUSED = range(4)


class Split(NamedTuple):
    training: Indices
    validation: Indices
    test: Indices


def _deal(strata: Sequence[Hashable], shares: tuple[float, float], seed: int) -> Indices:
    """A part for each item. A small stratum serves training first, then the test, then validation."""
    members = defaultdict(list)
    for index, stratum in enumerate(strata):
        members[stratum].append(index)
    rng, parts = np.random.default_rng(seed), np.full(len(strata), TRAINING)
    for indices in members.values():
        order, spare = rng.permutation(indices), len(indices) - 1
        tests = min(max(1, round(shares[1] * len(order))), spare)
        validations = min(round(shares[0] * len(order)), spare - tests)
        parts[order[:tests]], parts[order[tests : tests + validations]] = TEST, VALIDATION
    return parts


def _split(parts: Indices) -> Split:
    return Split(*(np.flatnonzero(parts == part) for part in (TRAINING, VALIDATION, TEST)))


def split_at_random(labels: Indices, shares: tuple[float, float], seed: int) -> Split:
    """Examples are dealt class by class, wherever they came from."""
    return _split(_deal(labels.tolist(), shares, seed))


def split_by_segment(sources: Sequence[Source], shares: tuple[float, float], seed: int) -> Split:
    """Segments are dealt, and examples follow them. Only segments of one part are ever mixed."""
    segments = sorted({segment for source in sources for segment in source})
    part_of = dict(zip(segments, _deal([segment.code for segment in segments], shares, seed), strict=True))
    parts = [{part_of[segment] for segment in source} for source in sources]
    return _split(np.array([found.pop() if len(found) == 1 else UNUSED for found in parts]))
