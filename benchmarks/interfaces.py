# SPDX-License-Identifier: GPL-3.0-or-later
"""Times each way of running the monitor on short and long, quiet and saturated, cf32 and cs16 recordings."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

from dronewatch.benchmarks import flowgraphs, inputs
from dronewatch.benchmarks.timing import Job, best_times
from dronewatch.blocks.burst_framer import burst_framer
from dronewatch.blocks.classifier import classifier
from dronewatch.blocks.recording_source import recording_source
from dronewatch.blocks.tracker import tracker
from dronewatch.evaluation.trials import FIRST_TEST_SEED
from dronewatch.inference.classifier import Classifier
from gnuradio import gr

DURATIONS_S = (0.005, 0.4, 4.0)
SCENES = {
    "quiet": inputs.quiet_scene,
    "saturated": partial(inputs.busy_scene, wifi_duty=0.9, seed=FIRST_TEST_SEED + 1),
}


def companion(model: Classifier, paths: Sequence[Path]) -> Job:
    """The flowgraph that GNU Radio Companion generates from our blocks, with its default buffers."""
    top = gr.top_block()
    source = recording_source(paths[0], paths[1], inputs.RATE_HZ, inputs.CENTERS_HZ)
    framer, classifying, tracking = (
        burst_framer(inputs.RATE_HZ, inputs.CENTERS_HZ),
        classifier(model),
        tracker(model.card),
    )
    for port in range(len(paths)):
        top.connect((source, port), (framer, port))
    top.connect(framer, classifying)
    top.msg_connect(classifying, "batches", tracking, "detections")
    top.blocks = (source, framer, classifying, tracking)
    return lambda: top.run()


def command_line(paths: Sequence[Path]) -> tuple[float, float]:
    """Seconds from launch to exit, and peak megabytes."""
    tuning = [f"--rate={inputs.RATE_HZ}", *(f"--center={center_hz}" for center_hz in inputs.CENTERS_HZ)]
    start_s = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "dronewatch", "monitor", *paths, *tuning, "--json"], stdout=subprocess.DEVNULL
    )
    peak_kb = 0
    while os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        # The rusage of a child would include this process's own peak.
        lines = Path(f"/proc/{child.pid}/status").read_text().splitlines()
        peak_kb = next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), peak_kb)
        time.sleep(0.01)
    if child.wait():
        raise RuntimeError("the monitor failed")
    return time.perf_counter() - start_s, peak_kb / 1024


def main() -> None:
    model = Classifier()
    print(
        "| Scene | Format | Signal | Command line | Its peak memory | Python | Flowgraph |\n"
        + "|---" * 7
        + "|"
    )
    for (name, scene), format_name, duration_s in product(SCENES.items(), ("cf32", "cs16"), DURATIONS_S):
        with tempfile.TemporaryDirectory() as folder:
            paths = inputs.write_bands(scene(duration_s), Path(folder, name), format_name)
            times = best_times(
                {"api": partial(flowgraphs.monitor, model, paths), "grc": partial(companion, model, paths)}, 1
            )
            launch_s, peak_mb = command_line(paths)
        row = (
            name,
            format_name,
            f"{duration_s:g} s",
            f"{launch_s:.2f} s",
            f"{peak_mb:.0f} MB",
            *(f"{each.clock:.2f} s" for each in times.values()),
        )
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
