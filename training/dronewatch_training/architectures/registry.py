# SPDX-License-Identifier: GPL-3.0-or-later
"""Every frame model by name: how to build it, feed it, train it and export it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from dronewatch.errors import InputError
from dronewatch.inference.card import ModelCard

from dronewatch_training.architectures import frame_networks, spectrum_networks
from dronewatch_training.architectures.kernel_machine import KernelMachine
from dronewatch_training.architectures.trees import FOREST_TREES, Trees
from dronewatch_training.examples import Examples
from dronewatch_training.export import check_file, export, write_graph
from dronewatch_training.files import replacing
from dronewatch_training.framing import Framing
from dronewatch_training.loop import Epoch, Settings, fit
from dronewatch_training.network import Network

Model = Network | Trees
WIDEST = 2.0  # CLDNN then nears the 2 GB that an ONNX file can hold
CHECKED_FRAMES = 8

DFT = Framing("dft", {"form": "spectrum"})
TD = Framing("td")
STFT = Framing("stft", {"form": "paper"})
PSD = Framing("psd", {"bins": spectrum_networks.PSD_BINS})

# The first paper gives Adam and the batch size; the rate is Keras's default and the epochs are our choice.
FIRST_PAPER = Settings(epochs=30, batch_size=64, learning_rate=1e-3)
SECOND_PAPER = Settings(epochs=50, batch_size=8, learning_rate=1e-4, l2=1e-4)
COMPACT_DFT = Settings(epochs=30, batch_size=64, learning_rate=5e-3, schedule="one-cycle", weight_decay=0.05)
COMPACT_STFT = Settings(epochs=50, batch_size=8, learning_rate=3e-3, schedule="one-cycle", weight_decay=0.05)


@dataclass(frozen=True)
class Architecture:
    """A neural network has `build(classes, width)`. Others have `solve(examples, classes, width, seed)`."""

    name: str
    framing: Framing
    settings: Settings
    build: Callable[[int, float], Network] | None = None
    solve: Callable[[Examples, int, float, int], Model] | None = None
    published_parameters: int | None = None  # Table 1 of the first paper, for eight classes

    def train(
        self, examples: Examples, class_count: int, width: float, settings: Settings, **options: Any
    ) -> tuple[Model, list[Epoch]]:
        """The model and its learning curves. `options` are those of `loop.fit`."""
        check_width(width)
        if self.solve:
            return self.solve(examples, class_count, width, settings.seed), []
        assert self.build
        torch.manual_seed(settings.seed)
        network = self.build(class_count, width)
        return network, fit(network, examples, settings, **options)


def check_width(width: float) -> None:
    if not 0 < width <= WIDEST:
        raise InputError(f"the width is {width:g}: give a factor above 0 and up to {WIDEST:g}, such as 0.25")


def _forest(examples: Examples, classes: int, width: float, seed: int) -> Model:
    return Trees(examples, classes, max(2, round(FOREST_TREES * width)), seed)


def _tree(examples: Examples, classes: int, width: float, seed: int) -> Model:
    return Trees(examples, classes, 1, seed)


def _svm(examples: Examples, classes: int, width: float, seed: int) -> Model:
    return KernelMachine(examples, classes)


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("dc-cnn", DFT, FIRST_PAPER, frame_networks.dc_cnn),
        Architecture("cldnn", DFT, FIRST_PAPER, frame_networks.cldnn),
        Architecture(
            "dr-cnn-1d", DFT, FIRST_PAPER, frame_networks.dr_cnn_1d, published_parameters=33_859_656
        ),
        Architecture(
            "dr-cnn-2d", DFT, FIRST_PAPER, frame_networks.dr_cnn_2d, published_parameters=33_891_912
        ),
        Architecture("fcn", DFT, FIRST_PAPER, frame_networks.fcn, published_parameters=2_267_400),
        Architecture("lstm", DFT, FIRST_PAPER, frame_networks.lstm, published_parameters=2_665_160),
        Architecture("td-rf", TD, FIRST_PAPER, solve=_forest),
        Architecture("td-dt", TD, FIRST_PAPER, solve=_tree),
        Architecture("td-svm", TD, FIRST_PAPER, solve=_svm),
        Architecture("resnet-stft", STFT, SECOND_PAPER, spectrum_networks.resnet_stft),
        Architecture("psd-cnn", PSD, SECOND_PAPER, spectrum_networks.psd_cnn),
        Architecture("psd-svm", PSD, SECOND_PAPER, solve=_svm),
        Architecture("dc-cnn-compact", DFT, COMPACT_DFT, frame_networks.compact_dc_cnn),
        Architecture("resnet-stft-compact", STFT, COMPACT_STFT, spectrum_networks.compact_resnet_stft),
    )
}


def architecture_named(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise InputError(f"there is no architecture {name!r}: choose {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]


def export_model(model: Model, card: ModelCard, path: Path, examples: Examples) -> None:
    """Write the model in float32, checked against the original on some of the examples."""
    tensors = examples.spread(CHECKED_FRAMES).read()
    if isinstance(model, Network):
        export(model, card, path, tensors)
        return
    with replacing(path) as draft:
        write_graph(model.onnx_graph(), card, draft)
        check_file(draft, tensors, model.probabilities(tensors))
