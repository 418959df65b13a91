"""What people do to cases, and that the record holds just that."""

import sqlite3

import pytest

from ecbm_core import DataError, EcbmError, StorageError
from ecbm_core.predictions.search import DISPUTED
from ecbm_core.records.questions import CLASS
from ecbm_core.review.actions import CaseRef, PlainAction
from ecbm_core.store.home import Store
from tests.support.projects import Work, action, other_value, values_of


def test_the_log_is_append_only_and_a_key_counts_once(work, first):
    predicted = work.reading(1).first["crest"].value
    work.do("answer", 1, question="crest", value="yes", key="k")
    work.do("answer", 1, question="crest", value="no", key="k")
    work.answer(1, "tail", None)
    work.do("reset", 1)
    work.do("undo", 1)
    with Store() as store:
        assert Work.open(store).review(1).values == {"crest": "yes", "tail": None}
    log = work.project.reviews.log(1)
    assert [entry.action for entry in log] == ["answer", "cant_tell", "reset", "undo"]
    assert log[0].reviewer == "ann"
    assert (log[0].model_version, log[0].predicted) == (first.version, predicted)
    for sql in ("UPDATE log SET value = 'x'", "DELETE FROM log"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            work.project.database.run(sql)


def test_a_bad_answer_or_a_full_disk_changes_nothing(work):
    work.answer(1, "crest", "yes")
    before = work.review(1)
    for bad in (
        action("answer", 1, question="crest", value="pink"),
        action("answer", 1, question="class", value="Dodo"),
        action("crop", 1, box=(0, 0, 999, 9)),
    ):
        with pytest.raises(EcbmError):
            work.send(bad)
    work.project.database.run("PRAGMA max_page_count = 1")
    with pytest.raises(StorageError, match="is full"):
        work.do("note", 1, note="x" * 10_000)
    work.project.database.run("PRAGMA max_page_count = 1000000")
    work.project.database.run("PRAGMA query_only = ON")
    with pytest.raises(StorageError, match="is read-only"):
        work.do("reset", 1)
    assert work.review(1) == before
    assert len(work.project.reviews.log(1)) == 1


def test_an_answer_in_the_wrong_letter_case_counts(work):
    work.answer(1, "CREST", "Yes")
    work.answer(1, "Class", " WREN ")
    assert work.review(1).values == {"crest": "yes", CLASS: "wren"}
    assert work.reading(1).after.values["crest"] == "yes"


def test_no_model_changes_what_was_accepted(work, second):
    accepted = {case: work.accept(case) for case in range(1, 13)}
    before = work.records("reviews")
    work.use(second)
    assert any(work.reading(case).first[CLASS].value != accepted[case][CLASS] for case in accepted)
    for case, values in accepted.items():
        assert values.items() <= values_of(work.reading(case).labels).items()
        work.do("note", case, note="Seen again")
    for old, new in zip(before, work.records("reviews"), strict=True):
        assert new == old | {"note": "Seen again", "review_time": new["review_time"]}


def test_what_is_accepted_is_what_was_on_the_screen(work, first, second):
    shown = work.reading(1).labels
    work.use(second)
    work.do("accept", 1, labels=shown, model_version=first.version)
    assert values_of(work.review(1).acceptance.labels) == values_of(shown)
    assert work.labels(1)["wing"].source == "model"


def test_a_flag_and_an_acceptance_are_separate_and_moving_on_changes_neither(work):
    work.do("flag", 1)
    work.do("skip", 1)
    work.do("flag", 2)
    work.accept(2)
    work.accept(3)
    work.do("skip", 3)
    assert work.counts() == {"flagged": 2, "accepted": 2, "open": 9}
    work.do("resolve", [1, 2], "bob", people=["ann"])
    assert work.counts() == {"skipped": 1, "accepted": 2, "open": 9}
    assert work.project.reviews.log(2)[-1].reviewer == "bob"


def test_a_further_answer_leaves_an_acceptance_and_its_disputes(work):
    accepted = work.accept(1)
    work.answer(1, "crest", other_value("crest", accepted["crest"]), "bob")
    work.answer(1, "bill", accepted["bill"])
    assert work.review(1).acceptance
    assert work.counts("warning")[DISPUTED] == 1


def test_answers_are_carried_over_to_a_new_name(work):
    work.answer(1, "crest", "yes", "root")
    work.do("note", 1, "root", note="Mine")
    work.answer(2, "crest", "yes", "root")
    work.answer(2, "crest", "no")
    result = work.do("carry_over", [1, 2, 3], people=["root"])
    assert result.done == [1]
    assert sum(result.left.values()) == 2
    assert list(work.project.reviews.of_case(1)) == ["ann"]
    assert (work.review(1).values, work.review(1).note) == ({"crest": "yes"}, "Mine")
    assert work.review(2).values == {"crest": "no"}
    assert [entry.reviewer for entry in work.project.reviews.log(1)] == ["root", "root", "ann"]


def test_undo_says_what_it_undid_and_redo_brings_it_back(work):
    work.answer(1, "crest", "yes")
    work.do("note", 1, note="A no")
    work.do("note", 1, note="A note")
    assert work.do("undo", 1).what == "your note"
    assert (work.review(1).values, work.review(1).note) == ({"crest": "yes"}, "")
    assert work.do("undo", 1).what == "your answer “Crest: yes”"
    work.do("redo", 1)
    assert work.do("redo", 1).what == "your note"
    assert (work.review(1).values, work.review(1).note) == ({"crest": "yes"}, "A note")
    with pytest.raises(DataError, match="nothing to redo"):
        work.do("redo", 1)


def test_a_new_action_ends_what_could_be_redone(work):
    work.answer(1, "crest", "yes")
    work.answer(1, "bill", "hook")
    work.do("undo", 1)
    work.do("undo", 1)
    work.do("flag", 1)
    with pytest.raises(DataError, match="nothing to redo"):
        work.do("redo", 1)


def test_undoing_a_bulk_action_spares_what_was_done_since(work):
    work.do("answer", [1, 2], question="class", value="jay", reason="bulk", key="relabel")
    work.answer(2, "crest", "yes")
    assert work.do("undo", [1, 2], undoes="relabel").done == [1]
    assert work.review(1).values == {}
    assert work.review(2).answers[CLASS].reason == "bulk"


def test_a_correction_outlasts_someone_elses_skip_or_bulk_acceptance(work):
    other = other_value(CLASS, work.labels(1)[CLASS].value)
    work.answer(1, "class", other)
    work.do("skip", 1, "bob")
    assert work.labels(1)[CLASS].value == other
    assert work.do("bulk_accept", [1, 2], "bob").done == [2]


def test_a_second_persons_bulk_acceptance_is_counted(work):
    work.accept(1)
    work.do("flag", 3)
    assert work.do("bulk_accept", [1, 2, 3], "bob").done == [1, 2]
    assert work.counts() == {"accepted": 1, "bulk accepted": 2, "flagged": 1, "open": 9}


def test_a_card_that_has_changed_is_not_accepted(work, second):
    shown = work.predictions.final_labels(work.predictions.statements([1]))
    card = CaseRef(number=1, stamp=shown.stamp(0))
    work.use(second)
    with pytest.raises(DataError, match="changed after its card was shown"):
        work.send(PlainAction(key="k", kind="bulk_accept", cases=[card], reviewer="ann"))


def test_a_case_is_open_again_when_the_project_gains_a_question(work, first, second):
    for question, value in {"class": "jay", "crest": "no", "bill": None, "tail": "long"}.items():
        work.answer(1, question, value)
    work.use(second)
    assert work.counts() == {"answered": 1, "open": 11}
    work.answer(2, "wing", "plain")
    assert work.counts() == {"open": 12}


def test_a_drawn_region_is_a_case_of_its_own(work):
    work.answer(1, "crest", "yes")
    assert work.do("region", 1, box=(4, 4, 30, 30)).done == [13]
    assert work.do("region", 1, box=(4, 4, 30, 30)).done == [13]
    region = work.case(13)
    assert (region.image, region.origin) == (work.case(1).image, "drawn")
    assert work.project.reviews.of_case(13) == {}
    with pytest.raises(DataError, match="not inside the 64 × 48 image"):
        work.do("region", 1, box=(4, 4, 30, 49))
    work.do("delete", 1)
    assert work.reading(13).after
