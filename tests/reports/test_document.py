import json
import zipfile
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, recall_score, roc_auc_score

from ecbm_core.forms.positive_class import name_positive_class
from ecbm_core.printing.blocks import DISCLAIMER
from ecbm_core.records.clock import now
from ecbm_core.records.form import Form
from ecbm_core.records.projects import ModelUse
from ecbm_core.reports.agreement import AgreementOptions
from ecbm_core.reports.document import StudyReport
from ecbm_core.reports.results import Results
from ecbm_core.reports.sentences import NOT_INDEPENDENT
from ecbm_core.review.actions import perform
from ecbm_core.studies import lifecycle
from ecbm_core.studies.owners import Person
from tests.support.documents import text_in
from tests.support.projects import CLASSES, action, csv_rows
from tests.support.studies import start_study

TRUTH = np.array(CLASSES * 4)
ANN = np.array([*TRUTH[:8], "wren", "jay", "wren", "finch"])  # misses two jays, and calls one
BOB = np.array([*TRUTH[:11], "wren"])


def describe(work, number, **facts):
    work.project.cases.save(replace(work.case(number), **facts))


def report_of(work, positive="jay"):
    return StudyReport(Results(work.project), AgreementOptions(), positive)


def rows_of(report):
    return {(row["who"], row["condition"]): row for row in report.to_dict()["accuracy"]}


@pytest.fixture
def study(work):
    """Six patients, whose cases two readers classed without seeing the model."""
    for i, (truth, ann, bob) in enumerate(zip(TRUTH, ANN, BOB, strict=True)):
        describe(work, i + 1, reference=str(truth), group=f"patient {i // 2}")
        for reader, value in (("ann", ann), ("=伊藤", bob)):
            work.do("answer", i + 1, reader, question="class", value=value, saw_model=False)
    return work


def test_readers_and_the_model_against_the_reference(study):
    rows = rows_of(report_of(study))
    ann = rows["ann", "alone"]
    assert (ann["found"], ann["missed"], ann["false_alarms"], ann["cleared"]) == (2, 2, 1, 7)
    assert ann["sensitivity"]["value"] == recall_score(TRUTH == "jay", ANN == "jay")
    assert rows["All readers", "alone"]["sensitivity"]["value"] == 5 / 8
    p = [study.reading(case, "nobody").before.classes["jay"] for case in range(1, 13)]
    assert rows["The model", ""]["auc"]["value"] == pytest.approx(roc_auc_score(TRUTH == "jay", p))
    assert rows["Always guessing finch", ""]["accuracy"]["value"] == pytest.approx(1 / 3)


def test_the_readers_mean_has_one_interval_with_the_published_test_beside_it(study):
    (alone,) = report_of(study).to_dict()["multireader"]
    accuracy = alone["accuracy"]
    assert accuracy["figure"]["value"] == pytest.approx(np.mean([ANN == TRUTH, BOB == TRUTH]))
    assert set(accuracy["hillis"]) == {"standard_error", "freedom", "p"}
    assert accuracy["hillis"]["standard_error"] <= accuracy["standard_error"]


def test_a_study_read_blind_and_then_assisted_gives_the_difference_that_help_made(work):
    project, owner = work.project, Person("olga")
    for case, truth in enumerate(TRUTH, 1):
        describe(work, case, reference=str(truth))
    start_study(project, owner, mode="blind then assisted", seed=7)
    for reading, classes in ((1, {"ann": ANN, "bob": BOB}), (2, {"ann": TRUTH, "bob": None})):
        for reader, said in classes.items():
            for turn in project.assignments.in_order(reader, reading, limit=12):
                act = partial(action, cases=turn.position, by=reader, reading=reading, seconds=2)
                steps = [act("finish")]
                if said is not None:  # else the blind answer is kept
                    steps.insert(0, act("answer", value=said[turn.case_number - 1]))
                for step in steps:
                    perform(work.predictions, step, Person(reader))
    lifecycle.end(project, owner)
    work.do("adjudicate", 12, "olga", question="class", value="jay")
    work.answer(1, "class", "wren", "ann")  # after the study, which changes no figure

    report = report_of(work)
    found = report.to_dict()
    assert found["agreement"]["class"]["kappa"] == pytest.approx(cohen_kappa_score(ANN, BOB))
    assert found["agreement_with_model"]["class"]["same"] == pytest.approx(11 / 12)
    changes = {each["reader"]: each for each in found["assistance"]}
    assert [changes[who]["helped"] for who in ("ann", "bob", "All readers")] == [3, 0, 3]
    assert changes["ann"]["sensitivity"]["value"] == 0.5
    assert changes["bob"]["sensitivity"]["low"] < 0 < changes["bob"]["sensitivity"]["high"]
    for part in ("blind and then assisted", "seed 7", "48 had been finished", "olga (1 case)"):
        assert part in report.methods
    readers = csv_rows(report.csv_files()["readers.csv"])
    assert [row["Seconds per case (median)"] for row in readers] == ["4.0", "4.0", "4.0", "2.0"]
    assert "What the model's help changed" in text_in(report.pdf())


def test_accepting_counts_with_the_model_and_never_as_an_answer(study):
    accepted = [study.accept(case, "cy")[""] for case in range(1, 13)]
    report = report_of(study)
    row = rows_of(report)["cy", "with the model"]
    assert (row["accepted"], row["accuracy"]["value"]) == (12, np.mean(accepted == TRUTH))
    assert len(report.to_dict()["agreement"]["class"]["pairs"]) == 1


def test_a_model_is_not_passed_off_as_independent_or_as_useful(study, first):
    describe(study, 1, split="train")
    report = report_of(study)
    assert rows_of(report)["The model", ""]["n"] == 11
    assert rows_of(report)["The model", "on cases marked for training"]["n"] == 1
    assert "better than always guessing" in " ".join(report.to_dict()["cautions"])
    assert NOT_INDEPENDENT not in report.methods
    study.project.history.add(ModelUse(now(), "own", first.version, str(first.folder), True))
    report = report_of(study)
    assert ("The model (not independent)", "") in rows_of(report)
    assert NOT_INDEPENDENT in report.methods


def test_the_command_writes_files_that_agree_to_the_digit(study, ecbm, tmp_path):
    found = json.loads(ecbm("project", "report", "study", "--json", "--out", tmp_path / "r"))
    kappa = found["agreement"]["class"]
    digits = [f"{kappa[key]:.2f}" for key in ("kappa", "low", "high")]
    (row,) = csv_rows((tmp_path / "r" / "agreement.csv").read_bytes())
    assert [cell for name, cell in row.items() if "kappa" in name] == digits
    text = text_in((tmp_path / "r" / "report.pdf").read_bytes())
    assert "{} {} to {}".format(*digits).replace("-", "−") in text
    for part in (DISCLAIMER, "伊藤", "12 cases", "6 patients", "24 answers with no prediction"):
        assert part in text
    assert csv_rows((tmp_path / "r" / "readers.csv").read_bytes())[0]["Reader"] == "'=伊藤"

    ecbm("project", "report", "study", "--positive", "WREN", "--out", tmp_path / "r.zip")
    with zipfile.ZipFile(tmp_path / "r.zip") as archive:
        assert "Finding wren" in text_in(archive.read("report.pdf"))
    assert "dodo" in ecbm("project", "report", "study", "--json", "--positive", "dodo", fails=True)
    assert ".docx" in ecbm("project", "report", "study", "--out", "r.docx", fails=True)


def test_nothing_guesses_the_class_to_find_and_every_other_figure_is_given(study):
    named, unnamed = report_of(study), report_of(study, None)
    found = unnamed.to_dict()
    assert found["positive"] is None
    assert sum("--positive" in caution for caution in found["cautions"]) == 1
    assert found["agreement"] == named.to_dict()["agreement"]
    for who, row in rows_of(unnamed).items():
        whole = rows_of(named)[who]
        assert row.keys() == whole.keys()
        assert (row["n"], row["accuracy"]) == (whole["n"], whole["accuracy"])
        assert [row[name] for name in ("sensitivity", "specificity", "auc", "found")] == [None] * 4
    assert "Finding" not in text_in(unnamed.pdf())
    assert "sensitivity" not in unnamed.methods


def test_the_class_to_find_is_named_once_and_follows_a_rename(study):
    name_positive_class(study.project, "JAY")
    assert rows_of(report_of(study, None)) == rows_of(report_of(study, "jay"))
    assert report_of(study, "wren").to_dict()["positive"] == "wren"
    form = study.project.record().questions
    question = form.find("class")
    values = [replace(v, name="magpie") if v.name == "jay" else v for v in question.values]
    renamed = [question.with_values(values), *form.concepts]
    study.project.save_questions(Form(renamed, form.edition))
    assert report_of(study, None).to_dict()["positive"] == "magpie"


def test_an_empty_project_has_a_report(ecbm, tmp_path):
    ecbm("project", "create", "empty", "--concept", "shape=oval,round")
    found = json.loads(ecbm("project", "report", "empty", "--json", "--out", tmp_path / "r.pdf"))
    assert (found["agreement"], found["accuracy"]) == ({}, [])
    assert "Nobody has read a case yet" in text_in((tmp_path / "r.pdf").read_bytes())
