"""Putting a table's reading right, on the Train and Project pages."""

import io
import json
import re
import shutil
import zipfile

from playwright.sync_api import expect

from tests.app.steps import choose, download, expect_no_error, give_file, go_to, review_of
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


def test_a_tables_reading_is_put_right_and_kept(new_page, server, tmp_path):
    write_photos(tmp_path / "photos")
    archive = shutil.make_archive(tmp_path / "photos", "zip", tmp_path / "photos")
    page = new_page(f"{server.url}/train")
    give_file(page, "Table:", "leaves.csv", as_csv(table_of(COLUMNS)).encode())
    page.get_by_test_id("stFileUploader").locator("input").nth(1).set_input_files(archive)
    expect(page.get_by_text("'tree species' was taken as the class")).to_be_visible()
    expect(page.get_by_text("--")).to_have_count(0)

    column(page, "tree species").get_by_role("button", name="Values").click()
    choose(page, "Read oak tree as", "Oak")
    expect(column(page, "tree species")).to_contain_text("Ash (6), Oak (12), 6 unknown")
    choose(page, "Read Unknown as", "Unknown")
    expect(column(page, "tree species")).to_contain_text("Oak (12), Unknown (6)")
    column(page, "edge").get_by_role("button", name="Values").click()
    choose(page, "Between several values", "_", is_new=True)
    expect(column(page, "edge")).to_contain_text("Any of: cut (16), wavy (16)")
    column(page, "size").get_by_role("button", name="Values").click()
    choose(page, re.compile("Read .*medium.* as"), "medium", is_new=True)
    expect(column(page, "size")).to_contain_text("medium (5)")
    choose(page, "Read 8 as", "(leave these rows out)")
    expect(page.get_by_text("19 images")).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("24 images")).to_be_visible()
    choose(page, "Read 8 as", "(unknown)")
    expect(column(page, "size")).to_contain_text("5 unknown")
    choose(page, "Their order", "small")
    expect(column(page, "size")).to_contain_text("small (9), large (5)")
    page.keyboard.press("Escape")

    page.get_by_text("Join columns").click()
    for member in ("flat", "curled"):
        choose(page, "Yes/no columns", member)
    page.keyboard.press("Escape")
    page.get_by_label("Name of the joined column").fill("form")
    page.get_by_role("button", name="Join", exact=True).click()
    expect(column(page, "form")).to_contain_text("curled (8), flat (8)")
    choose(page, "Role of donor", "Not used")
    expect(column(page, "donor")).to_contain_text("bookkeeping")
    page.get_by_text("Leave out rows").click()
    page.get_by_role("textbox", name="Row numbers").fill("2-3")
    page.keyboard.press("Enter")
    summary = page.get_by_text(re.compile(r"22 images .* 3 classes, 4 concepts"))
    expect(summary).to_be_visible()

    go_to(page, "Model", "Library")
    expect(page.get_by_text("Import a model")).to_be_visible()
    go_to(page, "Model", "Train")
    expect(summary).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Go on with leaves.csv").click()
    expect(summary).to_be_visible()
    page.get_by_text("Save or load these choices").click()
    saved = json.loads(download(page, page.get_by_role("button", name="Download the choices")))
    assert saved["columns"]["size"]["values"] == {"*medium*": "medium", "8": None}
    choose(page, "Role of tree species", "Not used")
    expect(page.get_by_text("Under Columns, make one the Class")).to_be_visible()
    give_file(page, "Use choices", "c.json", json.dumps(saved).encode())
    expect(summary).to_be_visible()
    page.get_by_role("button", name="Remove these files").click()
    expect(page.get_by_text("The images, as a ZIP")).to_be_visible()
    expect_no_error(page)


def test_answers_come_from_label_studio_and_tasks_go_to_it(visit, new_project):
    project = new_project(1, 2)
    page = visit(project, "project")
    packed = download(page, page.get_by_role("button", name="Download as Label Studio tasks"))
    assert len(zipfile.ZipFile(io.BytesIO(packed)).namelist()) == 4
    tasks = [task("bird1.png", annotation(3, chose("crest", "raised")))]
    give_file(page, "an export of Label Studio", "export.json", json.dumps(tasks).encode())
    expect(page.get_by_text("The project has no value 'raised'")).to_be_visible()
    column(page, "crest").get_by_role("button", name="Values").click()
    choose(page, "Read raised as", "yes", is_new=True)
    expect(page.get_by_text("Label Studio user 3: 1 answer")).to_be_visible()
    column(page, "annotator").get_by_role("button", name="Values").click()
    choose(page, "Read 3 as", "Bo", is_new=True)
    expect(page.get_by_text("Bo: 1 answer")).to_be_visible()
    page.get_by_role("button", name="Import the answers").click()
    expect(page.get_by_test_id("stAlertContentSuccess")).to_contain_text("Imported 1 answer")
    assert review_of(project, 1, "Bo").values == {"crest": "yes"}
