from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from ecbm_core.forms import question_edits
from ecbm_core.forms.question_edits import Edit
from ecbm_core.predictions.search import DISPUTED
from ecbm_core.reports import given_values
from ecbm_core.reports.agreement import AgreementOptions, disputes
from ecbm_core.reports.results import Results
from ecbm_core.store.case_arrays import ArrayCache
from ecbm_core.store.home import Store
from tests.support.projects import Work


def compare(work, **counting):
    found = Results(work.project).agreement(AgreementOptions(**counting), 1)
    return {each.question.name: each for each in found}


def edit(work, kind, question, value=None, **fields):
    question_edits.apply(work.project, Edit(kind=kind, question=question, value=value, **fields))


def answer_each(work, question, values, by):
    for case, value in enumerate(values, 1):
        work.answer(case, question, value, by)


def test_people_work_at_once_and_their_agreement_is_measured(work):
    anns, bobs = np.random.default_rng(1).choice(["no", "yes"], (2, 12)).tolist()

    def answer_all(reviewer, values):
        with Store() as store:
            own = Work.open(store)
            for case, value in enumerate(values, 1):
                own.answer(case, "crest", value, reviewer)
                own.accept(case, reviewer)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(answer_all, ["ann", "bob"], [anns, bobs]))
    ((question, found),) = compare(work).items()  # what was merely accepted is the model's
    assert (question, found.figures.cases) == ("crest", 12)
    assert found.figures.kappa.value == pytest.approx(cohen_kappa_score(anns, bobs))
    assert compare(work, accepted_too=True).keys() == {"", "crest", "bill", "tail"}
    differing = {case for case in range(1, 13) if anns[case - 1] != bobs[case - 1]}
    assert {dispute.case for dispute in disputes(work.project, cases=20)} == differing
    assert work.counts("warning")[DISPUTED] == len(differing)


def test_ordered_values_are_weighted_and_cant_tell_is_left_out(work):
    edit(work, "add_value", "bill", name="unused")
    edit(work, "move", "bill", "unused", step=-1)
    edit(work, "retire", "bill", "unused")  # so it is no step of the scale
    edit(work, "order", "bill", ordered=True)
    anns, bobs = np.random.default_rng(2).choice(["cone", "hook", "needle"], (2, 11)).tolist()
    answer_each(work, "bill", [*anns, "cone"], "ann")
    answer_each(work, "bill", [*bobs, None], "bob")
    for weights in ("linear", "quadratic"):
        found = compare(work, weights=weights)["bill"]
        expected = cohen_kappa_score(anns, bobs, weights=weights)
        assert found.figures.kappa.value == pytest.approx(expected)
        assert (found.figures.cases, found.cant_tell) == (11, 1)


def test_answers_count_under_todays_names_and_the_later_of_two_merged_ones(work):
    work.answer(1, "crest", "no")
    work.answer(1, "tail", "long")
    work.answer(2, "tail", "long")
    work.answer(2, "crest", "no")
    edit(work, "merge", "tail", name="crest", counts_as={"long": "yes"})
    edit(work, "rename", "crest", name="tuft")
    answer_each(work, "tuft", ["yes", "no"], "bob")
    ((question, found),) = compare(work).items()
    assert (question, found.figures.cases, found.figures.same) == ("tuft", 2, 1)


def test_an_images_regions_are_one_patient(work):
    work.do("region", 1, box=(1, 1, 21, 23))
    for reviewer in ("ann", "bob"):
        answer_each(work, "crest", ["no"] * 13, reviewer)
    figures = compare(work)["crest"].figures
    assert (figures.cases, figures.patients, figures.kappa) == (13, 12, None)


def test_ratings_follow_every_change_as_a_fresh_reading_would(work, monkeypatch):
    def ratings():
        said = Results(work.project).said(True).ratings
        return {(q, *key): np.stack(each).tolist() for q in said for key, each in said[q].items()}

    answer_each(work, "crest", ["yes", "no", "yes"], "ann")
    changes = [
        lambda: answer_each(work, "tail", ["long", "short"], "bob"),
        lambda: work.answer(1, "crest", "no"),
        lambda: work.do("undo", 1),
        lambda: work.accept(4, "bob"),
        lambda: edit(work, "merge", "tail", name="crest", counts_as={"long": "yes"}),
        lambda: work.do("delete", 2),
    ]
    before = ratings()
    for change in changes:
        change()
        with monkeypatch.context() as fresh:
            fresh.setattr(given_values, "_CACHE", ArrayCache(None, keep=1))
            expected = ratings()
        assert ratings() == expected != before
        before = expected
