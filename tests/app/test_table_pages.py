"""Putting a table's reading right, on the page Images and tables."""

import io
import json
import re
import zipfile

from playwright.sync_api import expect

from tests.app.steps import (
    apply_table,
    bird,
    choose,
    download,
    expect_no_error,
    give_file,
    give_table,
    go_to,
    idle,
    review_of,
)
from tests.support.browser import upload
from tests.support.label_studio import annotation, chose, task
from tests.support.leaves import as_csv, cycled, in_runs, table_of, write_photos

COLUMNS = {
    "donor": in_runs(*"abcdefgh"),
    "tree species": in_runs("Oak", "oak tree", "Ash", "Unknown"),
    "edge": cycled("cut", "cut_wavy", "wavy"),
    "size": cycled("large", "small", "*medium*", "8", "small"),
    "flat": cycled(1, 0, 0),
    "curled": cycled(0, 1, 0),
}


def column(page, name):
    return page.locator(f'[class*="st-key-column-"][class*="-{name.encode().hex()}"]')


def type_into(page, label, text):
    """As a hasty person does: over what is there, and then with a click elsewhere."""
    idle(page)
    page.get_by_role("textbox", name=label).click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(text)
    page.get_by_text("What it would do").click()


def test_a_tables_reading_is_put_right_and_kept(visit, new_project, tmp_path):
    project = new_project(allow_empty=True)
    write_photos(tmp_path / "photos")
    project.add(tmp_path / "photos")
    page = visit(project, "data")
    give_table(page, "leaves.csv", as_csv(table_of(COLUMNS)))
    expect(page.get_by_text("'tree species' was taken as the class")).to_be_visible()
    expect(page.get_by_text("--")).to_have_count(0)
    expect(page.get_by_role("button", name="Join columns")).to_be_in_viewport()

    column(page, "tree species").get_by_role("button", name="Values").click()
    choose(page, "Read oak tree as", "Oak")
    expect(column(page, "tree species")).to_contain_text("Ash (6), Oak (12), 6 unknown")
    type_into(page, re.compile("New name for Oak$"), "Quercus")  # what was merged into it follows
    expect(column(page, "tree species")).to_contain_text("Ash (6), Quercus (12), 6 unknown")
    choose(page, "Read Unknown as", "Unknown")
    expect(column(page, "tree species")).to_contain_text("Quercus (12), Unknown (6)")
    column(page, "edge").get_by_role("button", name="Values").click()
    type_into(page, "Between several values", "_")
    expect(column(page, "edge")).to_contain_text("Any of: cut (16), wavy (16)")
    column(page, "size").get_by_role("button", name="Values").click()
    type_into(page, re.compile("New name for .*medium"), "medium")
    expect(column(page, "size")).to_contain_text("medium (5)")
    choose(page, "Read 8 as", "(leave these rows out)")
    expect(page.get_by_text("19 of 19 rows")).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("24 of 24 rows")).to_be_visible()
    choose(page, "Read 8 as", "(unknown)")
    expect(column(page, "size")).to_contain_text("5 unknown")
    choose(page, "Their order", "small")
    expect(column(page, "size")).to_contain_text("small (9), large (5)")
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Join columns").click()
    for member in ("flat", "curled"):
        choose(page, "Yes/no columns", member)
    page.get_by_label("Name of the joined column").fill("form")
    page.get_by_role("button", name="Join", exact=True).click()
    expect(column(page, "form")).to_contain_text("curled (8), flat (8)")
    page.keyboard.press("Escape")
    choose(page, "Role of donor", "Other column")
    page.get_by_role("button", name="Leave out rows").click()
    page.get_by_role("textbox", name="Row numbers").fill("2-3")
    page.keyboard.press("Enter")
    summary = page.get_by_text("22 of 22 rows")
    expect(summary).to_be_visible()

    page.reload()
    expect(summary).to_be_visible()
    page.get_by_role("button", name="Save or load").click()
    saved = json.loads(download(page, page.get_by_role("button", name="Download the choices")))
    assert saved["columns"]["size"]["values"] == {"*medium*": "medium", "8": None}
    page.get_by_role("button", name="Start again").click()
    expect(page.get_by_text("24 of 24 rows")).to_be_visible()
    page.get_by_role("button", name="Save or load").click()
    give_file(page, "Use choices", "c.json", json.dumps(saved).encode())
    expect(summary).to_be_visible()
    page.keyboard.press("Escape")
    apply_table(page)
    page.get_by_role("button", name="Train a model").click()
    expect(page.get_by_text(re.compile(r"22 cases .* 3 classes, 4 concepts"))).to_be_visible()
    expect(page.get_by_text("Of 24 cases, left out because they have no label: 2")).to_be_visible()
    expect_no_error(page)


def test_a_table_that_is_given_on_another_page_is_shown_first(visit, new_project):
    project = new_project(1, 2)
    page = visit(project, case=1)
    table = b"file,patient,truth,ward\nbird1.png,P1,Ash finch,east\nbird9.png,P2,Ash finch,west\n"
    upload(page, "table.csv", table)
    expect(page.get_by_text("1 of 2 rows, which name no image here")).to_be_in_viewport()
    expect(page.get_by_text("Images with no row: 1")).to_be_in_viewport()
    assert project.labels()["reference"].isna().all()
    expect(page.get_by_role("button", name="Apply the table")).to_be_disabled()
    apply_table(page, is_outcome=True)
    expect(page.get_by_text("Applied 1 row")).to_be_visible()
    described = project.labels().loc[0, ["group", "reference", "ward", "class_source"]]
    assert described.tolist() == ["P1", "Ash finch", "east", "reference"]
    assert "ward_source" not in project.labels()  # it had its questions, so none was added


def test_cancelling_an_upload_leaves_an_earlier_one_that_still_waits(visit, new_project):
    project = new_project(1)
    page = visit(project, "data")
    page.get_by_role("button", name="Choose files").wait_for()
    idle(page)
    for name, seed in [("right", 2), ("wrong", 3)]:
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            archive.writestr(f"{name}.png", bird(seed))
            archive.writestr(f"{name}.csv", f"file,ward\n{name}.png,east\n")
        file = {"name": f"{name}.zip", "mimeType": "application/zip", "buffer": content.getvalue()}
        page.locator("#picked-files").set_input_files(file)
        expect(page.get_by_text(f"{name}.png (1)")).to_be_visible()
        idle(page)
    page.get_by_role("button", name="Cancel the upload").click()
    expect(page.get_by_text("right.png (1)")).to_be_visible()
    assert project.labels()["image"].tolist() == ["bird1.png"]
    page.get_by_role("button", name="Apply the table").click()
    expect(page.get_by_text("Applied 1 row")).to_be_visible()
    assert project.labels()["image"].tolist() == ["bird1.png", "right.png"]


def test_answers_come_from_label_studio_and_tasks_go_to_it(visit, new_project):
    project = new_project(1, 2)
    page = visit(project, "export")
    packed = download(page, page.get_by_role("button", name="Download as Label Studio tasks"))
    assert len(zipfile.ZipFile(io.BytesIO(packed)).namelist()) == 4
    tasks = [task("bird1.png", annotation(3, chose("crest", "raised")))]
    go_to(page, "Project", "Images and tables")
    give_table(page, "export.json", json.dumps(tasks))
    expect(page.get_by_text("The project has no value 'raised'")).to_be_visible()
    column(page, "crest").get_by_role("button", name="Values").click()
    page.get_by_label("New name for raised").fill("yes")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Label Studio user 3: 1 answer")).to_be_visible()
    column(page, "annotator").get_by_role("button", name="Values").click()
    page.get_by_label("New name for 3").fill("Bo")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Bo: 1 answer")).to_be_visible()
    page.get_by_role("button", name="Import the answers").click()
    expect(page.get_by_test_id("stAlertContentSuccess")).to_contain_text("Imported 1 answer")
    assert review_of(project, 1, "Bo").values == {"crest": "yes"}
