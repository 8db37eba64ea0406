# SPDX-License-Identifier: GPL-3.0-or-later
"""Complex-valued layers on real tensors.

C complex channels are 2C real ones: all the real parts, then all the imaginary parts. An I/Q frame of
shape (batch, 2, length) is thus one complex channel, and flattening keeps the convention. Sizes given
to the layers count complex channels.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

# The complex ReLU rectifies the real and imaginary parts separately, which the real one does here.
ComplexReLU = nn.ReLU


def rayleigh_weight(outputs: int, inputs: int, *kernel: int) -> Tensor:
    """Real and imaginary parts, stacked: Rayleigh modulus, uniform phase, variance 2 / fan-in (He)."""
    shape = (outputs, inputs, *kernel)
    sigma = 1 / math.sqrt(inputs * math.prod(kernel))
    modulus = sigma * torch.sqrt(-2 * torch.log1p(-torch.rand(shape)))
    phase = torch.empty(shape).uniform_(-math.pi, math.pi)
    return torch.stack([modulus * torch.cos(phase), modulus * torch.sin(phase)])


class ComplexProduct(nn.Module):
    """A layer that multiplies by complex weights. `weight[0]` is their real part, `weight[1]` the other."""

    def __init__(self, inputs: int, outputs: int, *kernel: int, bias: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(rayleigh_weight(outputs, inputs, *kernel))
        self.bias = nn.Parameter(torch.zeros(2 * outputs)) if bias else None

    def real_weight(self) -> Tensor:
        """The block matrix [[A, -B], [B, A]], which multiplies by A + jB in one real product."""
        real, imaginary = self.weight[0], self.weight[1]
        return torch.cat([torch.cat([real, -imaginary], 1), torch.cat([imaginary, real], 1)])


class ComplexConv1d(ComplexProduct):
    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, padding: int = 0, bias: bool = True
    ) -> None:
        super().__init__(inputs, outputs, kernel, bias=bias)
        self.stride, self.padding = stride, padding

    def forward(self, signal: Tensor) -> Tensor:
        return functional.conv1d(signal, self.real_weight(), self.bias, self.stride, self.padding)


class ComplexLinear(ComplexProduct):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias=bias)
        self.inputs, self.outputs = inputs, outputs

    def forward(self, features: Tensor) -> Tensor:
        # One product gives all four real terms. The block matrix would double DC-CNN's 265 MB of weights.
        terms = functional.linear(features.reshape(-1, self.inputs), self.weight.reshape(-1, self.inputs))
        real_a, real_b, imaginary_a, imaginary_b = terms.reshape(-1, 4 * self.outputs).split(self.outputs, 1)
        product = torch.cat([real_a - imaginary_b, real_b + imaginary_a], 1)
        return product if self.bias is None else product + self.bias


def _inverse_square_root(covariance: Tensor, epsilon: float) -> Tensor:
    """Of 2x2 matrices, in closed form. `covariance` holds rr, ri and ii; the result is (2, 2, channels)."""
    rr, ri, ii = covariance[0], covariance[1], covariance[2]
    # Rounding can make the determinant of a nearly real channel negative.
    root = torch.sqrt((rr * ii - ri * ri).clamp(min=0) + epsilon * (rr + ii + epsilon))
    rr, ii = rr + epsilon, ii + epsilon
    adjugate = torch.stack([torch.stack([ii + root, -ri]), torch.stack([-ri, rr + root])])
    return adjugate / (root * torch.sqrt(rr + ii + 2 * root))


class ComplexBatchNorm(nn.Module):
    """Whitens each channel's real and imaginary parts together, then applies a symmetric 2x2 gain.

    Takes (batch, 2 * channels) or (batch, 2 * channels, length).
    """

    running_mean: Tensor
    running_covariance: Tensor
    batches_seen: Tensor

    def __init__(self, channels: int, momentum: float = 0.1, epsilon: float = 1e-5) -> None:
        super().__init__()
        self.channels, self.momentum, self.epsilon = channels, momentum, epsilon
        identity = torch.tensor([[1.0], [0.0], [1.0]]).repeat(1, channels)
        self.gain = nn.Parameter(identity / math.sqrt(2))  # rr, ri, ii: unit complex variance
        self.bias = nn.Parameter(torch.zeros(2, channels))
        self.register_buffer("running_mean", torch.zeros(2, channels))
        self.register_buffer("running_covariance", identity)
        self.register_buffer("batches_seen", torch.zeros(()))

    def _matrix(self, covariance: Tensor) -> Tensor:
        gain = torch.stack([self.gain[:2], self.gain[1:]])
        return (gain[:, :, None] * _inverse_square_root(covariance, self.epsilon)).sum(1)

    def affine(self) -> tuple[Tensor, Tensor]:
        """The map used after training: a matrix (2, 2, channels) and an offset (2, channels)."""
        matrix = self._matrix(self.running_covariance)
        return matrix, self.bias - (matrix * self.running_mean).sum(1)

    @torch.no_grad()
    def _remember(self, mean: Tensor, covariance: Tensor) -> None:
        self.batches_seen += 1
        weight = (1 / self.batches_seen).clamp(min=self.momentum)  # a plain average at first
        self.running_mean.lerp_(mean, weight)
        self.running_covariance.lerp_(covariance, weight)

    def forward(self, signal: Tensor) -> Tensor:
        parts = signal.to(self.bias.dtype).reshape(signal.shape[0], 2, self.channels, -1)
        offset: Tensor
        if self.training:
            count = parts.shape[0] * parts.shape[3]
            mean = parts.sum(3).sum(0) / count
            real, imaginary = (parts - mean[..., None]).unbind(1)
            pairs = ((real, real), (real, imaginary), (imaginary, imaginary))
            covariance = torch.stack([(a * b).sum(2).sum(0) for a, b in pairs]) / count
            self._remember(mean, covariance)
            matrix, offset = self._matrix(covariance), self.bias
        else:
            real, imaginary = parts.unbind(1)
            matrix, offset = self.affine()
        matrix, offset = matrix[..., None], offset[..., None]
        rows = [
            torch.addcmul(torch.addcmul(offset[row], real, matrix[row, 0]), imaginary, matrix[row, 1])
            for row in range(2)
        ]
        joined = torch.cat(rows, 1)
        return joined if signal.dim() == 3 else joined.flatten(1)


class Modulus(nn.Module):
    """2C real channels in, C out."""

    def forward(self, signal: Tensor) -> Tensor:
        real, imaginary = (signal * signal).chunk(2, 1)
        return torch.sqrt(real + imaginary + 1e-6)  # the gradient stays finite at zero
