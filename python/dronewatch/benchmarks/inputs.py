# SPDX-License-Identifier: GPL-3.0-or-later
"""The simulated recordings that the benchmarks read."""

from functools import partial
from pathlib import Path

import numpy as np

from dronewatch.evaluation.trials import FIRST_TEST_SEED
from dronewatch.recordings.formats import FORMATS
from dronewatch.sim.catalogue import TRANSMITTERS
from dronewatch.sim.scene import Emitter, Receiver, Scene

RATE_HZ = 40e6
CENTERS_HZ = (2422e6, 2462e6)
DRONERF_VALUES = 10_000_000
_RADIO = Receiver(noise_dbfs=-48, slope_db=1, dc=0.05, clips=True, bits=12)


def _whole_frames_s(duration_s: float) -> float:
    """The yardstick reads 1024 samples at a time."""
    return max(round(duration_s * RATE_HZ / 1024), 1) * 1024 / RATE_HZ


def busy_scene(duration_s: float, wifi_duty: float = 0.3, seed: int = FIRST_TEST_SEED) -> Scene:
    """Each band has a Wi-Fi network. A DJI drone sends video and DroneID, and a FrSky hops across both."""
    emitters = [
        Emitter(partial(TRANSMITTERS["wifi"], mode="n20", duty=wifi_duty, center_hz=2412e6), 22),
        Emitter(partial(TRANSMITTERS["wifi"], mode="g", duty=wifi_duty, center_hz=2462e6), 18),
        Emitter(partial(TRANSMITTERS["dji_video"], mode="ocusync_10mhz", center_hz=2433.5e6, duty=0.4), 14),
        Emitter(partial(TRANSMITTERS["dji_droneid"], center_hz=2444.5e6, first_s=0.01), 14),
        Emitter(partial(TRANSMITTERS["frsky"], mode="d16_fcc"), 8),
    ]
    return Scene(RATE_HZ, CENTERS_HZ, _whole_frames_s(duration_s), emitters, _RADIO, seed)


def quiet_scene(duration_s: float) -> Scene:
    return Scene(RATE_HZ, CENTERS_HZ, _whole_frames_s(duration_s), (), _RADIO, FIRST_TEST_SEED)


def write_bands(scene: Scene, stem: Path, format_name: str = "cf32") -> list[Path]:
    paths = [stem.with_name(f"{stem.name}-{band}.{format_name}") for band in ("lower", "upper")]
    with paths[0].open("wb") as lower, paths[1].open("wb") as upper:
        for chunk in scene.chunks():
            for file, band in zip((lower, upper), chunk.bands, strict=True):
                file.write(FORMATS[format_name].encode(band)[0].data)
    return paths


def write_dronerf_csv(folder: Path) -> Path:
    """A segment of DroneRF's size and spelling: mostly small counts, with bursts of large ones."""
    rng, path = np.random.default_rng(FIRST_TEST_SEED), folder / "00000L_0.csv"
    counts = rng.normal(0, 1, DRONERF_VALUES) * np.repeat(rng.choice([2.4, 2.4, 2000], 1000), 10_000)
    with path.open("w") as file:
        for index, part in enumerate(np.split(counts.round().astype(int), 100)):
            file.write("," * bool(index) + ",".join(f"{count}.000000" for count in part.tolist()))
    return path
