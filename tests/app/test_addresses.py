"""URLs, the browser's history, and how the server starts."""

import os
import shutil

from playwright.sync_api import expect

from tests.app.steps import (
    answer,
    bird,
    choose,
    expect_case,
    expect_no_error,
    go_to,
    idle,
    open_upload,
    row,
)
from tests.support.browser import ROOT, Server


def test_the_back_button_goes_through_cases_and_projects_and_out(visit, new_project):
    first, second = new_project(11), new_project(13)
    page = visit(first, case=1)
    open_upload(page, "12.png", bird(12))
    choose(page, "Project", second.name)
    expect_case(page, "bird13.png")
    go_to(page, "Cases")
    expect(page.locator(".card")).to_contain_text("bird13.png")
    for name in ("bird13.png", "12.png", "bird11.png"):
        idle(page)
        page.go_back()
        expect_case(page, name)
    page.go_back()
    assert page.url == "about:blank"


def test_a_reload_keeps_each_tabs_own_project(visit, new_project, server):
    first, second = new_project(11), new_project(13)
    page = visit(first, case=1)
    go_to(page, "Cases")
    expect(page.locator(".card")).to_contain_text("bird11.png")
    other = page.context.new_page()
    other.goto(f"{server.url}/?project={second.name}")
    expect_case(other, "bird13.png")
    page.reload()
    expect(page.locator(".card")).to_contain_text("bird11.png")


def test_cases_keep_their_numbers_in_a_format_1_home_under_a_base_path(new_page, running, tmp_path):
    shutil.copytree(ROOT / "tests" / "fixtures" / "format-1" / "home", tmp_path / "old")
    with running(Server(tmp_path / "old", base_path="tools/ecbm")) as server:
        page = new_page(f"{server.url}/?project=closed-form&case=1&reviewer=first")
        expect_case(page, "synthetic 1.png")
        expect(row(page, "crest")).to_have_attribute("data-source", "confirmed")
        expect(page.locator("#note")).to_have_value("A note")
        expect(page.locator("#status")).to_contain_text("accepted · saved")
        page.goto(f"{server.url}/?project=closed-form&case=3")
        expect_case(page, "synthetic 3.png")
        answer(page, "crest", "no")
        open_upload(page, "new.png", bird(1))
        expect_no_error(page)
        assert page.url == f"{server.url}/?project=closed-form&case=4"
        go_to(page, "Cases")
        expect(page.locator(".card")).to_have_count(4)
        page.locator(".open", has_text="synthetic 3.png").click()
        expect(row(page, "crest")).to_have_attribute("data-source", "confirmed")


def test_the_first_page_paints_before_torch_is_imported(new_page, running, tmp_path):
    (tmp_path / "torch.py").write_text("import time; time.sleep(600)")
    environment = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}
    with running(Server(tmp_path / "home", environment=environment)) as server:
        page = new_page(server.url)
        expect(page.get_by_text("not a medical device")).to_be_visible()
        expect(page.get_by_text("Running the model")).to_be_visible()
