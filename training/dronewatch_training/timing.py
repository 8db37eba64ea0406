# SPDX-License-Identifier: GPL-3.0-or-later
"""Times inference: of any model file, and of a network run in three ways side by side."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from dronewatch.arrays import Floats
from dronewatch.inference.card import ModelCard
from dronewatch.inference.classifier import BATCH_FRAMES, Classifier

from dronewatch_training.architectures.registry import architecture_named
from dronewatch_training.examples import Examples
from dronewatch_training.export import onnx_graph, write_graph
from dronewatch_training.network import Network
from dronewatch_training.quantise import quantised_graph

ROUNDS = 3


def seconds_per_frame(run: Callable[[Floats], object], tensors: Floats, rounds: int = ROUNDS) -> float:
    """The least processor time of some rounds, which leaves out the warm-up."""
    times_s = []
    for _ in range(rounds):
        start_s = time.process_time()
        run(tensors)
        times_s.append(time.process_time() - start_s)
    return min(times_s) / len(tensors)


@dataclass(frozen=True)
class InferenceTimes:
    """Seconds a frame, on one thread and one batch."""

    eager_s: float
    plain_s: float
    folded_s: float
    int8_s: float

    @property
    def over_eager(self) -> float:
        return self.eager_s / self.int8_s

    @property
    def over_plain(self) -> float:
        return self.plain_s / self.int8_s


def inference_times(network: Network, examples: Examples, batch: int = BATCH_FRAMES) -> InferenceTimes:
    """PyTorch eager, a plain export, the folded export and the int8 one, which `examples` calibrate."""
    tensors, threads = examples.spread(batch).read(), torch.get_num_threads()
    labels = tuple(map(str, range(network.cpu().logits(tensors[:1]).shape[1])))
    card = ModelCard("timing", labels, (), "none", (1, 1), "nothing")
    torch.set_num_threads(1)
    try:
        eager_s = seconds_per_frame(network.probabilities, tensors)
    finally:
        torch.set_num_threads(threads)
    with tempfile.TemporaryDirectory() as folder:
        path, times_s = Path(folder) / "model.onnx", []
        for make in (
            lambda: onnx_graph(network, fold=False),
            lambda: onnx_graph(network),
            lambda: quantised_graph(path, network, examples),
        ):
            write_graph(make(), card, path)
            times_s.append(seconds_per_frame(Classifier(path, "cpu").probabilities, tensors))
    return InferenceTimes(eager_s, *times_s)


def paper_size_times(name: str, batch: int = BATCH_FRAMES) -> InferenceTimes:
    """For an untrained network of the paper's size, on noise: speed does not depend on the weights."""
    build = architecture_named(name).build
    if build is None:
        raise ValueError(f"{name} is not a neural network")
    network = build(8, 1.0)
    noise = np.random.default_rng(0).standard_normal((batch, network.tensor_size), np.float32)
    return inference_times(network, Examples(noise, np.zeros(batch, np.int64)), batch)
