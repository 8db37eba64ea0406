# SPDX-License-Identifier: GPL-3.0-or-later
"""The monitor's end of a driver's process."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import Pipe

from dronewatch.radios.reception import Stretch
from dronewatch.radios.settings import RadioSettings

OPENING_S = 120.0  # a USRP may load its FPGA first
CLOSE_S = 0.4  # for a driver to stop its stream before it is killed
_STANDARD_ERROR = 2


class DriverProcess:
    """Opens the radio, and writes its samples into the ring from `written` on."""

    def __init__(self, settings: RadioSettings, ring_fd: int, written: int) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "dronewatch.radios.driver", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=_STANDARD_ERROR,  # drivers print, and standard output is the events'
                pass_fds=(theirs.fileno(), ring_fd),
                start_new_session=True,  # Ctrl-C is the monitor's
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        self._connection.send((settings, ring_fd, written))
        self.is_open = False

    def receive(self, timeout_s: float) -> Stretch | None:
        """The next stretch, if one comes in time. Raises what the driver raised, or that it has gone."""
        try:
            if not self._connection.poll(timeout_s):
                return None
            message: Stretch | Exception | None = self._connection.recv()
        except (EOFError, OSError):
            status = self.end()
            cause = signal.strsignal(-status) if status < 0 else f"status {status}"
            raise RuntimeError(f"the radio's driver ended: {cause}") from None
        if isinstance(message, Exception):
            raise message
        self.is_open = True
        return message

    def linger(self, centers_hz: Sequence[float]) -> None:
        with suppress(OSError):  # `receive` will tell of it
            self._connection.send(centers_hz)

    def end(self) -> int:
        self._connection.close()
        try:
            return self._process.wait(CLOSE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # even a kill waits for a call that is stuck in the kernel
            self._process.wait(CLOSE_S)
        return -signal.SIGKILL
