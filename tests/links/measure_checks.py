# SPDX-License-Identifier: GPL-3.0-or-later
"""Prints the figures of docs/identity.md: PYTHONPATH=tests python tests/links/measure_checks.py [PART]..."""

import sys
import time
from unittest.mock import patch

from dronewatch.links import budget
from dronewatch.links.confirm import Confirmer
from dronewatch.sim.catalogue import TRANSMITTERS
from link_kit import CENTER_HZ, emitter, scene_findings, timed_scene_findings

SEEDS = range(1_000_000, 1_000_020)


def sensitivity():
    droneid = {"first_s": 2e-3, "encrypted": False}
    rows = [
        ("DroneID found", "dji_droneid", droneid, 6e-3, 20e6, (-10, -8, -6), False),
        ("DroneID read", "dji_droneid", droneid, 6e-3, 20e6, (-4, -2, 0), True),
        ("video, 2 ms", "analog_video", {}, 2e-3, 20e6, (0, 5, 10), False),
        ("video, 60 ms", "analog_video", {}, 60e-3, 20e6, (-6, -3, 0), False),
        *(
            (
                f"Remote ID, {rate} Mb/s",
                "remote_id",
                {"first_s": 1e-3, "megabits": rate},
                6e-3,
                40e6,
                snrs,
                True,
            )
            for rate, snrs in ((1, (-3, 0, 3)), (6, (2, 4, 6)), (54, (20, 23, 26)))
        ),
    ]
    for title, name, keywords, duration_s, rate_hz, snrs_db, needs_serial in rows:
        counts = {}
        for snr_db in snrs_db:
            runs = (
                scene_findings([emitter(name, snr_db, **keywords)], duration_s, seed, rate_hz)
                for seed in SEEDS
            )
            counts[f"{snr_db} dB"] = sum(
                any(each.label == name and ("serial" in each.identity or not needs_serial) for each in found)
                for found in runs
            )
        print(title, counts, "of", len(SEEDS))


def false_findings():
    provable = ("dji_droneid", "analog_video", "wifi_drone", "remote_id")
    names = [
        name
        for name in TRANSMITTERS
        if name not in provable and name not in ("crossfire", "lorawan", "meter")
    ]
    with patch.object(budget, "_STARTING_S", 1e6):
        found = [
            (name, seed, finding)
            for name in names
            for seed in SEEDS[:8]
            for finding in scene_findings([emitter(name, 5 * (seed % 8))], 0.06, seed)
        ]
    print(len(found), "findings in", len(names) * 8, "scenes of", len(names), "other transmitters", *found)


def saturated():
    """Two saturated networks and a Remote ID beacon that starts once the starting allowance is gone."""
    examine, start_s, duration_s = Confirmer.examine, 3.0, 6.0

    def timed(self, bursts, *arguments, **keywords):
        before_s = time.thread_time()
        findings = examine(self, bursts, *arguments, **keywords)
        costs_s.append((time.thread_time() - before_s) * any(burst.time_s > start_s for burst in bursts))
        return findings

    for seed in SEEDS[:4]:
        emitters = [
            emitter("wifi", 20, duty=1.0, mode="g", center_hz=CENTER_HZ - 10e6),
            emitter("wifi", 20, duty=1.0, mode="n20", center_hz=CENTER_HZ + 10e6),
            emitter("remote_id", 32, start_s, center_hz=CENTER_HZ - 10e6),
        ]
        costs_s = []
        with patch.object(Confirmer, "examine", timed):
            found = timed_scene_findings(emitters, duration_s, seed, 40e6)
        delay = f"{found[0][0] - start_s:.2f} s" if found else "never"
        print(f"{sum(costs_s) / (duration_s - start_s):.1%} of a core; Remote ID after {delay}")


if __name__ == "__main__":
    for part in (sensitivity, false_findings, saturated):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
