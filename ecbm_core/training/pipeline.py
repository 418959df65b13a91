"""`ecbm train` from end to end."""

from collections.abc import Callable
from pathlib import Path

from lightning.fabric import Fabric

from ecbm_core.data.dataset import Dataset
from ecbm_core.errors import DataError
from ecbm_core.evaluation.evaluate import HeldOut, Part
from ecbm_core.model.folder import check_replaceable
from ecbm_core.model.manifest import EXPECTS_A_REGION, Advice, DataCard, Manifest, Rules
from ecbm_core.model.model import Model
from ecbm_core.networks.solver import Solver
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.schema import Schema
from ecbm_core.training import calibrate, features, fingerprints, finish, seen_splits, starting
from ecbm_core.training.checkpoints import checkpoint_path
from ecbm_core.training.global_fit import base_rates
from ecbm_core.training.launch import start_fabric
from ecbm_core.training.learners import Run, Trained
from ecbm_core.training.settings import Settings


def _ignore(message: str) -> None:
    """A note that nobody reads."""


def train(
    data: Dataset,
    out: Path,
    settings: Settings,
    *,
    start: Model | None = None,
    positive: str | None = None,
    sensitivity: float | None = None,
    fabric: Fabric | None = None,
    progress: Progress = silent,
    notify: Callable[[str], None] = _ignore,
) -> Model | None:
    """Train, measure and save a model. Under DDP only the first process returns it.

    With a model to `start` from, `settings` must have been made for that model. The model
    keeps the `positive` class, and a threshold for finding it with the wanted `sensitivity`.
    """
    check_replaceable(out)
    fabric = fabric or start_fabric()
    if data.features is not None and settings.finetune:
        raise DataError("Ready-made features can't be fine-tuned. Drop --finetune, or give images.")
    settings = settings.sized_for(len(data))
    if not start and data.features is None:
        settings = settings.for_this_computer()
    if not (start or data.has_region.any()):  # a crop then stands in for a whole image
        settings = settings.model_copy(update={"surroundings": 0.0})
    if not start and data.further_views is not None:
        settings = settings.model_copy(update={"pooling": "max"})
    if data.features is None:
        settings = settings.model_copy(update={"scales": features.scales_of(data, settings.scales)})
    if not fabric.is_global_zero:
        progress = silent
        notify = _ignore
    if start:
        data = starting.in_terms_of(start, data, notify)
    if start and start.schema.decision and positive is None:
        positive, point = start.schema.decision.positive[0], start.manifest.operating_point
        sensitivity = sensitivity or (point.wanted if point else None)
    positive = _positive_class(data.schema, positive, sensitivity)
    checkpoint = checkpoint_path(data, settings, start.version if start else "")
    run = Run(fabric, settings, checkpoint, progress, notify, start)
    trained = run.fine_tuned(data) if settings.finetune else run.frozen(data)
    if trained is None or not fabric.is_global_zero:
        return None

    progress(Step("Calibrating"))
    if settings.weights == "validation":
        rates = 0.0 if start else base_rates(data.schema, trained.train.classes)
        calibrate.fit_weights(trained.energies, trained.validation, rates)
    sets = {"val": calibrate.as_held_out(trained.validation)}
    if trained.test is not None:
        sets["test"] = HeldOut([Part(Solver(trained.energies), trained.test)])
    decided = finish.decide(sets, positive, sensitivity)
    rules = calibrate.choose_rules(sets["val"])
    progress(Step("Calibrating", 1))

    manifest = _manifest(data, settings, trained, rules, sets)
    manifest = manifest.model_copy(update={"operating_point": decided.point})
    if start:
        manifest = starting.crediting(start, manifest)
        if trained.test is not None:  # now, since the new model may replace that one
            notify(starting.figures_before(start, data.split("test"), progress))
    progress(Step("Remembering its images"))
    learned_from = fingerprints.of_each(data.take(data.splits != "test"))
    remembered = fingerprints.to_remember(learned_from, start) | seen_splits.to_remember(
        data, start
    )
    finish.measure_and_save(
        out,
        manifest,
        energies=trained.energies,
        backbone=trained.backbone,
        tables=finish.doubt_tables(trained.train, trained.novelty_features, trained.unseen)
        | remembered
        | dict(decided.tables),
        sets=sets,
        progress=progress,
    )
    run.checkpoint.unlink(missing_ok=True)
    return Model(out)


def _positive_class(schema: Schema, positive: str | None, sensitivity: float | None) -> str | None:
    """Return the class as the data spells it, or raise an error before any time is spent."""
    if sensitivity and positive is None:
        raise DataError("A sensitivity is about one class. Name that with --positive.")
    return None if positive is None else schema.classes[schema.class_index(positive)]


def _manifest(
    data: Dataset, settings: Settings, trained: Trained, rules: Rules, sets: dict[str, HeldOut]
) -> Manifest:
    """All of it but what is still to be measured."""
    counts = {"train": len(trained.train)}
    for name, held_out in sets.items():
        counts[name] = len(held_out)
    cautions = finish.cautions(trained.train, measured_on=counts.get("test", counts["val"]))
    on_images = data.features is None
    on_regions = on_images and data.is_of_regions and not settings.finder
    return Manifest(
        vocabulary=sets["val"].schema,
        preprocessing=settings.preprocessing if on_images else None,
        backbone=settings.backbone_spec if on_images else None,
        energies=trained.spec,
        rules=rules,
        advice=Advice(for_unusual=data.model_for_unusual),
        training=settings.model_dump() | {"cross_validated": trained.cross_validated},
        data=DataCard(
            name=data.name,
            credit=data.credit,
            expects=data.expects or (EXPECTS_A_REGION if on_regions else ""),
            on_regions=on_regions,
            counts=counts,
            columns=data.columns,
            split_digest=data.split_digest(),
            choices=data.choices.as_dict() if data.choices else {},
            knows_its_images=True,
        ),
        cautions=(*cautions, *finish.untested_classes(trained.test), *data.cautions),
    )
