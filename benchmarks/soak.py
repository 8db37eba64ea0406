# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs `dronewatch monitor` on a simulated radio in real time, and records its memory. Linux only.

python benchmarks/soak.py [--minutes 30] [-- MONITOR OPTIONS...]
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import soak_radio

READINGS = 30
SETTLING_READINGS = 6  # caches fill at first


def status(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def resident_mb(pid: int) -> float:
    return int(status(pid)[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def describe(pid: int) -> str:
    """The driver's memory, then the monitor's CPU seconds, threads and open files."""
    children = [
        int(each)
        for file in Path(f"/proc/{pid}/task").glob("*/children")
        for each in file.read_text().split()
    ]
    fields = status(pid)
    cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    files = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return f"{sum(map(resident_mb, children)):10.1f} {cpu_s:6.0f} {fields[17]:>8} {files:6}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("options", nargs="*", help="more options for the monitor, after --")
    arguments = parser.parse_args()
    radio = ["uhd:", "--rate", str(soak_radio.RATE_HZ), "--center", str(soak_radio.CENTER_HZ)]
    command = [
        sys.executable,
        soak_radio.__file__,
        "monitor",
        *radio,
        "--json",
        "--bursts",
        *arguments.options,
    ]
    monitor = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    assert monitor.stdout

    counts: Counter[str] = Counter()
    readings: list[tuple[float, float]] = []
    start_s = 0.0
    print("minute  bursts  alerts  monitor MB  driver MB  CPU s  threads  files", flush=True)
    for line in monitor.stdout:
        event, start_s = json.loads(line), start_s or time.monotonic()
        counts[event.get("state", event["type"])] += 1
        minute = (time.monotonic() - start_s) / 60
        if event["type"] == "health":
            health = line
        elif event["type"] == "summary":
            print(health, line, sep="", end="")
        elif len(readings) < min(READINGS, READINGS * minute // arguments.minutes):
            readings.append((minute, resident_mb(monitor.pid)))
            so_far = f"{minute:6.1f} {counts['burst']:7} {counts['start']:7} {readings[-1][1]:11.1f}"
            print(so_far, describe(monitor.pid), flush=True)
            if len(readings) == READINGS:
                monitor.send_signal(signal.SIGTERM)
    if monitor.wait() or len(readings) < READINGS:
        sys.exit(f"the monitor ended with status {monitor.returncode} after {len(readings)} readings")
    minutes, megabytes = np.array(readings[SETTLING_READINGS - 1 :]).T
    print(
        f"From minute {minutes[0]:.0f}: {megabytes.min():.1f} to {megabytes.max():.1f} MB, "
        f"with a trend of {60 * np.polyfit(minutes, megabytes, 1)[0]:+.2f} MB an hour."
    )


if __name__ == "__main__":
    main()
