# SPDX-License-Identifier: GPL-3.0-or-later
"""What the networks share: the width option and two small layers."""

import torch
from torch import Tensor, nn

NARROWEST = 4


def scaled(width: float, *sizes: int) -> list[int]:
    """The layers' sizes at `width` times the paper's."""
    return [max(NARROWEST, round(size * width)) for size in sizes]


class OneChannel(nn.Module):
    """Adds a channel axis. `nn.Unflatten` would fix the batch size in an export."""

    def forward(self, values: Tensor) -> Tensor:
        return values.unsqueeze(1)


class Dropout(nn.Module):
    """Drops a fifth of the values, on a random byte each. `nn.Dropout` costs a CPU more than the layers."""

    DROPPED_OF_256 = 51

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        words = torch.randint(-(1 << 63), (1 << 63) - 1, (values.numel() // 8 + 1,), device=values.device)
        draws = words.view(torch.uint8)[: values.numel()].view(values.shape)
        kept = draws.to(values.dtype).ge_(self.DROPPED_OF_256)
        return values * kept.mul_(256 / (256 - self.DROPPED_OF_256))
