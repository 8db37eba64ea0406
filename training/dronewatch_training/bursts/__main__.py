# SPDX-License-Identifier: GPL-3.0-or-later
"""Rebuilds the shipped burst model: `python -m dronewatch_training.bursts models/bursts.onnx`."""

from pathlib import Path

import click
import torch
from dronewatch.dsp.burst_framer import SAMPLE_RATES_HZ
from dronewatch.inference.card import ModelCard
from dronewatch.labels import DRONE_WAVEFORMS

from dronewatch_training.bursts.calibration import calibrate
from dronewatch_training.bursts.data import LABELS, simulated_examples
from dronewatch_training.bursts.network import BurstNetwork, augment
from dronewatch_training.export import export
from dronewatch_training.loop import Settings, balanced_weights, example_logits, fit
from dronewatch_training.progress import console

FIRST_VALIDATION_SEED = 900_000  # test seeds start at 1,000,000


@click.command()
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--scenes", default=16_000, show_default=True, type=click.IntRange(10, FIRST_VALIDATION_SEED))
@click.option("--epochs", default=14, show_default=True)
@click.option("--seed", default=0, show_default=True, help="Of the first weights and the order of examples.")
@click.option(
    "--cache", type=click.Path(file_okay=False, path_type=Path), help="Keeps bursts and checkpoints."
)
def main(output: Path, scenes: int, epochs: int, seed: int, cache: Path | None) -> None:
    """Train the burst model on simulated scenes. Writes OUTPUT, and its weights for fine-tuning beside it."""
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
    examples = simulated_examples(range(scenes), cache)
    validation = simulated_examples(
        range(FIRST_VALIDATION_SEED, FIRST_VALIDATION_SEED + max(scenes // 16, 5)), cache
    )
    torch.manual_seed(seed)
    network = BurstNetwork(len(LABELS))
    weights = tuple(weight**0.3 for weight in balanced_weights(examples.labels, len(LABELS)))
    history = fit(
        network,
        examples,
        Settings(
            epochs, 256, 4e-3, "one-cycle", 0.05, label_smoothing=0.01, class_weights=weights, seed=seed
        ),
        validation=validation,
        augment=augment,
        checkpoint=cache and cache / f"checkpoint-{scenes}-{epochs}-{seed}.pt",
        on_epoch=lambda number, epoch: console.print(f"epoch {number}: {epoch}"),
    )
    calibration = calibrate(example_logits(network, validation), validation.labels)
    card = ModelCard(
        architecture="burst-dc-cnn",
        labels=LABELS,
        drone_labels=DRONE_WAVEFORMS,
        framer="burst",
        sample_rates_hz=SAMPLE_RATES_HZ,
        trained_on=f"{len(examples)} bursts of {scenes} simulated scenes; no real recording",
        rejection_threshold=calibration.rejection_threshold,
        details={
            "command": f"python -m dronewatch_training.bursts {output.name} --scenes {scenes} --epochs {epochs} --seed {seed}",
            "simulated_validation_accuracy": round(history[-1].validation_accuracy or 0, 4),
            "simulated_calibration_error": round(calibration.error, 4),
        },
    )
    export(network, card, output, validation.spread(64).read(), temperature=calibration.temperature)
    torch.save(network.state_dict(), output.with_suffix(".pt"))
    console.print(f"Wrote {output}: {card.details}")


if __name__ == "__main__":
    main()
