"""Training that goes on from a model, and does not start afresh."""

from collections.abc import Callable

from ecbm_core.data.dataset import Dataset, first_few
from ecbm_core.data.kinds import with_kinds
from ecbm_core.errors import DataError, SchemaError
from ecbm_core.evaluation.metrics import measure
from ecbm_core.model.manifest import Manifest
from ecbm_core.model.model import Model
from ecbm_core.progress import Progress
from ecbm_core.schema import Schema
from ecbm_core.training.features import as_seen_by


def in_terms_of(start: Model, data: Dataset, notify: Callable[[str], None]) -> Dataset:
    """The data with the model's questions, once it is known that the model can take it."""
    if data.features is None:
        _ = start.preprocessing  # fails if the model takes features
    else:
        start.observe_features(data.features[0])  # fails if they are not as many as it takes
    try:
        fitted = data.in_terms_of(_questions(start.schema, data.schema))
    except (DataError, SchemaError) as error:
        raise DataError(
            f"Training can't start from '{start.name}'. {error} To start afresh, give "
            "--start-from none."
        ) from error
    unknown = [name for name in data.schema.names if name not in start.schema.names]
    if data.schema.has_classes and not start.schema.has_classes:
        unknown.insert(0, "the class")
    if unknown:
        notify(
            f"Left out, since '{start.name}' has no such question: {first_few(unknown, 8)}. To "
            "train on every question, give --start-from none."
        )
    return fitted


def _questions(of_model: Schema, of_data: Schema) -> Schema:
    """Return the model's questions: with the data's kinds if that has any, or else their own."""
    like = of_data if of_data.has_kinds else of_model
    return with_kinds(of_model.concepts, of_model.classes, like=like)


def crediting(start: Model, manifest: Manifest) -> Manifest:
    """The new model's manifest, saying where it came from."""
    earlier = start.manifest.data
    card = manifest.data.model_copy(
        update={
            "credit": " ".join(dict.fromkeys([manifest.data.credit, earlier.credit])).strip(),
            "expects": manifest.data.expects or earlier.expects,
            "knows_its_images": earlier.knows_its_images,
        }
    )
    origin = {"started_from": {"name": start.name, "version": start.version, "data": earlier.name}}
    caution = (
        f"Training started from a model that had learned from {earlier.name}. If that included "
        "any of the held-out images, the figures are too high."
    )
    return manifest.model_copy(
        update={
            "data": card,
            "general": start.manifest.general if manifest.preprocessing else None,
            "training": manifest.training | origin,
            "advice": start.manifest.advice,
            "cautions": (*manifest.cautions, caution),
        }
    )


def figures_before(start: Model, test: Dataset, progress: Progress) -> str:
    """A sentence, by which to judge whether training has helped."""
    seen = as_seen_by(start, test.as_evidence(), progress)
    report = measure(start.schema, start.solver.chunks(seen))
    figures = [f"{name.lower()} {figure.value:.1%}" for name, figure in report.headline().items()]
    return f"Before training, on the same {report.images:,} test images: {', '.join(figures)}."
