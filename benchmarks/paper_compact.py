# SPDX-License-Identifier: GPL-3.0-or-later
"""Trains DC-CNN and ResNet-STFT at the paper's size beside the compact ones, and times their exports."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from dronewatch.evaluation.trials import FIRST_TEST_SEED
from dronewatch.inference.card import ModelCard
from dronewatch.sim.dronerf import LABELS
from dronewatch_training.architectures.registry import ARCHITECTURES, DFT, STFT
from dronewatch_training.examples import Examples
from dronewatch_training.framing import Framing
from dronewatch_training.labelled_frames import GATE_DB, labelled_frames
from dronewatch_training.loop import loss_and_accuracy
from dronewatch_training.network import Network
from dronewatch_training.papers.stand_ins import labelled_scenes
from dronewatch_training.quantise import export_fastest
from dronewatch_training.timing import inference_times

SCENES_PER_LABEL = 100
# Framing, frames of each label, and epochs.
SIZES = {
    "dc-cnn": (DFT.but(gate_db=GATE_DB), 300, 3),
    "resnet-stft": (STFT.but(frame_samples=160_000), 100, 8),
}


def simulated_examples(framing: Framing, per_label: int, first_seed: int) -> Examples:
    frames = labelled_frames(labelled_scenes(SCENES_PER_LABEL, first_seed), framing, per_label).values()
    labels = np.repeat(np.arange(len(frames)), [sum(map(len, parts)) for parts in frames])
    return Examples(np.concatenate([part for parts in frames for part in parts]), labels)


def compare(name: str, epochs: int | None) -> None:
    framing, per_label, usual_epochs = SIZES[name]
    training, test = (simulated_examples(framing, per_label, seed) for seed in (0, FIRST_TEST_SEED))
    epochs, compact = epochs or usual_epochs, f"{name}-compact"
    print(f"{len(training)} simulated frames for {epochs} epochs, and {len(test)} of other scenes to test")
    for model, settings_of in ((compact, compact), (compact, name), (name, name)):
        settings = replace(ARCHITECTURES[settings_of].settings, epochs=epochs)
        network, curves = ARCHITECTURES[model].train(training, len(LABELS), 1.0, settings)
        assert isinstance(network, Network)
        print(
            f"{model} with the settings of {settings_of}: {network.parameter_count:,} parameters, "
            f"training {curves[-1].accuracy:.1%}, test {loss_and_accuracy(network, test)[1]:.1%}",
            flush=True,
        )
    card = ModelCard(name, tuple(LABELS.values()), (), framing.name, (40e6, 40e6), "simulated")
    with tempfile.TemporaryDirectory() as folder:
        print(export_fastest(network, card, Path(folder, "model.onnx"), training, test))
    times = inference_times(network, training.spread(32))
    print(f"{times}: {times.over_eager:.1f}x PyTorch eager, {times.over_plain:.1f}x a plain export")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", choices=SIZES)
    parser.add_argument("--epochs", type=int)
    arguments = parser.parse_args()
    compare(arguments.architecture, arguments.epochs)
