# SPDX-License-Identifier: GPL-3.0-or-later
"""A thread and a bounded backlog for each destination, so that none can hold detection up."""

import itertools
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

logger = logging.getLogger(__name__)

TIMEOUT_S = 10.0  # for any one answer of a destination
TICK_S = 0.5
FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 5.0
PATIENCE_S = 3.0  # at the end of a run, with a destination that fails
_POLL_S = 0.02

Item = TypeVar("Item")


class Undeliverable(Exception):
    """Trying these items again would not help."""


class Destination(Generic[Item]):
    """Its methods run in one thread and may block. After an exception come `reset` and another try."""

    kind: str
    name: str  # for messages, so without secrets
    most_at_once = 1

    def send(self, items: Sequence[Item]) -> None:
        raise NotImplementedError

    def tend(self) -> bool:
        """Called at the start and while there is nothing to send. True if it found a connection in order."""
        return False

    def reset(self) -> None:
        """Drop the connection."""

    def finish(self) -> None:
        """Everything has been sent."""


class Courier(Generic[Item]):
    """Delivers items in the order given, each at least once.

    Each lane holds at most its size and then loses its oldest, so a flood in one costs the others nothing.
    """

    def __init__(self, destination: Destination[Item], lane_sizes: Sequence[int]) -> None:
        self.destination = destination
        self.delivered = self.dropped = 0
        self.is_failing = False
        self._lanes: list[deque[tuple[int, Item]]] = [deque(maxlen=size) for size in lane_sizes]
        self._numbers = itertools.count()
        self._in_hand: list[Item] = []
        self._changed = threading.Condition()
        self._ending = threading.Event()
        self._give_up_s = math.inf
        self._complaint = ""
        self._thread = threading.Thread(target=self._work, name=destination.kind, daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return len(self._in_hand) + sum(map(len, self._lanes))

    def put(self, item: Item, lane: int = 0) -> None:
        with self._changed:
            self.dropped += len(self._lanes[lane]) == self._lanes[lane].maxlen
            self._lanes[lane].append((next(self._numbers), item))
            self._changed.notify()

    def end(self) -> None:
        """Nothing more will come."""
        with self._changed:
            self._give_up_s = time.monotonic() + PATIENCE_S
            self._ending.set()
            self._changed.notify()

    def join(self, deadline_s: Callable[[], float]) -> None:
        """After `end`: waits while deliveries succeed, but not past a monotonic time that may yet change."""
        while self._thread.is_alive():
            if time.monotonic() > min(deadline_s(), self._give_up_s + (TIMEOUT_S if self.waiting else 0)):
                break
            self._thread.join(_POLL_S)
        self._give_up_s = -math.inf
        if lost := self.waiting + self.dropped:
            logger.warning("%s: %d not delivered, %d delivered", self.destination.name, lost, self.delivered)

    def _work(self) -> None:
        retry_s = FIRST_RETRY_S
        while self._take() and time.monotonic() < self._give_up_s:
            if self._attempt():
                retry_s = FIRST_RETRY_S
                with self._changed:
                    self._changed.wait_for(lambda: self.waiting or self._ending.is_set(), TICK_S)
            elif self._ending.is_set():
                time.sleep(FIRST_RETRY_S)
            else:
                self._ending.wait(retry_s)
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)
        try:
            self.destination.finish()
        except OSError as error:
            self._complain(error)
        self.destination.reset()

    def _take(self) -> bool:
        """False once the work is done."""
        with self._changed:
            while len(self._in_hand) < self.destination.most_at_once and any(self._lanes):
                oldest = min(filter(None, self._lanes), key=lambda lane: lane[0][0])
                self._in_hand.append(oldest.popleft()[1])
            return bool(self._in_hand) or not self._ending.is_set()

    def _attempt(self) -> bool:
        try:
            if not self._in_hand:
                if self.destination.tend():
                    self._recover()
                return True
            self.destination.send(self._in_hand)
        except OSError as error:
            self._complain(error, " Trying again.")
            self.destination.reset()
            return False
        except Exception as error:  # one bad item must not silence all that follow
            self._complain(error)
            self.dropped += len(self._in_hand)
        else:
            self.delivered += len(self._in_hand)
            self._recover()
        self._in_hand = []
        if math.isfinite(self._give_up_s):
            self._give_up_s = time.monotonic() + PATIENCE_S
        return True

    def _complain(self, error: Exception, advice: str = "") -> None:
        complaint = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if complaint != self._complaint:
            is_bug = not isinstance(error, OSError | Undeliverable)
            logger.warning("%s: %s.%s", self.destination.name, complaint.rstrip("."), advice, exc_info=is_bug)
        self.is_failing, self._complaint = True, complaint

    def _recover(self) -> None:
        if self.is_failing:
            logger.warning("%s works again.", self.destination.name)
        self.is_failing, self._complaint = False, ""
