# SPDX-License-Identifier: GPL-3.0-or-later
"""What training and export expect of a neural network."""

import math

import numpy as np
import torch
from dronewatch.arrays import Floats
from torch import Tensor, nn

PREDICTION_BATCH = 64


class Network(nn.Module):
    """`forward` takes one tensor for each of `input_shapes`, in order, and returns logits.

    The inputs are cut in that order from a framer's flat tensor, as the classifier cuts them.
    """

    def __init__(self, input_shapes: dict[str, tuple[int, ...]]) -> None:
        super().__init__()
        self.input_shapes = input_shapes

    @property
    def tensor_size(self) -> int:
        return sum(math.prod(shape) for shape in self.input_shapes.values())

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def inputs(self, tensors: Floats) -> tuple[Tensor, ...]:
        """Cut flat rows into the network's inputs, on its device."""
        flat = torch.from_numpy(np.array(tensors, np.float32)).to(next(self.parameters()).device)
        shapes = self.input_shapes.values()
        pieces = flat.split([math.prod(shape) for shape in shapes], 1)
        return tuple(piece.reshape(-1, *shape) for piece, shape in zip(pieces, shapes, strict=True))

    @torch.no_grad()
    def logits(self, tensors: Floats) -> Tensor:
        """Switch to evaluation mode and run on any number of flat rows."""
        self.eval()
        starts = range(0, len(tensors), PREDICTION_BATCH)
        return torch.cat([self(*self.inputs(tensors[i : i + PREDICTION_BATCH])).cpu() for i in starts])

    def probabilities(self, tensors: Floats) -> Floats:
        return self.logits(tensors).softmax(1).numpy()


class Stack(Network):
    """A network of one input that runs its layers in turn."""

    def __init__(self, input_shape: tuple[int, ...], *layers: nn.Module) -> None:
        super().__init__({"frame": input_shape})
        self.layers = nn.Sequential(*layers)

    def forward(self, frame: Tensor) -> Tensor:
        return self.layers(frame)
