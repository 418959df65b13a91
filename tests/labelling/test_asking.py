"""Which questions are put to whom."""

import pytest

from ecbm_core import DataError, Project
from ecbm_core.labelling import asking
from tests.labelling.support import QUESTIONS
from tests.support.projects import other_value


def places(asks):
    return [(ask.case, ask.question) for ask in asks]


def test_whole_images_come_first_and_then_single_questions_among_checks(labelling):
    first = labelling.answer_asked(60)
    assert {ask.reason for ask in first} == {"whole"}
    assert len({ask.case for ask in first}) == 60 / len(QUESTIONS)
    labelling.project.learn()
    later = labelling.project.next_questions(40, reviewer="ann")
    assert {"check", "model"} <= {ask.reason for ask in later} <= {"check", "model", "again"}
    assert all(ask.suggested is None for ask in later)
    assert all(ask.values == QUESTIONS[ask.question] for ask in later)


def test_next_questions_are_the_next_round_without_its_suggestions(start):
    twins = [start(noise=5, name=name) for name in ("one", "other")]
    for each in twins:
        each.answer_asked(160)
        each.project.learn()
    by_round, by_count = twins
    kinds = set()
    for _ in range(4):
        asks = by_round.project.next_round(reviewer="ann")
        plain = by_count.project.next_questions(24, reviewer="ann")[: len(asks)]
        assert set(places(plain)) == set(places(asks))
        assert {ask.suggested for ask in plain} == {None}
        kinds.add(asks[0].reason)
        for twin in twins:
            for case, question in places(asks):
                twin.project.answer(case, question, twin.truth[case][question], reviewer="ann")
            asking.give_back(twin.work.project, "ann")
        if "grid" in kinds:
            break
    assert "grid" in kinds


def test_two_people_never_meet_the_same_question_and_each_gets_their_own_again(learned):
    anns = learned.project.next_questions(50, reviewer="ann")
    bobs = learned.project.next_questions(50, reviewer="bob")
    assert len({*places(anns), *places(bobs)}) == 100
    assert places(learned.project.next_questions(50, reviewer="ann")) == places(anns)


def test_fewer_come_only_when_every_question_is_answered(start):
    labelling = start(6)
    assert len(labelling.answer_asked(20)) == 20
    assert len(labelling.answer_asked(20, reviewer="bob")) == 4
    assert labelling.project.next_questions(20, reviewer="ann") == []
    assert labelling.project.accuracy().estimate == labelling.share_right() == 1


def test_a_check_is_recorded_with_its_chance_and_the_hidden_prediction(learned):
    asks = learned.answer_asked(40)
    check = next(ask for ask in asks if ask.reason == "check")
    answer = learned.work.review(check.case).answers[check.question.replace("class", "")]
    assert answer.reason == "check"
    assert 0 < answer.chance <= 1
    assert answer.predicted in check.values


def test_a_slip_is_asked_again_and_the_first_answer_is_kept(learned):
    while (ask := learned.project.next_questions(1, reviewer="ann")[0]).reason == "again":
        learned.answer_asked(1)
    right = learned.truth[ask.case][ask.question]
    slip = other_value(ask.question, right)
    learned.project.answer(ask.case, ask.question, slip, reviewer="ann")
    again = [each for each in learned.answer_asked(40) if each.reason == "again"]
    assert (ask.case, ask.question) in places(again)
    answer = learned.work.review(ask.case).answers[ask.question.replace("class", "")]
    assert (answer.value, answer.earlier) == (right, slip)


def test_a_grid_is_one_question_sorted_by_the_predicted_value(learned):
    grid = asking.next_round(learned.work.project, "ann", question="bill", size=20)
    assert grid.kind == "grid"
    assert {ask.question for ask in grid.asks} == {"bill"}
    order = [ask.values.index(ask.suggested) for ask in grid.asks]
    assert len(order) == 20
    assert order == sorted(order)


def test_a_whole_image_comes_with_all_its_questions_in_their_order(labelling):
    for _ in range(2):  # and again after a reload
        asks = asking.next_round(labelling.work.project, "ann").asks
        assert [ask.question or "class" for ask in asks] == list(QUESTIONS) * 3
        assert len({ask.case for ask in asks[: len(QUESTIONS)]}) == 1


@pytest.mark.parametrize("count", [-1, 2.5, "3"])
def test_a_count_that_is_none_is_refused(count):
    project = Project.create("empty", classes=["a", "b"])
    assert project.next_questions(3, reviewer="ann") == []
    with pytest.raises(DataError, match="whole number"):
        project.next_questions(count, reviewer="ann")
