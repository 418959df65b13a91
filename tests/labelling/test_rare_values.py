"""What may be missed of each value, finding more of one, and what confirmed tiles count for."""

import pytest

from ecbm_core.labelling import asking
from ecbm_core.reports.agreement import AgreementOptions
from ecbm_core.reports.ratings import FIRST
from ecbm_core.reports.results import Results
from tests.support.projects import CLASSES, CONCEPTS


@pytest.fixture
def with_unseen_value(start):
    """A project in which no case has the value `stub`, though nobody can know that yet."""
    labelling = start(
        classes=CLASSES, concepts=CONCEPTS | {"tail": ("short", "long", "stub")}, noise=3
    )
    labelling.answer_asked(180)
    assert labelling.project.learn()
    return labelling


def test_each_value_is_counted_with_an_interval_for_what_is_missed(with_unseen_value):
    labelling = with_unseen_value
    table, counts = (
        labelling.project.labels().set_index("case"),
        labelling.project.accuracy().values,
    )
    covered = []
    for each in counts:
        name, value = each.question.name or "class", each.value.name
        assert each.cases == (table[name] == value).sum()
        missed = sum(
            true[name] == value != table[name][case] for case, true in labelling.truth.items()
        )
        covered.append(each.low <= missed <= each.high)
    assert len(covered) == 11
    assert sum(covered) >= 10


def test_stopping_waits_for_a_value_that_may_be_missed_until_it_is_waived(with_unseen_value):
    learning, project = with_unseen_value.work.project.learning, with_unseen_value.project
    learning.change(target=0.5)
    left = project.accuracy().left
    assert left.in_words() == "But too many cases may still be missed of “Tail: stub”."
    assert left.answers > project.accuracy().more_answers(0.5) == 0
    asks = project.next_questions(40, reviewer="bob")
    assert {ask.question for ask in asks if ask.reason != "check"} == {"tail"}
    learning.aim_to_find([left.values[0].value.id], 0)
    assert project.accuracy().left.in_words() == "You can stop."
    learning.aim_to_find([project.accuracy().values[0].value.id], 1)
    assert not project.accuracy().can_stop


def test_finding_more_shows_the_likeliest_cases_that_lack_the_value(with_unseen_value):
    work = with_unseen_value.work
    _, hook = work.predictions.questions.ids_of("bill", "hook")
    asks = asking.next_round(work.project, "ann", value=hook, size=6).asks
    lacking = {
        case: reading.outputs.probabilities(reading.after)["bill"]["hook"]
        for case in with_unseen_value.truth
        if (reading := work.reading(case)).labels["bill"].source != "confirmed"
        and reading.labels["bill"].value != "hook"
    }
    assert {ask.case for ask in asks} == set(sorted(lacking, key=lacking.get)[-6:])


def test_two_people_who_only_confirm_grids_neither_agree_nor_prove_the_model_right(learned):
    asks = learned.project.next_round(reviewer="bob", question="bill")
    for ask in asks:
        learned.project.answer(ask.case, "bill", ask.suggested, reviewer="bob")
        learned.project.answer(ask.case, "bill", ask.suggested, reviewer="cy")
    results = Results(learned.work.project)
    assert results.agreement(AgreementOptions(), FIRST) == []
    (counted,) = results.agreement(AgreementOptions(accepted_too=True), FIRST)
    assert counted.figures.cases == len(asks)
    (ask, *_) = learned.project.next_round(reviewer="bob", question="tail")
    learned.project.answer(ask.case, "tail", ask.suggested, reviewer="bob")
    assert Results(learned.work.project).truth.peoples("tail")[ask.case - 1] < 0
