# SPDX-License-Identifier: GPL-3.0-or-later
"""What every block needs: to outlive its variable, to fail loudly, and to get its input in large pieces."""

import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from gnuradio import gr
from numpy.typing import DTypeLike

WORK_DONE = -1
GATHER_S = 0.002


def end_process(error: Exception) -> None:
    """GNU Radio would end only the block's thread, and leave a process that looks alive but hears nothing."""
    try:
        traceback.print_exception(error)
        sys.stdout.flush()
    finally:
        os._exit(1)


class Supervisor:
    """Hears of its blocks' faults, and holds the blocks: GNU Radio crashes if Python collects one."""

    def __init__(self, on_fault: Callable[[Exception], None]) -> None:
        self.on_fault = on_fault
        self.blocks: list[Block] = []

    @contextmanager
    def adopting(self) -> Iterator[None]:
        """Blocks built in this context are this supervisor's. All others last as long as the process."""
        token = _supervisor.set(self)
        try:
            yield
        finally:
            _supervisor.reset(token)

    def release(self) -> None:
        """Once the flowgraph has stopped for good: free its buffers now, not at some later collection."""
        while self.blocks:
            self.blocks.pop().__dict__.clear()
        self.on_fault = end_process


_PROCESS_SUPERVISOR = Supervisor(end_process)
_supervisor = ContextVar("supervisor", default=_PROCESS_SUPERVISOR)


class Block(gr.basic_block):
    """A general block whose exceptions reach its supervisor."""

    def __init__(
        self, name: str, inputs: Sequence[DTypeLike] = (), outputs: Sequence[DTypeLike] = ()
    ) -> None:
        super().__init__(name, list(inputs), list(outputs))
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self.supervisor = _supervisor.get()
        self.supervisor.blocks.append(self)
        self._offered_before = 0
        self._nap_s = GATHER_S

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Wrap whatever GNU Radio calls, other than `general_work`, in this."""
        try:
            yield
        except Exception as error:
            self.supervisor.on_fault(error)

    def handle_general_work(self, *arguments: Any) -> int:
        with self.guard():
            return super().handle_general_work(*arguments)
        return WORK_DONE

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        return [1] * ninputs

    def grow_input_buffers(self, items: int) -> None:
        """Make the upstream buffers hold twice `items`. Call from the constructor."""
        self.set_output_multiple(items)

    def start(self) -> bool:
        self.set_output_multiple(1)  # the buffers exist now, and a multiple would cost the stream's tail
        return True

    def more_is_coming(self, inputs: Sequence[np.ndarray], wanted_items: int) -> bool:
        """Let a trickle add up in the input buffers, for as long as they keep filling."""
        offered = min(len(items) for items in inputs)
        waiting = self._offered_before < offered < wanted_items
        self._offered_before = offered if waiting else 0
        # A file fills them at once and a radio slowly, so the first naps are short.
        self._nap_s = min(4 * self._nap_s, GATHER_S) if waiting else GATHER_S / 64
        if waiting:
            time.sleep(self._nap_s)
        return waiting
