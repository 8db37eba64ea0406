# SPDX-License-Identifier: GPL-3.0-or-later
"""The figures of a fine-tuning run, for the model's card and for people."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from dronewatch.labels import BACKGROUND
from dronewatch.outputs.wording import printable
from dronewatch.recordings.labelled import BACKGROUND_LABEL
from numpy.typing import NDArray
from rich.cells import cell_len, set_cell_size

from dronewatch_training.examples import Indices
from dronewatch_training.finetune.bursts import Bursts
from dronewatch_training.finetune.lessons import RECORDED, SIMULATED
from dronewatch_training.finetune.network import FIRST_OWN

FEWEST_TESTED = 30
_LEAST_RIGHT = 0.8
_MOST_CLAIMED = 0.02


def figures(
    bursts: Bursts,
    labels: NDArray[np.str_],
    own: Sequence[str],
    targets: Indices,
    kinds: Indices,
    answers: Indices,
) -> dict[str, Any]:
    """The last three are of the held-out examples. A background burst is right if no drone claims it."""
    is_right = np.where(targets < FIRST_OWN, answers < FIRST_OWN, answers == targets)
    table = {}
    for label in sorted(bursts.found, key=lambda label: label == BACKGROUND_LABEL):
        is_its = targets == FIRST_OWN + own.index(label) if label in own else targets < FIRST_OWN
        tested = is_right[is_its & (kinds == RECORDED)]
        table[label] = {
            "recorded_s": bursts.recorded_s[label],
            "found": bursts.found[label],
            "sampled": int((bursts.folders == label).sum()),
            "chosen": int((labels == label).sum()),
            "tested": len(tested),
            "right": int(tested.sum()),
        }
    simulated = is_right[kinds == SIMULATED]
    return {"labels": table, "simulated_tested": len(simulated), "simulated_claimed": int((~simulated).sum())}


def _names(labels: Sequence[str]) -> str:
    return ", ".join(map(printable, labels))


def report_lines(results: dict[str, Any], split_in_time: Sequence[str]) -> list[str]:
    table = results["labels"]
    width = max(cell_len(printable(label)) for label in ("Label", *table))
    lines = [f"{'Label':{width}}   Seconds    Bursts   Sampled    Chosen   Held out: right"]
    for label, row in table.items():
        counts = "".join(f"{row[key]:10,}" for key in ("found", "sampled", "chosen"))
        score = f"{row['right']:,} of {row['tested']:,}" if row["tested"] else "not tested"
        lines.append(f"{set_cell_size(printable(label), width)}{row['recorded_s']:10.4g}{counts}   {score}")
    claimed, tested = results["simulated_claimed"], results["simulated_tested"]
    lines += [
        "",
        f"Your labels claim {claimed:,} of {tested:,} held-out simulated bursts of other transmitters.",
    ]
    if claimed > _MOST_CLAIMED * tested:
        lines.append("That is many: transmitters that are like yours will get your labels too.")
    if split_in_time:
        lines.append(
            f"Too little data for an honest test of {_names(split_in_time)}: with one recording, its own end "
            "is held out, which flatters. Record again at another place or time."
        )
    drones = {label: row for label, row in table.items() if label != BACKGROUND_LABEL}
    if few := [label for label, row in drones.items() if row["tested"] < FEWEST_TESTED]:
        lines.append(
            f"Too little data for an honest test of {_names(few)}: under {FEWEST_TESTED} bursts are held "
            "out. Record for longer."
        )
    if poor := [label for label, row in table.items() if row["right"] < _LEAST_RIGHT * row["tested"]]:
        lines.append(f"Many bursts of {_names(poor)} were misread. Two labels may share a kind of signal.")
    if BACKGROUND_LABEL not in table:
        lines.append(
            f"There is no {BACKGROUND_LABEL}, so unannotated bursts all got their folder's label, "
            "other people's Wi-Fi included. Record the site with the drone off."
        )
    if everyday := [label for label in drones if label in BACKGROUND]:
        lines.append(f"As labels of yours, these now raise alerts: {_names(everyday)}.")
    return lines
