"""Step 3 of training: the energies' weights and the app's rules, from held-out images."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ecbm_core.data.dataset import Dataset
from ecbm_core.evaluation import rule_effects
from ecbm_core.evaluation.evaluate import HeldOut, Part
from ecbm_core.inference.joint import Labelled, keep_class, logsumexp
from ecbm_core.model.manifest import Rules
from ecbm_core.networks.closed_form import ClosedFormEnergies
from ecbm_core.networks.energies import Energies
from ecbm_core.networks.neural import NeuralEnergies
from ecbm_core.networks.solver import Solver
from ecbm_core.schema import Array

_MAX_IMAGES = 3000
_BATCH = 128
_SPREAD = 0.2  # prior standard deviation of one concept's log weight around the shared one
_MAX_LOG_WEIGHT = 3

_GLOBAL_WEIGHTS = (0.01, 0.1, 0.3, 1.0, 3.0)  # the grid for the neural energies
_IMAGE_WEIGHTS = (1.0, 0.7, 0.5)
# For a descent, as the concepts' and the global energy's. Many concepts outvote the global energy,
# and raising that instead would outvote the class.
_DESCENT_WEIGHTS = ((1.0, 0.01), (1.0, 0.3), (1.0, 1.0), (0.1, 1.0), (0.03, 1.0), (0.01, 0.3))
_GRADIENT_IMAGES = 256

_MARGINS = (0.6, 0.5, 0.7, 0.4, 0.8, 0.3, 0.2, 0.9, 0.1)  # the first wins a tie
_BREAK_COST = 1.5  # breaking a right value is worse than leaving a wrong one
_STOPS = (*np.arange(0.5, 0.99, 0.005).round(3).tolist(), 0.99, 0.995, 0.999, 0.9999)
_LABELS_RIGHT = 0.991  # the goal is 99%; the rest allows for the validation set's own noise

EnergyWeights = Mapping[str, float | Tensor]  # by the names of the energies' buffers


@dataclass(frozen=True)
class Fold:
    """Energies, and images that they were not trained on. A validation split is a single fold."""

    energies: Energies
    data: Dataset


def as_held_out(folds: Sequence[Fold]) -> HeldOut:
    """With new solvers, since a solver keeps the weight of the global energy that it first saw."""
    return HeldOut([Part(Solver(fold.energies), fold.data) for fold in folds])


def fit_weights(final: Energies, folds: Sequence[Fold], base_rates: Array | float = 0.0) -> None:
    """Choose weights on the folds, and set them on `final` and on every fold's energies.

    `base_rates` [Y] are the log shares of the classes that a closed form's class energy began with.
    Its weight leaves those alone: distrusting the image must not make a rare class common.
    """
    rates = torch.as_tensor(base_rates, dtype=torch.float32, device=final.class_weight.device)
    is_neural = isinstance(final, NeuralEnergies)
    weights = _neural_weights(folds) if is_neural else _closed_form_weights(folds, rates)
    for energies in {final, *(fold.energies for fold in folds)}:
        set_weights(energies, weights)
        if isinstance(energies, ClosedFormEnergies):
            of_classes = energies.head.bias.data[: len(energies.schema.classes)]
            of_classes += rates * (1 / energies.class_weight - 1)


def set_weights(energies: Energies, weights: EnergyWeights) -> None:
    for name, value in weights.items():
        energies.get_buffer(name).copy_(torch.as_tensor(value))


def choose_rules(held_out: HeldOut, margins: Sequence[float] = _MARGINS) -> Rules:
    """The margin that repairs the most values for those that it breaks, and then the lowest
    confidence to stop at that leaves enough labels right."""
    if not held_out.schema.concepts:  # both rules are about concepts
        return Rules()
    effects = rule_effects.propagation(held_out.sample(), margins)
    gains = [effect.repaired - _BREAK_COST * effect.broken for effect in effects]
    margin = margins[gains.index(max(gains))]
    efforts = rule_effects.effort(held_out.sample(), margin, _STOPS)
    for stop, effort in zip(_STOPS, efforts, strict=True):
        if effort.labels_right >= _LABELS_RIGHT:
            return Rules(margin=margin, stop=stop)
    return Rules(margin=margin, stop=_STOPS[-1])


@dataclass(frozen=True)
class _Batch:
    """Some of a fold's images: their unweighted energies, and their labels."""

    energies: ClosedFormEnergies
    e_class: Tensor
    e_concept: Tensor
    concepts: Tensor
    classes: Tensor

    def loss(self, base_rates: Tensor, class_weight: Tensor, concept_weight: Tensor) -> Tensor:
        """-log p(c, y | x) under these weights, summed over the images."""
        e_class = (self.e_class + base_rates) * class_weight - base_rates
        e_concept = self.e_concept * concept_weight[self.energies.owner]
        return self.energies.joint_loss(e_class, e_concept, self.concepts, self.classes).sum()


def _batches(folds: Sequence[Fold]) -> list[_Batch]:
    """A seeded sample of each fold."""
    share = min(1, _MAX_IMAGES / sum(len(fold.data) for fold in folds))
    batches = []
    for fold in folds:
        assert isinstance(fold.energies, ClosedFormEnergies)
        solver = Solver(fold.energies.requires_grad_(False))
        count = max(1, round(share * len(fold.data)))
        sample = np.random.default_rng(0).permutation(len(fold.data))[:count]
        for rows in np.array_split(sample, count // _BATCH + 1):
            features = solver.tensor(fold.data.vectors[rows])
            e_class, e_concept = fold.energies.image_energies(features)
            concepts = torch.tensor(fold.data.concepts[rows], device=features.device)
            classes = torch.tensor(fold.data.classes[rows], device=features.device)
            batches.append(_Batch(fold.energies, e_class, e_concept, concepts, classes))
    return batches


def _closed_form_weights(folds: Sequence[Fold], base_rates: Tensor) -> EnergyWeights:
    """One weight for the class and one per concept, minimising the exact -log p(c, y | x)."""
    batches = _batches(folds)
    images = sum(len(batch.classes) for batch in batches)
    n_concepts = len(folds[0].data.schema.concepts)
    # The class's, the one that the concepts share, and then each concept's own offset from that.
    log_weights = torch.zeros(2 + n_concepts, device=batches[0].classes.device, requires_grad=True)
    optimizer = torch.optim.LBFGS([log_weights], max_iter=12, line_search_fn="strong_wolfe")

    def weights() -> dict[str, Tensor]:
        bounded = log_weights.clamp(-_MAX_LOG_WEIGHT, _MAX_LOG_WEIGHT)
        return {
            "class_weight": bounded[0].exp(),
            "concept_weight": (bounded[1] + bounded[2:]).exp(),
        }

    def objective() -> Tensor:
        optimizer.zero_grad()
        penalty = log_weights[:2].square().sum() + (log_weights[2:] / _SPREAD).square().sum()
        total = penalty / (2 * images)
        total.backward()
        for batch in batches:  # one at a time, so that only one batch's graph is in memory
            loss = batch.loss(base_rates, **weights()) / images
            loss.backward()
            total = total.detach() + loss.detach()
        return total

    optimizer.step(objective)
    return {name: value.detach() for name, value in weights().items()}


def _neural_weights(folds: Sequence[Fold]) -> EnergyWeights:
    """The best of a grid: by likelihood where it is exact, else by Algorithm 1's accuracy."""
    exact = as_held_out(folds).exact
    score_of = _log_likelihood if exact else _count_right
    grid = [
        {"class_weight": of_image, "concept_weight": of_image, "global_weight": of_global}
        for of_global, of_image in itertools.product(_GLOBAL_WEIGHTS, _IMAGE_WEIGHTS)
    ]
    if not exact:
        grid = [
            {"class_weight": 1.0, "concept_weight": of_concepts, "global_weight": of_global}
            for of_concepts, of_global in _DESCENT_WEIGHTS
        ]

    def score(weights: EnergyWeights) -> float:
        for fold in folds:
            set_weights(fold.energies, weights)
        chunks = as_held_out(folds).sample(gradient_images=_GRADIENT_IMAGES)
        return sum(score_of(chunk) for chunk in chunks)

    return max(grid, key=score)


def _log_likelihood(chunk: Labelled) -> float:
    log_p = keep_class(chunk.joint.log_prob(chunk.concepts), chunk.classes)
    return logsumexp(log_p).sum()


def _count_right(chunk: Labelled) -> float:
    """The images with all concepts right, plus those with the class right."""
    belief = chunk.joint.prediction()
    concepts_right = (chunk.joint.schema.best(belief.concepts) == chunk.concepts).all(1)
    class_right = belief.classes.argmax(1) == chunk.classes
    return concepts_right.sum() + class_right.sum()
