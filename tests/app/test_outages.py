"""A server that is killed, and a home that is damaged or can't be written."""

import re

import pytest
from playwright.sync_api import expect

from ecbm_core.store.home import Store
from tests.app.steps import (
    OWN_QUESTIONS,
    answer,
    bird,
    case_json,
    expect_case,
    expect_no_error,
    go_to,
    open_upload,
    review_of,
    row,
    until,
    value,
)
from tests.support.browser import Server, settle, upload


@pytest.fixture
def server(tmp_path):
    """One of the test's own, in place of the shared one."""
    with Server(tmp_path / "home") as server:
        yield server
    assert "Traceback" not in server.log.read_text()


def test_open_tabs_go_on_through_a_restart(new_page, visit, new_project, server):
    project = new_project(1, 2)
    page = visit(project, case=1)
    answer(page, "crest", "yes")
    practice = new_page(server.url)
    expect_case(practice, "Synthetic bird 1")
    server.kill()
    server.start()
    answer(page, "collar", "no")
    expect(page.locator("#status")).to_have_text("saved · 2 open")
    assert review_of(project, 1).values == {"crest": "yes", "collar": "no"}
    expect(row(visit(project, case=1), "crest")).to_have_attribute("data-source", "confirmed")
    expect(practice.locator("#alerts")).to_contain_text("starts afresh")
    answer(practice, "crest", "yes")
    expect(row(practice, "crest")).to_have_attribute("data-source", "confirmed")
    expect_no_error(practice)
    go_to(page, "Cases")
    page.locator(".open", has_text="bird2.png").click()
    expect_case(page, "bird2.png")


@pytest.mark.parametrize("is_reloaded", [False, True])
def test_what_is_done_while_the_server_is_down_is_saved_later(
    visit, new_project, server, is_reloaded
):
    project = new_project(1, 2, **OWN_QUESTIONS)
    page = visit(project, case=1)
    url = page.url
    server.kill()
    value(page, "crest", "yes").click()
    expect(page.locator("#status")).to_contain_text("not saved yet")
    for _ in range(6):  # by now Streamlit would have covered the page with a dialog of its own
        page.wait_for_event("requestfailed", lambda request: "_stcore/health" in request.url)
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.get_by_role("button", name="wren").click()
    page.locator("#note").fill("written in the dark")
    upload(page, "late.png", bird(3))
    expect(page.locator("#doing")).to_contain_text("4 changes not saved yet, and kept")
    if is_reloaded:
        page.goto("about:blank")
    server.start()
    if is_reloaded:
        page.goto(url)
    until(page, lambda: len(project.labels()) == 3)
    settle(page)
    review = review_of(project, 1)
    assert (review.values, review.note) == ({"crest": "yes", "": "wren"}, "written in the dark")
    expect_no_error(page)


def test_an_emptied_record_is_an_error_with_a_way_back(visit, new_project, server):
    project = new_project(1, **OWN_QUESTIONS)  # adding makes the first backup
    name, other = project.name, new_project(2, **OWN_QUESTIONS)
    page = visit(project, case=1)
    with Store() as store:
        store.get(name).database.path.write_bytes(b"")
    value(page, "crest", "yes").click()
    expect(page.get_by_test_id("stAlertContentError")).to_contain_text("empty, missing or damaged")
    expect_case(visit(other, case=1), "bird2.png")
    page.get_by_role("button", name=re.compile("Restore the backup of")).click()
    expect(page.get_by_text("Later work is not in it")).to_be_visible()
    expect_case(page, "bird1.png")
    expect(row(page, "crest")).to_have_attribute("data-source", "confirmed")
    assert f"project={name}" in page.url


def test_a_home_that_cannot_be_written_still_predicts_and_says_so(new_page, running, tmp_path):
    (tmp_path / "file").write_text("a file, so that even root can't write inside it")
    with running(Server(tmp_path / "file")) as server:
        page = new_page(server.url)
        expect(page.get_by_text("answers are not saved")).to_be_visible()
        open_upload(page, "unsaved.png", bird(9))
        answer(page, "crest", "yes")
        assert case_json(page)["answers"] == {"crest": "yes"}
