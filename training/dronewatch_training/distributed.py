# SPDX-License-Identifier: GPL-3.0-or-later
"""This process's place among those that torchrun started, and the device that it trains on."""

import atexit
import os
from dataclasses import dataclass

import torch
from torch import distributed


@dataclass(frozen=True)
class Worker:
    rank: int
    count: int
    device: torch.device

    @property
    def leads(self) -> bool:
        """Only the leader shows progress and writes files."""
        return self.rank == 0

    def total(self, values: torch.Tensor) -> torch.Tensor:
        """The sum over all workers."""
        if self.count > 1:
            distributed.all_reduce(values)
        return values

    def from_leader(self, value: object) -> object:
        """The leader's value: the machines need not share a file system."""
        box = [value]
        if self.count > 1:
            distributed.broadcast_object_list(box)
        return box[0]


def this_worker() -> Worker:
    """Join torchrun's group on the first call. Outside torchrun there is one worker."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return Worker(0, 1, device)
    if not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(distributed.destroy_process_group)
    return Worker(distributed.get_rank(), distributed.get_world_size(), device)
