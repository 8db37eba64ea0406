# SPDX-License-Identifier: GPL-3.0-or-later
"""The radio of soak.py. As a script, this is `dronewatch` with that radio in the place of every USRP."""

import time
from collections.abc import Sequence
from unittest.mock import patch

import dronewatch.monitor  # noqa: F401 (first, to keep GNU Radio from logging to standard output)
import numpy as np
from dronewatch.arrays import Samples
from dronewatch.blocks.base import Block
from dronewatch.blocks.messages import radio_tags
from dronewatch.radios.settings import RadioSettings
from dronewatch.sim.catalogue import TRANSMITTERS
from dronewatch.sim.scene import Emitter, Scene

RATE_HZ = 2e6
CENTER_HZ = 915e6
LOOP_S = 8
PACKET_S = 0.04
STRAY_S = 0.7e-3
STRAY_SLOT_S = 1.55e-3
OVERFLOW_EVERY_S = 37
STALL_AFTER_S = 280


def simulate_loop() -> Samples:
    """Stray FSK bursts at random, and a control link that comes and goes."""
    link = TRANSMITTERS["unknown_link"]
    (samples,) = Scene(
        RATE_HZ, (CENTER_HZ,), LOOP_S, [Emitter(link, 25, 0, 3, None)], seed=1_000_000
    ).render()
    rng, length, symbol = np.random.default_rng(0), round(STRAY_S * RATE_HZ), 32
    level = 1.6 * np.median(np.abs(samples[-100_000:]))
    for slot_s in np.arange(0, LOOP_S - STRAY_SLOT_S, STRAY_SLOT_S):
        swing_hz = np.repeat(rng.choice([-15e3, 15e3], length // symbol + 1), symbol)[:length]
        phase = 2 * np.pi / RATE_HZ * np.cumsum(rng.uniform(-800e3, 800e3) + swing_hz)
        samples[round((slot_s + rng.uniform(0, 0.5e-3)) * RATE_HZ) :][:length] += level * np.exp(1j * phase)
    return samples


class LoopRadio(Block):
    """Plays the loop in real time. It overflows now and then, and in the end falls silent."""

    def __init__(self, settings: RadioSettings) -> None:
        super().__init__("loop_radio", outputs=[np.complex64])
        self.source = self
        self._packets = simulate_loop().reshape(-1, round(PACKET_S * RATE_HZ))
        self._index, self._start_s = 0, 0.0

    def tune(self, centers_hz: Sequence[float]) -> None:
        raise NotImplementedError("the loop has one centre")

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        self._start_s = self._start_s or time.monotonic()
        if self._index * PACKET_S > STALL_AFTER_S or len(outputs[0]) < self._packets.shape[1]:
            time.sleep(PACKET_S)
            return 0
        if self._index % round(OVERFLOW_EVERY_S / PACKET_S) == 0:
            self._index += 1
            for key, value in radio_tags(self._index * PACKET_S, CENTER_HZ, RATE_HZ):
                self.add_item_tag(0, self.nitems_written(0), key, value)
        packet = self._packets[self._index % len(self._packets)]
        self._index += 1
        time.sleep(max(self._start_s + self._index * PACKET_S - time.monotonic(), 0))
        outputs[0][: len(packet)] = packet
        return len(packet)


if __name__ == "__main__":
    import soak_radio  # by this name the driver's process can find the class
    from dronewatch.cli.main import main

    with patch("dronewatch.radios.settings.open_uhd", soak_radio.LoopRadio):
        main()
