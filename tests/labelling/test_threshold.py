"""A project's kinds in the models that it learns, and its threshold on every path."""

from dataclasses import replace

import numpy as np
import pytest

from ecbm_core import Project, cli
from ecbm_core.errors import ModelError
from ecbm_core.explain import heatmaps
from ecbm_core.labelling.learning.dataset import project_dataset
from ecbm_core.labelling.learning.saving import save_to_library
from ecbm_core.predictions import models
from ecbm_core.records.questions import CLASS
from ecbm_core.reports.heatmap_tables import ProjectTables
from ecbm_core.reports.results import Results
from ecbm_core.review.case_description import describe
from tests.support.projects import CLASSES, CONCEPTS, tiny_model

FORM = {
    "class": {"values": CLASSES, "positive": "jay", "outcome": True},
    "crest": {"values": CONCEPTS["crest"]},
    "bill": {"kind": "ordered", "values": CONCEPTS["bill"]},
    "tail": {"values": CONCEPTS["tail"], "only_if": {"crest": ["yes"]}},
}


def with_outcomes(labelling, count=None):
    """Give the first cases their true class as a table would, and answer some concepts."""
    store = labelling.work.project
    with store.transaction():
        for case in list(store.cases)[:count]:
            store.cases.save(replace(case, reference=labelling.truth[case.number]["class"]))
    for case in range(1, 25):
        true = labelling.truth[case]
        for name in ["crest", "bill", *["tail"] * (true["crest"] == "yes")]:
            labelling.project.answer(case, name, true[name], reviewer="ann")
    return labelling


def assert_decided_by(threshold, labelling):
    """On Review, in the table behind Cases and the exports, and in the report."""
    work, results = labelling.work, Results(labelling.work.project)
    labelling.project.labels()
    risks = results.model.probabilities[CLASS][:, 2]
    is_called = risks >= threshold
    assert (is_called != (results.model.probabilities[CLASS].argmax(1) == 2)).any()
    assert ((results.model.values(CLASS) == 2) == is_called).all()
    risks = work.predictions.table["first_classes"][:, 2]  # the report's may be cross-validated
    assert ((work.predictions.table["first_value"][:, 0] == 2) == (risks >= threshold)).all()
    for row in np.argsort(abs(risks - threshold))[:6]:
        reading = work.reading(int(results.cases.numbers[row]))
        is_above = reading.classes["jay"].now >= threshold
        assert (reading.inferred[CLASS].value == "jay") == is_above
        assert (work.predictions.table["value"][row, 0] == 2) == is_above
        assert ("at or above the threshold" in describe(reading, None).risk.text) == is_above


def test_a_learned_model_has_the_forms_kinds_and_a_cross_validated_threshold(start, capsys):
    labelling = with_outcomes(start(noise=6, form=FORM), 100)
    project, store = labelling.project, labelling.work.project
    assert project.learn()
    schema = project.model.schema
    assert schema.class_is_outcome and schema.concepts[1].ordered
    assert schema.concepts[2].only_if.values == ("yes",)
    data = project_dataset(store)
    assert (data.schema, len(data)) == (schema, 100)

    assert "There is no threshold yet" in project.find("jay", sensitivity=0.99).in_words()
    assert "too few cases" in describe(labelling.work.reading(1), None).risk.text
    assert cli.run(["project", "find", "study", "--sensitivity=90"]) == 0
    assert "100 cases of this project, by cross-validation" in capsys.readouterr().out
    assert_decided_by(models.operating_point(store).threshold.value, labelling)

    version = project.model.version
    project.answer(30, "crest", "no", reviewer="ann")
    assert project.learn() and project.model.version != version
    point = models.operating_point(store)
    assert_decided_by(point.threshold.value, labelling)

    saved = save_to_library(store, "saved")
    assert saved.schema.threshold == point.threshold.value
    Project.create("another", model=saved)
    another = labelling.work.store.get("another")
    assert models.operating_point(another) == point
    assert another.record().questions.by_name["tail"].only_if

    store.study.change(is_frozen=True)
    with pytest.raises(ModelError, match="so is its threshold"):
        project.find("jay")
    store.study.change(is_frozen=False)
    assert project.find("jay") is None
    assert describe(labelling.work.reading(1), None).risk is None


def test_a_flat_model_follows_the_projects_conditions_and_threshold(start, tmp_path):
    labelling = with_outcomes(start(form=FORM))
    project = labelling.project
    project.use_model(tiny_model(tmp_path / "flat"))
    point = project.find("jay", sensitivity=0.9)
    assert (point.cases, point.origin[:15]) == (120, "of this project")
    assert_decided_by(point.threshold.value, labelling)
    tables = ProjectTables(Results(labelling.work.project), "concept-concept", model_only=True)
    for source in ("energies", "hard"):
        drawn = heatmaps.concept_concept(tables.tables(source))
        assert np.isnan(drawn.values[drawn.rows.index("Crest: no"), -2:]).all()
