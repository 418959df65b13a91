"""A laboratory scientist's whole job, on synthetic films."""

import re

import pypdfium2
import pytest
from playwright.sync_api import expect

from tests.app.steps import download, expect_case, outage, press_keys, review_of, swap_names, until
from tests.app.test_accessibility import check
from tests.support.browser import settle
from tests.support.smears import write_fields


def tile(page, case):
    return page.locator(f'.tile[data-case="{case}"]')


def row(page, name):
    return page.locator(f'.row[data-name="{name}"]')


def saved(page):
    page.locator('.st-key-count .root[aria-busy="false"]').wait_for()


def test_from_fields_to_a_checked_count(visit, new_project, tmp_path):
    project = new_project(model="blood-cells")
    page = visit(project, "count")
    films = sorted(write_fields(tmp_path / "films", [0, 1]).iterdir())
    page.on("filechooser", lambda chooser: chooser.set_files(films))  # early, or it may be missed
    page.locator("#first-group").click()
    page.locator("#typed").fill("<b>Slide 7")
    page.keyboard.press("Enter")
    expect(page.locator("#group")).to_have_text("<b>Slide 7 (6)")
    expect(page.locator(".row:not(.apart) .tile img[src]")).to_have_count(6)
    expect(page.locator("#checking")).to_contain_text("Nobody has checked")
    expect(page.locator("#adapting")).to_contain_text("unlike the model's own")

    for case, key in [(1, "5"), (2, "5"), (3, "3"), (4, "x"), (5, "1"), (5, "u")]:
        tile(page, case).click()
        page.keyboard.press(key)
    saved(page)
    until(page, lambda: not review_of(project, 5).answers and review_of(project, 4).answers)
    assert review_of(project, 1).answers[""].saw_model is True
    page.locator("#add-class").click()
    page.locator("#typed").fill("Blast")
    page.keyboard.press("Enter")
    expect(row(page, "Blast")).to_be_visible()
    tile(page, 5).drag_to(row(page, "Blast").locator("h3"))
    tile(page, 6).click()
    page.locator("#move-to").select_option("Erythroblast")
    expect(page.locator("#checking")).to_have_text("A person checked 6 of 6 (ann).")
    page.locator("#new-group").click()
    page.locator("#typed").fill("<b>slide 7")
    page.keyboard.press("Enter")
    expect(page.locator("#joining")).to_contain_text("has images already")
    expect(page.locator("#joining")).to_be_visible()
    page.reload()
    expect(row(page, "Erythroblast").locator("kbd")).to_have_text("7")
    expect(row(page, "Blast").locator("kbd")).to_have_text("9")
    expect(page.locator("#total")).to_have_text("Total of white cells: 4")
    expect(page.get_by_role("row", name="Neutrophil")).to_contain_text("250.0%6.8 to 93.2")
    (sheet,) = pypdfium2.PdfDocument(download(page, page.locator("#report")))
    assert "25.0 per 100" in sheet.get_textpage().get_text_range()
    classes = ["Neutrophil", "Neutrophil", "Lymphocyte", "Artefact", "Blast", "Erythroblast"]
    assert project.labels()["class"].tolist() == classes

    tile(page, 1).dblclick()
    settle(page)
    expect(page.locator(".region")).to_have_count(3)
    box = project.labels()["region"][0]
    page.locator("#move-region").click()
    page.keyboard.press("+")
    page.keyboard.press("Enter")
    until(page, lambda: project.labels()["region"][0] != box)
    page.locator("#artefact").click()
    expect(page.locator("#verdict")).to_have_text("Artefact")
    page.locator("#not-adapting").click()
    expect(page.locator("#adapting")).to_be_hidden()


def test_a_missed_cell_takes_one_click_and_a_field_can_change_patient(visit, new_project, tmp_path):
    project = new_project(model="blood-cells")
    page = visit(project, "count")
    page.locator("#first-group").wait_for()
    page.locator("#folder").set_input_files(write_fields(tmp_path / ".7", [0, 1], centres=[]))
    page.locator("#asking-yes").click()
    page.get_by_role("button", name="Fields (0 of 2 checked)").click()
    expect(page.locator("#check-field")).to_be_enabled()
    page.locator("#field").click(position={"x": 40, "y": 40})
    page.keyboard.press("u")
    expect(page.locator("#news")).to_contain_text("Undone")
    page.locator("#field").dblclick()
    page.keyboard.press("3")
    expect(page.locator(".box")).to_have_text(["✓ Lymphocyte"])  # once the undone box has gone
    expect(page.locator("#total")).to_have_text("Total of white cells: 1")
    check(page)
    page.locator("#check-field").click()
    expect(page.locator("#field-checking")).to_contain_text("1 of 2 fields for missed cells (ann)")
    page.locator("#move-field").click()
    page.locator("#typed").fill("8")
    page.keyboard.press("Enter")
    expect(page.locator("#show-fields")).to_have_text("Fields (1 of 1 checked)")
    assert project._rows.cases.groups() == {".7": 1, "8": 1}
    (cell,) = project._rows.cases.among(project._rows.cases.in_group(".7"))
    assert cell.box == pytest.approx((236, 176, 324, 264), abs=3)

    project.answer(cell.number, "class", "Lymphocyte", reviewer="bo")
    page.locator(".box button").click()
    page.keyboard.press("4")
    expect(page.locator("#news")).to_contain_text("Another reviewer gave 1 case a different class")


def test_rows_that_arrive_during_a_drag_do_not_break_it_off(visit, new_project):
    project = new_project(1, 2, 3)
    first, second = project.model.schema.classes[:2]
    project.answer(1, "class", first, reviewer="ann")
    page = visit(project, "count")
    tile(page, 1).hover()
    page.mouse.down()
    project.answer(2, "class", first, reviewer="bob")
    expect(page.locator("#checking")).to_contain_text("2 of 3")
    for _ in range(2):  # a drag needs two moves
        row(page, second).locator("h3").hover()
    page.mouse.up()
    expect(row(page, second).locator('[data-case="1"]')).to_be_visible()
    until(page, lambda: review_of(project, 1).answers[""].value == second)
    expect(row(page, first).locator('[data-case="2"] .tick')).to_be_visible()

    def as_after_a_refit(route):
        view = route.fetch().json()
        old = next(r for r in view["rows"] if r["tiles"] and not r["tiles"][0]["isChecked"])
        next(r for r in view["rows"] if not r["tiles"])["tiles"].append(old["tiles"].pop(0))
        route.fulfill(json=view)

    saved(page)
    was = project.labels()["class"][2]
    page.route("**/ecbm/count", as_after_a_refit, times=1)
    project.answer(2, "class", first, reviewer="cy")
    expect(tile(page, 3)).to_contain_text(f"was {was}")


def test_nothing_is_saved_that_was_not_seen_or_not_meant(visit, new_project):
    project = new_project(1, 2, 3)
    shown_as = project.labels()["class"].tolist()
    other = next(name for name in project.model.schema.classes if name not in shown_as)
    page = visit(project, "count")
    tile(page, 1).hover()
    page.mouse.down()
    project.answer(1, "class", other, reviewer="bob")
    expect(page.locator("#checking")).to_contain_text("1 of 3")
    for _ in range(2):
        row(page, shown_as[0]).locator("h3").hover()
    page.mouse.up()
    expect(row(page, other).locator('[data-case="1"]')).to_be_visible()

    page.route("**/pictures", lambda route: route.abort())
    page.reload()
    row(page, shown_as[1]).get_by_role("button", name="right").click()
    expect(page.locator("#news")).to_contain_text("no picture is shown")
    saved(page)
    expect(page.locator("#checking")).to_contain_text("1 of 3 (bob)")


def classes_by(project, reviewer="ann"):
    return [review_of(project, case, reviewer).values.get("") for case in (1, 2, 3, 4)]


def test_keys_hasty_clicks_an_outage_and_a_second_tab_leave_the_right_record(visit, new_project):
    project = new_project(1, 2, 3, 4, classes=["<b>finch", "wren", "jay"])
    project._rows.learning.change(learns=False)
    page = visit(project, "count")
    expect(page.locator(".tile img")).to_have_count(4)
    press_keys(page, "1", "ArrowRight", "Shift+ArrowRight", "1")  # the first 1 has no selection
    expect(page.locator("#news")).to_contain_text("Saved 2 cases as <b>finch.")
    expect(page.locator(".tile.selected")).to_have_attribute("data-case", "3")
    for opener in ("?", "Space"):
        press_keys(page, opener, "2", "u")
        expect(page.locator("dialog[open]")).to_have_count(1)
        page.keyboard.press("Escape")
    page.locator("#add-class").click()
    press_keys(page, *"u2x", "Escape")
    page.keyboard.down("2")
    page.keyboard.down("2")  # held, so the next case stays
    page.keyboard.up("2")
    expect(page.locator("#news")).to_contain_text("Saved 1 case as wren.")
    assert classes_by(project) == ["<b>finch", "<b>finch", "wren", None]
    page.get_by_role("button", name="Undo").dblclick(delay=30)
    saved(page)
    assert classes_by(project) == ["<b>finch", "<b>finch", None, None]
    check(page)

    twin = page.context.new_page()
    twin.goto(page.url)
    tile(twin, 2).click()
    twin.keyboard.press("3")
    expect(row(page, "jay").locator(".tile")).to_have_attribute("data-case", "2")
    twin.close()
    page.keyboard.press("u")  # of the two, only the one that has not been changed since
    expect(page.locator("#news")).to_contain_text("Undone on 1 case. 1 left alone")
    saved(page)

    with outage(page):
        swap_names(project, "", "wren", "jay")
        tile(page, 3).click()
        press_keys(page, "2", "1", "Backspace")  # the row that is shown as "wren"
        expect(page.locator("#report")).to_be_disabled()
        page.reload()
        expect(page.locator("#doing")).to_contain_text("3 changes not saved yet")
    expect(page.locator("#checking")).to_contain_text("2 of")
    assert classes_by(project) == [None, "wren", "jay", None]
    expect(page.locator("#news")).to_be_empty()
    tile(page, 3).click()
    page.keyboard.press("o")
    expect_case(page, "bird3.png")


def test_the_scale_is_shown_and_a_drag_corrects_it(visit, new_project, tmp_path):
    project = new_project(model="blood-cells")
    project.add(write_fields(tmp_path / "films", [0], centres=[(280, 200)]))
    page = visit(project, "count")
    expect(page.locator("#scale-text")).to_contain_text("as the model measured it")
    page.locator("#show-fields").click()
    expect(page.locator("#check-field")).to_be_enabled()
    page.locator("#measure").click()
    width = page.locator("#field").bounding_box()["width"] / 10  # 56 of the picture's pixels
    corners = [{"x": at, "y": at} for at in (20, 20 + width)]
    field = page.locator("#field")
    field.drag_to(field, source_position=corners[0], target_position=corners[1])
    expect(page.locator("#scale-text")).to_have_text(re.compile(r"is 5[5-7] pixels.*a person gave"))
    page.locator("#find-rest").click()
    expect(page.locator("#news")).to_contain_text("Searched 1 image. New boxes: 0.")
    expect(page.locator(".box")).to_have_count(1)
