# SPDX-License-Identifier: GPL-3.0-or-later
"""Trains on two invented links amid Wi-Fi as a user would, then monitors fresh scenes. All is simulated."""

import resource
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np
from dronewatch.evaluation.outcome import Outcome
from dronewatch.evaluation.trials import FIRST_TEST_SEED
from dronewatch.inference.classifier import Classifier
from dronewatch.labels import CONTROL_LINKS, UNKNOWN_LINK
from dronewatch.monitor import watch
from dronewatch.recordings.sigmf_writer import SigmfWriter
from dronewatch.sim.catalogue import TRANSMITTERS
from dronewatch.sim.drone_links import hopper
from dronewatch.sim.scene import Emitter, Receiver, Scene
from dronewatch.sim.scenes import named_scene
from dronewatch.sim.transmission import Band
from dronewatch.sim.unknown_link import MODES, _invent

HOME = Band(2440e6, 20e6)
# Sample rate, centre and the drone's SNR in its own band. The recordings have 20 MS/s, 2440 MHz and 22 dB.
FRESH = ((20e6, 2434e6, 12.0), (14e6, 2445e6, 34.0), (30.72e6, 2443e6, 18.0))


def site(seed: int, rate_hz: float, center_hz: float, seconds: float, *drones: Emitter) -> Scene:
    """The traffic, the levels, the echoes, the radio and its gain all differ from seed to seed."""
    rng = np.random.default_rng(seed)
    wifi = partial(TRANSMITTERS["wifi"], center_hz=2437e6, duty=rng.uniform(0.1, 0.3))
    neighbours = [
        Emitter(transmitter, rng.uniform(10, 25), snr_bandwidth_hz=None, band=HOME)
        for transmitter in (wifi, TRANSMITTERS["ble_advertising"])
    ]
    receiver = replace(Receiver.random(rng), noise_dbfs=rng.uniform(-60, -42), bits=12)
    return Scene(rate_hz, (center_hz,), seconds, [*neighbours, *drones], receiver, seed)


def alerts(scene: Scene, model: Classifier) -> list[str]:
    return sorted(names[-1] for names in Outcome.of(watch(scene, model=model)).names.values())


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("modulations", nargs=2, type=click.Choice(MODES[1:]))
@click.option("--seed", default=FIRST_TEST_SEED, show_default=True, help="Invents the links and the scenes.")
@click.option("--seconds", default=10.0, show_default=True, help="Of each recording.")
def main(folder: Path, modulations: tuple[str, str], seed: int, seconds: float) -> None:
    """Writes recordings, unless they are there, and a model into FOLDER."""
    rng = np.random.default_rng(seed)
    modes = {
        f"drone_{letter}": _invent(rng, HOME, name) for letter, name in zip("ab", modulations, strict=True)
    }

    def drone(label: str, snr_db: float) -> Emitter:
        link = partial(hopper, label=UNKNOWN_LINK, mode=modes[label])
        return Emitter(link, snr_db, snr_bandwidth_hz=None, band=HOME)

    for index, label in enumerate([*modes, "background"]):
        if not (folder / label).exists():
            drones = [drone(label, 22)] if label in modes else []
            with SigmfWriter(folder / label / "first", HOME.width_hz, sample_format="cs16") as writer:
                for chunk in site(seed + index, HOME.width_hz, HOME.center_hz, seconds, *drones).chunks():
                    writer.write(chunk)
    output, began_s = folder / "mine.onnx", time.monotonic()
    subprocess.run([sys.executable, "-m", "dronewatch", "train", folder, "--output", output], check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s, wall_s = usage.ru_utime + usage.ru_stime, time.monotonic() - began_s
    print(f"Training: {cpu_s:.0f} CPU s, {wall_s:.0f} s, {usage.ru_maxrss / 1e6:.2f} GB")

    shipped, tuned = Classifier(), Classifier(output)
    for index, labels in enumerate([["drone_a"], ["drone_b"], list(modes), []]):
        found = [
            alerts(
                site(seed + 10 * index + 10 + case, *tuning, 2, *(drone(each, snr_db) for each in labels)),
                tuned,
            )
            for case, (*tuning, snr_db) in enumerate(FRESH)
        ]
        print(f"{' and '.join(labels) or 'drones off'}: {found}")
    changes: Counter[str] = Counter()
    names = [*CONTROL_LINKS, "dji_video", "dji_droneid", "analog_video", *[UNKNOWN_LINK, "background"] * 5]
    for index, name in enumerate(names):
        scene = named_scene(name, seed=seed + 100 + index, sample_rate_hz=20e6, duration_s=0.7)
        before, after = alerts(scene, shipped), alerts(scene, tuned)
        changes["the same" if before == after else f"{name}: {before} became {after}"] += 1
    print(f"Alerts in {len(names)} scenes of other transmitters, before and after: {dict(changes)}")


if __name__ == "__main__":
    main()
