"""The first minute, the menu, a new project's steps, and what empty pages say."""

import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from ecbm_core import Project
from ecbm_core.images.encode import to_png
from ecbm_core.model import library
from tests.app.steps import (
    OWN_QUESTIONS,
    answer,
    bird,
    choose,
    expect_case,
    expect_no_error,
    give_name,
    go_to,
    idle,
    open_upload,
    press,
    row,
)
from tests.support.browser import Server, upload

SEVEN = ["Review", "Label", "Cases", "Heatmaps", "Study", "Model", "Project"]


@pytest.fixture
def fresh(running, tmp_path):
    """A server that nobody has used. Other tests add images to the shared one's examples."""
    with running(Server(tmp_path / "home")) as server:
        yield server
    assert "Traceback" not in server.log.read_text()


def entries(page):
    return page.get_by_test_id("stTopNavLink").locator("visible=true")


def pages_of_entry(page):
    return page.locator(".st-key-pages").get_by_role("link")


def test_the_app_opens_on_a_correction_and_leads_on_in_three_ways(new_page, fresh):
    page = new_page(fresh.url)
    expect_case(page, "Synthetic bird 1")
    expect(entries(page)).to_have_text(SEVEN)
    expect(page.locator("#welcome")).to_contain_text("throat colour is “black”, which is wrong")
    press(page, "try")
    expect(page.locator("#verdict")).to_have_text("Chalk warbler")
    expect(page.locator("#verdict-note")).to_have_text("Changed from Lemon warbler")
    for concept in ("breast_colour", "belly_colour"):
        expect(row(page, concept)).to_have_attribute("data-source", "propagated")
        expect(row(page, concept)).to_be_in_viewport(ratio=1)
    expect(page.locator("#accept")).to_be_in_viewport(ratio=1)
    with page.expect_file_chooser():
        page.get_by_role("button", name="Try your own image").click()
    page.get_by_role("button", name="Run a study").click()
    expect(page.get_by_text("How a study runs")).to_be_visible()
    go_to(page, "Review")
    page.get_by_role("button", name="Label your own images").click()
    expect(page.get_by_label("Name of the project")).to_be_visible()

    choose(page, "Project", "blood-cells")
    expect_case(page, "Synthetic film 1")
    expect(page.locator("#verdict")).to_have_text("Eosinophil")
    expect(page.get_by_role("button", name="Download real cells")).to_be_in_viewport()
    answer(page, "cell_size", "small")
    expect(row(page, "cell_size")).to_have_attribute("data-source", "confirmed")
    go_to(page, "Cases")
    expect(pages_of_entry(page)).to_have_text(["All cases", "Likely errors", "Count"])


def test_a_new_project_lists_its_steps_and_its_empty_pages_lead_on(new_page, server):
    page = new_page(server.url)
    choose(page, "Project", "+ New project")
    page.get_by_label("Name of the project").fill("Moles 2026")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Moles 2026")).to_be_visible()
    upcoming = page.get_by_test_id("stBaseButton-primary")
    expect(upcoming).to_have_text("Add images or a table")
    upload(page, "first.png", bird(1))
    expect(upcoming).to_have_text("Write the questions")
    expect(page.get_by_text("✓ done")).to_have_count(1)
    for entry in ("Label", "Heatmaps", "Study"):
        go_to(page, entry)
        expect(page).to_have_title(re.compile(f"^{entry}"))
        expect(page.locator(".st-key-empty")).to_contain_text("no questions yet")
        idle(page)
    page.get_by_role("button", name="Write the questions").click()
    expect(page).to_have_url(re.compile("/questions"))
    expect_no_error(page)


def test_the_menu_leaves_out_what_does_not_apply(visit, new_project):
    project = new_project(1, classes=OWN_QUESTIONS["classes"])
    page = visit(project, "study")
    expect(entries(page)).to_have_text([entry for entry in SEVEN if entry != "Heatmaps"])
    expect(page.get_by_text("How a study runs")).to_be_visible()
    expect(pages_of_entry(page)).to_have_count(0)
    for reviewer in ("ann", "bob"):
        project.answer(1, "class", "wren", reviewer=reviewer)
    page = visit(project, "agreement")
    expect(pages_of_entry(page)).to_have_text(["Reader study", "Adjudicate", "Agreement"])
    expect(entries(page).filter(has_text="Study").locator("p")).to_have_css("font-weight", "600")


def test_the_steps_of_a_project_with_no_class_lead_to_the_heatmap_that_it_has(visit, new_project):
    page = visit(new_project(1, concepts=OWN_QUESTIONS["concepts"]), "project")
    page.get_by_role("button", name="See heatmaps").click()
    expect(page).to_have_url(re.compile("/concept-pairs"))


def test_an_imported_copy_of_a_model_opens_in_a_project_of_its_own(visit, new_project):
    project = new_project(1)
    library.unpack(library.pack(project.model), "my-copy")
    page = visit(project, "models", reviewer=None)
    page.locator("#who").click()
    give_name(page, "ann")
    page.locator(".st-key-model-my-copy").get_by_role("button", name="Open in Review").click()
    expect(page).to_have_url(re.compile("project=my-copy"))
    assert Project.open("my-copy").model.name == "my-copy"


def test_an_image_that_no_model_knows_leads_to_a_project_of_its_own(new_page, fresh):
    noise = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    page = new_page(f"{fresh.url}/?reviewer=ann")
    open_upload(page, "scan.png", to_png(Image.fromarray(noise)))
    expect(page.locator("#alerts")).to_contain_text("This is saved in “drawn-birds”")
    page.locator("#delete").click()
    page.locator("#really-delete").click()
    expect_case(page, "Synthetic bird 1")
    open_upload(page, "scan.png", to_png(Image.fromarray(noise)))
    page.get_by_role("button", name="Start a project").click()
    expect(page.get_by_label("Name of the project")).to_be_visible()
