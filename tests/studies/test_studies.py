import pytest

from ecbm_core.errors import DataError, ModelError
from ecbm_core.predictions import models
from ecbm_core.records.reviews import AFTER_THE_STUDY
from ecbm_core.reports.results import Results
from ecbm_core.review.actions import perform
from ecbm_core.studies import lifecycle, owners
from ecbm_core.studies.owners import Person
from tests.support.projects import Work, action, as_file, csv_rows, photo, photo_files
from tests.support.studies import OWNER, cases_of, finish, read, start_study

BOTH = "blind then assisted"


@pytest.fixture
def work(store, first):
    return Work.start(store, first, photo_files(4))


def said(work, case):
    """Each reading's class, and whether the model was in sight."""
    return [
        (each.reviewer, each.reading, each.answers[""].value, each.answers[""].saw_model)
        for each in work.project.reviews.readings(case)
    ]


def test_both_readings_are_kept_and_the_blind_one_is_closed(work):
    start_study(work.project, mode=BOTH)
    finish(work, "ann", 1, "finch", seconds=20)
    assert said(work, 1) == [("ann", 1, "finch", False)]
    with pytest.raises(DataError, match="blind reading of it is finished"):
        read(work, "ann", "answer", 1, question="", value="jay")
    with pytest.raises(DataError, match="nothing of yours to undo"):
        read(work, "ann", "undo", 1, reading=2)
    read(work, "ann", "finish", 1)  # a second press, which must not end the next reading unseen
    assert not lifecycle.has_finished(work.project, "ann")
    finish(work, "ann", 1, "wren", reading=2, seconds=5)
    finish(work, "bob", 1, "wren")
    read(work, "bob", "finish", 1, reading=2)
    assert said(work, 1) == [
        ("ann", 1, "finch", False),
        ("ann", 2, "wren", True),
        ("bob", 1, "wren", False),
        ("bob", 2, "wren", True),
    ]
    assert work.review(1, "bob").answers[""].reason == "kept"
    assert work.labels(1)[""][:2] == ("wren", "answered")
    assert [each.seconds for each in work.project.assignments.of_case(1)[:2]] == [20, 5]


def test_a_reading_is_finished_only_while_its_questions_are_answered(work):
    start_study(work.project, required=("", "crest"))
    read(work, "ann", "answer", 1, question="", value="jay", seconds=2)
    with pytest.raises(DataError, match="Still to answer: Crest"):
        read(work, "ann", "finish", 1)
    read(work, "ann", "answer", 1, question="crest", value=None, seconds=3)
    read(work, "ann", "time", 1, seconds=4, key="twice")
    read(work, "ann", "time", 1, seconds=4, key="twice")
    read(work, "ann", "finish", 1, seconds=1)
    read(work, "ann", "time", 1, seconds=50)  # looking back at it
    (tally,) = work.project.assignments.tallies("ann")
    assert (tally.assigned, tally.finished, tally.seconds) == (4, 1, 10)
    read(work, "ann", "release", 1, question="crest")
    assert work.project.assignments.tallies("ann")[0].finished == 0


@pytest.mark.parametrize("mode", ["blind", "assisted"])
def test_what_a_reader_says_once_unblinded_leaves_their_reading_as_it_was(work, mode):
    start_study(work.project, mode=mode)
    finish(work, "ann", 1, "finch")
    lifecycle.end(work.project, OWNER)
    with pytest.raises(DataError, match="has been closed"):
        read(work, "ann", "answer", 1, question="", value="jay")
    work.do("answer", 1, question="", value="jay", saw_model=True)
    first = "ann", 1, "finch", mode == "assisted"
    assert said(work, 1) == [first, ("ann", AFTER_THE_STUDY, "jay", True)]
    work.do("undo", 1)
    assert work.labels(1)[""].value == "finch"


def test_dealing_again_keeps_what_is_begun_and_covers_new_cases(work):
    start_study(work.project)
    order = cases_of(work.project, "ann")
    finish(work, "bob", 1, "jay")
    read(work, "bob", "note", 2, note="Back soon")
    work.add([as_file("late.png", photo(70))])
    assert start_study(work.project, readers=("ann", "cy")).short == 0
    assert [case for case in cases_of(work.project, "ann") if case != 5] in (
        order,
        [c for c in order if c != 1],
    )
    assert sorted(cases_of(work.project, "bob")) == [1, 2]
    counting = [
        [each.reviewer for each in work.project.assignments.of_case(case) if each.reviewer != "bob"]
        for case in range(1, 6)
    ]
    assert [len(names) for names in counting] == [1, 2, 2, 2, 2]


def test_nobody_reads_a_case_that_they_worked_on_before(work):
    work.accept(1, by="ann")
    assert start_study(work.project).short == 1
    assert sorted(cases_of(work.project, "ann")) == [2, 3, 4]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"mode": "assisted"}, "mode can't be changed"),
        ({"seed": 2}, "seed can't be changed"),
        ({"is_frozen": True}, "too late to freeze"),
        ({"readers": ("ann", "olga")}, "olga has been able to see"),
        ({"readers": ("ann", "Ann")}, "look like one person"),
        ({"readers": (" ",)}, "at least one reader"),
        ({"overlap": 3}, "can't have 3 readers"),
        ({"by": Person("ann")}, "Only this project's owners"),
        ({"by": Person("")}, "Give your name"),
    ],
)
def test_a_design_that_would_not_be_true_is_refused(work, change, why):
    start_study(work.project)
    finish(work, "ann", 1, "jay")
    before = work.project.study.design(), work.project.assignments.tallies()
    with pytest.raises(DataError, match=why):
        start_study(work.project, **change)
    assert (work.project.study.design(), work.project.assignments.tallies()) == before


def test_an_owner_who_reads_is_blind_until_they_have_finished_and_say_so(work):
    start_study(work.project, readers=("olga", "bob"))
    with pytest.raises(DataError, match="Finish your own cases"):
        lifecycle.unblind_self(work.project, OWNER)
    for case in range(1, 5):
        finish(work, "olga", case, "jay")
    assert work.project.study.is_blind("olga")
    lifecycle.unblind_self(work.project, OWNER)
    assert [work.project.study.is_blind(name) for name in ("olga", "bob", "")] == [
        False,
        True,
        True,
    ]


def test_with_a_login_only_owners_delete_unblind_or_name_owners(work):
    project, ann = work.project, Person("ann", is_logged_in=True)
    owners.add_owner(project, "olga")
    owners.set_role(project, "ann", "reviewer")
    for refused in (
        lambda: perform(work.predictions, action("delete", 1), ann),
        lambda: start_study(project, by=ann),
        lambda: lifecycle.end(project, ann),
        lambda: lifecycle.unfreeze(project, ann),
        lambda: owners.set_owners(project, ["ann"], ann),
    ):
        with pytest.raises(DataError, match="Only this project's owners"):
            refused()
    perform(work.predictions, action("delete", 1), Person("ann"))
    assert project.cases.find(1) is None


def test_a_frozen_model_stays(work, first, second):
    start_study(work.project, is_frozen=True)
    for refused in (
        lambda: models.use(work.project, second),
        lambda: models.use(work.project, None),
    ):
        with pytest.raises(ModelError, match="frozen"):
            refused()
    lifecycle.call_off(work.project, OWNER)
    models.use(work.project, second)
    assert not work.project.study.is_blind("ann")
    assert work.project.assignments.tallies() == []


def test_a_blind_row_of_the_export_holds_only_what_the_reader_said(work, second):
    first = work.reading(1).first[""]
    start_study(work.project, mode=BOTH)
    finish(work, "ann", 1, "finch", seconds=12.5)
    finish(work, "ann", 1, "wren", reading=2, seconds=3)
    work.use(second)
    blind, assisted = csv_rows(work.export("reviews", "csv"))
    columns = "class", "review_reading", "review_saw_model", "review_seconds", "review_status"
    assert [blind[name] for name in columns] == ["finch", "1", "False", "12.5", "finished"]
    assert [assisted[name] for name in columns] == ["wren", "2", "True", "3.0", "finished"]
    assert (blind["crest"], blind["crest_source"]) == ("?", "")
    assert int(blind["review_place"]) == cases_of(work.project, "ann").index(1) + 1
    final = work.records("labels")[0]
    assert (final["class"], final["review_seconds"]) == ("wren", 15.5)
    assert (final["class_model"], final["class_model_probability"]) == first[::2]
    assert blind["class_model"] == first.value


def test_a_case_is_answered_once_the_required_questions_are(work):
    start_study(work.project, required=("",))
    read(work, "ann", "answer", 1, question="", value=None)
    read(work, "bob", "answer", 2, question="crest", value="no")
    assert work.counts() == {"answered": 1, "open": 3}
    (row,) = [row for row in work.records("labels") if row["review_status"] == "answered"]
    assert row["review_cant_tell"] == "class"


def test_the_figures_leave_out_an_unfinished_second_reading_and_an_owners_answer(work):
    start_study(work.project, mode=BOTH)
    for case in (1, 2):
        finish(work, "ann", case, "finch")
    read(work, "ann", "flag", 1, reading=2)
    finish(work, "ann", 2, "wren", reading=2)
    work.answer(3, "class", "jay", by=OWNER.name)
    said = Results(work.project).said(False)
    assert said.readers == ["ann"]
    assert said.in_reading("", 2)["ann"].values.tolist() == [-1, 1, -1, -1]
