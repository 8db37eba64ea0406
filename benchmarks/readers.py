# SPDX-License-Identifier: GPL-3.0-or-later
"""Times the recording readers on simulated noise in the page cache, in CPU seconds on one core."""

import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from dronewatch.recordings import open_recording
from dronewatch.recordings.formats import FORMATS

RAW_SAMPLES = 1 << 26
DRONERF_VALUES = 10_000_000


def best_seconds(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, timer=time.process_time, repeat=5, number=1))


def read_whole(path: Path) -> None:
    for _ in open_recording(path, sample_rate_hz=40e6).chunks():
        pass


def main() -> None:
    rng = np.random.default_rng(1_000_000)
    block = (0.05 * rng.standard_normal(1 << 21, np.float32)).view(np.complex64)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("cf32", "cs16", "cs8", "cu8"):
            path = Path(folder, f"noise.{name}")
            np.tile(FORMATS[name].encode(block)[0], RAW_SAMPLES // len(block)).tofile(path)
            print(f"{name}: {RAW_SAMPLES / best_seconds(partial(read_whole, path)) / 1e9:.1f} GS/s")
            path.unlink()
        path = Path(folder, "00000L_0.csv")
        counts = rng.normal(0, 1, DRONERF_VALUES) * np.repeat(rng.choice([2.4, 2.4, 2000], 1000), 10_000)
        path.write_text(",".join(f"{count}.000000" for count in counts.round().astype(int).tolist()))
        ours_s = best_seconds(partial(read_whole, path))
        numpy_s = best_seconds(partial(np.loadtxt, path, np.float32, delimiter=","))
        print(f"DroneRF CSV: {ours_s:.3f} s, {numpy_s / ours_s:.1f}x numpy.loadtxt {np.__version__}")


if __name__ == "__main__":
    main()
