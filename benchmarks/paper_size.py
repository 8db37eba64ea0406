# SPDX-License-Identifier: GPL-3.0-or-later
"""Gives every frame model training steps at the paper's size, exports it, and counts its parameters."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from dronewatch.inference.card import ModelCard
from dronewatch.recordings.dronerf import SAMPLE_RATE_HZ
from dronewatch_training.architectures.registry import ARCHITECTURES, export_model
from dronewatch_training.examples import Examples
from dronewatch_training.labelled_frames import labelled_frames
from dronewatch_training.papers.stand_ins import labelled_scenes

LABELS = tuple("abcdefgh")  # Table 1 counts parameters for eight classes
STEPS = 3


def main() -> None:
    scenes = labelled_scenes(2)
    print("| Model | Parameters | Table 1 | File, MB | Processor time, s |\n|---|--:|--:|--:|--:|")
    for name, architecture in ARCHITECTURES.items():
        start_s, framing = time.process_time(), architecture.framing
        if framing.is_long:
            framing = framing.but(frame_samples=160_000)
        frames = labelled_frames(scenes, framing, 2).values()
        tensors = np.concatenate([part for parts in frames for part in parts])
        examples = Examples(tensors, np.arange(len(LABELS)))
        model, _ = architecture.train(
            examples, len(LABELS), 1.0, replace(architecture.settings, epochs=STEPS)
        )
        card = ModelCard(
            name, LABELS, (), framing.name, (SAMPLE_RATE_HZ,) * 2, "simulated", framing.parameters
        )
        with tempfile.TemporaryDirectory() as folder:
            export_model(model, card, Path(folder, "model.onnx"), examples)
            megabytes = Path(folder, "model.onnx").stat().st_size / 1e6
        published = f"{architecture.published_parameters:,}" if architecture.published_parameters else ""
        cells = (
            f"{model.parameter_count:,}",
            published,
            f"{megabytes:.1f}",
            f"{time.process_time() - start_s:.1f}",
        )
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
