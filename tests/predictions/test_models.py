"""Models come and go, and the work stays."""

import pytest

import ecbm_core
from ecbm_core import ModelError
from ecbm_core.model import library
from ecbm_core.predictions import models
from ecbm_core.store.home import Store
from tests.support.projects import Work, photo_files, tiny_model

TREES = {"classes": ("oak", "elm"), "concepts": {"lobed": ("no", "yes")}}


def test_a_change_of_model_reaches_everyone_and_empties_no_queue(work, first, second):
    with Store() as other_store:
        colleague = Work.open(other_store)
        colleague.answer(1, "crest", "yes", "bob")
        work.use(second)
        assert colleague.predictions.version == second.version
        assert colleague.counts() == {"open": 12}
        library.delete("second")
        assert colleague.predictions.version == first.version
        library.delete("first")
        assert colleague.predictions.model is None
        colleague.answer(2, "crest", "no", "bob")
        assert [row["crest"] for row in colleague.records("labels")[:3]] == ["yes", "no", None]
        (kept,) = (kept for kept in library.kept_models() if kept.name == "second")
        kept.restore(library.free_folder("another name"))
        assert colleague.predictions.model.name == "another name"


def test_a_lent_question_goes_with_its_model_unless_it_was_answered(work, first, second):
    work.use(second)
    assert "wing" in work.predictions.questions
    work.use(first)
    assert "wing" not in work.predictions.questions
    work.answer(1, "wing", "plain")  # from a page that still shows it
    assert "wing" in work.predictions.questions


def test_a_model_about_something_else_is_refused(work, home):
    with pytest.raises(ModelError, match="answers none of this project's questions"):
        work.use(tiny_model(home / "models" / "trees", **TREES))
    assert len(work.project.history.entries()) == 1


def test_an_unrelated_model_that_takes_a_name_does_not_take_its_work(store, first):
    work = Work.start(store, first, photo_files(2), name="first")
    work.answer(1, "crest", "yes")
    trees = tiny_model(first.folder, **TREES)
    project, news = models.after_training(store, trees)
    assert news.endswith("It is now in 'first-2'.")
    assert models.for_model(store, "first").id == project.id != work.project.id
    assert work.predictions.version == first.version
    assert work.reading(1).after.values["crest"] == "yes"
    (kept,) = library.kept_models()
    kept.restore(library.free_folder("finches"))
    assert ecbm_core.load("finches").version == first.version
    assert library.kept_models() == []


def test_a_retrained_model_takes_over_the_project_of_its_name(store, first):
    work = Work.start(store, first, photo_files(2), name="first")
    again = tiny_model(first.folder, seed=5)
    project, news = models.after_training(store, again)
    assert project.id == work.project.id
    assert "No answer changed" in news
    assert [use.version for use in project.history.entries()] == [again.version, first.version]
