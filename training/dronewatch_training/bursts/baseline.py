# SPDX-License-Identifier: GPL-3.0-or-later
"""ResNet-STFT trained on the scenes of the naming target, for comparison with the burst model."""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from dronewatch.arrays import Floats
from dronewatch.dsp.stft_framer import SIDE
from dronewatch.evaluation.trials import (
    FIRST_TEST_SEED,
    NAMING_CLASSES,
    NAMING_SNRS_DB,
    WIDE_RATE_HZ,
    WINDOW_S,
    naming_scene,
)
from dronewatch.inference.card import ModelCard
from dronewatch.labels import CONTROL_LINKS

from dronewatch_training.architectures.registry import COMPACT_STFT, architecture_named, export_model
from dronewatch_training.examples import Examples, Indices
from dronewatch_training.files import check_writable
from dronewatch_training.framing import FrameSampler, Framing, sample_frames
from dronewatch_training.progress import console, progress_bar

# The paper's own form samples narrow lines, and would miss most hops.
FRAMING = Framing("stft", {"form": "averaged", "frame_samples": round(WINDOW_S * WIDE_RATE_HZ)})


def _windows(count: int) -> Examples:
    tensors, labels = np.empty((count, SIDE * SIDE), np.float16), np.arange(count) % len(NAMING_CLASSES)
    with progress_bar("Simulating windows", count) as advance:
        for seed, label in enumerate(labels):
            snr_db = NAMING_SNRS_DB[seed // len(NAMING_CLASSES) % len(NAMING_SNRS_DB)]
            scene = naming_scene(seed, NAMING_CLASSES[label], snr_db)
            sampler = FrameSampler(FRAMING.framer(scene.sample_rate_hz, scene.centers_hz), 1)
            tensors[seed] = sample_frames(scene.chunks(), [sampler])[0]
            advance()
    return Examples(tensors, labels)


def _shifted(tensors: Floats, labels: Indices, rng: np.random.Generator) -> Floats:
    """Another tuning and start time."""
    return np.roll(tensors.reshape(-1, SIDE, SIDE), rng.integers(SIDE, size=2), (1, 2)).reshape(tensors.shape)


@click.command()
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--windows", default=6240, show_default=True, type=click.IntRange(16, FIRST_TEST_SEED))
@click.option("--width", default=0.125, show_default=True, help="1 is the paper's size.")
@click.option("--epochs", default=12, show_default=True)
def main(output: Path, windows: int, width: float, epochs: int) -> None:
    """Train ResNet-STFT to name the control link in 75 ms of 40 MHz."""
    check_writable(output)
    examples, architecture = _windows(windows), architecture_named("resnet-stft")
    settings = replace(COMPACT_STFT, epochs=epochs, batch_size=32)
    model, curves = architecture.train(examples, len(NAMING_CLASSES), width, settings, augment=_shifted)
    card = ModelCard(
        architecture=architecture.name,
        labels=NAMING_CLASSES,
        drone_labels=CONTROL_LINKS,
        framer=FRAMING.name,
        framer_parameters=FRAMING.parameters,
        sample_rates_hz=(WIDE_RATE_HZ, WIDE_RATE_HZ),
        trained_on=f"{windows} simulated windows of 75 ms; no real recording",
        details={"width": width, "epochs": epochs, "parameters": model.parameter_count},
    )
    export_model(model, card, output, examples)
    console.print(f"Wrote {output}: {card.details}, {curves[-1]}")


if __name__ == "__main__":
    main()
