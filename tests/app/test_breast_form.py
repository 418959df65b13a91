"""A radiologist's whole job on real scans: the form, the scans with their masks and workbook,
labelling, and the export. The answers are the workbook's, given by a simulated reviewer."""

import csv
import io
from pathlib import Path

from playwright.sync_api import expect

from ecbm_core.store.home import Store
from tests.app.steps import download, expect_no_error, idle, press_keys, until
from tests.support import breast

FORM = """class: benign, malignant
shape: oval, round, irregular
margin: circumscribed, not circumscribed
edge (all that apply, only if not circumscribed): angular, indistinct, microlobulated, spiculated
category: 2 < 3 < 4a < 4b < 4c < 5
size (mm)"""
SCANS = [f"case{number:03}" for number in (1, 2, 3, 4, 5, 45)]  # the last is normal


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def answer_screen(page, said):
    """Answer the case that is shown, and take its size from the mask."""
    if not said:
        return page.keyboard.press("d")
    for name in ("shape", "margin", "edge", "category"):
        if name in said:
            values = breast.FORM[name]["values"]
            chosen = said[name] if name == "edge" else [said[name]]
            row = page.locator(".asked.active")
            expect(row.locator("h3")).to_have_text(name.capitalize())
            for value in chosen:
                row.locator(".values button").nth(values.index(value)).click()
            press_keys(page, *["Enter"] * (name == "edge"))
    return page.get_by_role("button", name="Mask's longest diameter").click()


def test_the_breast_form_is_entered_and_labelled_to_an_export(visit, new_project, real_data):
    folder, project = real_data("breast"), new_project(allow_empty=True)
    with Store() as store:
        store.get(project.name).learning.change(learns=False, is_offline=True)
    page = visit(project, "questions")
    page.locator("#typed").fill(FORM)
    edge = page.locator(".draft").nth(3)
    press(edge, "Several answers")
    press(edge, "Only if Margin is not circumscribed")
    press(page, "A number in mm")
    page.locator(".draft").first.get_by_label("It is an outcome").check()
    press(page, "Add 6 questions")
    until(page, lambda: "6 questions" in repr(project))

    page = visit(project, "data")
    page.get_by_role("button", name="Choose files").wait_for()
    scans = [path for name in SCANS for path in sorted(folder.glob(f"scans/{name}*"))]
    page.locator("#picked-files").set_input_files([*scans, *folder.glob("*.xlsx")])
    expect(page.get_by_text("The class is an outcome")).to_be_visible()
    page.get_by_text("cm", exact=True).click()
    expect(page.get_by_role("radio", name="cm")).to_be_checked()
    assert project.labels().empty
    idle(page)
    press(page, "Apply the table")
    until(page, lambda: set(project.labels()["class_source"]) == {"reference"})

    truth, table = breast.answers(folder), project.labels()
    stems = dict(zip(table["case"], (Path(name).stem for name in table["image"]), strict=True))
    page, seen = visit(project, "label"), [0]
    for _ in SCANS:
        before = ", ".join(f'[alt="Case {case}"]' for case in seen)
        picture = page.locator(f'.root[aria-busy="false"] #stage img:not({before})')
        seen.append(int(picture.get_attribute("alt").split()[1]))
        answer_screen(page, truth[stems[seen[-1]]])
    expect(page.get_by_text("Every question has been answered")).to_be_visible()
    expect_no_error(page)

    page = visit(project, "export")
    content = download(page, page.locator("#csv")).decode("utf-8-sig")
    rows = {Path(row["image"]).stem: row for row in csv.DictReader(io.StringIO(content))}
    biopsies = breast.workbook(folder).set_index("Image_filename")["Classification"]
    assert sorted(rows) == SCANS
    for name, row in rows.items():
        said = truth[name]
        assert row["class"] == biopsies[f"{name}.png"]
        assert [row[each] for each in ("margin", "category")] == [
            said.get(each, "") for each in ("margin", "category")
        ]
        for edge in breast.EDGES:
            ticked = ("yes" if edge in said.get("edge", ()) else "no", "answered")
            found = row[f"edge::{edge}"], row[f"edge::{edge}_source"]
            assert found == (ticked if "edge" in said else ("", "not applicable"))
        assert (3 < float(row["size"]) < 60) if said else row["size_source"] == "not applicable"
