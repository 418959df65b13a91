"""What must not flatter a project's figures: near copies, and values confirmed in a grid."""

from dataclasses import replace

import numpy as np
import pytest

import ecbm_core
from ecbm_core.labelling.learning import fitting
from ecbm_core.labelling.learning.dataset import project_dataset
from ecbm_core.labelling.learning.saving import save_to_library
from ecbm_core.predictions import copies, thresholds
from ecbm_core.predictions.confirmed import only_confirmed
from ecbm_core.reports.results import Results
from ecbm_core.schema import UNKNOWN
from tests.support.projects import as_file, texture

PAIRS = 12


@pytest.fixture
def doubled(start):
    """Cases 1 and 13 are near copies, and so on. Each has a class."""
    labelling = start(0)
    work, rng = labelling.work, np.random.default_rng(0)
    work.add([as_file(f"{i}.png", texture(i)) for i in range(PAIRS)])
    work.add([as_file(f"small {i}.png", texture(i).resize((96, 72))) for i in range(PAIRS)])
    for case, value in enumerate(rng.choice(["jay", "wren"], 2 * PAIRS).tolist(), 1):
        work.answer(case, "class", value)
    return labelling


def test_copies_stay_together_wherever_a_project_holds_cases_out(doubled, monkeypatch):
    project, held_out, usual = doubled.work.project, [], fitting.Fitting.without

    def without(self, is_held_out, strengths):
        held_out.append(is_held_out)
        return usual(self, is_held_out, strengths)

    assert doubled.project.learn()
    monkeypatch.setattr(fitting.Fitting, "without", without)
    doubled.project.likely_errors(5)
    save_to_library(project, "kept")
    assert Results(project).model.probabilities
    assert len(held_out) == 3 * 5
    data = project_dataset(project)
    known = thresholds.known_cases(project, doubled.matrix, "jay", is_trained=False)
    for each in (*held_out, data.splits, data.patients, known.patients):
        assert each[:PAIRS].tolist() == each[PAIRS:].tolist()
    assert len(set(data.patients)) == len(set(known.patients)) == PAIRS


def test_no_threshold_rests_on_the_copy_of_a_case_that_was_trained_on(doubled):
    project = doubled.work.project
    with project.transaction():
        project.cases.save(replace(project.cases.get(1), split="train"))
    known = thresholds.known_cases(project, doubled.matrix, "jay", is_trained=True)
    assert set(range(2 * PAIRS)) - set(known.rows) == {0, PAIRS}


def test_a_copy_is_found_once_its_lost_picture_is_back(doubled):
    work = doubled.work
    work.project.pictures.discard(work.case(13).image)
    assert copies.copies_of(work.project, doubled.matrix, 1, likely=[13]) == []
    work.add([as_file("small 0.png", texture(0).resize((96, 72)))])
    assert copies.copies_of(work.project, doubled.matrix, 1, likely=[13]) == [13]
    work.do("delete", 13)
    assert copies.copies_of(work.project, doubled.matrix, 1, likely=[13]) == []


def confirm_in_a_grid(labelling, cases, question):
    shown = labelling.project.labels().set_index("case")[question]
    for case in cases:
        labelling.work.do(
            "answer",
            case,
            question=question,
            value=shown[case],
            reason="grid",
            saw_model=True,
            model_version=labelling.work.predictions.version,
        )


def test_no_report_counts_a_value_that_was_only_confirmed(labelling, ecbm):
    work = labelling.work
    for case in range(1, 31):
        for question, value in labelling.truth[case].items():
            work.answer(case, question, value)
    assert labelling.project.learn()
    confirm_in_a_grid(labelling, range(31, 91), "class")
    work.answer(31, "class", work.labels(31)[""].value, by="bob")  # which is evidence
    assert np.flatnonzero(only_confirmed(labelling.matrix)[:, 0]).tolist() == list(range(31, 90))
    assert labelling.project.learn()

    counts = save_to_library(work.project, "kept").manifest.data.counts
    assert counts == {"train": 90, "val": 31}
    known = thresholds.known_cases(work.project, labelling.matrix, "jay", is_trained=False)
    assert known.rows.tolist() == list(range(31))
    assert (project_dataset(work.project).classes != UNKNOWN).sum() == 90  # all are learned from
    ecbm("train", "study", "--start-from", "kept", "--out", "tuned", "--epochs", 1)
    reports = ecbm_core.load("tuned").manifest.reports.values()
    figures = [value for each in reports for value in each.class_details.values]
    assert sum(each.found + each.missed for each in figures) == 31
