"""The class's image energy, trained through the joint on the tuned backbone's features."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from benchmarks.blood_model.data import SCHEMA
from benchmarks.blood_model.lessons import Lesson
from ecbm_core.networks.closed_form import ClosedFormEnergies
from ecbm_core.networks.energies import keep_label
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.networks.weights import from_arrays, to_arrays

_HIDDEN = 128
_DROPOUT = 0.5
_EPOCHS = 6
_BATCH = 384
_RATE = 3e-3
_DECAY = 0.05


def spec_after(first: EnergySpec) -> EnergySpec:
    return first.model_copy(update={"hidden": _HIDDEN})


def _with_hidden_layer(tuned: ClosedFormEnergies, spec: EnergySpec) -> ClosedFormEnergies:
    """It adds nothing yet."""
    torch.manual_seed(0)
    energies = ClosedFormEnergies(SCHEMA, spec, dropout=_DROPOUT)
    assert energies.deep_head is not None
    for parameter in energies.deep_head[-1].parameters():
        torch.nn.init.zeros_(parameter)
    from_arrays(energies, to_arrays(energies) | to_arrays(tuned))
    return energies


@torch.no_grad()
def _through_concepts(energies: ClosedFormEnergies, features: Tensor, answers: Tensor) -> Tensor:
    """[N, Y] what the concepts' energies and the global one add to each class's log odds."""
    _, e_concept = energies.eval().weighted_energies(features)
    u = keep_label(energies.padded(-e_concept), answers).softmax(-1)
    log_s = torch.einsum("bgv,yhgv->gbyh", u, energies.theta()).log().sum(0)
    return (energies.log_pi() + log_s).logsumexp(-1)


def fit(tuned: ClosedFormEnergies, spec: EnergySpec, lesson: Lesson) -> ClosedFormEnergies:
    energies = _with_hidden_layer(tuned, spec)
    features, answers, targets, weights, offsets = map(torch.tensor, lesson)
    offsets += _through_concepts(energies, features, answers)
    of_concepts = [each[len(SCHEMA.classes) :] for each in energies.head.parameters()]
    kept = [each.detach().clone() for each in of_concepts]
    optimizer = torch.optim.AdamW(energies.parameters(), _RATE, weight_decay=_DECAY)
    steps = len(features) // _BATCH
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _EPOCHS * steps)
    energies.train()
    for _ in range(_EPOCHS):
        for rows in torch.randperm(len(features)).tensor_split(steps):
            e_class, _ = energies.weighted_energies(features[rows])
            losses = cross_entropy(offsets[rows] - e_class, targets[rows], reduction="none")
            optimizer.zero_grad()
            (weights[rows] * losses).mean().backward()
            optimizer.step()
            schedule.step()
    energies.eval().requires_grad_(False)
    for decayed, before in zip(of_concepts, kept, strict=True):
        decayed.detach().copy_(before)  # the weight decay has shrunk them
    return energies
