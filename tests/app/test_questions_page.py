"""Starting a project with images and no labels, and editing its questions later."""

from playwright.sync_api import expect

from ecbm_core import Project
from tests.app.steps import answer, bird, expect_no_error, row

PASTED = "class: finch, wren\n- size: small < medium < large -- Against a sparrow\n- crest"


def files(*seeds):
    return [{"name": f"bird{n}.png", "mimeType": "image/png", "buffer": bird(n)} for n in seeds]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def in_dialog(page, name):
    page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()


def test_a_newcomer_starts_with_images_and_pasted_questions(new_page, server):
    page = new_page(f"{server.url}/?reviewer=ann")
    choose(page, "Project", "+ New project")
    page.get_by_label("Name of the project").fill("Garden birds")
    press(page, "Next: images and questions")
    expect(page.get_by_text("They need no labels")).to_be_visible()
    page.locator("#picked-files").set_input_files(files(61, 62, 63))
    page.locator("#typed").fill("shape: oval")
    expect(page.locator(".problem", has_text="at least two values")).to_be_visible()
    page.locator("#typed").fill(PASTED)
    expect(page.get_by_text("3 ready to label.")).to_be_visible()
    page.reload()
    expect(page.get_by_text("3 questions understood")).to_be_visible()

    other = new_page(f"{server.url}/?project=Garden birds")
    press(other, "Add its questions")
    expect(other.locator("#typed")).to_be_visible()

    press(page, "Start labelling")
    page.wait_for_url("**/label?*")
    expect(other.locator("#question-list button")).to_have_text(["Class", "Size", "Crest"])
    expect_no_error(page)
    assert len(Project.open("Garden birds").labels()) == 3


def test_questions_are_explained_edited_and_lent_to_another_project(visit, new_project):
    concepts = {"bill": ["cone", "hook", "needle"], "beak": ["cone", "bent"]}
    project = new_project(64, concepts=concepts)
    reader = visit(project, case=1)
    answer(reader, "bill", "hook")
    page = visit(project, "questions")
    page.locator("#definition").fill("Seen <b>from the side</b>")
    with page.expect_file_chooser() as chooser:
        press(page, "Add examples: hook")
    chooser.value.set_files(files(65))
    expect(page.get_by_alt_text("Example 1 of hook")).to_be_visible()
    press(page, "Rename: hook")
    page.get_by_label("New name").fill("hooked")
    page.keyboard.press("Enter")
    press(page, "Move up: hooked")
    press(page, "Retire: needle")
    press(page, "Retire: cone")
    expect(page.locator("#refusal")).to_contain_text("at least two values")
    expect(row(reader, "bill").locator(".value")).to_have_text(["hooked", "cone"])
    expect(row(reader, "bill")).to_have_attribute("data-source", "confirmed")
    reader.keyboard.press("g")
    expect(reader.get_by_role("dialog")).to_contain_text("Seen <b>from the side</b>")
    expect(reader.get_by_alt_text("Example 1 of hooked")).to_be_visible()

    press(page, "Merge into…")
    page.get_by_label("Merge it into").select_option("beak")
    page.get_by_label("“hooked” counts as").select_option("bent")
    in_dialog(page, "Merge")
    expect(page.locator("#title")).to_have_text("Beak")
    assert project.labels()["beak"].tolist() == ["bent"]
    press(page, "Undo the merge of “bill”")
    expect(page.locator("#question-list button")).to_have_count(2)
    assert project.labels()["bill"].tolist() == ["hooked"]

    later = new_project(classes=["finch", "wren"])
    page.goto(page.url.replace(project.name, later.name))
    press(page, "+ Add questions")
    press(page, "From another project")
    page.get_by_label("Other project").select_option(project.name)
    page.locator(".draft", has_text="Beak").get_by_role("checkbox").uncheck()
    press(page, "Add 1 question")
    expect(page.locator("#definition")).to_have_value("Seen <b>from the side</b>")
    expect(page.get_by_alt_text("Example 1 of hooked")).to_be_visible()
