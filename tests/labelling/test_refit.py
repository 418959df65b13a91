"""Learning a project's model, and letting it take over."""

import shutil

import numpy as np
import pytest

import ecbm_core
from ecbm_core import ModelError, Project
from ecbm_core.forms import question_edits
from ecbm_core.forms.question_edits import Edit
from ecbm_core.labelling.learning import backbone, refit
from ecbm_core.labelling.learning.saving import save_to_library
from ecbm_core.labelling.learning.start import DEFAULT_STRENGTHS
from ecbm_core.labelling.learning.strengths import strengths_of
from ecbm_core.labelling.status import about_unseen, status
from ecbm_core.model.backbone import Backbone
from ecbm_core.predictions import predictor
from ecbm_core.progress import silent
from ecbm_core.store.home import Store
from tests.support.projects import CLASSES, CONCEPTS, as_file, photo, save_photos, tiny_model


def edit(labelling, **fields):
    question_edits.apply(labelling.work.project, Edit(**fields))


def test_a_third_of_the_answers_labels_the_rest(learned):
    assert learned.share_right() > 0.95
    sources = learned.project.labels().filter(like="_source").to_numpy()
    assert (sources == "answered").sum() == 160
    assert (sources == "model").sum() == 320
    assert not learned.project.learn()  # nothing is new


@pytest.mark.parametrize("asked", [{"classes": CLASSES}, {"concepts": CONCEPTS}])
def test_a_class_alone_or_concepts_alone_are_learned(start, asked):
    labelling = start(**asked)
    labelling.answer_asked(45 * len(labelling.matrix.questions))
    assert labelling.project.learn()
    assert labelling.project.accuracy().estimate > 0.9


@pytest.mark.parametrize("adapts", [False, True])
def test_the_written_model_says_what_the_fitted_head_says(start, home, adapts):
    labelling = start(model=tiny_model(home / "models" / "base")) if adapts else start()
    labelling.answer_asked(100)
    project, matrix = labelling.work.project, labelling.matrix
    _, fitting = refit.prepare(project, matrix, labelling.project.model, silent)
    assert labelling.project.learn()
    model = labelling.project.model
    head = fitting.run(strengths_of(refit.last_attempt(project).origin)).head
    logits = head.logits(model.schema, fitting.examples.inputs, fitting.examples.offsets)
    _, features = project.features(model.features_key).read(matrix.views[fitting.rows])
    np.testing.assert_allclose(-np.hstack(model.solver.image_energies(features)), logits, atol=1e-3)


def test_guesses_are_the_same_whether_or_not_a_case_shares_one_joint(learned, monkeypatch):
    project, matrix = learned.work.project, learned.matrix
    _, fitting = refit.prepare(project, matrix, learned.project.model, silent)
    apart = fitting.run(DEFAULT_STRENGTHS).guesses
    monkeypatch.setattr("ecbm_core.predictions.table._NUMBERS_PER_CHUNK", 1)
    shared = fitting.run(DEFAULT_STRENGTHS).guesses
    np.testing.assert_array_equal(shared["value"], apart["value"])
    np.testing.assert_allclose(shared["of_answer"], apart["of_answer"], atol=1e-6)


def test_a_model_that_the_checks_show_worse_does_not_take_over(learned, monkeypatch):
    version = learned.project.model.version
    learned.answer_asked(40)
    monkeypatch.setattr("ecbm_core.labelling.learning.fitting.fit", lambda schema, first, *_: first)
    assert not learned.project.learn()
    assert learned.project.model.version == version
    assert "don't favour a newer one" in status(learned.work.project).sentence


def test_a_question_without_answers_is_not_made_up(labelling):
    for case in range(1, 31):
        labelling.work.answer(case, "crest", labelling.truth[case]["crest"])
    assert labelling.project.learn()
    table = labelling.project.labels()
    assert set(table["crest_source"]) == {"answered", "model"}
    assert set(table["bill_source"]) == set(table["class_source"]) == {"none"}


def test_adapting_learns_a_new_class_and_keeps_what_nobody_answered(learned, start):
    base = save_to_library(learned.work.project, "base")
    later = start(name="later", seed=1, model=base)
    before = later.project.labels()
    edit(later, kind="add_value", question="class", name="crow")
    edit(later, kind="rename", question="bill", name="beak")
    for truth in later.truth.values():
        if (truth["class"], truth["tail"]) == ("jay", "long"):
            truth["class"] = "crow"
    for case in range(1, 81):
        later.work.answer(case, "class", later.truth[case]["class"])
    assert later.project.learn()
    after = later.project.labels()
    crows = [case - 1 for case in range(81, 121) if later.truth[case]["class"] == "crow"]
    assert (after["class"][crows] == "crow").mean() > 0.5
    assert (after["beak"] == before["bill"]).mean() > 0.97


def test_the_labels_follow_a_merge_before_and_after_the_next_refit(learned):
    edit(learned, kind="merge", question="bill", value="hook", name="cone")
    for truth in learned.truth.values():
        truth["bill"] = truth["bill"].replace("hook", "cone")
    assert learned.share_right() > 0.95
    learned.answer_asked(20)
    assert learned.project.learn()
    assert learned.share_right() > 0.95


def test_a_saved_model_has_a_report_and_heatmaps_and_can_be_trained_on(learned, ecbm, tmp_path):
    save_to_library(learned.work.project, "kept")
    assert ecbm_core.load("kept").schema.classes == CLASSES
    for kind in ("class-concept", "within-class", "concept-concept"):
        options = ["--class", "jay"] if kind == "within-class" else []
        ecbm("heatmap", "kept", kind, *options, "--out", tmp_path / "map.csv")
        assert "needle" in (tmp_path / "map.csv").read_text()
    assert ecbm_core.load("kept").manifest.training["answers"] == 160
    ecbm("train", "study", "--start-from", "kept", "--out", "tuned", "--epochs", 1)
    assert ecbm_core.load("tuned").schema == ecbm_core.load("kept").schema


def test_a_packed_project_brings_its_learned_model(learned, ecbm, tmp_path, monkeypatch):
    table = learned.project.labels()
    ecbm("project", "pack", "study", "--out", tmp_path / "study.ecbm")
    monkeypatch.setenv("ECBM_HOME", str(tmp_path / "elsewhere"))
    ecbm("project", "unpack", tmp_path / "study.ecbm")
    moved = Project.open("study")
    assert moved.model.version == learned.project.model.version
    # These features are synthetic, so the backbone could not compute them again.
    features = learned.work.project.derived / "features"
    shutil.copytree(features, Store().get("study").derived / "features")
    assert moved.labels().equals(table)


def test_deleting_a_project_deletes_what_it_learned(learned, ecbm):
    folder = learned.project.model.folder
    ecbm("project", "delete", "study", "--yes")
    assert not folder.exists()


def test_offline_a_stand_in_looks_and_the_page_says_what_would_be_better(
    tmp_path, start, monkeypatch
):
    class Unreachable:
        features_key = "general"

        @property
        def extractor(self):
            raise ModelError("No network.")

    rows = start(0).work.project
    monkeypatch.setattr(backbone, "_general", lambda project: Unreachable())
    project = Project.open("study")
    project.add(save_photos(tmp_path / "photos", 6))
    for case in range(1, 5):
        project.answer(case, "crest", CONCEPTS["crest"][case % 2], reviewer="ann")
    assert project.learn()
    assert project.labels()["crest_source"].tolist()[-2:] == ["model", "model"]
    assert "Connect the server to the internet" in status(rows).advice


def test_cases_that_a_model_cant_see_offline_count_as_unlabelled(learned, monkeypatch):
    def unreachable(backbone):
        raise ModelError("It could not be downloaded.")

    work, before = learned.work, learned.project.accuracy()
    work.add([as_file(f"new {seed}.png", photo(seed)) for seed in (500, 501, 502)])
    monkeypatch.setattr(predictor, "_FAILURES", {})
    with monkeypatch.context() as offline, pytest.warns(match="could not be downloaded"):
        offline.setattr(Backbone, "extractor", property(unreachable))
        accuracy = learned.project.accuracy()
    assert accuracy.is_measured and (accuracy.waiting, accuracy.unlabelled) == (0, 3 * 4)
    assert accuracy.high <= 120 / 123 and accuracy.estimate < before.estimate
    assert "still to look at" not in status(work.project).sentence
    note = about_unseen(work.predictions)
    assert "can't look at 3 of the cases" in note and "could not be downloaded" in note

    monkeypatch.setattr(predictor, "_RETRY_SECONDS", 0)
    work.project.pictures.discard(work.case(123).image)
    assert learned.project.accuracy().unlabelled == 4
    note = about_unseen(work.predictions)
    assert "can't look at 1 of the cases" in note and "missing" in note and "download" not in note


def swap_names(labelling, question, one, other):
    for old, new in ((one, "x"), (other, one), ("x", other)):
        edit(labelling, kind="rename", question=question, value=old, name=new)


def test_a_model_that_is_saved_after_a_swap_of_names_has_the_present_ones(learned):
    swap_names(learned, "tail", "short", "long")
    edit(learned, kind="move", question="tail", value="long", step=1)  # so the list looks as it did
    before = learned.project.labels()
    learned.project.use_model(save_to_library(learned.work.project, "kept"))
    assert (learned.project.labels()["tail"] == before["tail"]).mean() > 0.95


def test_going_back_to_a_learned_model_keeps_the_meaning_of_its_names(learned):
    earlier = learned.project.model
    swap_names(learned, "tail", "short", "long")
    before = learned.project.labels()
    learned.project.use_model(earlier)
    with learned.work.project.transaction():
        learned.work.project.history.forget_learned(keep=1)  # as later refits do
    assert learned.project.labels()["tail"].equals(before["tail"])


def test_a_model_that_another_project_learned_is_judged_by_this_projects_cases(learned, start):
    other = start(name="other", seed=1)  # the same numbers, on other images
    other.answer_asked(160)
    other.project.use_model(learned.project.model)
    assert other.share_right() > 0.95
    assert other.project.accuracy().estimate > 0.9
