"""The paper's baselines and a black box, on frozen features. A concept may have several values.

CBM and CEM are those of pytorch-concepts. PCBM and ProbCBM, which it lacks, are small versions.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout, normalize
from torch_concepts import Annotations
from torch_concepts.nn import (
    ConceptBottleneckModel,
    ConceptEmbeddingModel,
    LinearConceptToConcept,
    MixConceptEmbeddingToConcept,
)

from ecbm_core.data import splits
from ecbm_core.data.dataset import Dataset
from ecbm_core.inference.factorised import Factorised
from ecbm_core.inference.joint import Labelled
from ecbm_core.schema import UNKNOWN, Array, Schema

_CLASS = "class"
_EPOCHS = 20
_FEWEST_STEPS = 300
_BATCH = 64
_DROPOUT = 0.2
_LEARNING_RATES = (3e-4, 3e-3, 2e-2)
_EMBEDDING = 16  # the width of a value's embedding, in CEM and ProbCBM


class Logits(NamedTuple):
    concepts: Tensor  # [B, G, V], with -inf in the padding
    classes: Tensor  # [B, Y]
    penalty: Tensor | float = 0.0  # a further term of the loss


class Baseline(nn.Module):
    """(features [B, D], answers [B, G], which may be UNKNOWN) -> Logits."""

    random_interventions = 0.0  # the share of concepts that are answered in training
    settings: tuple[float, ...] = (5, 50)  # that are tried; by default the concepts' loss's weight

    def __init__(self, schema: Schema, width: int, setting: float) -> None:
        super().__init__()
        self.slots, self.valid = torch.tensor(schema.slots), torch.tensor(schema.valid)
        self.concept_weight = setting
        self.build(schema, width)

    def build(self, schema: Schema, width: int) -> None:
        raise NotImplementedError

    def prepare(self, features: Tensor, concepts: Tensor) -> None:
        """Before the descent."""

    def padded(self, logits: Tensor) -> Tensor:
        """[B, K] -> [B, G, V]"""
        return logits[:, self.slots].masked_fill(~self.valid, -torch.inf)

    def chances(self, logits: Tensor, answers: Tensor) -> Tensor:
        """[B, G, V] the answer where there is one, and else the prediction."""
        answered = answers[..., None] == torch.arange(logits.shape[-1])
        return torch.where(answers[..., None] == UNKNOWN, logits.softmax(-1), answered.float())


class BlackBox(Baseline):
    """A linear probe."""

    settings = (0,)

    def build(self, schema: Schema, width: int) -> None:
        self.out = nn.Linear(width, len(schema.classes))

    def forward(self, features: Tensor, answers: Tensor) -> Logits:
        return Logits(
            self.padded(torch.zeros(len(answers), int(self.valid.sum()))), self.out(features)
        )


class _Library(Baseline):
    """A model of pytorch-concepts. Answers replace the concepts on their way to its class layer."""

    def model(self, width: int, annotations: Annotations) -> Any:
        raise NotImplementedError

    def build(self, schema: Schema, width: int) -> None:
        self.names = [f"concept {g}" for g in range(len(schema.concepts))]
        sizes = [*schema.sizes.tolist(), len(schema.classes)]
        annotations = Annotations(
            labels=[*self.names, _CLASS], cardinalities=sizes, types=["categorical"] * len(sizes)
        )
        self.net = self.model(width, annotations)
        # It gathers concepts by their number of values, so its layers see them in another order.
        members = [name for each in self.net.pgm.variables.values() for name in each.members]
        order = [self.names.index(name) for name in members if name in self.names]
        self.places = torch.tensor(schema.slots[order][schema.valid[order]])
        self.owner, self.starts = torch.tensor(schema.owner), torch.tensor(schema.starts)
        for layer in self.net.modules():
            if isinstance(layer, LinearConceptToConcept | MixConceptEmbeddingToConcept):
                layer.register_forward_pre_hook(self._with_answers, with_kwargs=True)

    def _with_answers(self, layer: nn.Module, args: tuple, inputs: dict) -> tuple[tuple, dict]:
        owner = self.owner[self.places]
        answers = self.answers[:, owner]
        one_hot = (answers == self.places - self.starts[owner]).float()
        concepts = torch.where(answers == UNKNOWN, inputs["concepts"], one_hot)
        return args, inputs | {"concepts": concepts}

    def forward(self, features: Tensor, answers: Tensor) -> Logits:
        self.answers = answers
        logits = self.net(query=[*self.names, _CLASS], input=features).logits.tensor
        return Logits(self.padded(logits), logits[:, len(self.owner) :])


class CBM(_Library):
    """Koh et al. 2020, trained jointly, with the concepts' probabilities as the bottleneck."""

    def model(self, width: int, annotations: Annotations) -> nn.Module:
        return ConceptBottleneckModel(width, annotations, _CLASS)


class CEM(_Library):
    """Espinosa Zarlenga et al. 2022: an embedding for each value, mixed by their probabilities."""

    random_interventions = 0.25

    def model(self, width: int, annotations: Annotations) -> nn.Module:
        return ConceptEmbeddingModel(width, annotations, _CLASS, embedding_size=_EMBEDDING)


class PCBM(Baseline):
    """Yuksekgonul et al. 2023, without the residual: the features' margins from a linear
    classifier for each value, and then an elastic-net class layer. The setting is its penalty.

    It has no answers of its own. Here one sets the margins to those typical of that answer.
    """

    settings = (1e-5, 1e-3)

    def build(self, schema: Schema, width: int) -> None:
        self.strength, self.concept_weight = self.concept_weight, 0
        self.out = nn.Linear(schema.n_values, len(schema.classes))

    def prepare(self, features: Tensor, concepts: Tensor) -> None:
        """The classifiers are least-squares SVMs, all fitted at once, and then left as they are."""
        has_value = (concepts[..., None] == torch.arange(self.valid.shape[1]))[:, self.valid]
        signs = 2 * has_value.float() - 1
        self.offset = signs.mean(0)
        centred = signs - self.offset
        ridge = features.shape[1] * torch.eye(features.shape[1]) / 2
        self.vectors = torch.linalg.solve(features.T @ features + ridge, features.T @ centred)
        margins = features @ self.vectors + self.offset
        self.when_so = (margins * has_value).sum(0) / has_value.sum(0).clamp(min=1)
        self.when_not = (margins * ~has_value).sum(0) / (~has_value).sum(0).clamp(min=1)

    def forward(self, features: Tensor, answers: Tensor) -> Logits:
        logits = self.padded(features @ self.vectors + self.offset)
        is_so = self.chances(logits, answers) == 1
        typical = torch.where(is_so, self.when_so[self.slots], self.when_not[self.slots])
        margins = torch.where(answers[..., None] == UNKNOWN, logits, typical)[:, self.valid]
        weights = self.out.weight
        penalty = self.strength * (0.99 * weights.abs().sum() + 0.01 * weights.square().sum())
        return Logits(logits, self.out(margins), penalty / len(weights))


class ProbCBM(Baseline):
    """Kim et al. 2023: a concept is a Gaussian embedding, and its values and the classes are
    anchors, the nearer the likelier. An answer puts its anchor in the embedding's place.

    Each training step draws one sample, and a prediction takes the mean.
    """

    random_interventions = 0.5
    _CLASS_EMBEDDING = 128
    _KL_WEIGHT = 5e-5

    def build(self, schema: Schema, width: int) -> None:
        concepts = len(schema.concepts)
        self.gaussians = nn.Sequential(
            nn.Linear(width, concepts * 2 * _EMBEDDING), nn.Unflatten(1, (concepts, -1))
        )
        self.anchors = nn.Parameter(torch.randn(*self.valid.shape, _EMBEDDING))
        self.project = nn.Linear(concepts * _EMBEDDING, self._CLASS_EMBEDDING)
        self.class_anchors = nn.Parameter(torch.randn(len(schema.classes), self._CLASS_EMBEDDING))
        self.scales = nn.Parameter(torch.tensor([5.0, 10.0]))  # of the two kinds of distance

    def forward(self, features: Tensor, answers: Tensor) -> Logits:
        mean, log_variance = self.gaussians(features).chunk(2, -1)
        mean, log_variance = normalize(mean, dim=-1), (log_variance - 4).clamp(-12, 2)
        kl = (mean.square() + log_variance.exp() - log_variance - 1).sum(-1).mean() / 2
        z = mean + (log_variance / 2).exp() * torch.randn_like(mean) if self.training else mean
        anchors = normalize(self.anchors, dim=-1)
        distances = (z[:, :, None] - anchors).norm(dim=-1)
        logits = (-self.scales[0] * distances).masked_fill(~self.valid, -torch.inf)
        of_answers = anchors[torch.arange(len(anchors)), answers.clamp(min=0)]
        z = torch.where(answers[..., None] == UNKNOWN, z, of_answers)
        place = normalize(self.project(z.flatten(1)), dim=-1)
        classes = -self.scales[1] * torch.cdist(place, normalize(self.class_anchors, dim=-1))
        return Logits(logits, classes, self._KL_WEIGHT * self.concept_weight * kl)


@dataclass(frozen=True)
class Recipe:
    lr: float
    setting: float


def _standardised(data: Dataset, *, like: Dataset) -> Tensor:
    """With constant columns of as much weight as the rest. Among thousands of centred features one
    bias learns too slowly, and a model trained on few images would not know what is common."""
    known = like.vectors.astype(np.float32)
    centred = torch.tensor((data.vectors - known.mean(0)) / (known.std(0) + 1e-6))
    return torch.hstack([centred, torch.full((len(data), known.shape[1] // 16), 4.0)])


@dataclass(frozen=True)
class Fitted:
    net: Baseline
    train: Dataset

    def chunks(self, data: Dataset) -> Iterator[Labelled]:
        """As `Solver.chunks`, so that one evaluation serves ECBM and the baselines."""
        features = _standardised(data, like=self.train)

        @torch.no_grad()
        def infer(values: Array, known_classes: Array) -> tuple[Array, Array]:
            answers = torch.tensor(values).long()
            logits = self.net(features, answers)
            concepts = self.net.chances(logits.concepts, answers)[:, self.net.valid]
            return concepts.double().numpy(), logits.classes.double().softmax(1).numpy()

        yield Labelled(Factorised(data.schema, len(data), infer), data.concepts, data.classes)


def fit(kind: type[Baseline], train: Dataset, recipe: Recipe, *, seed: int) -> Fitted:
    torch.manual_seed(seed)
    features = _standardised(train, like=train)
    concepts, classes = torch.tensor(train.concepts).long(), torch.tensor(train.classes).long()
    net = kind(train.schema, features.shape[1], recipe.setting)
    net.prepare(features, concepts)
    optimizer = torch.optim.AdamW(net.parameters(), recipe.lr, weight_decay=0.05, fused=True)
    batches = math.ceil(len(train) / _BATCH)
    epochs = max(_EPOCHS, _FEWEST_STEPS // batches)
    steps = epochs * batches
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, recipe.lr, steps, pct_start=0.1)
    for _ in range(epochs):
        for rows in torch.randperm(len(train)).split(_BATCH):
            labels = concepts[rows]
            is_answered = torch.rand(labels.shape) < net.random_interventions
            answers = torch.where(is_answered, labels, UNKNOWN)
            logits = net(dropout(features[rows], _DROPOUT), answers)
            class_loss = cross_entropy(logits.classes, classes[rows])
            concept_loss = cross_entropy(logits.concepts.flatten(0, 1), labels.flatten())
            optimizer.zero_grad()
            (class_loss + net.concept_weight * concept_loss + logits.penalty).backward()
            optimizer.step()
            schedule.step()
    return Fitted(net.eval(), train)


def choose_recipe(kind: type[Baseline], train: Dataset) -> Recipe:
    """The best of three rates and two settings on a fifth of the training images, by the sum of
    Eqs. 16 to 18."""
    fold = splits.folds(train, 5)
    val = train.take(fold == 0)
    rest = train.take(fold > 0)

    def score(recipe: Recipe) -> float:
        (chunk,) = fit(kind, rest, recipe, seed=0).chunks(val)
        belief = chunk.joint.prediction()
        class_right = belief.classes.argmax(1) == val.classes
        right = val.schema.best(belief.concepts) == val.concepts
        return float(np.mean(class_right) + np.mean(right) + np.mean(right.all(1)))

    grid = itertools.product(_LEARNING_RATES, kind.settings)
    return max((Recipe(lr, setting) for lr, setting in grid), key=score)
