# SPDX-License-Identifier: GPL-3.0-or-later
"""The training loop: seeded, resumable, on a CPU, a GPU or several of either under torchrun."""

import hashlib
import math
import pickle
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
import torch
from dronewatch.arrays import Floats
from dronewatch.errors import InputError
from torch import nn
from torch.nn import functional

from dronewatch_training.distributed import Worker, this_worker
from dronewatch_training.examples import Examples, Indices
from dronewatch_training.files import replacing
from dronewatch_training.network import PREDICTION_BATCH, Network
from dronewatch_training.progress import progress_bar

CHECKPOINT_VERSION = 1
WARM_UP_FRACTION = 0.15

# Takes a batch's flat tensors, which it may change in place, and their labels.
Augment = Callable[[Floats, Indices, np.random.Generator], Floats]


@dataclass(frozen=True)
class Settings:
    """`batch_size` is shared among the workers. `weight_decay` is AdamW's; `l2` is added to the loss."""

    epochs: int
    batch_size: int = 64
    learning_rate: float = 1e-3
    schedule: Literal["constant", "one-cycle"] = "constant"
    weight_decay: float = 0.0
    l2: float = 0.0
    label_smoothing: float = 0.0
    class_weights: tuple[float, ...] | None = None
    mixed_precision: bool | None = None  # None: on a GPU only
    seed: int = 0

    def __post_init__(self) -> None:
        if self.epochs < 1 or self.batch_size < 1:
            raise InputError("training needs at least one epoch and a batch of at least one frame")
        if self.weight_decay and self.l2:
            raise InputError("give either weight_decay or l2, not both")

    def learning_rate_at(self, fraction_done: float) -> float:
        if self.schedule == "constant":
            return self.learning_rate
        if fraction_done < WARM_UP_FRACTION:
            return self.learning_rate * fraction_done / WARM_UP_FRACTION
        cooling = (fraction_done - WARM_UP_FRACTION) / (1 - WARM_UP_FRACTION)
        return self.learning_rate * (1 + math.cos(math.pi * cooling)) / 2


@dataclass(frozen=True)
class Epoch:
    """One point of the learning curves."""

    loss: float
    accuracy: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None


def balanced_weights(labels: Indices, class_count: int) -> tuple[float, ...]:
    """Class weights under which every class counts the same."""
    counts = np.maximum(np.bincount(labels, minlength=class_count), 1)
    return tuple((len(labels) / class_count / counts).tolist())


def example_logits(network: Network, examples: Examples) -> torch.Tensor:
    return torch.cat([network.logits(examples.read(batch)) for batch in examples.batches(PREDICTION_BATCH)])


def loss_and_accuracy(network: Network, examples: Examples) -> tuple[float, float]:
    logits, labels = example_logits(network, examples), torch.tensor(examples.labels, dtype=torch.int64)
    return functional.cross_entropy(logits, labels).item(), (logits.argmax(1) == labels).float().mean().item()


class _Run:
    """The state of one training run. All chance is drawn from the seed and the epoch's number."""

    def __init__(self, network: Network, examples: Examples, settings: Settings, worker: Worker) -> None:
        self.network, self.examples, self.settings, self.worker = network, examples, settings, worker
        self.history: list[Epoch] = []
        # Batch normalisation needs two examples on each worker.
        self.steps = min(math.ceil(len(examples) / settings.batch_size), len(examples) // (2 * worker.count))
        if self.steps == 0:
            raise InputError(f"{len(examples)} frames are too few to train on: give longer recordings")
        network.to(worker.device)
        self.parallel = nn.parallel.DistributedDataParallel(network) if worker.count > 1 else network
        learnt = [parameter for parameter in network.parameters() if parameter.requires_grad]
        adam = torch.optim.Adam if settings.l2 else torch.optim.AdamW
        self.optimizer = adam(learnt, weight_decay=settings.l2 or settings.weight_decay, fused=True)
        on_gpu = worker.device.type == "cuda"
        self.mixed = on_gpu if settings.mixed_precision is None else settings.mixed_precision
        self.half = torch.float16 if on_gpu and not torch.cuda.is_bf16_supported(False) else torch.bfloat16
        self.scaler = torch.GradScaler(worker.device.type, enabled=self.mixed and self.half == torch.float16)
        weights = (
            torch.tensor(settings.class_weights, dtype=torch.float32) if settings.class_weights else None
        )
        self.criterion = nn.CrossEntropyLoss(weights, label_smoothing=settings.label_smoothing).to(
            worker.device
        )

    def _step(self, tensors: Floats, labels: Indices) -> torch.Tensor:
        """Returns the summed loss and the number of right answers."""
        targets = torch.tensor(labels, dtype=torch.int64, device=self.worker.device)
        with torch.autocast(self.worker.device.type, self.half, enabled=self.mixed):
            logits = self.parallel(*self.network.inputs(tensors))
        loss = self.criterion(logits.float(), targets)
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return torch.stack([loss.detach() * len(labels), (logits.argmax(1) == targets).sum()])

    def epoch(self, augment: Augment | None, advance: Callable[[], None]) -> tuple[float, float]:
        number, settings, worker = len(self.history), self.settings, self.worker
        order = np.random.default_rng([settings.seed, number]).permutation(len(self.examples))
        rng = np.random.default_rng([settings.seed, number, 1 + worker.rank])
        torch.manual_seed(int(rng.integers(1 << 62)))
        self.parallel.train()
        totals = torch.zeros(2, device=worker.device)
        for step, batch in enumerate(np.array_split(order, self.steps)):
            share = np.sort(batch[worker.rank :: worker.count])
            tensors, labels = self.examples.read(share), self.examples.labels[share]
            fraction_done = (number + (step + 0.5) / self.steps) / settings.epochs
            self.optimizer.param_groups[0]["lr"] = settings.learning_rate_at(fraction_done)
            totals += self._step(augment(tensors, labels, rng) if augment else tensors, labels)
            advance()
        loss, accuracy = (worker.total(totals) / len(order)).tolist()
        if not math.isfinite(loss):
            raise FloatingPointError(f"the loss is not finite in epoch {number + 1}")
        return loss, accuracy

    def _fingerprint(self) -> str:
        shapes = [tuple(parameter.shape) for parameter in self.network.parameters()]
        digest = hashlib.sha256(repr((CHECKPOINT_VERSION, self.settings, shapes)).encode())
        digest.update(self.examples.labels.tobytes())
        digest.update(self.examples.spread(64).read().tobytes())
        return digest.hexdigest()

    def _parts(self) -> dict[str, Any]:
        return {"network": self.network, "optimizer": self.optimizer, "scaler": self.scaler}

    def save(self, path: Path) -> None:
        state = {name: part.state_dict() for name, part in self._parts().items()}
        state |= {"version": CHECKPOINT_VERSION, "fingerprint": self._fingerprint()}
        with replacing(path) as draft:
            torch.save(state | {"history": [asdict(epoch) for epoch in self.history]}, draft)

    def resume(self, path: Path) -> None:
        found = _read_checkpoint(path) if self.worker.leads and path.exists() else None
        state = cast(dict[str, Any] | None, self.worker.from_leader(found))
        if state is None:
            return
        if state.get("fingerprint") != self._fingerprint():
            raise InputError(f"{path} is from a run with other data or settings: delete it to start afresh")
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.history = [Epoch(**fields) for fields in state["history"]]


def _read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (OSError, EOFError, RuntimeError, LookupError, TypeError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is not a readable checkpoint: delete it to start afresh") from error


def fit(
    network: Network,
    examples: Examples,
    settings: Settings,
    *,
    validation: Examples | None = None,
    augment: Augment | None = None,
    checkpoint: Path | None = None,
    on_epoch: Callable[[int, Epoch], None] | None = None,
    title: str = "Training",
) -> list[Epoch]:
    """Train in place and return the learning curves. The network ends in evaluation mode.

    Call `torch.manual_seed` before building the network to fix its first weights. `checkpoint` is
    written after each epoch; a run that finds it goes on to the same weights as an unbroken run.
    """
    worker = this_worker()
    run = _Run(network, examples, settings, worker)
    if checkpoint:
        run.resume(checkpoint)
    with progress_bar(title, settings.epochs * run.steps, shown=worker.leads) as advance:
        advance(len(run.history) * run.steps)
        while len(run.history) < settings.epochs:
            loss, accuracy = run.epoch(augment, advance)
            epoch = Epoch(loss, accuracy, *(loss_and_accuracy(network, validation) if validation else ()))
            run.history.append(epoch)
            advance(0, f"epoch {len(run.history)}, loss {loss:.3f}, accuracy {accuracy:.1%}")
            if checkpoint and worker.leads:
                run.save(checkpoint)
            if on_epoch and worker.leads:
                on_epoch(len(run.history), epoch)
    network.eval()
    return run.history
