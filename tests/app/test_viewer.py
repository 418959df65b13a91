"""The image: its size, the tools on it, and what lies over it."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from ecbm_core.images.encode import to_png
from tests.app.steps import (
    OWN_QUESTIONS,
    add_files,
    answer,
    case_json,
    choose_files,
    drag,
    go_to,
    open_upload,
    review_of,
    row,
    until,
)
from tests.support.bird_images import bird_image
from tests.support.browser import LAPTOP, settle
from tests.support.dicoms import dicom

GREY = np.tile(np.linspace(40, 200, 400).astype(np.uint8), (400, 1))


def box_of(page, part):
    return page.locator(f"#{part}").bounding_box()


def pixels_of(page, tmp_path):
    page.locator("#stage").screenshot(path=tmp_path / "stage.png")
    return np.asarray(Image.open(tmp_path / "stage.png").convert("RGB")).astype(int)


def mask_with(*boxes):
    mask = Image.new("L", GREY.shape)
    for left, top, right, bottom in boxes:
        ImageDraw.Draw(mask).rectangle((left, top, right - 1, bottom - 1), fill=255)
    return to_png(mask)


def test_the_image_is_large_with_every_tool_in_use(visit, new_project):
    project = new_project()
    scan = dicom(GREY, PixelSpacing=[0.5, 0.5])
    add_files(project, {"scan.dcm": scan, "scan_mask.png": mask_with((20, 20, 380, 380))})
    page = visit(project, case=1)
    expect(page.locator("#tools button:visible")).to_have_count(10)
    sheet, under = box_of(page, "sheet"), box_of(page, "under")
    assert min(sheet["width"], sheet["height"]) >= 500
    assert sheet["width"] > box_of(page, "concept-side")["width"]
    assert under["y"] + under["height"] <= LAPTOP["height"]


def test_full_screen_zoom_and_pan(visit, new_project):
    page = visit(new_project(1, **OWN_QUESTIONS), case=1)
    usual = box_of(page, "sheet")
    page.locator("#full-screen").click()
    until(page, lambda: box_of(page, "sheet")["height"] > usual["height"] + 80)
    page.keyboard.press("x")
    until(page, lambda: box_of(page, "sheet") == usual)
    page.locator("#zoom-in").click(click_count=2)
    zoomed = box_of(page, "sheet")
    assert zoomed["width"] == pytest.approx(2.25 * usual["width"], abs=1)
    drag(page, (0.5, 0.5), (0.6, 0.45))
    moved = box_of(page, "sheet")
    assert moved["x"] - zoomed["x"] == pytest.approx(0.1 * zoomed["width"], abs=2)
    assert moved["y"] - zoomed["y"] == pytest.approx(-0.05 * zoomed["height"], abs=2)
    answer(page, "crest", "yes")
    assert box_of(page, "sheet") == moved


def test_light_and_windows(visit, new_project, tmp_path):
    page = visit(new_project(**OWN_QUESTIONS))
    open_upload(page, "grey.dcm", dicom(GREY))
    page.locator("#light").click()

    def middle():
        return pixels_of(page, tmp_path)[100:300, 150:400]

    usual = middle()
    page.get_by_label("Brightness").fill("0.5")
    assert middle().mean() > 1.2 * usual.mean()
    page.locator("#light-reset").click()
    assert (middle() == usual).all()
    page.get_by_label("Contrast").fill("1")
    assert middle().std() > 1.5 * usual.std()
    page.locator("#light-reset").click()

    windows = {"WindowCenter": [400, 100], "WindowWidth": [800, 200]}
    open_upload(page, "ct.dcm", dicom(GREY.astype(np.uint16), Modality="CT", **windows))
    usual = middle()
    page.get_by_label("Show", exact=True).select_option("File's window 2: level 100, window 200")
    until(page, lambda: middle().mean() > 2 * usual.mean())
    page.get_by_role("button", name="Use for the whole project").click()
    expect(page.get_by_role("button", name="Make it automatic")).to_be_visible()
    page.reload()
    settle(page)
    assert middle().mean() > 2 * usual.mean()


def test_the_ruler_measures_where_the_pixel_size_is_known(visit, new_project):
    page = visit(new_project(1, **OWN_QUESTIONS), case=1)
    expect(page.locator("#measure")).to_be_hidden()
    open_upload(page, "scan.dcm", dicom(GREY, PixelSpacing=[0.2, 0.1]))  # between rows first
    sheet = box_of(page, "sheet")
    assert sheet["height"] == pytest.approx(2 * sheet["width"], abs=1)
    expect(page.locator("#scale")).to_have_text("10 mm")
    assert box_of(page, "scale")["width"] == pytest.approx(sheet["width"] / 4, abs=1)
    page.locator("#measure").click()
    drag(page, (0.125, 0.25), (0.875, 0.75))  # 30 mm across and 40 mm down
    _, length, unit = page.locator("#image-hint").inner_text().split()
    assert (float(length), unit) == (pytest.approx(50, abs=0.3), "mm")


def test_evidence_is_coloured_on_a_grey_image(visit, new_project, tmp_path):
    page = visit(new_project())
    open_upload(page, "grey.png", to_png(bird_image(3).convert("L")))

    def strongest_colour():
        return np.ptp(pixels_of(page, tmp_path)[50:-50, 50:-50], axis=2).max()

    assert strongest_colour() < 10
    page.locator("#look").click()
    expect(page.locator("#overlay")).to_be_visible()
    expect(page.locator("#image-hint")).to_contain_text("Coloured parts speak for")
    assert strongest_colour() > 60
    expect(page.locator("#picture")).to_have_css("filter", "grayscale(1)")
    page.locator("#look").click()
    expect(page.locator("#picture")).to_have_css("filter", "none")


def test_a_crop_changes_what_the_model_sees_and_the_card(visit, new_project):
    page = visit(new_project(3), "queue")
    whole = page.locator(".card img").get_attribute("src")
    page.locator(".open").click()
    settle(page)
    page.locator("#crop").click()
    drag(page, (0.02, 0.02), (0.5, 0.5))
    expect(page.locator("#image-hint")).to_contain_text("from your crop")
    assert case_json(page)["crop"][2:] == pytest.approx([160, 160], abs=3)
    go_to(page, "Cases")
    expect(page.locator(".card img")).not_to_have_attribute("src", whole)


def test_a_mask_is_an_overlay_whose_regions_are_cases(visit, new_project, tmp_path):
    project = new_project(**OWN_QUESTIONS)
    page = visit(project)
    (tmp_path / "a_mask.png").write_bytes(mask_with((40, 40, 240, 240), (300, 300, 380, 360)))
    (tmp_path / "a.dcm").write_bytes(dicom(GREY))
    choose_files(page, [tmp_path / "a_mask.png", tmp_path / "a.dcm"])
    page.get_by_role("button", name="Look at it").click()
    expect(page.get_by_text("Masks that fit an image: 1 of 1")).to_be_visible()
    page.get_by_role("button", name="Add the files").click()
    expect(page.get_by_text("The latest addition: 2 cases added.")).to_be_visible()
    go_to(page, "Review")
    expect(page.locator(".region")).to_have_count(2)
    assert project.labels()["region"].tolist() == [[40, 40, 240, 240], [300, 300, 380, 360]]

    def has_outline():
        red, _, blue = pixels_of(page, tmp_path).T
        return (red - blue > 150).any()

    page.get_by_role("button", name="Open Region 2").click()
    expect(page.locator("#region")).to_have_value("2")
    until(page, has_outline)
    page.locator("#show-masks").click()
    assert not has_outline()
    answer(page, "crest", "yes")
    assert [review_of(project, case).values for case in (1, 2)] == [{}, {"crest": "yes"}]


def test_a_drawn_region_is_a_case_of_its_own(visit, new_project):
    project = new_project(1)
    page = visit(project, case=1)
    answer(page, "crest", "yes")
    page.locator("#draw-region").click()
    drag(page, (0.75, 0.75), (0.25, 0.5))
    expect(page.locator("#region")).to_have_value("2")
    expect(row(page, "crest")).to_have_attribute("data-source", "predicted")
    assert case_json(page)["region"] == pytest.approx([80, 160, 240, 240], abs=2)
    page.locator("#region").select_option(label="Whole image")
    expect(row(page, "crest")).to_have_attribute("data-source", "confirmed")
    page.locator("#draw-region").click()
    for key in ("+", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".region")).to_have_count(2)
