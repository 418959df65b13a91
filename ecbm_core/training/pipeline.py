"""`ecbm train` from end to end."""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from lightning.fabric import Fabric

from ecbm_core.data import splits
from ecbm_core.data.dataset import SPLITS, Dataset
from ecbm_core.data.inspect import decode_all, without_broken
from ecbm_core.errors import DataError, EcbmError, ImageError
from ecbm_core.evaluation.evaluate import HeldOut
from ecbm_core.inference.solver import Solver
from ecbm_core.model.backbones import build_backbone, pick_device
from ecbm_core.model.closed_form import ClosedFormEnergies
from ecbm_core.model.energies import Energies
from ecbm_core.model.extractor import Extractor
from ecbm_core.model.folder import Arrays, check_replaceable, serialise
from ecbm_core.model.manifest import DataCard, Manifest
from ecbm_core.model.model import Model
from ecbm_core.model.neural import NeuralEnergies, NeuralLoss
from ecbm_core.model.specs import EnergySpec, features_key
from ecbm_core.model.weights import from_arrays, to_arrays
from ecbm_core.paths import home
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.training import calibrate, features, finish
from ecbm_core.training.global_fit import choose_components, fit_global
from ecbm_core.training.loop import Learner, fit
from ecbm_core.training.settings import Settings

_ENOUGH_VALIDATION = 500  # with fewer images, a frozen backbone is cross-validated
_TOO_MANY_FOR_FOLDS = 5000
_FOLDS = 5
_FEWEST = 10
_NOVELTY_IMAGES = 1500


@dataclass(frozen=True)
class _Trained:
    energies: Energies
    spec: EnergySpec
    train: Dataset
    novelty_features: Array
    validation: calibrate.Parts
    test: Dataset | None
    backbone: Arrays | None

    @property
    def unseen(self) -> Array | None:
        """Validation features, unless validation was by folds of the training images."""
        return self.validation[0][1].features if len(self.validation) == 1 else None


def start_fabric(devices: int | None = 1, nodes: int = 1) -> Fabric:
    """CUDA, MPS or the CPU. `devices=None` takes every GPU. Several processes run under DDP, each
    by running the same command again."""
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    accelerator = pick_device().type
    present = torch.cuda.device_count() if accelerator == "cuda" else 1
    devices = devices or present
    if accelerator != "cpu" and devices > present:
        raise EcbmError(f"There are {present} GPUs here, not {devices}. Lower --devices.")
    strategy = "ddp" if devices * nodes > 1 else "auto"
    fabric = Fabric(accelerator=accelerator, devices=devices, num_nodes=nodes, strategy=strategy)
    fabric.launch()
    return fabric


def train(
    data: Dataset,
    out: Path,
    settings: Settings,
    *,
    fabric: Fabric | None = None,
    progress: Progress = silent,
    notify: Callable[[str], None] = lambda message: None,
) -> Model | None:
    """Train, measure and save a model. Under DDP only the first process returns it."""
    check_replaceable(out)
    fabric = fabric or start_fabric()
    if data.features is not None and settings.finetune:
        raise DataError("Ready-made features can't be fine-tuned. Drop --finetune, or give images.")
    if not fabric.is_global_zero:
        progress, notify = silent, lambda message: None
    run = _Run(fabric, settings, _checkpoint_path(data, settings), progress, notify)
    trained = run.fine_tuned(data) if settings.finetune else run.frozen(data)
    if trained is None or not fabric.is_global_zero:
        return None
    progress(Step("Calibrating"))
    if settings.weights == "validation":
        calibrate.fit_weights(trained.energies, trained.validation)
    sets = {"val": HeldOut([(Solver(energies), part) for energies, part in trained.validation])}
    if trained.test is not None:
        sets["test"] = HeldOut([(Solver(trained.energies), trained.test)])
    counts = {"train": len(trained.train)} | {name: len(s) for name, s in sets.items()}
    on_images = data.features is None
    manifest = Manifest(
        vocabulary=data.schema,
        preprocessing=settings.preprocessing if on_images else None,
        backbone=settings.backbone_spec if on_images else None,
        energies=trained.spec,
        rules=calibrate.choose_rules(sets["val"]),
        training=settings.model_dump() | {"cross_validated": len(trained.validation) > 1},
        data=DataCard(
            name=data.name,
            credit=data.credit,
            expects=data.expects,
            counts=counts,
            columns=data.columns,
        ),
        cautions=finish.cautions(trained.train, counts.get("test", counts["val"])),
    )
    progress(Step("Calibrating", 1))
    tables = finish.doubt_tables(trained.train, trained.novelty_features, trained.unseen)
    finish.measure_and_save(
        out, manifest, trained.energies, trained.backbone, tables, sets, progress
    )
    run.checkpoint.unlink(missing_ok=True)
    return Model(out)


def _checkpoint_path(data: Dataset, settings: Settings) -> Path:
    """The same data and settings find the same checkpoint, and nothing else does."""
    digest = hashlib.sha256(repr((settings, data.schema, data.splits.tolist())).encode())
    for array in (data.concepts, data.classes, data.features):
        digest.update(b"" if array is None else array.tobytes())
    if data.features is None:
        stats = [(path.name, path.stat().st_size) for path in data.paths]
        digest.update(repr(stats).encode())
    return home() / "cache" / "checkpoints" / f"{digest.hexdigest()[:16]}.pt"


def _sample(data: Dataset, n: int) -> Dataset:
    return data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:n]))


@dataclass(frozen=True)
class _Run:
    fabric: Fabric
    settings: Settings
    checkpoint: Path
    progress: Progress
    notify: Callable[[str], None]

    def frozen(self, data: Dataset) -> _Trained:
        backbone = None
        if data.features is None:
            data, backbone = self._with_frozen_features(data)
        folds = (data.splits == "val").sum() < _ENOUGH_VALIDATION and len(
            data
        ) < _TOO_MANY_FOR_FOLDS
        train, val, test = self._parts(data, need_validation=not folds)
        del data
        energies, spec = self._new_energies(train, train.vectors.shape[1])
        self._fit(Learner(energies), train, val)
        validation = [(energies, val)] if val is not None else []
        fold_of = splits.folds(train, _FOLDS) if folds else np.zeros(0)
        for done, fold in enumerate(numbers := np.unique(fold_of), 1):
            rest = train.take(fold_of != fold)
            part, _ = self._new_energies(rest, spec.features)
            fit(self.fabric, Learner(part), rest, None, self.settings)
            validation.append((part, train.take(fold_of == fold)))
            self.progress(Step("Cross-validating", done, len(numbers)))
        sample = _sample(train, _NOVELTY_IMAGES).vectors
        return _Trained(energies, spec, train, sample, validation, test, backbone)

    def fine_tuned(self, data: Dataset) -> _Trained | None:
        settings = self.settings
        data = self._report(data, without_broken(data, decode_all(data.paths, self.progress)))
        train, val, test = self._parts(data, need_validation=True)
        assert val is not None
        torch.manual_seed(settings.seed)
        backbone = build_backbone(
            settings.backbone_spec, settings.size, pretrained=settings.pretrained
        )
        energies, spec = self._new_energies(train, backbone.width(settings.size))
        self._fit(Learner(energies, backbone), train, val)
        if not self.fabric.is_global_zero:
            return None
        weights = to_arrays(backbone, half=True)
        from_arrays(backbone, weights)  # measure the rounded weights, which are the ones shipped
        extractor = Extractor(backbone, settings.preprocessing, self.fabric.device)
        digest = hashlib.sha256(serialise(weights)).hexdigest()
        key = features_key(settings.backbone_spec, settings.preprocessing, digest)

        def seen(part: Dataset) -> Dataset:
            found = features.cached_features(part.paths, key, lambda: extractor, self.progress)
            return features.attach(part, found)

        sample = seen(_sample(train, _NOVELTY_IMAGES)).vectors
        test = None if test is None else seen(test)
        return _Trained(energies, spec, train, sample, [(energies, seen(val))], test, weights)

    def _with_frozen_features(self, data: Dataset) -> tuple[Dataset, Arrays | None]:
        settings, fabric, spec = self.settings, self.fabric, self.settings.backbone_spec

        @cache
        def build() -> tuple[Extractor, Arrays | None]:
            torch.manual_seed(settings.seed)
            backbone = build_backbone(spec, settings.size, pretrained=settings.pretrained)
            weights = {n: a.copy() for n, a in to_arrays(backbone).items()} if spec.stored else None
            return Extractor(backbone, settings.preprocessing, fabric.device, mixed=True), weights

        key = features_key(spec, settings.preprocessing, "mixed", spec.stored and settings.seed)
        mine = data.paths[fabric.global_rank :: fabric.world_size]
        results: list[Array | ImageError]
        results = features.cached_features(mine, key, lambda: build()[0], self.progress)
        if (n := fabric.world_size) > 1:
            shares = [results] * n
            torch.distributed.all_gather_object(shares, results)
            results = [shares[i % n][i // n] for i in range(len(data))]
        return self._report(data, features.attach(data, results)), build()[
            1
        ] if spec.stored else None

    def _report(self, before: Dataset, after: Dataset) -> Dataset:
        for problem in after.problems[len(before.problems) :]:
            self.notify(f"Left out: {problem.message}")
        return after

    def _parts(
        self, data: Dataset, *, need_validation: bool
    ) -> tuple[Dataset, Dataset | None, Dataset | None]:
        if (n := (data.splits == "train").sum()) < _FEWEST:
            raise DataError(
                f"There are {n} training images, and {_FEWEST} are the least that works."
            )
        if need_validation and "val" not in data.splits:
            data = replace(data, splits=splits.with_validation(data))
        train, val, test = (data.split(name) if name in data.splits else None for name in SPLITS)
        assert train is not None
        if val is None and len(np.unique(splits.folds(train, _FOLDS))) < 2 + 3 * need_validation:
            raise DataError(
                "Too few patients to hold any out. Add some, or drop the patient column."
            )
        if (train.classes == UNKNOWN).all():
            raise DataError("No training image has a class. Fill in the class column.")
        return train, val, test

    def _new_energies(self, train: Dataset, width: int) -> tuple[Energies, EnergySpec]:
        s, schema = self.settings, train.schema
        torch.manual_seed(s.seed)
        energies: Energies
        if s.kind == "neural":
            spec = EnergySpec(kind=s.kind, features=width, hidden=s.hidden or 512)
            recipe = NeuralLoss(s.concept_loss, s.global_loss, s.negatives, s.perturb)
            energies = NeuralEnergies(schema, spec, dropout=s.dropout, recipe=recipe)
        else:
            components = s.components or choose_components(train.concepts, train.classes)
            spec = EnergySpec(features=width, hidden=s.hidden, components=components)
            energies = ClosedFormEnergies(schema, spec, dropout=s.dropout)
            pi, theta = fit_global(schema, train.concepts, train.classes, components, s.seed)
            energies.pi_logits.data.copy_(torch.tensor(np.log(pi)))
            energies.theta_logits.data.copy_(torch.tensor(np.log(theta)))
        if train.features is not None:
            sample = torch.tensor(_sample(train, 2000).vectors, dtype=torch.float32)
            energies.feature_mean.copy_(sample.mean(0))
            energies.feature_scale.copy_(sample.std(0) + 0.01 * sample.std(0).mean() + 1e-6)
        return energies, spec

    def _fit(self, learner: Learner, train: Dataset, val: Dataset | None) -> None:
        if self.checkpoint.exists():
            self.notify("Resuming from the last checkpoint.")
        fit(
            self.fabric,
            learner,
            train,
            val,
            self.settings,
            checkpoint=self.checkpoint,
            progress=self.progress,
        )
