"""Adding many images, finding some of them, and acting on those."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from ecbm_core.images.encode import to_png
from tests.app.steps import (
    OWN_QUESTIONS,
    add_files,
    choose_files,
    expect_case,
    export,
    filter_by,
    go_to,
    outage,
    press_keys,
    review_of,
    until,
)
from tests.server.caller import bird
from tests.support.browser import settle


def small_images(count):
    noise = np.random.default_rng(count).integers(0, 256, (count, 16, 16, 3), dtype=np.uint8)
    return {f"scan{i:04}.png": to_png(Image.fromarray(pixels)) for i, pixels in enumerate(noise)}


@pytest.fixture
def study(new_project):
    """Thirty cases of three patients, the first four of which Bob calls wrens."""
    project = new_project(**OWN_QUESTIONS)
    project._rows.learning.change(learns=False)  # or a model would come, and call the rest wrens
    images = small_images(30)
    rows = [f"{name},P{i % 3},finch" for i, name in enumerate(images)]
    table = "\n".join(["image,patient,reference", *rows])
    add_files(project, images | {"table.csv": table.encode()})
    for case in range(1, 5):
        project.answer(case, "class", "wren", reviewer="bob")
    return project


def expect_cards(page, count):
    expect(page.locator(".card")).to_have_count(count)


def test_a_queue_is_reviewed_from_the_keyboard(visit, new_project, birds):
    page = visit(new_project(), "queue", reviewer="first")
    choose_files(page, [*sorted((birds / "images").iterdir())[:6], __file__])
    expect(page.get_by_text("Added 6; 0 already there; 1 skipped.")).to_be_visible()
    expect_cards(page, 6)
    expect(page.get_by_text("Not predicted yet")).to_have_count(0)
    page.get_by_role("button", name="Start reviewing").click()
    settle(page)
    names = [page.locator("#name").inner_text()]
    for keys in (
        ["/", *"crest", "Enter", "2", "ArrowDown", "1", "u", "m", *"odd one", "Escape", "f", "n"],
        ["s"],
        ["0", "a"],
    ):
        for key in keys:
            page.keyboard.press(key)
        expect(page.locator("#name")).not_to_have_text(names[-1])
        settle(page)
        names.append(page.locator("#name").inner_text())
    assert "reviewer" not in page.url
    page.reload()
    expect_case(page, names[-1])
    expect(page.locator("#who")).to_contain_text("first")
    page.keyboard.press("?")
    expect(page.get_by_text("Accept and go on")).to_be_visible()
    page.keyboard.press("Escape")
    go_to(page, "Cases")
    filter_by(page, "status", "open")
    expect_cards(page, 3)
    page.get_by_label("Select this page").check()
    page.get_by_role("button", name="Accept in bulk").click()
    expect(page.locator("#news")).to_contain_text("Accepted in bulk, and recorded as such: 3 cases")
    page.locator("#clear-filters").click()
    expect_cards(page, 6)
    rows = export(page, "reviews")
    columns = ("crest", "crest_source", "note", "review_status", "reviewer")
    first = [rows[names[0]][column] for column in columns]
    assert first == ["yes", "confirmed", "odd one", "flagged", "first"]
    assert "cant_tell" in rows[names[2]].values()
    statuses = sorted(row["review_status"] for row in rows.values())
    assert statuses == ["accepted", *["bulk accepted"] * 3, "flagged"]


def test_filters_count_outlast_a_reload_and_reach_the_export(visit, study):
    page = visit(study, "queue")
    expect(page.locator("#class-counts button")).to_have_text(["wren4", "No class26"])
    filter_by(page, "group", "P0")
    expect_cards(page, 10)
    page.locator("#by-name").fill("SCAN000")
    expect_cards(page, 4)
    page.locator("#class-counts button").first.click()
    expect_cards(page, 2)
    page.reload()
    expect(page.locator(".card .name")).to_have_text(["scan0000.png", "scan0003.png"])
    expect(page.locator("#by-name")).to_have_value("SCAN000")
    expect(page.locator("#by-group")).to_have_value('"P0"')
    assert "finch" not in page.locator("#cards").inner_text()  # the reference label
    assert list(export(page, "labels")) == ["scan0000.png", "scan0003.png"]
    page.locator("#export").click()
    page.get_by_label("Only the cases under the filters (2)").uncheck()
    expect(page.locator("#export-scope")).to_contain_text("the whole project, 30 cases")
    page.keyboard.press("Escape")
    page.locator(".open").first.click()
    for name in ("scan0000.png", "scan0003.png", "scan0000.png"):
        expect_case(page, name)
        page.locator("#next").click()


def test_opening_a_card_keeps_the_page(visit, study):
    page = visit(study, "queue")
    expect_cards(page, 24)
    with outage(page):
        page.get_by_label("Next page").click()
        expect(page.locator("#doing")).to_contain_text("can't be reached")
    for come_back in (page.go_back, lambda: go_to(page, "Cases")):
        page.locator(".open", has_text="scan0029.png").click()
        expect_case(page, "scan0029.png")
        come_back()
        expect(page.locator("#place")).to_have_text("25 to 30 of 30")


def test_bulk_relabelling_can_be_undone_and_bulk_deleting_asks_first(visit, study):
    study.answer(30, "crest", "no", reviewer="ann")
    page = visit(study, "queue")
    page.get_by_role("button", name="Select all pages").click()
    expect(page.locator("#selected")).to_have_text("30 selected")
    page.locator("#bulk-relabel").click()
    page.get_by_label("Question").select_option("crest")
    page.get_by_label("Value", exact=True).select_option("yes")
    page.get_by_role("button", name="Relabel", exact=True).dblclick(delay=60)
    expect(page.locator("#news")).to_contain_text("Relabelled 30 cases.")
    assert set(study.labels()["crest"]) == {"yes"}
    assert review_of(study, 1).answers["crest"].reason == "bulk"
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#news")).to_contain_text("Undone on 30 cases.")
    assert study.labels()["crest"].dropna().tolist() == ["no"]

    filter_by(page, "group", "P1")
    expect_cards(page, 10)
    page.get_by_label("Select this page").check()
    page.locator("#bulk-delete").click()  # with the banner still there
    page.get_by_role("button", name="Keep them").click()
    page.locator("#bulk-delete").click()
    expect(page.locator("#delete-title")).to_have_text("Delete 10 cases for good?")
    page.get_by_role("button", name="Delete for good").click()
    expect(page.locator("#news")).to_contain_text("Deleted 10 cases.")
    assert set(study.labels()["group"]) == {"P0", "P2"}


def test_many_files_arrive_whatever_is_done_meanwhile(visit, new_project, tmp_path):
    project = new_project(**OWN_QUESTIONS)
    add_files(project, {"scan000-first.png": bird(1)})
    paths = []
    for name, content in small_images(300).items():
        paths.append(tmp_path / name)
        paths[-1].write_bytes(content)
    page = visit(project, "queue")
    allowed, held = 0, []

    def let_some_through(request):
        nonlocal allowed
        if allowed:
            allowed -= 1
            request.continue_()
        else:
            held.append(request)

    def send(count, done):
        nonlocal allowed
        until(page, lambda: held)
        allowed = count - 1
        held.pop().continue_()
        expect(page.locator("#doing")).to_have_text(f"Sending: {done} of 300 files")
        expect(page.get_by_role("progressbar")).to_have_js_property("value", done)

    page.route("**/ecbm/upload?*", let_some_through)
    choose_files(page, paths)
    send(30, done=30)
    page.locator("#by-name").fill("scan000")
    expect_cards(page, 1)
    go_to(page, "Model", "Library")
    expect(page.get_by_text("Import a model")).to_be_visible()
    send(30, done=60)
    go_to(page, "Cases")
    expect_cards(page, 1)
    held.clear()
    page.reload()
    send(30, done=90)
    page.locator("#export").click()
    until(page, lambda: held)
    allowed = len(paths) + 1
    held.pop().continue_()
    expect(page.get_by_text("Added 300; 0 already there; 0 skipped.")).to_be_attached()
    expect(page.get_by_role("dialog", name="Export")).to_be_visible()
    assert project.labels()["image"].tolist()[1:] == [path.name for path in paths]


def test_a_stopped_upload_adds_nothing(visit, new_project, tmp_path):
    project = new_project(**OWN_QUESTIONS)
    for name, content in small_images(3).items():
        (tmp_path / name).write_bytes(content)
    page, held = visit(project, "queue"), []
    page.route("**/ecbm/upload?*", lambda request: held.append(request), times=1)
    choose_files(page, sorted(tmp_path.glob("scan*")))
    until(page, lambda: held)
    page.locator("#stop").click()
    held.pop().continue_()
    expect(page.get_by_text("Stopped. Nothing of an unfinished upload is added.")).to_be_visible()
    assert project.labels().empty


def test_cards_are_reached_selected_enlarged_and_opened_by_keys(visit, study):
    page = visit(study, "queue")
    expect(page.locator(".card img")).to_have_count(24)
    tops = page.locator(".card").evaluate_all("all => all.map(card => card.offsetTop)")
    press_keys(page, "ArrowRight", "ArrowDown")
    expect(page.locator(".tile").nth(tops.count(tops[0]))).to_be_focused()
    press_keys(page, "Shift+ArrowRight", "Space")
    expect(page.get_by_role("dialog").locator("img")).to_be_visible()
    page.keyboard.press("Space")
    expect(page.locator("#selected")).to_have_text("2 selected")
    page.locator("#bulk-relabel").click()
    page.get_by_label("Question").select_option("crest")
    page.get_by_label("Value", exact=True).select_option("yes")
    page.get_by_role("button", name="Relabel", exact=True).click()
    expect(page.locator("#news")).to_contain_text("Relabelled 2 cases.")
    page.locator("#by-name").press_sequentially("uo?")
    expect(page.get_by_text("No case matches")).to_be_visible()
    assert study.labels()["crest"].count() == 2
    page.get_by_role("button", name="Show all cases").click()
    page.keyboard.press("u")
    expect(page.locator("#news")).to_contain_text("Undone on 2 cases.")
    assert study.labels()["crest"].count() == 0
    expect_cards(page, 24)
    name = page.locator(".card .name").first.inner_text()
    press_keys(page, "ArrowRight", "o")
    expect_case(page, name)
