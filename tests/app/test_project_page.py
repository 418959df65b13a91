"""Describing, moving and deleting a project."""

from playwright.sync_api import expect

from ecbm_core import Project
from tests.app.steps import (
    answer,
    choose,
    download,
    expect_no_error,
    give_file,
    go_to,
    idle,
    row,
    visit_every_page,
)


def attach(page, label, name, content):
    """Returns when the file has arrived."""
    field = give_file(page, label, name, content)
    expect(field.get_by_role("button", name=f"Remove {name}")).to_be_visible()


def test_a_project_is_downloaded_deleted_and_imported(visit, new_project):
    project = new_project(51, 52)
    name = project.name
    reader = visit(project, case=1)
    answer(reader, "crest", "yes")
    before = project.labels()
    page = visit(project, "export")
    packed = download(page, page.get_by_role("button", name="Download the whole project"))
    go_to(page, "Project")
    page.get_by_role("button", name="Delete this project").click()
    for typed, outcome in (("wrong", "nothing was deleted"), (name, f"{name} was deleted")):
        page.get_by_label("Type its name to confirm").fill(typed)
        page.get_by_role("button", name="Delete for good").click()
        expect(page.get_by_text(outcome)).to_be_visible()
    expect(reader.get_by_text("may have been deleted")).to_be_visible()
    idle(page)
    expect_no_error(page)
    choose(page, "Project", "+ New project")
    attach(page, "A file from the Export page", f"{name} (1).ecbm", packed)
    page.get_by_role("button", name="Import the project").click()
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    go_to(page, "Cases")
    expect(page.locator(".card")).to_have_count(2)
    assert Project.open(name).labels().equals(before)
    page.locator(".open", has_text="bird51.png").click()
    expect(row(page, "crest")).to_have_attribute("data-source", "confirmed")


def test_agreement_leads_to_a_dispute(visit, new_project, server, birds):
    project = new_project()
    project.add(sorted((birds / "images").iterdir())[:40])
    for case in range(1, 41):
        project.answer(case, "crest", "yes", reviewer="first")
        project.answer(case, "crest", "no" if case <= 2 else "yes", reviewer="second")
    page = visit(project, "agreement")
    expect(page.get_by_text("Disputed cases: 2")).to_be_visible()
    choose(page, "Open one, with everyone's answers", "2: bird20001.jpg")
    expect(page.locator("#name")).to_have_text("bird20001.jpg")
    expect(page.locator('[data-question="crest"] .given')).to_have_text(["yes", "no"])
    go_to(page, "Cases")
    expect(page.locator(".card")).to_have_count(24)
    visit_every_page(page, server.url, f"project={project.name}")
