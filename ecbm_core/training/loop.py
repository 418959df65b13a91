"""Step 2 of training: gradient descent through the joint, on Lightning Fabric."""

import math
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.fabric import Fabric
from torch import Tensor, nn

from ecbm_core.data.dataset import Dataset
from ecbm_core.errors import ModelError
from ecbm_core.networks.backbones import BackboneNetwork, mixed_precision
from ecbm_core.networks.energies import Energies
from ecbm_core.networks.specs import Pooling
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.schema import Array
from ecbm_core.training.augment import AugmentedImages, unchanged_pixels
from ecbm_core.training.checkpoints import TrainingState
from ecbm_core.training.settings import Settings

_GLOBAL_LR = 1e-3  # pi and theta are logits, so this moves them little from step 1's fit
_MAX_GRADIENT_NORM = 10.0
_CHECKPOINT_SECONDS = 5  # at the end of an epoch, but not more often than this


class Learner(nn.Module):
    """The energies, and the backbone if it is being fine-tuned. The energies stay in float32."""

    def __init__(
        self, energies: Energies, backbone: BackboneNetwork | None = None, pooling: Pooling = "mean"
    ) -> None:
        super().__init__()
        self.energies = energies
        self.backbone = backbone
        self.pooling = pooling

    def forward(self, inputs: Tensor, concepts: Tensor, classes: Tensor) -> Tensor:
        """[B] the loss, from pixels [B, V, S, S, 3] if there is a backbone, else from features."""
        if self.backbone is not None:
            with mixed_precision(inputs.device):
                views = self.backbone(inputs.flatten(0, 1)).unflatten(0, inputs.shape[:2])
            inputs = views.amax(1) if self.pooling == "max" else views.mean(1)
        return self.energies.loss(inputs.float(), concepts, classes)


def fit(
    fabric: Fabric,
    learner: Learner,
    train: Dataset,
    val: Dataset | None,
    settings: Settings,
    *,
    checkpoint: Path | None = None,
    progress: Progress = silent,
) -> None:
    """Train in place, going on from `checkpoint` if it exists."""
    learner.to(fabric.device)
    with learner.energies.being_fitted():
        _run_epochs(fabric, learner, train, val, settings, checkpoint, progress)
    learner.eval()


def _run_epochs(
    fabric: Fabric,
    learner: Learner,
    train: Dataset,
    val: Dataset | None,
    settings: Settings,
    checkpoint: Path | None,
    progress: Progress,
) -> None:
    optimizer = _optimizer(learner, settings)
    epochs = settings.epochs_for(len(train))
    steps_per_epoch = math.ceil(len(train) / settings.batch_size)
    total = epochs * steps_per_epoch
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: _rate(step / total))
    state = TrainingState(learner, optimizer, schedule)
    state.resume(fabric, checkpoint)
    epochs_done = len(state.history)
    for figures in state.history:
        progress(Step("Training", epochs_done * steps_per_epoch, total, figures))

    distributed = fabric.setup_module(learner)
    step = epochs_done * steps_per_epoch
    saved_at = time.monotonic()
    for epoch in range(epochs_done, epochs):
        torch.manual_seed(hash((settings.seed, epoch, fabric.global_rank)))
        learner.train()
        batches = _batches(fabric, len(train), settings, epoch)
        inputs = _inputs(fabric, learner, train, batches, settings, epoch)
        mean_loss = torch.zeros((), device=fabric.device)
        for rows, x in zip(batches, inputs, strict=True):
            batch = _on_device(fabric, x, train.concepts[rows], train.classes[rows])
            loss = distributed(*batch).mean()
            _descend(fabric, state, loss)
            mean_loss += loss.detach() / steps_per_epoch
            step += 1
            progress(Step("Training", step, total))

        figures = {"epoch": epoch + 1, "training loss": _mean_over_processes(fabric, mean_loss)}
        if not math.isfinite(figures["training loss"]):
            raise ModelError("Training diverged. Lower the learning rate (--lr) and try again.")
        if val is not None:
            figures["validation loss"] = _validate(fabric, learner, val, settings)
        state.history.append(figures)

        due = time.monotonic() - saved_at > _CHECKPOINT_SECONDS or epoch + 1 == epochs
        if checkpoint and due and fabric.is_global_zero:
            state.save(checkpoint)
            saved_at = time.monotonic()
        progress(Step("Training", step, total, figures))


def _descend(fabric: Fabric, state: TrainingState, loss: Tensor) -> None:
    """One step down the gradient."""
    state.optimizer.zero_grad()
    fabric.backward(loss)
    nn.utils.clip_grad_norm_(state.learner.parameters(), _MAX_GRADIENT_NORM)
    state.optimizer.step()
    state.schedule.step()


def _rate(done: float) -> float:
    """One cycle: a linear warm-up, then a cosine down to nothing."""
    warm_up = min(1.0, 0.04 + done / 0.1)
    return warm_up * 0.5 * (1 + math.cos(math.pi * done))


def _optimizer(learner: Learner, settings: Settings) -> torch.optim.Optimizer:
    matrices = []
    vectors = []
    global_logits = []
    for name, parameter in learner.named_parameters():
        if name.endswith("_logits"):
            global_logits.append(parameter)
        elif parameter.ndim > 1:
            matrices.append(parameter)
        else:
            vectors.append(parameter)
    groups: list[dict[str, Any]] = [
        {"params": matrices, "weight_decay": settings.weight_decay},
        {"params": vectors, "weight_decay": 0.0},
        {"params": global_logits, "weight_decay": 0.0, "lr": _GLOBAL_LR},
    ]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups, lr=settings.lr, momentum=0.9)
    return torch.optim.AdamW(groups, lr=settings.lr, fused=True)


def _batches(fabric: Fabric, n: int, settings: Settings, epoch: int) -> list[Array]:
    """This process's share of each batch. A batch holds the same images for any number of
    processes; the last one is filled up from the start of the epoch."""
    order = np.random.default_rng([settings.seed, epoch]).permutation(n)
    size = max(2 * fabric.world_size, min(settings.batch_size, n))
    batches = np.resize(order, (math.ceil(n / settings.batch_size), size))
    return list(batches[:, fabric.global_rank :: fabric.world_size])


def _inputs(
    fabric: Fabric,
    learner: Learner,
    data: Dataset,
    batches: list[Array],
    settings: Settings,
    epoch: int,
) -> Iterable[Tensor | Array]:
    """Each batch's features, or its augmented pixels if the backbone is being trained."""
    if learner.backbone is None:
        return (data.vectors[rows] for rows in batches)
    on_cpu = fabric.device.type == "cpu"  # where loader processes would only take cores away
    keys = [[(epoch, row) for row in rows.tolist()] for rows in batches]
    return torch.utils.data.DataLoader(
        AugmentedImages(data.cases, settings.preprocessing, settings.seed),
        batch_sampler=keys,  # type: ignore
        num_workers=0 if on_cpu else min(8, os.cpu_count() or 1),
        pin_memory=fabric.device.type == "cuda",
    )


def _on_device(fabric: Fabric, *arrays: Tensor | Array) -> list[Tensor]:
    is_safe = fabric.device.type == "cuda"  # on MPS, a copy that is not waited for can be garbage
    return [torch.as_tensor(array).to(fabric.device, non_blocking=is_safe) for array in arrays]


def _mean_over_processes(fabric: Fabric, value: Tensor) -> float:
    return float(fabric.all_reduce(value, reduce_op="mean"))  # type: ignore[arg-type]


@torch.no_grad()
def _validate(fabric: Fabric, learner: Learner, val: Dataset, settings: Settings) -> float:
    """The mean loss per validation image."""
    learner.eval()
    own_rows = np.arange(len(val))[fabric.global_rank :: fabric.world_size]
    total = torch.zeros((), device=fabric.device)
    for start in range(0, len(own_rows), settings.batch_size):
        part = val.take(own_rows[start : start + settings.batch_size])
        if learner.backbone is None:
            x = part.vectors
        else:
            x = unchanged_pixels(part.cases, settings.preprocessing)
        total += learner(*_on_device(fabric, x, part.concepts, part.classes)).sum()
    return _mean_over_processes(fabric, total) * fabric.world_size / len(val)
