"""What lets an interrupted run go on from the end of an epoch."""

import hashlib
import io
from dataclasses import dataclass, field
from pathlib import Path

import torch
from lightning.fabric import Fabric
from torch import nn

from ecbm_core.data.dataset import Dataset
from ecbm_core.storage.files import write_file
from ecbm_core.storage.paths import cache_for
from ecbm_core.training.settings import Settings


def checkpoint_path(data: Dataset, settings: Settings, start: str = "") -> Path:
    """The same data, settings and version of a model to `start` from find the same checkpoint, and
    nothing else does."""
    schema = f"Schema(concepts={data.schema.concepts!r}, classes={data.schema.classes!r})"
    digest = hashlib.sha256(f"({settings!r}, {schema}, {data.splits.tolist()!r})".encode())
    digest.update(start.encode() + b"ordered" * data.schema.class_is_ordered)
    if data.crops is not None:
        digest.update(repr(data.crops.tolist()).encode())
    if data.further_views is not None:
        digest.update(repr(data.further_views.tolist()).encode())
    digest.update(data.concepts.tobytes())
    digest.update(data.classes.tobytes())
    if data.features is None:
        files = [(path.name, path.stat().st_size) for path in data.paths]
        digest.update(repr(files).encode())
    else:
        digest.update(data.features.tobytes())
    first = None if data.images is None else data.paths[0]
    return cache_for(first) / "checkpoints" / f"{digest.hexdigest()[:16]}.pt"


@dataclass
class TrainingState:
    """Everything that an epoch changes."""

    learner: nn.Module
    optimizer: torch.optim.Optimizer
    schedule: torch.optim.lr_scheduler.LRScheduler
    history: list[dict[str, float]] = field(default_factory=list)  # each epoch's figures

    def save(self, path: Path) -> None:
        content = {
            "learner": self.learner.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "schedule": self.schedule.state_dict(),
            "history": self.history,
        }
        buffer = io.BytesIO()
        torch.save(content, buffer)
        write_file(path, buffer.getvalue())

    def resume(self, fabric: Fabric, path: Path | None) -> None:
        """Load the checkpoint, if there is one. The first process reads it for all of them."""
        content = None
        if fabric.is_global_zero and path and path.exists():
            content = torch.load(path, map_location="cpu", weights_only=True)
        content = fabric.broadcast(content)
        if content is None:
            return
        self.learner.load_state_dict(content["learner"])
        self.optimizer.load_state_dict(content["optimizer"])
        self.schedule.load_state_dict(content["schedule"])
        self.history = content["history"]
