"""`Project`, as it is used from Python."""

import shutil

import pytest

from ecbm_core import DataError, ModelError, Project, SchemaError
from ecbm_core.networks.specs import EnergySpec
from tests.support.projects import save_photos, tiny_model
from tests.support.random_models import make_schema, random_model


@pytest.fixture
def folder(tmp_path):
    return save_photos(tmp_path / "scans", 3)


def test_a_project_may_have_only_a_class(folder):
    project = Project.create("study", classes=["benign", "malignant"])
    project.add(folder)
    project.answer(1, "class", "Benign", reviewer="ann")
    project.answer(2, "class", "benign", reviewer="ann")
    project.answer(2, "class", "malignant", reviewer="bob")
    project.answer(3, "class", None, reviewer="ann")
    labels = Project.open("study").labels()
    assert list(labels.columns[:4]) == ["case", "image", "class", "class_source"]
    assert labels["class"].fillna("").tolist() == ["benign", "", ""]
    assert labels["class_source"].tolist() == ["answered", "disputed", "cant_tell"]


def test_a_project_may_have_only_concepts(folder):
    project = Project.create("study", concepts={"shape": ["oval", "irregular"]})
    project.add(sorted(folder.iterdir()))
    project.answer(project.labels()["case"][1], "shape", "oval", reviewer="ann")
    labels = project.labels()
    assert list(labels.columns[:4]) == ["case", "image", "shape", "shape_source"]
    assert labels["shape_source"].tolist() == ["none", "answered", "none"]
    with pytest.raises(SchemaError, match="'class' is not a question"):
        project.answer(1, "class", "benign", reviewer="ann")


def test_a_model_fills_in_what_nobody_answered(folder, tmp_path):
    project = Project.create("study", concepts={"crest": ["no", "yes"], "mood": ["calm", "cross"]})
    project.add(shutil.make_archive(tmp_path / "zipped", "zip", folder))
    project.answer(1, "crest", "yes", reviewer="ann")
    project.use_model(tiny_model(tmp_path / "model").folder)
    labels = project.labels()
    assert labels["crest_source"].tolist() == ["answered", "model", "model"]
    assert set(labels["class_source"]) == {"model"}
    assert set(labels["mood_source"]) == {"none"}
    project.use_model(None)
    assert project.labels()["crest_source"].tolist() == ["answered", "none", "none"]
    assert "class" not in project.labels()


def test_a_model_that_cannot_run_keeps_no_answer_from_being_saved(folder, tmp_path):
    model = random_model(tmp_path / "model", make_schema([2], 2), EnergySpec(features=4))
    project = Project.create("study", model=model)
    project.add(folder)
    project.answer(1, "concept_0", "yes", reviewer="ann")
    with pytest.warns(UserWarning, match="can't read images"):
        assert project.labels()["concept_0_source"].tolist() == ["answered", "none", "none"]


@pytest.mark.parametrize(
    ("name", "options", "error", "cause"),
    [
        ("study", {}, SchemaError, "needs questions"),
        ("study", {"classes": "benign"}, SchemaError, "at least 2"),
        ("study", {"classes": ["a", "A"]}, SchemaError, "differ"),
        ("study", {"concepts": {"Class": ["a", "b"]}}, SchemaError, "can't be named"),
        ("../study", {"classes": ["a", "b"]}, DataError, "can't be a project's name"),
        ("study", {"model": "nothing"}, ModelError, "no model"),
        ("study", {"classes": ["a", "b"], "model": "drawn-birds"}, ModelError, "answers none"),
    ],
)
def test_a_bad_project_is_not_made(name, options, error, cause):
    with pytest.raises(error, match=cause):
        Project.create(name, **options)
    with pytest.raises(DataError, match="There are none yet"):
        Project.open(name)


@pytest.mark.parametrize(
    ("case", "reviewer", "cause"),
    [(9, "ann", "no case 9"), (1, " ", "reviewer's name"), (1, "a" * 999, "up to 320")],
)
def test_an_answer_needs_a_case_and_a_name(folder, case, reviewer, cause):
    project = Project.create("study", classes=["a", "b"])
    project.add(folder)
    with pytest.raises(DataError, match=cause):
        project.answer(case, "class", "a", reviewer=reviewer)
