# SPDX-License-Identifier: GPL-3.0-or-later
"""Blocks that pass events on, with the back-pressure and the orderly end that message ports lack."""

import threading
import time
from collections.abc import Sequence

import pmt
from numpy.typing import DTypeLike

from dronewatch.blocks.base import Block
from dronewatch.blocks.messages import BATCHES, Message, from_message, to_batch, to_message
from dronewatch.reports import Event

SYSTEM = pmt.intern("system")
DONE = pmt.cons(pmt.intern("done"), pmt.from_long(1))
MAX_QUEUED_MESSAGES = 16
STOP_DEADLINE_S = 1.0


class EventBlock(Block):
    """Publishes events. It waits for listeners of this package; other blocks' queues are out of its sight."""

    def __init__(
        self,
        name: str,
        inputs: Sequence[DTypeLike] = (),
        outputs: Sequence[DTypeLike] = (),
        ports: Sequence[Message] = (),
    ) -> None:
        super().__init__(name, inputs, outputs)
        self._ports = list(ports)
        for port in ports:
            self.message_port_register_out(port)
        self._listeners: dict[Message, list[EventListener]] = {}
        self.stopped = threading.Event()

    def start(self) -> bool:
        self.stopped.clear()
        ours = {block.alias(): block for block in self.supervisor.blocks if isinstance(block, EventListener)}
        self._listeners = {}
        for port in self._ports:
            targets = self.message_subscribers(port)
            aliases = [str(pmt.car(pmt.nth(index, targets))) for index in range(pmt.length(targets))]
            if aliases:
                self._listeners[port] = [ours[alias] for alias in aliases if alias in ours]
                for listener in self._listeners[port]:
                    listener.publishers.add(self)
        return super().start()

    def publish(self, port: Message, events: Sequence[Event]) -> None:
        """Send a dictionary for each event or, on the `batches` port, one message for all."""
        if not events or port not in self._listeners:
            return
        for message in [to_batch(events)] if port is BATCHES else map(to_message, events):
            while any(listener.is_behind() for listener in self._listeners[port]):
                time.sleep(0.001)
            self.message_port_pub(port, message)

    def finish(self) -> None:
        """Publish what is pending: nothing more will come. May be called again."""

    def stop(self) -> bool:
        with self.guard():
            self.finish()
        self.stopped.set()
        for listeners in self._listeners.values():
            for listener in listeners:
                listener.post(SYSTEM, DONE)
        return True


class EventListener(EventBlock):
    """Takes dictionaries and batches on one port, and finishes after the last publisher that feeds it."""

    def __init__(self, name: str, in_port: Message, ports: Sequence[Message] = ()) -> None:
        super().__init__(name, ports=ports)
        self._in_port = in_port
        self._stopping = False
        self.publishers: set[EventBlock] = set()
        self.bad_messages = 0
        self.message_port_register_in(in_port)
        self.set_msg_handler(in_port, self._on_message)
        self.set_msg_handler(SYSTEM, self._on_system)

    def handle(self, events: list[Event]) -> None:
        raise NotImplementedError

    def is_behind(self) -> bool:
        return not self._stopping and self.nmsgs(self._in_port) >= MAX_QUEUED_MESSAGES

    def start(self) -> bool:
        self._stopping = False
        return super().start()

    def stop(self) -> bool:
        """After `top_block.stop()` all threads end at once, so the blocks wait for each other here."""
        self._stopping = True
        for publisher in self.publishers:
            publisher.stopped.wait(STOP_DEADLINE_S)
        self._drain()
        return super().stop()

    def _on_message(self, message: Message) -> None:
        with self.guard():
            try:
                events = from_message(message)
            except ValueError as error:
                self.bad_messages += 1
                if self.bad_messages.bit_count() == 1:
                    self.logger.warn(f"ignored {self.bad_messages} messages so far; the last is {error}")
                return
            self.handle(events)

    def _on_system(self, message: Message) -> None:
        # What is published in stop() comes too late for other packages' blocks, so finish here.
        if all(publisher.stopped.is_set() for publisher in self.publishers):
            self._drain()  # the scheduler may serve this port before the other
            with self.guard():
                self.finish()
            self.system_handler(message)

    def _drain(self) -> None:
        while not self.empty_p(self._in_port):
            self._on_message(self.delete_head_nowait(self._in_port))
