"""The first stage's backbone and image energies, trained on with all eight classes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.blood_model import pictures
from benchmarks.blood_model.data import SCHEMA
from benchmarks.blood_model.new_classes import with_new_classes
from ecbm_core.data.dataset import Dataset
from ecbm_core.model.folder import BACKBONE, read_arrays
from ecbm_core.model.model import Model
from ecbm_core.networks.backbones import BackboneNetwork, build_backbone, mixed_precision
from ecbm_core.networks.closed_form import ClosedFormEnergies
from ecbm_core.networks.weights import from_arrays, to_arrays
from ecbm_core.schema import UNKNOWN, Array

_ROUNDS = 45  # each has new pictures, and ends with a checkpoint
_STEPS = 100  # in a round
_AT_HOME = 18  # pictures in a step
_RESTAINED = 14
_STAGES = ("layer3", "layer4")  # the earlier ones, and every batch norm's statistics, are kept
_RATE = 3e-4
_HEAD_RATE = 2e-3
_DECAY = 0.05
_DROPOUT = 0.1
_CLASS_LOSS = 3  # besides the joint's, in which eleven attributes outweigh the class
# Only these are still known in a restained picture.
_SHAPES = ("cell_shape", "nucleus_shape", "nuclear_cytoplasmic_ratio")

# A cell's hardness is a running mean of its class's loss at home.
_FIRST_HARDNESS = 0.06
_MOST_HARDNESS = 0.5
_NEWEST_SHARE = 0.4
_HARDER_MORE_OFTEN = 15


class _Examples(NamedTuple):
    """A round's. Each is [steps, pictures in a step, ...], with those at home first."""

    rows: Array
    pixels: Array
    concepts: Array


def _examples(
    train: Dataset, cells: list[pictures.Cell], hardness: Array, size: int, seed: int
) -> _Examples:
    """At home, hard cells and the new kinds are drawn more often; restained, the rare classes."""
    rng = np.random.default_rng(seed)
    is_new_kind = (train.concepts == UNKNOWN).all(1)
    chances_at_home = (1 + is_new_kind) * (1 + _HARDER_MORE_OFTEN * hardness)
    chances_restained = np.bincount(train.classes)[train.classes] ** -0.5

    def part(drawing: pictures.Drawing, count: int, chances: Array, known: Array) -> _Examples:
        rows = rng.choice(len(train), (_STEPS, count), replace=False, p=chances / chances.sum())
        rows = rng.permuted(rows)  # such a draw tends to put the likeliest first
        pixels = pictures.draw(drawing, [cells[row] for row in rows.flat], size, rng)
        return _Examples(
            rows=rows,
            pixels=pixels.reshape(_STEPS, count, size, size, 3),
            concepts=np.where(known, train.concepts[rows], UNKNOWN),
        )

    at_home = part(pictures.at_home, _AT_HOME, chances_at_home, np.array(True))
    shapes = np.isin(SCHEMA.names, _SHAPES)
    restained = part(pictures.restained, _RESTAINED, chances_restained, shapes)
    return _Examples(*(np.hstack(both) for both in zip(at_home, restained, strict=True)))


class _Tuning(nn.Module):
    """What changes while the backbone is tuned."""

    hardness: Tensor

    def __init__(
        self, backbone: BackboneNetwork, energies: ClosedFormEnergies, train: Dataset
    ) -> None:
        super().__init__()
        self.backbone = backbone.eval().requires_grad_(False)
        self.energies = energies.train().requires_grad_(False)
        self.classes = train.classes
        self.register_buffer("hardness", torch.full((len(train),), _FIRST_HARDNESS))
        stages = nn.ModuleList(backbone.net.get_submodule(name) for name in _STAGES)
        groups = [
            {"params": stages.requires_grad_().parameters()},
            {"params": energies.head.requires_grad_().parameters()},
        ]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=_DECAY, fused=True)
        self.schedule = torch.optim.lr_scheduler.OneCycleLR(
            self.optimizer, [_RATE, _HEAD_RATE], _ROUNDS * _STEPS, pct_start=0.05
        )

    def step(self, rows: Array, pixels: Array, concepts: Array) -> float:
        """Returns the loss."""
        classes = torch.tensor(self.classes[rows])
        with mixed_precision(classes.device):
            features = self.backbone(torch.tensor(pixels))
        of_class = self.energies.loss(features, torch.full(concepts.shape, UNKNOWN), classes)
        of_joint = self.energies.loss(features, torch.tensor(concepts), classes)
        loss = (of_joint + _CLASS_LOSS * of_class).mean()
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters(), 5)
        self.optimizer.step()
        self.schedule.step()
        at_home = rows[:_AT_HOME]
        newest = of_class[:_AT_HOME].detach().clamp(0, _MOST_HARDNESS)
        self.hardness[at_home] = self.hardness[at_home].lerp(newest, _NEWEST_SHARE)
        return loss.item()

    @property
    def rounds_done(self) -> int:
        return self.schedule.last_epoch // _STEPS

    def save(self, file: Path) -> None:
        unfinished = file.with_suffix(".part")
        torch.save(
            [each.state_dict() for each in (self, self.optimizer, self.schedule)], unfinished
        )
        unfinished.replace(file)

    def resume(self, file: Path) -> None:
        weights, optimizer, schedule = torch.load(file, weights_only=True)
        self.load_state_dict(weights)
        self.optimizer.load_state_dict(optimizer)
        self.schedule.load_state_dict(schedule)


def tuned(
    first: Model, train: Dataset, cells: list[pictures.Cell], kept_in: Path
) -> tuple[dict[str, Array], ClosedFormEnergies]:
    """The backbone's weights, and the energies. It goes on from the checkpoint in the folder."""
    assert first.manifest.backbone
    size = first.preprocessing.size
    backbone = build_backbone(first.manifest.backbone, size, pretrained=False)
    from_arrays(backbone, read_arrays(first.folder, BACKBONE))
    energies = with_new_classes(first, _DROPOUT)
    tuning = _Tuning(backbone, energies, train)
    checkpoint = kept_in / "tuning.pt"
    if checkpoint.exists():
        tuning.resume(checkpoint)
    for done in range(tuning.rounds_done, _ROUNDS):
        torch.manual_seed(done)
        examples = _examples(train, cells, tuning.hardness.numpy(), size, seed=done)
        losses = [tuning.step(*batch) for batch in zip(*examples, strict=True)]
        tuning.save(checkpoint)
        print(f"Round {done + 1} of {_ROUNDS}: loss {np.mean(losses):.3f}", flush=True)
    return to_arrays(backbone, half=True), energies.eval().requires_grad_(False)
