# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a framer over a stream, with no flowgraph."""

from collections.abc import Iterable, Iterator

from dronewatch.dsp.records import PROGRESS, Framer, Records
from dronewatch.stream import Chunk


def frames_of(framer: Framer, chunks: Iterable[Chunk]) -> Iterator[Records]:
    """Batches of records, without those that only mark progress."""

    def batches() -> Iterator[Records]:
        for chunk in chunks:
            if chunk.follows_gap:
                yield framer.restart(chunk.time_s, chunk.centers_hz)
            yield framer.push(*chunk.bands)
        yield framer.flush()

    return (records[records["flags"].astype(int) & PROGRESS == 0] for records in batches() if len(records))
