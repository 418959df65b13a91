"""What a learned model's folder holds besides its energies: its manifest, and its warnings."""

import math
from dataclasses import asdict

import numpy as np

from ecbm_core.data.dataset import teaches_regions
from ecbm_core.evaluation import threshold
from ecbm_core.inference.doubts import CoOccurrence
from ecbm_core.labelling.learning import folding, guesses
from ecbm_core.labelling.learning.fitting import Fitted, Fitting
from ecbm_core.model.backbone import Backbone
from ecbm_core.model.folder import BACKBONE, TABLES, read_arrays
from ecbm_core.model.joined import JoinedBackbone
from ecbm_core.model.manifest import EXPECTS_A_REGION, Advice, DataCard, Manifest, Rules
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.records.questions import CLASS
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.project import ProjectStore

_WRONG_AT_STOP = 0.018  # of a case's labels; most cases end well above their threshold
_FEWEST_TO_DESCRIBE = 10  # answers to each concept, on cases of one class


def manifest_of(
    project: ProjectStore,
    backbone: Backbone,
    present: Model | None,
    fitting: Fitting,
    fitted: Fitted,
) -> Manifest:
    """Describe a fitted model that is to replace the `present` one."""
    first, earlier = fitting.start, present.manifest.data if present else DataCard(name="")
    on_regions = not (backbone.framing and backbone.framing.finder) and _is_of_regions(fitting)
    is_generic = earlier.expects in ("", EXPECTS_A_REGION)
    card = DataCard(
        name=f"the answers in {project.name}",
        credit=backbone.credit,
        expects=(EXPECTS_A_REGION if on_regions else "") if is_generic else earlier.expects,
        on_regions=on_regions,
        counts={"train": len(fitting.rows)},
    )
    scales = project.settings.display().scales
    return Manifest(
        vocabulary=first.schema,
        preprocessing=backbone.preprocessing.model_copy(update={"scales": scales}),
        backbone=backbone.spec,
        general=backbone.general if isinstance(backbone, JoinedBackbone) else None,
        energies=folding.spec_of(first, fitting.basis),
        rules=Rules(margin=fitting.margin, stop=_stop(fitting, fitted.guesses)),
        advice=_advice(project, fitting),
        data=card,
        files={BACKBONE: backbone.digest} if backbone.digest else {},
    )


def _is_of_regions(fitting: Fitting) -> bool:
    """Apply `teaches_regions` to the cases that were learned from."""
    matrix = fitting.matrix
    rows = fitting.rows
    column = matrix.asked.column_of.get(CLASS)
    classes = np.full(len(rows), UNKNOWN) if column is None else matrix.truth[rows, column]
    return teaches_regions(~matrix.arrays["is_whole"][rows], classes)


def _advice(project: ProjectStore, fitting: Fitting) -> Advice:
    """Return the advice of the model that is adapted, in the form's present names."""
    base, asked = fitting.start.base, fitting.matrix.asked
    if base is None:
        return Advice()
    advice = base.manifest.advice

    return Advice(
        definitions={each.name: each.definition for each in asked.concepts if each.definition},
        concepts_note=advice.concepts_note,
        undescribed=_undescribed(fitting, base),
        doubt=advice.doubt,
        at_home=advice.at_home,
        for_unusual=advice.for_unusual,
        counting=models.counting_rules(project, base, asked),
    )


def _undescribed(fitting: Fitting, base: Model) -> tuple[str, ...]:
    """Return the classes whose concepts the adapted model doesn't know: those that the base lacked,
    and those that people have added, until people have answered their concepts."""
    lacking = base.manifest.advice.undescribed
    if not lacking:
        return ()
    told = fitting.outputs.told(fitting.matrix.truth[fitting.rows])
    undescribed = []
    for place, name in enumerate(fitting.start.schema.classes):
        source = fitting.start.source[place]
        answers = (told[told[:, 0] == place, 1:] != UNKNOWN).sum(0)
        was_lacking = source == UNKNOWN or base.schema.classes[source] in lacking
        if was_lacking and answers.min() < _FEWEST_TO_DESCRIBE:
            undescribed.append(name)
    return tuple(undescribed)


def _stop(fitting: Fitting, made: Array) -> float:
    """Return the confidence at which Review asks nothing more. It is raised as far as the checks
    show the model to be wrong more often than it expects."""
    trusted, base = fitting.matrix.trusted, fitting.start.base
    checks = trusted["is_check"] & (made["value"] != UNKNOWN)
    wrong = (made["value"] != trusted["value"])[checks].sum()
    expected = (1 - made["probability"][checks]).sum()
    usual = math.exp(-_WRONG_AT_STOP * len(fitting.matrix.questions))
    stop = base.manifest.rules.stop if base else max(0.5, usual)
    return round(float(stop ** ((expected + 2) / (wrong + 2))), 4)


def doubt_tables(fitting: Fitting) -> dict[str, Array]:
    """Return the arrays that a model's warnings rest on: the base's own, where they still apply."""
    base, schema = fitting.start.base, fitting.start.schema
    concepts = fitting.outputs.told(fitting.matrix.truth[fitting.rows])[:, 1:]
    counts = CoOccurrence.fit(schema, concepts).counts
    novelty = fitting.basis.novelty
    tables: dict[str, Array] = {}
    if base:
        heatmaps = (
            *(f"{name}/" for name in base.manifest.references),
            f"{guesses.PREFIX}/",
            threshold.PREFIX,
        )
        stored = read_arrays(base.folder, TABLES)
        tables = {name: array for name, array in stored.items() if not name.startswith(heatmaps)}
        source = fitting.start.source[len(schema.classes) :]
        known = np.flatnonzero(source != UNKNOWN)
        theirs = source[known] - len(base.schema.classes)
        counts[np.ix_(known, known)] += base.co_occurrence.counts[np.ix_(theirs, theirs)]
        novelty = novelty if fitting.is_unfamiliar else base.novelty
    tables |= {f"novelty/{name}": array for name, array in asdict(novelty).items()}
    return tables | {"together/counts": counts}
