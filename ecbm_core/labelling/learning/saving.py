"""Saving a project's learned model to the library, with its report and its heatmaps.

Its figures come from cross-validation on the answers that it learned from.
"""

from dataclasses import replace

import numpy as np

from ecbm_core.data.dataset import Dataset, View
from ecbm_core.errors import ModelError
from ecbm_core.evaluation.evaluate import HeldOut, Part
from ecbm_core.labelling.learning import folding, guesses
from ecbm_core.labelling.learning.describing import doubt_tables, manifest_of
from ecbm_core.labelling.learning.fitting import Fitting
from ecbm_core.labelling.learning.head import Head
from ecbm_core.labelling.learning.refit import prepare_again
from ecbm_core.labelling.learning.risks import Folds
from ecbm_core.labelling.learning.strengths import strengths_of
from ecbm_core.model import library
from ecbm_core.model.folder import BACKBONE, read_arrays
from ecbm_core.model.model import Model
from ecbm_core.networks.closed_form import ClosedFormEnergies
from ecbm_core.networks.solver import Solver
from ecbm_core.networks.weights import from_arrays
from ecbm_core.predictions import learned, models
from ecbm_core.predictions.confirmed import only_confirmed
from ecbm_core.predictions.output_map import output_map
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress, silent
from ecbm_core.records.decisions import ChosenThreshold
from ecbm_core.schema import UNKNOWN, Array, Decision
from ecbm_core.store.project import ProjectStore
from ecbm_core.training import fingerprints, finish

_FEWEST_DRAWN = 20  # cases with a random check, for the report to rest on those alone
_DRAWN = (
    "The figures are cross-validated on the questions that were drawn at random. Doubtful ones "
    "were drawn more often, so they are not a sample of all images."
)
_ALL = (
    "The figures are cross-validated on all the answers, since few were drawn at random. Values "
    "that were only confirmed in a grid are left out. Where people or the model chose the "
    "questions, those are the hard ones."
)


def save_to_library(project: ProjectStore, name: str, progress: Progress = silent) -> Model:
    """Save a copy of the project's learned model, under the form's present names. The project is
    left as it is."""
    folder = library.free_folder(name)
    predictions = Predictions(project)
    model = predictions.model
    origin = learned.origin_of(model) if model else None
    if model is None or origin is None:
        raise ModelError("This project has not learned a model yet. Answer some questions first.")
    fitting = prepare_again(project, model, progress)
    if fitting is None:
        raise ModelError("Too few of the answers that it learned from are left to measure it.")
    matrix = fitting.matrix
    if origin.is_adapted and fitting.start.base is None:
        raise ModelError("It can't be measured without the model that it adapts. Restore that one.")
    fitted = fitting.run(strengths_of(origin))
    data, caution = _to_measure(project, model, fitting)
    assert data.rows is not None
    folds = Folds.of_learned(project, fitting, strengths_of(origin))
    fold = folds.of(data.rows)
    data = replace(data, patients=folds.patients[np.searchsorted(fitting.rows, data.rows)])
    parts = [
        Part(Solver(_energies(folds.head(each), fitting)), data.take(fold == each))
        for each in np.unique(fold)
    ]
    held_out, chosen = HeldOut(parts), models.threshold_of(project, model)
    held_out.decide_by(_decision(project, fitting, chosen))
    manifest = manifest_of(project, model.backbone, model, fitting, fitted)
    learned_from = _labelled(fitting, matrix.truth, fitting.rows)
    counts = {"train": len(fitting.rows), "val": len(data)}
    base = fitting.start.base
    card = {"counts": counts, "knows_its_images": not base or base.manifest.data.knows_its_images}
    cases = project.cases.among(matrix.numbers[fitting.rows])
    seen = fingerprints.of_views(
        [View(project.pictures.path(view.image)) for case in cases for view in case.views]
    )
    described = {
        "training": {"cross_validated": True, "answers": len(matrix.trusted)},
        "vocabulary": held_out.schema,
        "operating_point": chosen.point if chosen and held_out.schema.threshold else None,
        "data": manifest.data.model_copy(update=card),
        "cautions": (caution, *finish.cautions(learned_from, measured_on=len(data))),
    }
    is_same_order = predictions.outputs.ids == fitting.outputs.ids  # names may have been swapped
    has_same_names = is_same_order and model.schema == fitting.start.schema
    finish.measure_and_save(
        folder,
        manifest.model_copy(update=described),
        energies=model.solver.energies if has_same_names else _energies(fitted.head, fitting),
        backbone=read_arrays(model.folder, BACKBONE) if BACKBONE in manifest.files else None,
        tables=doubt_tables(fitting) | fingerprints.to_remember(seen, base),
        sets={"val": held_out},
        progress=progress,
    )
    return Model(folder)


def _decision(
    project: ProjectStore, fitting: Fitting, chosen: ChosenThreshold | None
) -> Decision | None:
    """Return the project's positive class and threshold, in the names of the fitted model."""
    asked = fitting.matrix.asked
    positive = models.wish_of(project).positive_in(asked)
    decision = models.decision_of(chosen, asked) or (
        Decision(positive=(positive,)) if positive else None
    )
    return output_map(fitting.start.schema, asked, None, decision).schema.decision


def _energies(head: Head, fitting: Fitting) -> ClosedFormEnergies:
    start, basis = fitting.start, fitting.basis
    energies = ClosedFormEnergies(start.schema, folding.spec_of(start, basis))
    from_arrays(energies, folding.energies_of(head, start, basis))
    return energies


def _to_measure(project: ProjectStore, model: Model, fitting: Fitting) -> tuple[Dataset, str]:
    """Return the labels that the report rests on, and what to say of them."""
    matrix = fitting.matrix
    drawn = matrix.trusting_only(guesses.fair_checks(project, matrix, model)).truth
    is_asked = ~matrix.asked.is_outcome
    has_enough = (drawn[:, is_asked] != UNKNOWN).any(1).sum() >= _FEWEST_DRAWN
    # `matrix` has lost the answers that repeat a label, which may be somebody's own.
    everybodys = Predictions(project).matrix
    is_confirmed = only_confirmed(everybodys)[everybodys.find(matrix.numbers)]
    truth = drawn if has_enough else np.where(is_confirmed, UNKNOWN, matrix.truth)
    rows = fitting.rows[(truth[fitting.rows] != UNKNOWN).any(1)]
    if not len(rows):
        raise ModelError(
            "It can't be measured by values that were only confirmed in grids. Answer some of its "
            "own questions on the Label page first."
        )
    found, features = project.features(model.features_key).read(matrix.views[rows])
    rows = rows[found]
    return _labelled(fitting, truth, rows, features), _DRAWN if has_enough else _ALL


def _labelled(
    fitting: Fitting, truth: Array, rows: Array, features: Array | None = None
) -> Dataset:
    told = fitting.outputs.told(truth[rows])
    return Dataset(
        name="answers",
        schema=fitting.start.schema,
        classes=told[:, 0],
        concepts=told[:, 1:],
        splits=np.full(len(rows), "val"),
        features=features,
        rows=rows,
    )
