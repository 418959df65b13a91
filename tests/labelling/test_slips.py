"""People's mistakes, as second looks measure them, and the rounds that follow from that."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from ecbm_core.labelling import asking, slips
from ecbm_core.labelling.learning.guesses import GUESS
from ecbm_core.labelling.slips import slips_in
from ecbm_core.records.statements import REASONS
from ecbm_core.reports.team import contributions
from ecbm_core.schema import UNKNOWN
from ecbm_core.store.answer_matrix import ENTRY
from tests.labelling.support import QUESTIONS
from tests.support.projects import other_value


def drawn(count, slips, overlooks, looks, seed=0):
    """One person's tiles of a yes/no question, under a calibrated model that suggests 0. Returns
    their `Slips`, and how many of their answers are wrong in truth."""
    rng = np.random.default_rng(seed)
    of_one = rng.beta(0.6, 1.2, count)
    truth = (rng.random(count) < of_one).astype(int)
    first = np.where(rng.random(count) < overlooks, 0, truth) ^ (rng.random(count) < slips)
    is_repeated = np.arange(count) < looks
    answers, guesses = np.zeros(count, ENTRY), np.zeros(count, GUESS)
    answers["value"] = np.where(is_repeated, truth ^ (rng.random(count) < slips), first)
    answers["earlier"] = np.where(is_repeated, first, UNKNOWN)
    answers["reason"] = np.where(is_repeated, REASONS.index("again"), REASONS.index("grid"))
    answers["was_left"], answers["is_trusted"], answers["case"] = first == 0, True, range(count)
    guesses["of_answer"] = np.where(first, of_one, 1 - of_one)
    matrix = SimpleNamespace(answers=answers, trusted=answers, rows=np.asarray)
    matrix.stated, matrix.questions = answers["value"][:, None], [SimpleNamespace(values="ny")]
    return slips_in(matrix, guesses, np.ones(1)).by_person[0], int(
        (answers["value"] != truth).sum()
    )


@pytest.mark.parametrize(
    ("slips", "overlooks"), [(0, 0), (0.04, 0), (0, 1 / 3), (0.04, 1 / 3), (0, 1)]
)
def test_the_interval_holds_the_true_number_of_wrong_answers(slips, overlooks):
    covered = 0
    for seed in range(20):
        found, wrong = drawn(2000, slips, overlooks, looks=400, seed=seed)
        low, high = np.quantile(found.wrong(1), [0.025, 0.975])
        covered += low <= wrong <= high
        assert high - low <= 0.8 * wrong + 25
    assert covered >= 17


@pytest.mark.parametrize(("shape", "values", "rate"), [(0, 3, 0.06), (1, 2, 0.06), (3, 2, 0.015)])
def test_the_chance_of_a_wrong_settled_answer_is_that_of_every_sequence_of_looks(
    shape, values, rate
):
    """The true value is 0, and the model has no view."""
    of_value = [1 - rate, *[rate / (values - 1)] * (values - 1)]
    expected = sum(
        np.prod([of_value[each] for each in looks])
        for count in range(2, 9)
        for looks in itertools.product(range(values), repeat=count)
        if looks[-1] == looks[-2] != 0 and all(a != b for a, b in itertools.pairwise(looks[:-1]))
    )
    tables = slips._outcomes(np.array([[0.06], [0], [0], [-np.log(1 - rate)]]), shape)
    likelihood, is_wrong = (each.reshape(len(slips._Looks), -1)[:, 0] for each in tables)
    settled = [each for each in slips._Looks if each not in slips._UNSETTLED]
    assert likelihood[settled].sum() == pytest.approx(1, abs=0.001)
    assert (likelihood * is_wrong)[settled].sum() == pytest.approx(expected, rel=0.1)


def test_until_there_are_second_looks_mistakes_are_allowed_for_but_not_presumed():
    found, _ = drawn(1000, 0, 0, looks=0)
    none, high = np.quantile(found.wrong(1), [0.2, 0.975])
    assert none == 0
    assert high > 100


def work(labelling, say):
    """Answer rounds until one may stop. Return how often each label was asked, and why."""
    project, asked = labelling.project, {}
    for turn in itertools.count(1):
        asks = project.next_round(reviewer="ann")
        for ask in asks:
            asked.setdefault((ask.case, ask.question), []).append(ask.reason)
            value = say(ask, labelling.truth[ask.case][ask.question])
            project.answer(ask.case, ask.question, value, reviewer="ann")
        if turn == 4:
            project.learn()
        if not asks or project.accuracy().can_stop:
            break
    return asked


def test_somebody_who_only_confirms_grids_is_found_out_before_they_are_told_to_stop(start):
    labelling = start(40, noise=50)
    work(labelling, lambda ask, true: ask.suggested or true)
    accuracy = labelling.project.accuracy()
    assert accuracy.changed >= 5
    assert accuracy.can_stop
    assert labelling.share_right() >= 0.99


def test_slips_are_put_right_and_nothing_is_asked_once_two_looks_in_a_row_agree(start):
    labelling, rng = start(40), np.random.default_rng(0)
    said = {}

    def say(ask, true):
        value = other_value(ask.question, true) if rng.random() < 0.1 else true
        said.setdefault((ask.case, ask.question), []).append(value)
        return value

    work(labelling, say)
    assert max(map(len, said.values())) > 3
    assert all(a != b for values in said.values() for a, b in itertools.pairwise(values[:-1]))
    case, question = next(p for p, values in said.items() if values[2:] == values[1:2] != [])
    assert labelling.work.review(case).answers[question.replace("class", "")].reason == "third"
    assert labelling.share_right() > 0.95
    assert labelling.share_right() >= labelling.project.accuracy().low


def test_somebody_who_is_slow_at_grids_gets_single_questions(start):
    labelling = start(noise=5)
    labelling.answer_asked(160)
    labelling.project.learn()

    def next_open(name):
        while (asks := labelling.project.next_round(reviewer=name))[0].reason in ("check", "again"):
            for ask in asks:
                true = labelling.truth[ask.case][ask.question]
                labelling.project.answer(ask.case, ask.question, true, reviewer=name)
        return asks

    grid = next_open("bob")
    assert grid[0].reason == "grid"
    for ask in grid:
        true = labelling.truth[ask.case][ask.question]
        how = {"question": ask.question.replace("class", ""), "value": true, "reason": "grid"}
        labelling.work.do("answer", ask.case, "bob", seconds=30, **how)
    assert next_open("bob")[0].reason == "model"


def test_many_people_with_few_answers_each_are_not_taken_to_be_careful(start):
    labelling = start(20, noise=50)
    for name in ("ann", "bob", "cleo", "dee"):
        labelling.answer_asked(20, reviewer=name)
    accuracy = labelling.project.accuracy()
    assert labelling.matrix.is_finished
    assert not accuracy.can_stop
    assert accuracy.left.answers
    assert {ask.reason for ask in labelling.project.next_round(reviewer="bob")} == {"again"}


def test_a_share_of_the_answers_is_asked_of_a_second_person(start):
    labelling = start(30, noise=50)
    labelling.work.project.learning.change(twice=0.2)
    labelling.answer_asked(60, reviewer="ann")
    labelling.answer_asked(60, reviewer="bob")
    (pairs,) = {each.pairs for each in contributions(labelling.work.project)}
    assert 0.1 <= pairs / len(labelling.matrix.trusted) <= 0.2


def test_verdicts_measure_somebody_who_has_left(start):
    labelling = start(30, noise=50)
    project = labelling.project
    for question in QUESTIONS:
        while asks := project.next_round(reviewer="ann", question=question):
            for ask in asks:
                true = labelling.truth[ask.case][question]
                project.answer(ask.case, question, true, reviewer="ann")
    project.learn()
    assert not project.next_round(reviewer="bob")
    assert project.accuracy().low < 0.92
    for each in project.likely_errors(50).itertuples():
        kept = {"value": each.value, "was": each.value, "suggested": each.suggested, "doubt": 0.5}
        question = each.question.replace("class", "")
        labelling.work.do("verdict", each.case, "bob", question=question, **kept)
    assert project.accuracy().low > 0.975


def test_a_grid_that_is_confirmed_again_after_going_back_is_still_only_confirmed(learned):
    how = {"reason": "grid", "saw_model": True, "model_version": "an earlier one"}
    case = next(iter(learned.project.next_round(reviewer="bob", question="bill")))
    asking.give_back(learned.work.project, "bob")
    tile = {"question": "bill", "value": case.suggested, "was_suggested": True}
    learned.work.do("answer", case.case, "bob", **tile, **how)
    assert learned.matrix.answers["was_left"].sum() == 1
