"""Typing is never taken for shortcuts, and a download waits for what has been typed."""

import pytest
from playwright.sync_api import expect

from tests.app.steps import (
    OWN_QUESTIONS,
    case_json,
    give_name,
    hold_back,
    review_of,
    until,
)
from tests.support.browser import settle
from tests.support.documents import text_in

# As shortcuts, these letters would accept, flag, skip, answer and move on.
SENTENCE = "a fat mass, 12 mm, may be benign"


def actions_in(project):
    reviews = [review_of(project, case) for case in (1, 2)]
    return [r for r in reviews if r.answers or r.acceptance or r.flagged or r.skipped]


@pytest.mark.parametrize("opening", ["click", "key"])
def test_a_note_goes_on_after_the_name_is_given(visit, new_project, opening):
    project = new_project(1, 2)
    project.answer(1, "crest", "yes", reviewer="bob")
    page = visit(project, reviewer=None, case=1)
    if opening == "click":
        page.locator("#note").click()
    else:
        page.keyboard.press("m")
    give_name(page, "ann")
    page.keyboard.type(SENTENCE)
    until(page, lambda: review_of(project, 1).note == SENTENCE)
    assert actions_in(project) == []
    page.keyboard.press("Escape")
    page.keyboard.press("f")
    until(page, lambda: review_of(project, 1).flagged)


def test_the_note_can_be_typed_in_before_the_browser_reports_the_dialog_closed(visit, new_project):
    page = visit(new_project(1), reviewer=None, case=1)
    page.locator("#note").click()
    page.locator("#naming").evaluate(
        "dialog => dialog.addEventListener('close', e => e.stopImmediatePropagation(), true)"
    )
    give_name(page, "ann")
    page.keyboard.type(SENTENCE)
    expect(page.locator("#note")).to_have_value(SENTENCE)


def test_typing_ahead_of_a_slow_server_keeps_that_persons_earlier_note(visit, new_project):
    project = new_project(1, 2)
    earlier = visit(project, case=1)
    earlier.locator("#note").fill("First look.")
    until(earlier, lambda: review_of(project, 1).note)
    page = visit(project, reviewer=None, case=1)
    page.locator("#note").click()
    release = hold_back(page, "view")
    give_name(page, "ann")
    expect(page.locator("#note")).to_be_editable()
    page.keyboard.type(SENTENCE)
    release()
    until(page, lambda: review_of(project, 1).note == f"First look.\n{SENTENCE}")


def test_no_key_acts_after_the_name_is_refused(visit, new_project):
    page = visit(new_project(1, 2), reviewer=None, case=1)
    page.locator("#note").click()
    page.get_by_role("button", name="Cancel").click()
    page.keyboard.type(SENTENCE)
    expect(page.locator("#naming")).to_be_hidden()
    expect(page.locator("#name")).to_have_text("bird1.png")
    expect(page.locator("#note")).to_have_value("")
    page.locator("#note").click()
    expect(page.locator("#naming")).to_be_visible()


def test_no_key_acts_in_or_after_a_dialog_that_opens_in_mid_sentence(visit, new_project):
    project = new_project(1, 2)
    page = visit(project, case=1)
    page.locator("#note").click()
    page.keyboard.type("There is ")
    page.locator("#help").evaluate("button => button.click()")
    expect(page.locator("#keys")).to_be_visible()
    page.keyboard.type(f"{SENTENCE}\n")
    page.get_by_role("button", name="Close").click()
    page.locator("#note").blur()  # as when the field has gone meanwhile
    page.keyboard.type(SENTENCE)
    settle(page)
    expect(page.locator("#name")).to_have_text("bird1.png")
    assert actions_in(project) == []


def test_an_adjudicators_note_goes_on_after_the_name_is_given(visit, new_project):
    project = new_project(1, **OWN_QUESTIONS)
    for reviewer, name in (("bob", "finch"), ("cy", "wren")):
        project.answer(1, "class", name, reviewer=reviewer)
    page = visit(project, "adjudicate", reviewer=None)
    page.locator("#note").click()
    page.keyboard.type("Small.\n")
    give_name(page, "ann")
    page.keyboard.type(" 1 bar")
    expect(page.locator("#note")).to_have_value("Small. 1 bar")
    expect(page.locator('.offered [aria-pressed="true"]')).to_have_count(0)


def test_a_download_has_the_whole_note_though_saving_is_slow(visit, new_project):
    page = visit(new_project(1), case=1)
    release = hold_back(page, "actions")
    with page.expect_request("**/ecbm/actions"):
        page.locator("#note").fill("The first half")
    page.locator("#note").fill("The first half, and the second.")
    with page.expect_download() as event:
        page.locator("#pdf").click()
        release()
    assert "The first half, and the second." in text_in(event.value.path().read_bytes())
    page.locator("#note").fill("Another")
    assert case_json(page)["note"] == "Another"
