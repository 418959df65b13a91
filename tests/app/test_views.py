"""A case's views in the viewer and on Label, and the question after an upload."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.app.steps import add_files, bird, choose_files, drag, expect_case, open_upload
from tests.support.bird_images import bird_image
from tests.support.dicoms import dicom


def loop(count, **tags):
    return dicom(np.stack([bird_image(seed) for seed in range(count)]), "RGB", **tags)


def test_a_loop_is_scrolled_through_and_can_become_a_case_for_each_frame(visit, new_project):
    project = new_project()
    page = visit(project)
    open_upload(page, "loop.dcm", loop(6, PixelSpacing=[0.5, 0.5]))
    place, picture = page.locator("#view-place"), page.locator("#picture")
    expect(place).to_have_text("View 1 of 6")
    expect(picture).to_have_attribute("src", re.compile("."))
    first = picture.get_attribute("src")
    page.locator("#stage").hover()
    page.mouse.wheel(0, 100)
    expect(place).to_have_text("View 2 of 6")
    page.keyboard.press("PageDown")
    expect(place).to_have_text("View 3 of 6")
    expect(picture).not_to_have_attribute("src", first)
    page.locator("#measure").click()
    drag(page, (0.25, 0.5), (0.75, 0.5))
    expect(page.locator("#image-hint")).to_contain_text(" mm")
    page.get_by_role("button", name="A case for each frame").click()
    expect(place).to_be_hidden()
    assert project.labels()["image"].tolist()[:2] == ["loop.dcm", "loop.dcm (frame 2)"]


def test_a_series_becomes_one_case_whose_views_lie_side_by_side(visit, new_project, tmp_path):
    project = new_project()
    for seed in (1, 2):
        content = dicom(np.asarray(bird_image(seed)), "RGB", SeriesInstanceUID="1.2")
        (tmp_path / f"{seed}.dcm").write_bytes(content)
    page = visit(project)
    choose_files(page, sorted(tmp_path.glob("*.dcm")))
    page.get_by_role("button", name="One case for each series").click()
    expect_case(page, "1.dcm")
    page.get_by_role("button", name="Work on view 2").click()
    expect(page.locator("#stage")).to_have_attribute("data-view", "2")
    expect(page.locator("#crop")).to_be_hidden()
    page.locator("#look").click()
    expect(page.locator("#image-hint")).to_contain_text("of 2 mattered most")
    expect(page.locator("#overlay")).to_be_visible()


def test_label_shows_the_views_and_enlarges_to_the_whole_scan(visit, new_project):
    project = new_project(classes=["finch", "wren"])
    table = b"image,other,left,top,right,bottom\na.png,b.png,20,20,50,50"
    add_files(project, {"a.png": bird(1), "b.png": bird(2), "t.csv": table})
    page = visit(project, "label")
    expect(page.locator(".stage[data-views='2'] img").first).to_be_visible()
    page.keyboard.press(" ")
    dialog = page.get_by_role("dialog", name="The image, enlarged")
    expect(dialog.locator("#extent")).to_be_visible()
    page.keyboard.press("1")  # which must not answer behind the dialog
    dialog.locator("#light").click()
    dialog.locator("#brightness").fill("1")
    expect(dialog.locator("#picture")).to_have_css("filter", "brightness(2) contrast(1)")
    dialog.get_by_role("button", name="Work on view 2").click()
    expect(dialog.locator("#extent")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(dialog).to_have_count(0)
    assert "answered" not in project.labels()["class_source"].tolist()
