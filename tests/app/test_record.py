"""However hurried a person is, the record says what they said, about the case they said it of."""

import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from ecbm_core.model import library
from ecbm_core.storage.paths import stored_picture
from tests.app.steps import (
    answer,
    bird,
    choose,
    choose_files,
    expect_case,
    expect_no_error,
    export,
    filter_by,
    give_name,
    go_to,
    hold_back,
    open_upload,
    press,
    review_of,
    row,
    shown_values,
    until,
    value,
)
from tests.support.bird_images import bird_image
from tests.support.browser import settle, upload


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    """12 megapixels, and over 4 MB."""
    pixels = np.asarray(bird_image(30).resize((4000, 3000)))
    grain = np.random.default_rng(0).integers(0, 32, pixels.shape, dtype=np.uint8)
    path = tmp_path_factory.mktemp("photo") / "photo.jpg"
    Image.fromarray(pixels ^ grain).save(path, quality=95)
    assert path.stat().st_size > 4 * 2**20
    return path


def type_note(page, text):
    page.locator("#note").click()
    page.keyboard.type(text)


def test_a_note_stays_with_its_case_when_back_is_pressed_at_once(visit, new_project):
    project = new_project(1)
    page = visit(project, case=1)
    type_note(page, "about A")
    page.locator("#choose-files").focus()
    open_upload(page, "b.png", bird(2))
    type_note(page, "about B")
    page.go_back()
    expect_case(page, "bird1.png")
    expect(page.locator("#note")).to_have_value("about A")
    page.go_forward()
    expect_case(page, "b.png")
    expect(page.locator("#note")).to_have_value("about B")
    assert [review_of(project, case).note for case in (1, 2)] == ["about A", "about B"]


def test_a_note_that_is_typed_while_a_photo_loads_stays_with_its_case(visit, new_project, photo):
    project = new_project(1)
    page = visit(project, case=1)
    release = hold_back(page, "pictures")
    choose_files(page, photo)
    type_note(page, "half a ")
    release()
    expect(page.locator("#alerts")).to_contain_text("photo.jpg has been added")
    page.keyboard.type("sentence")
    page.get_by_role("button", name="Open it").click()
    expect_case(page, "photo.jpg")
    expect(page.locator("#note")).to_have_value("")
    assert [review_of(project, case).note for case in (1, 2)] == ["half a sentence", ""]


def test_a_click_while_a_photo_loads_is_applied_to_the_case_in_sight(visit, new_project, photo):
    project = new_project(1)
    page = visit(project, case=1)
    release = hold_back(page, "pictures")
    choose_files(page, photo)
    value(page, "crest", "yes").click()
    release()
    expect_case(page, "photo.jpg")
    expect_no_error(page)
    assert [review_of(project, case).values for case in (1, 2)] == [{"crest": "yes"}, {}]


def test_accepted_values_stand_whichever_model_helps(visit, new_project, rival):
    project = new_project(1)
    page = visit(project, case=1)
    seen, verdict = shown_values(page), page.locator("#verdict").inner_text()
    press(page, "accept")
    project.use_model(rival)
    page.reload()
    expect(page.locator("#alerts")).to_contain_text("What you accepted stands")
    type_note(page, "a second look")
    settle(page)
    assert shown_values(page) == seen
    expect(page.locator("#verdict")).to_have_text(verdict)
    go_to(page, "Cases")
    for layout in ("labels", "reviews"):
        exported = export(page, layout)["bird1.png"]
        assert {name: exported[name] for name in seen} == seen
        assert exported["class"] == verdict
    go_to(page, "Review")
    press(page, "undo")
    assert shown_values(page) == seen
    page.get_by_role("button", name="Withdraw it").click()
    settle(page)
    assert shown_values(page) != seen


def test_flags_and_acceptances_outlast_moving_on(visit, new_project):
    project = new_project(1, 2, 3, 4)
    page = visit(project)
    names = []
    for buttons in (["flag", "skip"], ["flag", "accept"], ["accept", "back", "skip"]):
        settle(page)
        names.append(page.locator("#name").inner_text())
        for button in buttons:
            page.locator(f"#{button}").click()
            if button == "back":
                expect_case(page, names[-1])
            elif button != "flag":
                expect(page.locator("#name")).not_to_have_text(names[-1])
    settle(page)
    statuses = project.labels().set_index("image")["review_status"]
    assert statuses[names].tolist() == ["flagged", "accepted; flagged", "accepted"]
    visited = set()
    for _ in range(4):
        press(page, "next")
        visited.add(page.locator("#name").inner_text())
    assert len(visited) == 4
    assert project.labels().set_index("image")["review_status"].equals(statuses)


def test_anyone_sees_a_flag_and_can_resolve_it(visit, new_project):
    project = new_project(1)
    ann, bob = (visit(project, reviewer=name, case=1) for name in ("ann", "bob"))
    type_note(ann, "is this a finch?")
    press(ann, "flag")
    expect(bob.locator("#alerts")).to_contain_text("Flagged by ann: “is this a finch?”")
    bob.get_by_role("button", name="Resolve").click()
    expect(ann.locator("#flag")).to_have_attribute("aria-pressed", "false")


def test_a_dispute_outlasts_confirming_another_value(visit, new_project):
    project = new_project(1)
    page = visit(project, case=1)
    seen = shown_values(page)
    press(page, "accept")
    project.answer(1, "crest", "no" if seen["crest"] == "yes" else "yes", reviewer="bob")
    answer(page, "collar", seen["collar"])
    expect(page.locator("#status")).to_contain_text("accepted · saved")
    go_to(page, "Cases")
    filter_by(page, "warning", "reviewers differ")
    expect(page.locator(".card")).to_contain_text("reviewers differ")


def test_a_note_outlasts_a_reload_and_is_called_saved_only_when_it_is(visit, new_project):
    project = new_project(1)
    page = visit(project, case=1)
    answer(page, "crest", "yes")
    page.route("**/ecbm/actions", lambda request: request.abort())
    type_note(page, "in a hurry")
    assert re.search("saving…|not saved yet", page.locator("#status").inner_text())
    page.reload()
    expect(page.locator("#note")).to_have_value("in a hurry")
    expect(page.locator("#status")).to_contain_text("not saved yet")
    page.unroute("**/ecbm/actions")
    settle(page)
    type_note(page, ", again")
    page.reload()
    settle(page)
    expect(page.locator("#note")).to_have_value("in a hurry, again")
    assert review_of(project, 1).note == "in a hurry, again"


def test_a_case_never_opens_without_what_was_just_saved(visit, new_project):
    """Typing on in a stale note would overwrite the saved one."""
    project = new_project(1)
    page = visit(project, case=1)
    stale = None
    opening = []
    page.route("**/ecbm/actions", lambda route: route.continue_() if stale else route.abort())
    page.route("**/ecbm/open", lambda route: opening.append(route))
    type_note(page, "first")
    page.reload()
    until(page, lambda: opening)
    stale = opening[0].fetch()
    until(page, lambda: review_of(project, 1).note)
    expect(page.locator("#doing")).not_to_contain_text("not saved yet")
    opening[0].fulfill(response=stale)
    page.locator("#note").click()
    page.keyboard.press("End")
    page.keyboard.type(" second")
    settle(page)
    assert review_of(project, 1).note == "first second"


def test_a_correction_outlasts_leaving_while_evidence_is_drawn(visit, new_project):
    project = new_project(1)
    page = visit(project, case=1)
    release = hold_back(page, "actions")
    page.locator("#look").click()
    value(page, "crest", "yes").click()
    value(page, "collar", "no").click()
    go_to(page, "Cases")
    expect(page.locator(".card")).to_have_count(1)
    release()
    until(page, lambda: review_of(project, 1).values == {"crest": "yes", "collar": "no"})


def test_what_a_closed_tab_left_is_sent_by_the_next(visit, new_project, server):
    project = new_project(1)
    page = visit(project, case=1)
    page.route("**/ecbm/actions", lambda request: request.abort())
    value(page, "crest", "yes").click()
    later = page.context.new_page()
    page.close()
    later.goto(f"{server.url}/models")
    until(later, lambda: review_of(project, 1).values == {"crest": "yes"})


def test_a_change_of_model_reaches_every_tab_and_can_be_undone(visit, new_project, rival):
    project = new_project(1, 2)
    reader = visit(project, reviewer="bob", case=1)
    answer(reader, "crest", "yes")
    first = shown_values(reader)
    owner = visit(project, "models")

    def expect_model(name):
        expect(owner.get_by_text(f"The model is {name}.")).to_be_visible()
        expect(reader.locator("#alerts")).to_contain_text(f"now uses the model “{name}”")
        expect(row(reader, "crest")).to_have_attribute("data-source", "confirmed")
        expect(reader.locator("#status")).to_contain_text("2 open")
        assert (shown_values(reader) == first) == (name == "drawn-birds")

    choose(owner, "Change to", rival.name)
    owner.get_by_role("button", name="Change the model").click()
    expect_model(rival.name)
    expect(visit(project, "queue").locator(".card")).to_have_count(2)
    library.delete(rival.name)
    expect_model("drawn-birds")
    next(kept for kept in library.kept_models() if kept.name == rival.name).restore(
        library.free_folder(rival.name)
    )
    expect_model(rival.name)
    owner.get_by_role("button", name="Go back to this").click()
    expect_model("drawn-birds")
    press(reader, "accept")
    expect_case(reader, "bird2.png")


@pytest.mark.parametrize("is_same_person", [True, False])
def test_a_new_name_offers_to_carry_the_work_over(visit, new_project, is_same_person):
    project = new_project(1)
    page = visit(project, case=1)
    answer(page, "crest", "yes")
    page.locator("#who").click()
    give_name(page, "Ann Lee")
    expect(page.locator("#carry-text")).to_contain_text("1 case as “ann”")
    page.get_by_role("button", name="It was me" if is_same_person else "someone else").click()
    settle(page)
    source = "confirmed" if is_same_person else "predicted"
    expect(row(page, "crest")).to_have_attribute("data-source", source)
    assert project.labels()["reviewers"].tolist() == ["Ann Lee" if is_same_person else "ann"]


def test_undo_says_what_it_undid_and_can_be_redone(visit, new_project):
    project = new_project(1)
    page = visit(project, case=1)
    answer(page, "crest", "yes")
    type_note(page, "worth keeping")
    page.locator("#undo").click()
    expect(page.locator("#alerts")).to_contain_text("Undid your note.")
    expect(page.locator("#note")).to_have_value("")
    page.locator("#undo").click()
    expect(page.locator("#alerts")).to_contain_text("Undid your answer “Crest: yes”.")
    page.locator("#redo").click(click_count=2)
    expect(page.locator("#alerts")).to_contain_text("Redid your note.")
    expect(page.locator("#note")).to_have_value("worth keeping")
    assert review_of(project, 1).values == {"crest": "yes"}


def test_a_missing_image_is_named_passed_over_and_restored(visit, new_project):
    project = new_project(41, 42, 43)
    project.answer(2, "crest", "yes", reviewer="ann")
    stored_picture(project.labels()["image_id"][1]).unlink()
    page = visit(project, "queue")
    expect(page.locator(".card", has_text="bird42.png")).to_contain_text("Image missing")
    assert export(page, "reviews")["bird42.png"]["crest"] == "yes"
    page.locator("#order").select_option("added")
    page.locator(".open", has_text="bird41.png").click()
    for button in ("next", "skip", "accept"):
        expect_case(page, "bird41.png")
        page.locator(f"#{button}").click()
        expect_case(page, "bird43.png")
        expect(page.locator("#alerts")).to_contain_text("missing: bird42.png")
        page.locator("#back").click()
    page = visit(project, case=2)
    expect(page.locator("#no-picture")).to_contain_text("bird42.png is missing")
    expect(page.locator("#accept")).to_be_disabled()
    upload(page, "again.png", bird(42))
    expect(page.locator("#alerts")).to_contain_text("has been restored")
    expect(page.locator("#picture")).to_be_visible()
    expect(row(page, "crest")).to_have_attribute("data-source", "confirmed")


def test_an_image_that_is_damaged_in_the_middle_is_not_shown(visit, new_project):
    project = new_project(44)
    with stored_picture(project.labels()["image_id"][0]).open("r+b") as file:
        file.seek(999)
        file.write(b"damage")
    page = visit(project, case=1)
    expect(page.locator("#no-picture")).to_contain_text("bird44.png is missing or damaged")
    upload(page, "again.png", bird(44))
    expect(page.locator("#alerts")).to_contain_text("has been restored")
    expect(page.locator("#picture")).to_be_visible()


def test_a_double_click_accepts_one_case(visit, new_project):
    project = new_project(1, 2, 3)
    page = visit(project, case=1)
    page.locator("#accept").hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator("#name")).not_to_have_text("bird1.png")
        settle(page)
    assert project.labels()["review_status"].tolist() == ["accepted", "open", "open"]


def test_typing_a_note_calls_off_the_move_to_another_case(visit, new_project):
    project = new_project(1, 2)
    page = visit(project, case=1)
    release = hold_back(page, "open")
    page.locator("#next").click()
    page.locator("#note").focus()
    page.keyboard.type("half a ")
    release()
    page.keyboard.type("sentence", delay=60)
    page.locator("#note").blur()
    settle(page)
    expect_case(page, "bird1.png")
    assert review_of(project, 1).note == "half a sentence"
