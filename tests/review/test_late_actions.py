"""Actions that arrive late, twice, or from another tab."""

import pytest

from ecbm_core import DataError
from ecbm_core.intake import regions
from ecbm_core.review.actions import AnswerAction, CaseRef
from ecbm_core.store.project import ProjectStore
from tests.support.projects import action, stored_pictures


def test_a_late_action_does_not_replace_a_newer_one_from_another_tab(work):
    work.do("answer", 1, question="crest", value="yes", key="1@open")
    work.do("note", 1, note="Second thoughts", key="2@open")
    at = work.review(1).at
    for kind, fields in {
        "answer": {"question": "crest", "value": "no"},
        "note": {"note": "x"},
        "undo": {},
    }.items():
        with pytest.raises(DataError, match="arrived late"):
            work.do(kind, 1, key=f"{kind}@closed", waited=3600, **fields)
    work.do("answer", 1, question="tail", value="long", key="3@closed", waited=3600)
    review = work.review(1)
    assert (review.values, review.note) == ({"crest": "yes", "tail": "long"}, "Second thoughts")
    assert review.at == at


def test_one_tabs_actions_keep_their_order_whatever_the_clock_says(work):
    work.do("answer", 1, question="crest", value="yes", key="1@tab")
    work.do("answer", 1, question="crest", value="no", key="2@tab", waited=5)
    assert work.review(1).values == {"crest": "no"}


def test_only_this_tabs_work_is_carried_over(work):
    work.do("answer", 1, "lee", question="crest", value="yes", key="1@yesterday")
    work.do("answer", [1, 2], "lee", question="tail", value="long", key="2@today")
    assert work.do("carry_over", [1, 2], people=["lee"], key="3@today").done == [2]
    assert work.review(1, "lee").values == {"crest": "yes", "tail": "long"}


def test_undo_brings_back_a_note_that_was_typed_over_later(work):
    work.do("note", 1, note="From this morning", waited=3600)
    work.do("note", 1, note="Oo")
    work.do("note", 1, note="Oops")
    work.do("undo", 1)
    assert work.review(1).note == "From this morning"


def test_an_answer_about_a_whole_image_does_not_land_on_a_region(work):
    with work.project.transaction():
        regions.given_with_image(work.project, work.case(1).image, [(4, 4, 30, 30)], "mask")
    shown = CaseRef(number=1, whole=True)
    late = AnswerAction(
        key="k", kind="answer", cases=[shown], reviewer="ann", question="crest", value="no"
    )
    with pytest.raises(DataError, match="made it a region"):
        work.send(late)
    assert work.project.reviews.of_case(1) == {}


def test_values_stay_credited_to_the_model_that_was_on_the_screen(work, first, second):
    accepted = work.accept(1)
    work.use(second)
    work.do("answer", 2, question="crest", value="yes", model_version=first.version)
    answer = work.review(2).answers["crest"]
    assert (answer.model_version, answer.predicted) == (first.version, None)

    work.answer(1, "crest", accepted["crest"])
    work.do("accept", 1, labels=work.review(1).acceptance.labels, model_version=second.version)
    assert work.review(1).acceptance.model_version == first.version


def test_accepting_in_bulk_what_another_accepted_credits_their_model(work, first):
    work.accept(1)
    work.use(None)
    work.do("bulk_accept", 1, "bob")
    assert work.review(1, "bob").acceptance.model_version == first.version


def test_a_delete_that_was_cut_short_is_finished_when_it_is_sent_again(work, home, monkeypatch):
    image, delete = work.case(1).image, action("delete", 1)
    with monkeypatch.context() as patch:
        patch.setattr(ProjectStore, "finish_erasing", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            work.send(delete)
    assert image in stored_pictures(home)
    assert work.send(delete).done == [1]
    assert image not in stored_pictures(home)
