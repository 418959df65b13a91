"""The two ways to train: on a frozen backbone's features, or fine-tuning the backbone."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from lightning.fabric import Fabric

from ecbm_core.data import splits
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.inspect import look_at_cases, too_few, without_broken
from ecbm_core.errors import DataError, ModelError
from ecbm_core.model.backbone import Backbone
from ecbm_core.model.folder import ENERGIES, Arrays, read_arrays, serialise
from ecbm_core.model.model import Model
from ecbm_core.networks.backbones import BackboneNetwork, build_backbone
from ecbm_core.networks.closed_form import ClosedFormEnergies
from ecbm_core.networks.energies import Energies
from ecbm_core.networks.neural import NeuralEnergies, NeuralLoss
from ecbm_core.networks.specs import EnergySpec, is_dino
from ecbm_core.networks.weights import from_arrays, to_arrays
from ecbm_core.progress import Progress, Step
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.training import features
from ecbm_core.training.blocks import BLOCKS, block_weights
from ecbm_core.training.calibrate import Fold
from ecbm_core.training.global_fit import fit_global
from ecbm_core.training.loop import Learner, fit
from ecbm_core.training.settings import Settings

_ENOUGH_VALIDATION = 500  # with fewer images, a frozen backbone is cross-validated
_TOO_MANY_FOR_FOLDS = 5000
_FOLDS = 5
_NOVELTY_IMAGES = 1500
_SCALE_IMAGES = 2000  # for the features' mean and scale
_DINO_WIDTHS = (384, 768, 1024, 1536)  # of one block


@dataclass(frozen=True)
class Trained:
    """The result of steps 1 and 2, with the images for calibrating and measuring it."""

    energies: Energies
    spec: EnergySpec
    train: Dataset
    novelty_features: Array  # of a sample of `train`
    validation: list[Fold]
    test: Dataset | None
    backbone: Arrays | None  # its weights, unless they are the published ones

    @property
    def cross_validated(self) -> bool:
        return len(self.validation) > 1

    @property
    def unseen(self) -> Array | None:
        """Validation features, unless validation was by folds of the training images."""
        return None if self.cross_validated else self.validation[0].data.features


def new_energies(
    train: Dataset, width: int, settings: Settings, start: Model | None = None
) -> tuple[Energies, EnergySpec]:
    """Untrained energies, with the global one fitted to the labels (step 1); or a copy of those of
    a model to `start` from."""
    torch.manual_seed(settings.seed)
    energies: Energies
    if settings.kind == "neural":
        spec = EnergySpec(kind="neural", features=width, hidden=settings.hidden or 512)
        recipe = NeuralLoss(
            concept=settings.concept_loss,
            global_=settings.global_loss,
            negatives=settings.negatives,
            perturb=settings.perturb,
        )
        energies = NeuralEnergies(train.schema, spec, dropout=settings.dropout, recipe=recipe)
    elif start:
        components = settings.components or start.manifest.energies.components
        spec = EnergySpec(features=width, hidden=settings.hidden, components=components)
        energies = ClosedFormEnergies(train.schema, spec, dropout=settings.dropout)
    else:
        fitted = fit_global(
            train.schema, train.concepts, train.classes, settings.components, settings.seed
        )
        spec = EnergySpec(features=width, hidden=settings.hidden, components=fitted.pi.shape[1])
        energies = ClosedFormEnergies(train.schema, spec, dropout=settings.dropout)
        energies.head.bias.data[: len(fitted.classes)] = torch.tensor(fitted.classes)
        energies.pi_logits.data.copy_(torch.tensor(fitted.pi))
        energies.theta_logits.data.copy_(torch.tensor(fitted.theta))
    if start:
        from_arrays(energies, read_arrays(start.folder, ENERGIES))
        # So that a learning rate means the same, however that model scaled its features.
        energies.restandardise(*_mean_and_scale(_sample(train, _SCALE_IMAGES)))
    elif train.features is not None:
        mean, scale = _mean_and_scale(_sample(train, _SCALE_IMAGES))
        energies.feature_mean.copy_(mean)
        energies.feature_scale.copy_(scale)
    return energies, spec


def _mean_and_scale(data: Dataset) -> tuple[torch.Tensor, torch.Tensor]:
    """What to standardise the features by. DINOv2's blocks get their weights through the scale."""
    vectors = data.vectors.astype(np.float32)
    mean = vectors.mean(0)
    spread = vectors.std(0, ddof=1)
    scale = spread + 0.01 * spread.mean() + 1e-6
    if vectors.shape[1] / BLOCKS in _DINO_WIDTHS:
        targets = np.column_stack([data.classes, data.concepts])
        scale /= block_weights((vectors - mean) / scale, targets)
    return torch.tensor(mean), torch.tensor(scale)


def _sample(data: Dataset, n: int) -> Dataset:
    rows = np.random.default_rng(0).permutation(len(data))[:n]
    return data.take(np.sort(rows))


@dataclass(frozen=True)
class _Splits:
    train: Dataset
    val: Dataset | None
    test: Dataset | None


def _split(data: Dataset, *, need_validation: bool, needs_classes: bool) -> _Splits:
    """The data's splits, once it is known that they are enough to train on."""
    problem = too_few(data)
    if problem:
        raise DataError(problem.message)
    if need_validation and "val" not in data.splits:
        data = replace(data, splits=splits.with_validation(data))
    train = data.split("train")
    val = data.split("val") if "val" in data.splits else None
    test = data.split("test") if "test" in data.splits else None
    fewest_folds = _FOLDS if need_validation else 2
    if val is None and len(np.unique(splits.folds(train, _FOLDS))) < fewest_folds:
        raise DataError("Too few patients to hold any out. Add some, or drop the patient column.")
    if (train.classes == UNKNOWN).all() and needs_classes:
        raise DataError("No training image has a class. Fill in the class column.")
    return _Splits(train, val, test)


@dataclass(frozen=True)
class Run:
    """One training run, in one of its processes."""

    fabric: Fabric
    settings: Settings
    checkpoint: Path
    progress: Progress
    notify: Callable[[str], None]
    start: Model | None = None  # whose backbone and energies to go on from

    def frozen(self, data: Dataset) -> Trained:
        """Train the energies alone, on ready-made features or on a backbone's."""
        backbone = None
        if data.features is None:
            data, backbone = self._with_frozen_features(data)
        n_val = np.count_nonzero(data.splits == "val")
        cross_validate = n_val < _ENOUGH_VALIDATION and len(data) < _TOO_MANY_FOR_FOLDS
        parts = _split(data, need_validation=not cross_validate, needs_classes=not self.start)
        del data  # the parts hold copies of its features
        energies, spec = self._new_energies(parts.train)
        self._fit(Learner(energies), parts)
        validation = []
        if parts.val is not None:
            validation.append(Fold(energies, parts.val))
        if cross_validate:
            validation += self._cross_validate(parts.train)
        return Trained(
            energies=energies,
            spec=spec,
            train=parts.train,
            novelty_features=_sample(parts.train, _NOVELTY_IMAGES).vectors,
            validation=validation,
            test=parts.test,
            backbone=backbone,
        )

    def fine_tuned(self, data: Dataset) -> Trained | None:
        """Train the backbone and the energies together. Only the first process gets a result."""
        settings = self.settings
        if self.start and self.start.manifest.general:
            raise ModelError(
                f"'{self.start.name}' has two backbones, and can't be fine-tuned. Leave out "
                "--finetune, or start from the model that it adapts."
            )
        readable = without_broken(data, look_at_cases(data, {}, self.progress))
        self._note_left_out(data, readable)
        parts = _split(readable, need_validation=True, needs_classes=not self.start)
        assert parts.val is not None
        backbone = self._new_backbone()
        if self.start or is_dino(settings.backbone):
            energies, spec = self._energies_on_frozen(parts.train)
        else:
            energies, spec = new_energies(parts.train, backbone.width(settings.size), settings)
        self._fit(Learner(energies, backbone, settings.pooling), parts)
        if not self.fabric.is_global_zero:
            return None
        weights = to_arrays(backbone, half=True)
        tuned = self._backbone_with(weights)  # the rounded weights are the ones to measure
        key, extractor = tuned.features_key, tuned.extractor_on(str(self.fabric.device))

        def with_features(part: Dataset) -> Dataset:
            views = features.every_view(part)
            results = features.cached_features(
                views, key, lambda: extractor, self.progress, settings.scales
            )
            return features.attach(part, features.by_case(part, results, settings.pooling))

        return Trained(
            energies=energies,
            spec=spec,
            train=parts.train,
            novelty_features=with_features(_sample(parts.train, _NOVELTY_IMAGES)).vectors,
            test=None if parts.test is None else with_features(parts.test),
            validation=[Fold(energies, with_features(parts.val))],
            backbone=weights,
        )

    def _cross_validate(self, train: Dataset) -> list[Fold]:
        """For each fold, energies that were trained on the others."""
        fold_of = splits.folds(train, _FOLDS)
        numbers = np.unique(fold_of)
        folds = []
        for number in numbers:
            others = train.take(fold_of != number)
            energies, _ = self._new_energies(others)
            fit(self.fabric, Learner(energies), others, None, self.settings)
            folds.append(Fold(energies, train.take(fold_of == number)))
            self.progress(Step("Cross-validating", len(folds), len(numbers)))
        return folds

    def _new_energies(self, train: Dataset) -> tuple[Energies, EnergySpec]:
        return new_energies(train, train.vectors.shape[1], self.settings, self.start)

    def _energies_on_frozen(self, train: Dataset) -> tuple[Energies, EnergySpec]:
        """Energies that suit the backbone as it is, so that a gentle rate is enough for both."""
        frozen = replace(self, settings=self.settings.with_frozen_backbone())
        train, _ = frozen._with_frozen_features(train)
        energies, spec = self._new_energies(train)
        if self.start is None:
            fit(self.fabric, Learner(energies), train, None, frozen.settings)
        return energies, spec

    def _new_backbone(self) -> BackboneNetwork:
        if self.start:
            return self.start.own_backbone.network()
        settings = self.settings
        torch.manual_seed(settings.seed)
        return build_backbone(settings.backbone_spec, settings.size, pretrained=settings.pretrained)

    def _backbone_with(self, weights: Arrays | None) -> Backbone:
        """The backbone as the saved model will have it, so that evaluation finds its features."""
        digest = hashlib.sha256(serialise(weights)).hexdigest() if weights else None
        settings = self.settings
        return Backbone(
            settings.backbone_spec, settings.preprocessing, digest=digest, unsaved=weights
        )

    def _with_frozen_features(self, data: Dataset) -> tuple[Dataset, Arrays | None]:
        """The readable images with their features, and the backbone's weights to store."""
        weights: Arrays | None = None
        if self.settings.backbone_spec.stored:
            weights = to_arrays(self._new_backbone())
        backbone = self.start.backbone if self.start else self._backbone_with(weights)
        extractor = partial(backbone.extractor_on, str(self.fabric.device))
        views, key = features.every_view(data), backbone.features_key
        results = features.shared_features(
            self.fabric, views, key, extractor, self.progress, self.settings.scales
        )
        readable = features.attach(data, features.by_case(data, results, self.settings.pooling))
        self._note_left_out(data, readable)
        return readable, weights

    def _note_left_out(self, before: Dataset, after: Dataset) -> None:
        for problem in after.problems[len(before.problems) :]:
            self.notify(f"Left out: {problem.message}")

    def _fit(self, learner: Learner, parts: _Splits) -> None:
        if self.checkpoint.exists():
            self.notify("Resuming from the last checkpoint.")
        fit(
            self.fabric,
            learner,
            parts.train,
            parts.val,
            self.settings,
            checkpoint=self.checkpoint,
            progress=self.progress,
        )
