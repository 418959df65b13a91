"""Starting a project with images and no labels, and editing its questions later."""

import json

from playwright.sync_api import expect

from ecbm_core import Project
from ecbm_core.store.home import Store
from tests.app.steps import (
    add_files,
    answer,
    bird,
    choose,
    download,
    edit_question,
    expect_no_error,
    hold_back,
    outage,
    press_keys,
    row,
    until,
)
from tests.app.test_accessibility import check
from tests.support.forms import questions_of

PASTED = "class: finch, wren\n- size: small < medium < large -- Against a sparrow\n- crest"


def files(*seeds):
    return [{"name": f"bird{n}.png", "mimeType": "image/png", "buffer": bird(n)} for n in seeds]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def in_dialog(page, name):
    page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()


def stored(project):
    """Each question's definition and values, from the record."""
    with Store() as store:
        questions = store.get(project.name).record().questions
        return {each.name: [each.definition, *each.value_names] for each in questions}


def test_a_newcomer_pastes_questions_and_is_led_on_to_images_and_labelling(new_page, server):
    page = new_page(f"{server.url}/?reviewer=ann")
    choose(page, "Project", "+ New project")
    page.get_by_label("Name of the project").fill("Garden birds")
    press(page, "Create the project")
    page.wait_for_url("**/project?*")
    project = Project.open("Garden birds")
    page.goto(f"{server.url}/questions?project=Garden birds")
    expect(page.locator("#typed")).to_be_focused()
    page.keyboard.type("shape: oval, oval")
    expect(page.locator(".problem", has_text="differ from each other")).to_be_visible()
    with outage(page):
        page.locator("#typed").fill(PASTED)
        expect(page.locator(".problem")).to_contain_text("can't be reached")
    expect(page.get_by_text("3 questions understood")).to_be_visible()
    expect(page.get_by_role("button", name="Add 3 questions")).to_be_disabled()
    press(page, "Yes or no")
    page.reload()
    expect(page.get_by_text("3 questions understood")).to_be_visible()
    check(page)

    page.get_by_role("button", name="Add 3 questions").dblclick(delay=60)
    expect(page.locator("#question-list button")).to_have_text(["Class", "Size", "Crest"])
    assert stored(project)["size"] == ["Against a sparrow", "small", "medium", "large"]
    expect(page.locator("#way-on")).to_have_text("Add images")
    add_files(project, {"bird.png": bird(61)})
    press(page, "Start labelling")
    expect(page.get_by_text("Describe this image")).to_be_visible()
    expect_no_error(page)


def test_edits_outlast_haste_an_outage_and_somebody_elses_edits(visit, new_project):
    project = new_project(concepts={"bill": ["cone", "hook"], "tail": ["short", "long"]})
    page = visit(project, "questions")
    release = hold_back(page, "edit-question")
    for name in ("<img src=x>", "needle"):  # the second before the first is saved
        page.locator("#value-name").fill(name)
        press_keys(page, "Enter", "Enter")
    edit_question(project, kind="rename", question="bill", name="beak")
    edit_question(project, kind="rename", question="tail", name="bill")
    release()
    expect(page.locator(".value-row b")).to_have_text(["cone", "hook", "<img src=x>", "needle"])
    page.get_by_role("button", name="Move up: needle").dblclick(delay=60)
    expect(page.locator(".value-row b").last).to_have_text("<img src=x>")
    page.get_by_role("button", name="Retire: cone").dblclick(delay=60)
    expect(page.get_by_text("cone (retired)")).to_be_visible()
    assert stored(project) == {
        "beak": ["", "cone", "hook", "needle", "<img src=x>"],
        "bill": ["", "short", "long"],
    }

    with outage(page):
        page.locator("#definition").fill("Seen from the side")
        press(page, "Bill")
        expect(page.locator("#refusal")).to_contain_text("Not saved")
        page.reload()
        expect(page.locator("#doing")).to_contain_text("can't be reached")
    press(page, "Beak")
    expect(page.locator("#definition")).to_have_value("Seen from the side")

    twin = page.context.new_page()
    twin.goto(page.url)
    twin.locator("#definition").fill("Seen from above")
    press(twin, "Save")
    until(twin, lambda: stored(project)["beak"][0] == "Seen from above")
    press(page, "Save")  # it would replace a definition that this tab has not shown
    expect(page.locator("#refusal")).to_contain_text("Seen from above")
    assert stored(project)["beak"][0] == "Seen from above"
    press(page, "Save")
    expect(twin.locator("#definition")).to_have_value("Seen from the side")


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


CLINICS = """Diagnosis: benign, malignant
Margin: circumscribed, not circumscribed
Margin (select all that apply, only if not circumscribed): angular, spiculated
Largest diameter (mm)
Network - typical or atypical
Halo
Skin thickening"""


def test_a_clinics_form_is_pasted_edited_and_carried_over_as_a_file(visit, new_project):
    page = visit(project := new_project(allow_empty=True), "questions")
    page.locator("#typed").fill(CLINICS)
    expect(page.locator("#choices-left")).to_have_text("7 choices to make")
    expect(page.locator("#save-questions")).to_be_disabled()
    edge, network = page.locator(".draft").nth(2), page.locator(".draft").nth(4)
    press(edge, "Several answers")
    press(edge, "Only if Margin is not circumscribed")
    press(page, "A number in mm")
    press(network, "One answer")
    press(page, "Make the 2 lines without answers yes or no")
    page.get_by_label("Which is the class").select_option("Diagnosis")
    page.locator(".draft").first.get_by_label("It is an outcome").check()
    page.locator(".draft").first.get_by_label("The class to find").select_option("malignant")
    press(page, "Change: Margin 2")
    edge.get_by_label("Name").fill("Edge")
    check(page)
    press(page, "Add 7 questions")

    press(page, "Edge")
    expect(page.locator(".value-row b")).to_have_text(["angular", "spiculated"])
    page.locator("#value-name").fill("indistinct")
    press_keys(page, "Enter")
    press(page, "Move up: indistinct")
    expect(page.locator(".value-row b").last).to_have_text("spiculated")
    check(page)
    press(page, "Margin")
    press(page, "Retire")
    expect(page.locator("#refusal")).to_contain_text("“Edge” could never be asked")
    press(page, "Largest diameter")
    page.locator("#unit").fill("cm")
    page.locator("#editor").get_by_label("When it applies").select_option("Edge")
    page.locator("#unit").blur()
    page.get_by_role("radio", name="angular").check()
    until(page, lambda: questions_of(project)["Largest diameter"].get("only_if"))
    yes_no = {"values": ["no", "yes"]}
    written = download(page, page.get_by_role("button", name="Download the form"))
    assert json.loads(written) == {
        "class": {"values": ["benign", "malignant"], "outcome": True, "positive": "malignant"},
        "Margin": {"values": ["circumscribed", "not circumscribed"]},
        "Edge": {
            "kind": "several",
            "values": ["angular", "indistinct", "spiculated"],
            "only_if": {"Margin": ["not circumscribed"]},
            "definition": "select all that apply, only if not circumscribed",
        },
        "Largest diameter": {"kind": "number", "unit": "cm", "only_if": {"Edge": ["angular"]}},
        "Network": {"values": ["typical", "atypical"]},
        "Halo": yes_no,
        "Skin thickening": yes_no,
    }

    later = new_project(allow_empty=True)
    page.goto(page.url.replace(project.name, later.name))
    press(page, "From a file")
    page.get_by_label("Form file").set_input_files(
        {"name": "f.json", "mimeType": "", "buffer": written}
    )
    press(page, "Add 7 questions")
    until(page, lambda: questions_of(later) == json.loads(written))
