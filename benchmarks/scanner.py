# SPDX-License-Identifier: GPL-3.0-or-later
"""How long a scanning radio takes to find a DroneID burst sent every 600 ms. All is simulated, time too.

python benchmarks/scanner.py [--band 2.4] [--rate 20M] [--trials 40]
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from dronewatch.arrays import Samples
from dronewatch.dsp.burst_framer import BurstFramer
from dronewatch.events import Detection
from dronewatch.inference.classifier import Classifier
from dronewatch.radios.bands import Band, around, parse_bands
from dronewatch.radios.reception import Reception
from dronewatch.radios.scan_plan import Sweep, plan_stops
from dronewatch.sim.droneid import CHANNELS_HZ, dji_droneid
from dronewatch.sim.scene import Emitter, Scene
from dronewatch.stream import Chunk
from dronewatch.tracking.tracker import Tracker
from dronewatch.units import parse_hz

PERIOD_S = 0.6
SNR_DB = 15.0
TRANSFER_SAMPLES = 1 << 17
GIVE_UP_S = 30.0


class SimulatedRadio:
    """Has no clock and writes no tags. After a retune, one more transfer comes from the old centre."""

    def __init__(
        self,
        rate_hz: float,
        centers_hz: Sequence[float],
        rng: np.random.Generator,
        drone_hz: float,
        onset_s: float,
    ) -> None:
        self._rate_hz, self._rng, self._drone_hz = rate_hz, rng, drone_hz
        self._first_s = onset_s + rng.uniform(0, PERIOD_S)
        self.time_s = 0.0
        self._air = self._listen(centers_hz)
        self._retune_hz: Sequence[float] = ()

    def tune(self, centers_hz: Sequence[float]) -> None:
        self._retune_hz = centers_hz

    def read(self) -> tuple[Samples, ...]:
        bands = next(self._air).bands
        self.time_s += TRANSFER_SAMPLES / self._rate_hz
        if self._retune_hz:
            self._air, self._retune_hz = self._listen(self._retune_hz), ()
        return bands

    def _listen(self, centers_hz: Sequence[float]) -> Iterator[Chunk]:
        first_s = max(wait_s := self._first_s - self.time_s, wait_s % PERIOD_S)
        drone = partial(dji_droneid, center_hz=self._drone_hz, period_s=PERIOD_S, first_s=first_s)
        seed = int(self._rng.integers(1_000_000, 2_000_000))
        return Scene(self._rate_hz, tuple(centers_hz), None, [Emitter(drone, SNR_DB)], seed=seed).chunks(
            TRANSFER_SAMPLES
        )


def time_to_alert(model: Classifier, bands: Sequence[Band], rate_hz: float, seed: int) -> tuple[float, float]:
    """Seconds from the drone's start to its alert, and the share of them that was listened to."""
    rng = np.random.default_rng(seed)
    stops = plan_stops(bands, rate_hz)
    sweep = Sweep(stops, rate_hz, seed)
    # The drone starts at a random moment, so a long stop is the more likely to be the first.
    dwells_s = np.array([min(stop.dwell_s, GIVE_UP_S) for stop in stops])
    for _ in range(rng.choice(len(stops), p=dwells_s / dwells_s.sum())):
        sweep.advance()
    drone_hz = rng.choice([each for each in CHANNELS_HZ if any(map(around(each, 9e6).overlap_hz, bands))])
    onset_s = rng.uniform(0, min(sweep.dwell_s, 1.0))
    radio = SimulatedRadio(rate_hz, sweep.centers_hz, rng, drone_hz, onset_s)
    reception = Reception(rate_hz, sweep, radio.tune, lambda: radio.time_s)
    framer, tracker = BurstFramer(rate_hz, sweep.centers_hz), Tracker(model.card)
    position = listened = 0
    while radio.time_s < GIVE_UP_S:
        for stretch in reception.take(radio.read(), [[]]):
            if stretch.fate != "kept":
                continue
            parts = (
                [framer.restart(stretch.position / rate_hz, stretch.centers_hz)]
                if stretch.position != position
                else []
            )
            position, listened = stretch.position + stretch.length, listened + stretch.length
            for event in model.detect(np.concatenate([*parts, framer.push(*stretch.bands)])):
                if isinstance(event, Detection):
                    tracker.add(event)
                elif any(alert.label == "dji_droneid" for alert in tracker.advance(event)):
                    return radio.time_s - onset_s, listened / position
    return math.inf, listened / position


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--band", type=parse_bands, default="2.4")
    parser.add_argument("--rate", type=parse_hz, default="20M")
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1_000_000)
    arguments = parser.parse_args()
    model, seeds = Classifier(), range(arguments.seed, arguments.seed + arguments.trials)
    times_s, shares = np.transpose(
        [time_to_alert(model, arguments.band, arguments.rate, seed) for seed in seeds]
    )
    share = np.average(shares, weights=np.minimum(times_s, GIVE_UP_S))
    print(
        f"found {np.isfinite(times_s).sum()} of {len(times_s)}: median {np.median(times_s):.2f} s, "
        f"longest {times_s.max():.2f} s; listening {share:.0%} of the time"
    )


if __name__ == "__main__":
    main()
