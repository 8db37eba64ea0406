# SPDX-License-Identifier: GPL-3.0-or-later
"""PSD with an SVM on short real windows of DroneRF: `python -m dronewatch_training.papers.windows FOLDER`.

FOLDER holds `<code>_<segment>.npz`, with arrays `low` and `high` of one window of interleaved I and Q a row.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.stats
from dronewatch.arrays import Floats
from dronewatch.errors import InputError
from dronewatch.recordings.dronerf import SAMPLE_RATE_HZ, DroneRfName
from dronewatch.sim.dronerf import BANDS_HZ
from dronewatch.stream import Chunk

from dronewatch_training.architectures.kernel_machine import KernelMachine
from dronewatch_training.architectures.registry import PSD
from dronewatch_training.examples import Examples
from dronewatch_training.framing import FrameSampler, sample_frames

CLASSES = ("background", "bebop", "ar")  # the Phantom has one recording, which cannot be left out
RESAMPLES = 10_000


@dataclass(frozen=True)
class Estimate:
    """Accuracy with its 95% interval, and the accuracy of always naming the largest class."""

    accuracy: float
    low: float
    high: float
    majority: float
    examples: int
    recordings: int


def _spectra(path: Path, averaged: bool) -> Floats:
    with np.load(path) as arrays:
        low, high = (arrays[band].astype(np.float32).view(np.complex64) for band in ("low", "high"))
    framing = PSD.but(bins=2 * low.shape[1], frame_samples=low.size if averaged else low.shape[1])
    sampler = FrameSampler(framing.framer(SAMPLE_RATE_HZ, BANDS_HZ), len(low))
    return sample_frames([Chunk((low.ravel(), high.ravel()), 0.0, BANDS_HZ)], [sampler])[0]


def leave_one_recording_out(folder: Path, *, averaged: bool) -> Estimate:
    """An example is one window's spectrum or, if `averaged`, the mean over all of a recording's windows."""
    drones = {
        path: DroneRfName(path.name[:5], 0, "L").drone for path in sorted(folder.glob("[01]????_*.npz"))
    }
    classes = {path: CLASSES.index(drone) for path, drone in drones.items() if drone in CLASSES}
    if np.bincount(list(classes.values()), minlength=len(CLASSES)).min() < 2:
        raise InputError(f"{folder} needs two files such as 10000_20.npz for each of {', '.join(CLASSES)}")
    parts = [_spectra(path, averaged) for path in classes]
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    examples = Examples(np.concatenate(parts), np.array(list(classes.values()))[owners])
    shares = []
    for index, (part, label) in enumerate(zip(parts, classes.values(), strict=True)):
        machine = KernelMachine(examples.subset(np.flatnonzero(owners != index)), len(CLASSES))
        shares.append(np.mean(machine.probabilities(part).argmax(1) == label))
    if averaged:
        low, high = scipy.stats.binomtest(round(sum(shares)), len(shares)).proportion_ci()
    else:  # windows of one recording are alike, so the bootstrap draws whole recordings
        means = np.random.default_rng(0).choice(shares, (RESAMPLES, len(shares))).mean(1)
        low, high = np.quantile(means, [0.025, 0.975])
    majority = np.bincount(examples.labels).max() / len(examples)
    return Estimate(
        float(np.mean(shares)), float(low), float(high), float(majority), len(examples), len(parts)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for title, averaged in (("One window", False), ("Mean of a recording's windows", True)):
        try:
            result = leave_one_recording_out(folder, averaged=averaged)
        except InputError as error:
            parser.error(str(error))
        print(
            f"{title}: {result.accuracy:.1%} (95% interval {result.low:.1%} to {result.high:.1%}) of "
            f"{result.examples} from {result.recordings} recordings; largest class {result.majority:.1%}"
        )


if __name__ == "__main__":
    main()
