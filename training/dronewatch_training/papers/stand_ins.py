# SPDX-License-Identifier: GPL-3.0-or-later
"""Rebuilds the small frame models in models/: `python -m dronewatch_training.papers.stand_ins FOLDER`."""

import argparse
from pathlib import Path
from typing import Any

from dronewatch.recordings.dronerf import DroneRfName
from dronewatch.sim.dronerf import BANDS_HZ, LABELS, SEGMENT_COUNTS, segment_scene
from dronewatch.sim.scene import Scene

from dronewatch_training.from_recordings import train_on_recordings

COMMAND = "python -m dronewatch_training.papers.stand_ins models"
TRAINED_ON = "three simulated Wi-Fi transmitters amid other simulated Wi-Fi, and no real drone"
SCENE_S = 0.004
BOTH_LAYOUTS = (BANDS_HZ, BANDS_HZ[:1])

# File, architecture, scenes of each label, and further options.
MODELS: tuple[tuple[str, str, int, dict[str, Any]], ...] = (
    ("dc-cnn", "dc-cnn-compact", 300, {"epochs": 10, "frames_per_label": 2400}),
    (
        "resnet-stft",
        "resnet-stft-compact",
        300,
        {"epochs": 12, "framer_parameters": {"form": "averaged", "frame_samples": 160_000}},
    ),
    ("td-rf", "td-rf", 300, {"width": 0.2, "frames_per_label": 1200}),
)


def labelled_scenes(
    count: int, first_seed: int = 0, layouts: tuple[tuple[float, ...], ...] = (BANDS_HZ,)
) -> dict[str, list[Scene]]:
    """`count` short scenes of each label, which go through its modes and the layouts of bands in turn."""
    scenes = {}
    for drone, label in LABELS.items():
        codes = [code for code in sorted(SEGMENT_COUNTS) if DroneRfName(code, 0, "L").drone == drone]
        scenes[label] = [
            segment_scene(
                codes[n // len(layouts) % len(codes)], first_seed + n, SCENE_S, layouts[n % len(layouts)]
            )
            for n in range(count)
        ]
    return scenes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name, architecture, count, options in MODELS:
        path, scenes = folder / f"{name}-simulated.onnx", labelled_scenes(count, layouts=BOTH_LAYOUTS)
        trained = train_on_recordings(
            architecture, scenes, path, trained_on=TRAINED_ON, details={"command": COMMAND}, **options
        )
        print(f"{path}: {path.stat().st_size:,} bytes; on held-out simulated scenes, {trained.scores}")


if __name__ == "__main__":
    main()
