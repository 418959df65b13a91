"""Ticks, numbers, conditions and "Nothing to describe here", on Review, Label and Adjudicate."""

import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from ecbm_core import Project
from ecbm_core.images.scale import PixelSize
from ecbm_core.store.home import Store
from tests.app.steps import add_files, answer, drag, press, press_keys, review_of, until
from tests.app.test_accessibility import check
from tests.app.test_label_page import cases_in_grid, ready
from tests.support.browser import settle
from tests.support.forms import LESIONS
from tests.support.projects import encoded, photo

ROUGH = "not circumscribed"


@pytest.fixture
def lesions(new_project):
    """Synthetic scans of 20 x 10 mm, each with a mask of 8 x 6 mm."""
    project, mask = new_project(form=LESIONS), Image.new("L", (200, 100))
    ImageDraw.Draw(mask).rectangle((20, 20, 99, 79), 255)
    for seed in (1, 2, 3):
        scan = encoded(photo(seed, mask.size))
        add_files(project, {f"scan{seed}.png": scan, f"scan{seed}_mask.png": encoded(mask)})
    with Store() as store:
        rows = store.get(project.name)
        rows.learning.change(learns=False, is_offline=True)
        with rows.transaction():
            for case in rows.cases:
                rows.images.save(case.image, PixelSize(0.1, 0.1))
    return project


def final(project: Project, case, *questions):
    row = project.labels().set_index("case").astype(object).loc[case]
    return [
        row[name] if row[f"{name}_source"] == "answered" else row[f"{name}_source"]
        for name in questions
    ]


def test_review_takes_ticks_at_once_and_follows_the_condition(visit, lesions):
    page = visit(lesions, case=1)
    edge = page.get_by_role("group", name="Edge", exact=True)
    for row in page.locator(".row").all():
        expect(row).to_be_in_viewport(ratio=0.9)
    page.locator('.row[data-concept="category"]').focus()
    for keys, category in (("5", "5"), ("4", "4a"), ("4", "4b")):
        page.keyboard.press(keys)
        until(page, lambda wanted=category: final(lesions, 1, "category") == [wanted])
    answer(page, "margin", ROUGH)
    edge.get_by_role("button", name="spiculated").click()
    edge.get_by_role("button", name="angular").click()
    edge.get_by_role("button", name="spiculated").click()
    settle(page)
    assert final(lesions, 1, "edge::angular", "edge::spiculated") == ["yes", "no"]
    expect(page.locator("#own-class")).to_be_hidden()
    check(page)
    answer(page, "margin", "circumscribed")
    expect(edge).to_contain_text("only if margin is not circumscribed")
    expect(edge.get_by_role("button", name="angular")).to_be_hidden()
    press(page, "undo")
    expect(edge.get_by_role("button", name="angular")).to_have_attribute("aria-pressed", "true")
    press(page, "nothing")
    assert final(lesions, 1, "margin", "size") == ["not applicable"] * 2
    check(page)


def test_a_number_is_typed_or_measured_with_the_ruler_or_taken_from_the_mask(visit, lesions):
    page = visit(lesions, case=1)
    size, field = page.locator('[data-number="size"]'), page.get_by_label("Size in mm")

    def stored():
        return review_of(lesions, 1).measurements.get("size")

    field.fill("12,5 mm")
    field.press("Enter")
    until(page, lambda: stored() == 12.5)
    field.fill("12 x 8")
    field.press("Enter")
    assert field.evaluate("input => input.validationMessage") == "Type one number, such as 12.5."
    size.get_by_role("button", name="Mask's longest diameter: 10 mm").click()
    until(page, lambda: stored() == 10)
    size.get_by_role("button", name="Ruler").click()
    drag(page, (0.1, 0.5), (0.85, 0.5))
    until(page, lambda: stored() == pytest.approx(15, abs=0.2))
    expect(field).to_have_value(f"{stored():g}")


def test_label_asks_a_conditional_question_only_once_it_applies(visit, lesions):
    page = visit(lesions, "label")
    ready(page, "whole")
    edge = page.locator(".asked").filter(has_text="Edge")
    expect(edge).to_be_hidden()
    page.keyboard.press("2")
    expect(edge).to_be_visible()
    check(page)
    press_keys(page, "1", "2", "Enter", "4", "a", "Enter")
    expect(page.locator(".asked.active h3")).to_have_text("Size")
    page.keyboard.type("7.5\n")
    expect(page.locator("#why")).to_contain_text("Image 2 of")
    ready(page, "whole")
    press_keys(page, "1", "2")
    expect(page.get_by_role("button", name="Mask's longest diameter")).to_be_visible()
    page.keyboard.press("m")
    until(page, lambda: lesions.labels()["size"].count() == 2)
    ready(page, "whole")
    page.keyboard.press("d")
    expect(page.get_by_text("Every question has been answered")).to_be_visible()
    rows = [final(lesions, case, "edge::spiculated", "category", "size") for case in (1, 2, 3)]
    off = "not applicable"
    assert sorted(rows, key=str) == [[off, "2", 10], [off] * 3, ["yes", "4a", 7.5]]


def test_label_opens_the_ruler_for_a_number(visit, lesions):
    page = visit(lesions, "label")
    ready(page, "whole")
    page.locator("#picker").select_option(label="Size")
    ready(page, "measure")
    page.keyboard.press("r")
    expect(page.locator("#image-hint")).to_contain_text("Size: drag")
    expect(page.locator("#picture")).to_be_visible()
    drag(page, (0.1, 0.5), (0.85, 0.5))
    expect(page.locator("#why")).to_contain_text("Image 2 of 3")
    until(page, lambda: lesions.labels()["size"].count())
    assert final(lesions, 1, "size") == [pytest.approx(15, abs=0.2)]


def test_a_grid_takes_ticks_and_nothing_to_describe(visit, lesions):
    for case in (1, 2, 3):
        lesions.answer(case, "margin", ROUGH, reviewer="ann")
    page = visit(lesions, "label")
    ready(page, "whole")
    page.locator("#picker").select_option(label="Edge")
    ready(page, "grid")
    first, second, third = cases_in_grid(page)
    press_keys(page, "1", "2", "ArrowRight", "-", "d")
    expect(page.locator(".tile p")).to_have_text(
        ["✓ angular + spiculated", "✓ none", "✓ nothing to describe"]
    )
    page.keyboard.press("Enter")
    until(page, lambda: review_of(lesions, third).is_empty)
    found = [final(lesions, case, "edge::angular")[0] for case in (first, second, third)]
    assert found == ["yes", "no", "not applicable"]


def test_an_adjudicator_first_settles_whether_there_is_anything_to_describe(visit, lesions):
    lesions.nothing_to_describe(1, reviewer="bob")
    lesions.answer(1, "category", "3", reviewer="cy")
    page = visit(lesions, "adjudicate")
    page.get_by_role("button", name="something to describe").click()
    page.keyboard.press("Enter")
    until(page, lambda: final(lesions, 1, "category") == ["3"])
