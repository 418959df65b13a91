"""Training on a project's answers."""

from dataclasses import replace

import numpy as np
import pytest

import ecbm_core
from ecbm_core import cli
from ecbm_core.labelling.learning.dataset import project_dataset
from ecbm_core.model.folder import BACKBONE
from ecbm_core.schema import UNKNOWN
from ecbm_core.store.home import Store
from ecbm_core.training.features import as_seen_by
from tests.support.projects import CLASSES, Work, other_value, photo_files, tiny_model

CROP = (0, 0, 30, 30)


@pytest.fixture
def model(home):
    return tiny_model(home / "models" / "first")


@pytest.fixture
def work(model):
    with Store() as store:
        yield Work.start(store, model, photo_files(40))


def call_tails_long(work, cases):
    for case in cases:
        work.answer(case, "tail", "long")


def describe(work, number, **facts):
    with work.project.transaction():
        work.project.cases.save(replace(work.case(number), **facts))


def test_only_what_people_chose_and_agree_on_is_a_label(work):
    for question, value in {"class": "jay", "crest": "yes", "bill": "hook"}.items():
        work.answer(1, question, value, "ann")
    for question, value in {"crest": "no", "bill": "hook", "tail": None}.items():
        work.answer(1, question, value, "bo")
    accepted = work.accept(2, "bo")
    work.answer(2, "crest", other_value("crest", accepted["crest"]))
    work.answer(2, "bill", accepted["bill"])
    work.accept(3)
    with pytest.raises(ecbm_core.DataError, match="2 cases of the project 'study'"):
        project_dataset(work.project)

    call_tails_long(work, range(4, 41))
    data = project_dataset(work.project)
    labels = [data.schema.decode(concepts) for concepts in data.concepts]
    assert labels == [{"bill": "hook"}, {"bill": accepted["bill"]}] + [{"tail": "long"}] * 37
    assert data.classes.tolist() == [CLASSES.index("jay")] + [UNKNOWN] * 38


def test_the_features_are_of_the_crop_that_was_answered(work, model):
    call_tails_long(work, range(1, 41))
    work.do("crop", 1, box=CROP)
    work.do("note", 1, "bo", note="Saw the whole image, but answered nothing")
    work.do("crop", 2, "bo", box=CROP)
    work.answer(2, "tail", "long", "bo")  # perhaps of another bird
    data = as_seen_by(model, project_dataset(work.project))
    assert len(data) == 39
    assert "cropped them differently: 1" in data.problems[0].message
    cropped = model.observe(data.paths[0], crop=CROP)
    np.testing.assert_allclose(data.features[0], cropped.features, atol=2e-3, rtol=2e-3)


def test_splits_last_and_follow_groups_and_marks(work):
    call_tails_long(work, range(11, 41))
    earlier = project_dataset(work.project).splits
    call_tails_long(work, range(1, 11))
    assert project_dataset(work.project).splits[10:].tolist() == earlier.tolist()

    for number in range(1, 9):
        describe(work, number, group="patient 1", split="val" if number == 5 else None)
    for number in range(9, 20):
        describe(work, number, group=["patient 2", "PATIENT 2"][number % 2])
    splits = project_dataset(work.project).splits
    assert set(splits[:8]) == {"val"}
    assert len(set(splits[8:19])) == 1
    assert len(set(project_dataset(work.project).patients[8:19])) == 1


@pytest.mark.parametrize("finetune", [False, True])
def test_training_goes_on_from_the_projects_model(work, model, finetune, capsys):
    call_tails_long(work, range(1, 41))
    work.do("crop", 1, box=CROP)
    before = work.records("labels")
    how = ["--finetune"] if finetune else []
    assert cli.run(["train", "study", "--out=second", "--epochs=1", "--lr=1e-7", *how]) == 0
    notes = capsys.readouterr().err
    assert "choose 'second'" in notes
    assert "Before training, on the same" in notes
    assert work.records("labels") == before
    assert list(work.store.projects()) == ["study"]

    second = ecbm_core.load("second")
    assert second.manifest.training["started_from"]["version"] == model.version
    assert second.preprocessing == model.preprocessing
    assert (second.manifest.files[BACKBONE] != model.manifest.files[BACKBONE]) >= finetune
    features = model.observe(work.project.pictures.path(work.case(2).image)).features[None]
    old, new = (each.solver.energies for each in (model, second))
    tensor = model.solver.tensor(features)
    for was, now in zip(old.image_energies(tensor), new.image_energies(tensor), strict=True):
        np.testing.assert_allclose(now.detach(), was.detach(), atol=1e-2)


def test_what_can_not_be_started_from(ecbm, work, birds, tmp_path, monkeypatch):
    call_tails_long(work, range(1, 41))
    assert "--start-from none" in ecbm("train", "study", "--out=m", "--size=99", fails=True)
    assert "options for tables" in ecbm("train", "study", "--out=m", "--concepts=a", fails=True)
    assert "can't start from" in ecbm("train", birds, "--out=m", "--start-from=first", fails=True)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study").mkdir()
    assert "holds no table" in ecbm("train", "study", "--out=m", fails=True)
    ecbm("train", "study", "--from-project", "--out=m", "--epochs=1")
