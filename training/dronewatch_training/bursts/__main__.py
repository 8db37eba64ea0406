# SPDX-License-Identifier: GPL-3.0-or-later
"""Rebuilds the shipped burst model: `python -m dronewatch_training.bursts models/bursts.onnx`."""

import math
from pathlib import Path

import click
import numpy as np
import torch
from dronewatch.dsp.burst_framer import SAMPLE_RATES_HZ
from dronewatch.inference.card import ModelCard
from dronewatch.labels import CONTROL_LINKS, DRONE_WAVEFORMS

from dronewatch_training.bursts.calibration import calibrate
from dronewatch_training.bursts.data import LABELS, simulated_examples
from dronewatch_training.bursts.network import BurstNetwork, augment, class_weights
from dronewatch_training.examples import Examples
from dronewatch_training.export import export
from dronewatch_training.files import check_writable, digest
from dronewatch_training.loop import Settings, example_logits, fit
from dronewatch_training.progress import console

FIRST_VALIDATION_SEED = 900_000  # test seeds start at 1,000,000
_LTE_PRIOR = 1.5  # a cell sheds boxes all the time, and training takes only a few of each


def _only(labels: tuple[str, ...], examples: Examples) -> Examples:
    numbers = np.array([labels.index(label) if label in labels else -1 for label in LABELS])[examples.labels]
    rows = np.flatnonzero(numbers >= 0)
    return Examples(examples.tensors, numbers[rows], rows)


@click.command()
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--scenes", default=32_000, show_default=True, type=click.IntRange(10, FIRST_VALIDATION_SEED))
@click.option("--epochs", default=16, show_default=True)
@click.option("--seed", default=0, show_default=True, help="Of the first weights and the order of examples.")
@click.option(
    "--cache", type=click.Path(file_okay=False, path_type=Path), help="Keeps bursts and checkpoints."
)
@click.option("--without", type=click.Choice(CONTROL_LINKS), help="Leave a family out, to test rejection.")
def main(output: Path, scenes: int, epochs: int, seed: int, cache: Path | None, without: str | None) -> None:
    """Train the burst model on simulated scenes. Writes OUTPUT, and its weights for fine-tuning beside it."""
    check_writable(output)
    labels = tuple(label for label in LABELS if label != without)
    validation_seeds = range(FIRST_VALIDATION_SEED, FIRST_VALIDATION_SEED + max(scenes // 16, 5))
    examples, validation = (
        _only(labels, simulated_examples(seeds, cache)) for seeds in (range(scenes), validation_seeds)
    )
    torch.manual_seed(seed)
    network = BurstNetwork(len(labels))
    weights = class_weights(examples.labels, labels)
    fit(
        network,
        examples,
        Settings(
            epochs, 256, 4e-3, "one-cycle", 0.05, label_smoothing=0.01, class_weights=weights, seed=seed
        ),
        validation=validation,
        augment=augment,
        checkpoint=cache and cache / f"checkpoint-{digest(labels, scenes, epochs, seed)}.pt",
        on_epoch=lambda number, epoch: console.print(f"epoch {number}: {epoch}"),
    )
    network.head.bias.data[labels.index("lte")] += math.log(_LTE_PRIOR)
    logits = example_logits(network, validation)
    calibration = calibrate(logits, validation.labels)
    card = ModelCard(
        architecture="burst-dc-cnn",
        labels=labels,
        drone_labels=tuple(label for label in labels if label in DRONE_WAVEFORMS),
        framer="burst",
        sample_rates_hz=SAMPLE_RATES_HZ,
        trained_on=f"{len(examples)} bursts of {scenes} simulated scenes; no real recording",
        rejection_threshold=calibration.rejection_threshold,
        details={
            "command": f"python -m dronewatch_training.bursts {output.name} "
            f"--scenes {scenes} --epochs {epochs} --seed {seed}"
            + (f" --without {without}" if without else ""),
            "simulated_validation_accuracy": round(
                float(np.mean(logits.argmax(1).numpy() == validation.labels)), 4
            ),
            "simulated_calibration_error": round(calibration.error, 4),
        },
    )
    export(network, card, output, validation.spread(64).read(), temperature=calibration.temperature)
    torch.save(network.state_dict(), output.with_suffix(".pt"))
    console.print(f"Wrote {output}: {card.details}")


if __name__ == "__main__":
    main()
