"""From trained energies to a model folder: rules, figures and heatmap tables."""

from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ecbm_core.data.dataset import Dataset, first_few
from ecbm_core.evaluation.evaluate import HeldOut, evaluate
from ecbm_core.evaluation.threshold import HeldOutRisks
from ecbm_core.explain.typical import typical_combinations
from ecbm_core.inference.doubts import CoOccurrence
from ecbm_core.model.folder import BACKBONE, ENERGIES, TABLES, Arrays, write_model
from ecbm_core.model.manifest import FileName, Manifest, Reference
from ecbm_core.model.report import OperatingPoint
from ecbm_core.model.tables import build_tables
from ecbm_core.networks.energies import Energies
from ecbm_core.networks.weights import to_arrays
from ecbm_core.progress import Progress, Step
from ecbm_core.schema import UNKNOWN, Array, Decision
from ecbm_core.training.novelty import fit_novelty

_FEW_TO_MEASURE = 100
_FEW_PER_CLASS = 10
_MOST_LISTED = 8
_MOST_CLASSES_FOR_RISKS = 20


def under(prefix: str, arrays: Arrays) -> dict[str, Array]:
    """The arrays, named as in a folder of the tables' file."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def doubt_tables(train: Dataset, train_features: Array, unseen: Array | None) -> dict[str, Array]:
    """The arrays behind the warnings of an unusual image and of an unusual pair of answers.

    `unseen` are features of other images. Without any, every third of `train_features` is set
    aside, since an image's distance is too small if it helped to fit the distance.
    """
    if unseen is None:
        unseen = train_features[::3]
        train_features = np.delete(train_features, np.s_[::3], 0)
    novelty = fit_novelty(train_features, unseen)
    together = CoOccurrence.fit(train.schema, train.concepts)
    return under("novelty", asdict(novelty)) | under("together", {"counts": together.counts})


def cautions(train: Dataset, measured_on: int) -> tuple[str, ...]:
    """Reasons not to trust the figures."""
    notes = []
    if measured_on < _FEW_TO_MEASURE:
        notes.append(
            f"The figures rest on only {measured_on} held-out images, too few to trust them. "
            "Read their intervals, and label more images."
        )
    names = train.schema.classes
    counts = np.bincount(train.classes[train.classes != UNKNOWN], minlength=len(names))
    small_classes = [f"{names[y]} ({counts[y]})" for y in np.flatnonzero(counts < _FEW_PER_CLASS)]
    if small_classes and train.schema.has_classes:
        listed = ", ".join(small_classes[:_MOST_LISTED])
        if len(small_classes) > _MOST_LISTED:
            listed += f" and {len(small_classes) - _MOST_LISTED} more"
        notes.append(f"These classes have too few training images to trust: {listed}.")
    return tuple(notes)


def untested_classes(test: Dataset | None) -> tuple[str, ...]:
    """A caution, if the figures say nothing of some classes."""
    if test is None or not test.schema.has_classes:
        return ()
    absent = [name for y, name in enumerate(test.schema.classes) if y not in test.classes]
    note = f"These classes had no test images: {first_few(absent, _MOST_LISTED)}."
    return (note,) if absent else ()


class Decided(NamedTuple):
    point: OperatingPoint | None
    tables: Arrays  # the held-out risks, from which a project can choose another threshold


def decide(sets: dict[str, HeldOut], positive: str | None, sensitivity: float | None) -> Decided:
    """Choose the threshold on the validation set, and let all the sets follow it."""
    val = sets["val"]
    classes, point = val.schema.classes, None
    is_worth_keeping = positive or (val.exact and 1 < len(classes) <= _MOST_CLASSES_FOR_RISKS)
    if not is_worth_keeping:
        return Decided(None, {})
    risks = HeldOutRisks.of(val.chunks(), val.patients)
    if positive and sensitivity:
        origin = "that training held out" + " by cross-validation" * (len(val.parts) > 1)
        point = risks.point(np.equal(classes, positive), positive, sensitivity, origin)
    if positive:
        threshold = point.threshold.value if point and point.threshold else None
        for held_out in sets.values():
            held_out.decide_by(Decision(positive=(positive,), threshold=threshold))
    return Decided(point, risks.as_tables())


def measure_and_save(
    out: Path,
    manifest: Manifest,
    *,
    energies: Energies,
    backbone: Arrays | None,
    tables: Arrays,
    sets: dict[str, HeldOut],
    progress: Progress,
) -> None:
    """`sets` are the held-out sets by name. Only the last gets the costly intervention curves."""
    schema = manifest.vocabulary
    tables = dict(tables)
    reports = {}
    references = {}
    for done, (name, held_out) in enumerate(sets.items()):
        progress(Step("Measuring", done, len(sets)))
        is_last = done == len(sets) - 1
        reports[name] = evaluate(held_out, manifest.rules, curves=is_last)
        for source, sums in build_tables(schema, held_out.chunks(), held_out.patients).items():
            tables |= under(f"{name}/{source}", sums.arrays())
        by_class = zip(schema.classes, typical_combinations(schema, held_out.chunks), strict=True)
        typical = tuple(() if y in manifest.advice.undescribed else each for y, each in by_class)
        references[name] = Reference(images=len(held_out), typical=typical)
    progress(Step("Measuring", len(sets), len(sets)))
    files: dict[FileName, Arrays] = {ENERGIES: to_arrays(energies), TABLES: tables}
    if backbone is not None:
        files[BACKBONE] = backbone
    measured = manifest.model_copy(update={"reports": reports, "references": references})
    write_model(out, measured, files)
