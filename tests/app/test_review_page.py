"""Correcting one image, and what the page says about it."""

import io
import re

import numpy as np
from PIL import Image, ImageOps
from playwright.sync_api import expect

from ecbm_core.model import library
from ecbm_core.networks.specs import EnergySpec
from ecbm_core.schema import Concept, Schema
from tests.app.steps import (
    OWN_QUESTIONS,
    answer,
    bird,
    case_json,
    download,
    expect_case,
    expect_no_error,
    give_name,
    go_to,
    hold_back,
    idle,
    open_upload,
    press,
    review_of,
    row,
    value,
)
from tests.support.browser import LAPTOP, settle, upload
from tests.support.random_models import make_schema, random_model


def model_of(home, name, schema):
    spec = EnergySpec(features=1)
    return random_model(home / "models" / name, schema, spec, sees_like="drawn-birds")


def neutrophil(cells):
    test = cells.split("test")
    return test.take(test.classes == cells.schema.class_index("Neutrophil")).paths[0]


def test_correct_a_real_cell_and_export_each_heatmap(new_page, server, cells):
    path = neutrophil(cells)
    page = new_page(f"{server.url}/?project=blood-cells&reviewer=ann")
    expect(page.get_by_role("button", name="Download real cells")).to_be_visible()
    open_upload(page, path.name, path.read_bytes())
    expect(page.locator("#verdict")).to_have_text("Neutrophil")
    answer(page, "granule_colour", "red")
    answer(page, "granule_type", "round")
    expect(page.locator("#verdict")).to_have_text("Eosinophil")
    expect(page.locator("#summary")).to_contain_text("from neutrophil to eosinophil")
    answer(page, "granule_colour", "red")
    answer(page, "granule_type", "nil")
    answer(page, "granularity", "no")
    expect(row(page, "granule_colour")).to_have_attribute("data-source", "propagated")
    expect(row(page, "granule_colour")).to_contain_text("pink → nil")
    for title, text in [
        ("Concepts by class", "Each class's top concepts"),
        ("Within a class", "Its most typical combinations"),
        ("Between concepts", "of all images with the row's concept"),
    ]:
        go_to(page, "Heatmaps", title)
        expect(page.get_by_text(text)).to_be_attached()
        idle(page)
        image = Image.open(io.BytesIO(download(page, page.get_by_role("button", name="PNG"))))
        assert image.format == "PNG" and image.width > 2000 and np.asarray(image).std() > 20
    go_to(page, "Review")
    expect(row(page, "granularity")).to_have_attribute("data-source", "confirmed")


def test_a_fresh_machine_opens_on_a_bird_whose_correction_propagates(new_page, server):
    page = new_page(server.url)
    expect_case(page, "Synthetic bird 1")
    accept = page.locator("#accept").bounding_box()
    assert accept["y"] + accept["height"] < LAPTOP["height"]
    predicted = page.locator("#verdict").inner_text()
    runner_up = (
        row(page, "breast_colour")
        .locator(".value:not(.shown)")
        .evaluate_all(
            "all => all.sort((a, b) => parseFloat(b.style.getPropertyValue('--p')) - "
            "parseFloat(a.style.getPropertyValue('--p')))[0].dataset.value"
        )
    )
    answer(page, "breast_colour", runner_up)
    expect(row(page, "belly_colour")).to_have_attribute("data-source", "propagated")
    expect(page.locator("#verdict")).not_to_have_text(predicted)
    assert case_json(page)["concepts"]["belly_colour"]["value"] == runner_up
    other = new_page(server.url)
    expect(row(other, "breast_colour")).to_have_attribute("data-source", "predicted")
    go_to(page, "Model")
    expect(page.get_by_text("What answers do")).to_be_visible()
    go_to(page, "Review")
    for button, source in (("#reset", "predicted"), ("#undo", "confirmed")):
        page.locator(button).click()
        expect(row(page, "breast_colour")).to_have_attribute("data-source", source)


def test_the_name_is_asked_at_the_first_save(visit, new_project):
    project = new_project(1)
    page = visit(project, reviewer=None, case=1)
    expect(page.locator("#who")).to_have_text("Give your name")
    value(page, "crest", "yes").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#messages")).to_contain_text("No name was given. That was not saved.")
    expect(row(page, "crest")).to_have_attribute("data-source", "predicted")
    value(page, "crest", "no").click()
    give_name(page, " Dr  Ōno ")
    expect(row(page, "crest")).to_have_attribute("data-source", "confirmed")
    assert review_of(project, 1, "Dr Ōno").values == {"crest": "no"}
    new_tab = page.context.new_page()
    new_tab.goto(page.url)
    expect(new_tab.locator("#who")).to_have_text("Reviewer: Dr Ōno")


def test_bad_files_leave_the_case_as_it_was_until_a_good_one_comes(visit, new_project):
    page = visit(new_project(1), case=1)
    answer(page, "crest", "yes")
    for content, cause in (
        (b"", "is empty"),
        (bird(2)[:2000], "is truncated"),
        (b"hello", "not an image"),
    ):
        upload(page, "![x](y).png", content)
        expect(page.get_by_role("alert").filter(has_text=cause)).to_contain_text("![x](y).png")
        expect(page.locator("#name")).to_have_text("bird1.png")
        expect(row(page, "crest")).to_have_attribute("data-source", "confirmed")
    open_upload(page, "good.png", bird(2))
    expect_no_error(page)
    upload(page, "renamed.png", bird(1))
    expect(page.locator("#alerts")).to_contain_text(
        "renamed.png was already in the project, as bird1.png."
    )


def test_a_bad_file_before_the_first_case_does_not_stop_it_from_opening(visit, new_project):
    page = visit(new_project(1), "queue")
    release = hold_back(page, "open")
    with page.expect_request("**/ecbm/open"):
        go_to(page, "Review")
    upload(page, "early.png", b"hello")
    expect(page.locator("#early-alerts")).to_contain_text("not an image")
    release()
    expect_case(page, "bird1.png")
    expect(page.locator("#alerts")).to_contain_text("not an image")


def test_a_cell_under_the_bird_model_points_to_the_blood_model(visit, new_project, cells):
    page = visit(new_project())
    mirrored = io.BytesIO()  # another test has corrected the cell itself
    ImageOps.mirror(Image.open(neutrophil(cells))).save(mirrored, "PNG")
    open_upload(page, "cell.png", mirrored.getvalue())
    expect(page.locator("#verdict")).to_have_text("Unfamiliar image")
    expect(page.locator("#alerts")).to_contain_text("“blood-cells” knows images like this")
    page.get_by_role("button", name="Review it with that").click()
    expect(page.locator("#verdict")).to_have_text("Neutrophil")
    expect(page).to_have_url(re.compile("project=blood-cells"))


def test_the_solver_the_report_and_deleting(new_page, visit, new_project):
    page = visit(new_project(1, 2), case=1)
    assert download(page, page.locator("#pdf")).startswith(b"%PDF")
    page.locator("#help").click()
    page.get_by_text("Advanced").click()
    page.locator("#gradient").check()
    expect(page.locator("#verdict-note")).to_contain_text("gradient descent")
    page.keyboard.press("Escape")
    url = page.url
    page.locator("#delete").click()
    page.locator("#really-delete").click()
    expect(page.locator("#alerts")).to_contain_text("bird1.png and its answers were deleted")
    expect_case(page, "bird2.png")
    expect(new_page(url).get_by_text("may have been deleted")).to_be_visible()


def test_312_concepts_stay_usable_and_no_quick_click_is_lost(visit, new_project, home):
    project = new_project(6, model=model_of(home, "wide", make_schema([2] * 312, 200)))
    page = visit(project, case=1)
    page.locator("#fold").click()
    page.locator('[data-value="yes"]').evaluate_all(
        "all => all.slice(0, 25).forEach(b => b.click())"
    )
    page.reload()
    page.locator(".row").first.scroll_into_view_if_needed()  # only lines in sight are redrawn
    expect(page.locator(".value.confirmed")).to_have_count(25)
    expect(page.locator(".row")).to_have_count(312 // 4)
    page.locator("#search").fill("concept 31")
    expect(page.locator(".row")).to_have_count(3)
    page.locator("#search").fill("")
    page.locator("#by-doubt").click()
    expect(page.locator(".row").last).to_have_attribute("data-source", "confirmed")
    page.route("**/ecbm/state", lambda request: request.abort())  # so the tab hears of it late
    library.delete("wide")
    press(page, "accept")
    expect(page.locator("#status")).to_contain_text("accepted · saved")
    expect_no_error(page)
    assert len(review_of(project, 1).acceptance.labels) == 1 + 312 - 25
    go_to(page, "Cases")
    expect(page.locator(".card")).to_contain_text("accepted")


def test_the_reasons_name_what_the_image_shows_against_any_class(visit, new_project):
    page = visit(new_project())
    page.locator("#why-toggle").click()
    expect(page.locator("#why")).to_contain_text("The image itself")
    expect(page.locator("#why")).to_contain_text("changes")
    expect(page.locator("#verdict")).to_be_in_viewport()
    listed = page.locator(".class .grow").all_inner_texts()
    every = page.locator("#why-against option").evaluate_all("all => all.map(o => o.value)")
    unlikely = next(name for name in every if name and name not in listed)
    page.locator("#why-against").select_option(unlikely)
    expect(page.locator("#why")).to_contain_text(f"more or less likely than {unlikely}")
    page.locator("#why-against").select_option("")
    jargon = re.compile("log-odds|macro-F1|L1|backbone|ECBM_DATA|sure of all", re.IGNORECASE)
    assert not jargon.search(page.locator("#panel").inner_text())
    page.locator("#own-class").select_option(listed[-1])
    expect(page.locator("#why")).to_contain_text("You set the class")
    moved = page.locator('.row[data-source="propagated"]').first
    was, now = (moved.locator(kind).get_attribute("data-value") for kind in (".was", ".shown"))
    label = moved.get_attribute("aria-label")
    expect(page.locator("#why")).to_contain_text(f"{label}: looks {was}")
    expect(page.locator("#why")).not_to_contain_text(f"{label}: {now}")


def test_a_class_that_becomes_more_likely_is_mentioned(visit, new_project):
    page = visit(new_project())
    settle(page)
    page.locator(".row.ask .value.shown").click()
    expect(page.locator(".class .figure").first).to_contain_text("→")
    before, after = page.locator(".class .figure").first.inner_text().split(" → ")
    expect(page.locator("#summary")).to_contain_text(f"went from {before} to {after}")


def test_names_stay_text(visit, new_project, home):
    names = ("<img src=x onerror=alert(1)>", "![x](y) **b**")
    schema = Schema(
        concepts=tuple(Concept(name=n, values=names, group=n) for n in names), classes=names
    )
    project = new_project(7, model=model_of(home, "odd", schema))
    page = visit(project, reviewer="![x](y)", case=1)
    page.locator(".value").first.click()
    expect(page.locator("#summary")).to_contain_text(names[0])
    expect(page.locator("#who")).to_contain_text("![x](y)")
    assert page.locator('img[src="x"], img[src="y"]').count() == 0
    go_to(page, "Cases")
    expect(page.locator(".card")).to_have_count(1)
    assert page.locator('img[src="x"], img[src="y"]').count() == 0


def test_long_values_and_long_notes_can_be_read(visit, new_project):
    margins = [f"not circumscribed, {kind}" for kind in ("angular", "indistinct", "spiculated")]
    page = visit(new_project(1, concepts={"margin": margins}), case=1)
    page.locator("#note").fill("The lesion touches the chest wall on its medial side. " * 3)
    page.locator("#note").blur()
    is_whole = "e => e.scrollWidth <= e.clientWidth + 1 && e.scrollHeight <= e.clientHeight + 2"
    for text in (*page.locator(".value .text").all(), page.locator("#note")):
        assert text.evaluate(is_whole)


def test_a_project_with_no_model(visit, new_project):
    project = new_project(1, 2, **OWN_QUESTIONS)
    page = visit(project, case=1)
    expect(page.locator("#verdict")).to_have_text("No class yet")
    expect(page.locator("#look:visible, #why-toggle:visible, .value.shown")).to_have_count(0)
    page.get_by_role("button", name="wren").click()
    value(page, "crest", "yes").click()
    page.locator("#accept").click()
    expect_case(page, "bird2.png")
    review = review_of(project, 1)
    assert review.acceptance is None
    assert review.answers["crest"].saw_model is False
    assert project.labels().loc[0, ["class", "crest"]].tolist() == ["wren", "yes"]
    go_to(page, "Cases")
    expect(page.locator("#statuses")).to_have_text("2 cases · 1 open · 1 answered")
    go_to(page, "Model")
    expect(page.get_by_text("This project has no model")).to_be_visible()


def test_a_project_with_only_a_class(visit, new_project):
    project = new_project(1, 2, classes=["benign", "malignant"])
    page = visit(project, case=1)
    page.get_by_role("button", name="malignant").click()
    expect(page.locator("#verdict")).to_have_text("malignant")
    for key in "jy0/":  # there is no concept for these to act on
        page.keyboard.press(key)
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    expect_case(page, "bird2.png")
    page.keyboard.press("1")
    expect(page.locator("#verdict")).to_have_text("benign")
    assert project.labels()["class"].tolist() == ["malignant", "benign"]


def test_a_project_with_only_concepts(visit, new_project):
    project = new_project(1, concepts={"shape": ["oval", "irregular"]})
    page = visit(project, case=1)
    expect(page.locator("#verdict:visible, #own-class:visible")).to_have_count(0)
    page.keyboard.press("2")
    expect(row(page, "shape")).to_contain_text("your answer")
    go_to(page, "Cases")
    expect(page.locator(".card")).to_contain_text("answered")
    expect(page.locator("#by-class")).to_be_hidden()
    assert project.labels()["shape"].tolist() == ["irregular"]


def test_another_spelling_of_the_name_goes_on_with_the_same_review(visit, new_project):
    project = new_project(1)
    project.answer(1, "crest", "no", reviewer="Anna")
    page = visit(project, reviewer="anna", case=1)
    expect(row(page, "crest")).to_have_attribute("data-source", "confirmed")
    value(page, "collar", "yes").click()
    expect(page.locator("#undo")).to_have_attribute("title", re.compile("Collar"))
    assert review_of(project, 1, "Anna").values == {"crest": "no", "collar": "yes"}
