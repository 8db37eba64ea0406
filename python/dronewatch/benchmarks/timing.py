# SPDX-License-Identifier: GPL-3.0-or-later
"""Times jobs in turn, so that a busy moment hits them all alike."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

Job = Callable[[], object]


class Seconds(NamedTuple):
    clock: float
    processor: float


def _timed(job: Job) -> Seconds:
    clock_s, processor_s = time.perf_counter(), time.process_time()
    job()
    return Seconds(time.perf_counter() - clock_s, time.process_time() - processor_s)


def _timed_warm(build: Callable[[], Job]) -> Seconds:
    """Leaves out start-up, such as the first touch of fresh memory, which a virtual machine makes slow."""
    build()()
    return _timed(build())


def best_times(builders: Mapping[str, Callable[[], Job]], rounds: int) -> dict[str, Seconds]:
    """Each job's quickest round."""
    times = [{name: _timed_warm(build) for name, build in builders.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in times) for name in builders}
