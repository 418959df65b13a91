"""From images with no labels to a final table, on the Label and Progress pages."""

import csv
import io

from playwright.sync_api import expect

from ecbm_core.data.known import drawn_birds
from ecbm_core.store.home import Store
from tests.app.steps import (
    download,
    edit_question,
    expect_no_error,
    hold_back,
    outage,
    press_keys,
    review_of,
    swap_names,
    until,
)
from tests.app.test_accessibility import check

SEEDS = range(300, 340)
CONCEPTS = {"crest": ["no", "yes"], "tail_length": ["short", "long"]}


def ready(page, kind):
    page.locator(f'.root[data-kind="{kind}"][aria-busy="false"]').wait_for()


def cases_in_grid(page):
    return page.locator(".tile").evaluate_all("all => all.map(tile => Number(tile.dataset.case))")


def answers_in(project):
    return int((project.labels().filter(like="_source") == "answered").to_numpy().sum())


def test_the_model_learns_in_the_background_and_progress_gives_the_table(visit, new_project):
    project = new_project(*SEEDS, concepts=CONCEPTS)
    with Store() as store:
        store.get(project.name).learning.change(is_offline=True)
    page = visit(project, "label")
    ready(page, "whole")
    expect(page.locator("#learning")).to_contain_text("There is no model yet")
    page.keyboard.press("2")
    page.keyboard.press("1")
    until(page, lambda: answers_in(project) == 2)

    for ask in project.next_questions(30, reviewer="bob"):
        truth = drawn_birds.sample(SEEDS[ask.case - 1]).concepts[ask.question]
        project.answer(ask.case, ask.question, truth, reviewer="bob")
    until(page, lambda: project.model is not None)
    page.keyboard.press("p")
    expect(page.get_by_text("of the labels are right")).to_be_visible()
    expect(page.get_by_text("a small stand-in looks at the images")).to_be_visible()
    content = download(page, page.locator("#csv"))
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert {row["crest_source"] for row in rows} == {"answered", "model"}
    assert all(row["crest_probability"] for row in rows)
    page.get_by_role("button", name="Save this model to the library").click()
    page.get_by_role("button", name="See its report").click()
    expect(page.get_by_text("cross-validated").first).to_be_visible()
    expect_no_error(page)


def test_a_grid_saves_what_was_on_the_screen_and_two_people_get_different_ones(visit, new_project):
    project = new_project(*SEEDS)
    project.labels()
    ann, bob = visit(project, "label"), visit(project, "label", reviewer="bob")
    for page in (ann, bob):
        page.locator("#picker").select_option(label="Crest")
        ready(page, "grid")
    cases = cases_in_grid(ann)
    assert not set(cases) & set(cases_in_grid(bob))

    shown = ann.locator(".tile p").all_inner_texts()
    assert shown == sorted(shown)
    fixed = {"no": "yes", "yes": "no"}[shown[0]]
    for key in (str(1 + CONCEPTS["crest"].index(fixed)), "ArrowRight", "x"):
        ann.keyboard.press(key)
    ann.reload()
    ready(ann, "grid")
    expect(ann.locator("#confirm-text")).to_have_text(f"Confirm {len(cases) - 1} of {len(cases)}")
    ann.keyboard.press("Enter")
    ann.keyboard.press("Enter")  # must not confirm the next screen, unseen
    until(ann, lambda: answers_in(project) >= len(cases) - 1)
    saved = [review_of(project, case).values.get("crest") for case in cases]
    assert saved == [fixed, None, *shown[2:]]
    assert answers_in(project) == len(cases) - 1
    assert review_of(project, cases[0]).answers["crest"].saw_model

    ready(ann, "grid")
    ann.keyboard.press("Backspace")
    until(ann, lambda: answers_in(project) == 0)


def test_an_answer_lands_on_the_value_that_was_shown_though_names_are_swapped(visit, new_project):
    project = new_project(*SEEDS[:3], concepts=CONCEPTS)
    page = visit(project, "label")
    ready(page, "whole")
    release = hold_back(page, "actions")
    page.keyboard.press("2")  # "yes", which waits in the outbox
    swap_names(project, "crest", "no", "yes")
    swap_names(project, "tail_length", "short", "long")
    page.keyboard.press("1")  # "short", on a screen that is out of date
    release()
    until(page, lambda: answers_in(project) == 2)
    assert project.labels()[list(CONCEPTS)].dropna().values.tolist() == [["no", "long"]]

    page.locator("#picker").select_option(label="Crest")
    ready(page, "grid")
    case = cases_in_grid(page)[0]
    page.keyboard.press("1")  # the first value, which is now "yes"
    swap_names(project, "crest", "no", "yes")
    page.reload()
    ready(page, "grid")
    page.keyboard.press("Enter")
    until(page, lambda: answers_in(project) == 3)
    assert review_of(project, case).values == {"crest": "no"}


MARKUP = "<img src=x onerror=alert(1)>"


def unaided(new_project, count, concepts):
    """A project in which no model comes, so that the rounds are the same each time."""
    project = new_project(*SEEDS[:count], concepts=concepts)
    project._rows.learning.change(learns=False)
    return project


def shown_case(page):
    ready(page, "whole")
    return page.evaluate("root => root.component.view.ref.number", label_root(page))


def label_root(page):
    return page.locator(".st-key-label .root").element_handle()


def test_one_image_at_a_time_by_keys_and_mouse_through_an_outage(visit, new_project):
    project = unaided(new_project, 3, {MARKUP: ["<b>no", "<i>yes"], "tail": ["short", "long"]})
    page = visit(project, "label")
    first = shown_case(page)
    expect(page.locator(".asked.active button")).to_have_text(["1<b>no", "2<i>yes", "0can't tell"])
    for opener in ("?", "g", "Space"):  # no key answers from inside a dialog
        page.keyboard.press(opener)
        expect(page.locator("dialog[open]")).to_have_count(1)
        press_keys(page, "1", "Escape")
        expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator(".asked.active h3")).to_have_text(MARKUP)
    assert answers_in(project) == 0

    press_keys(page, "1", "u", "2")
    page.get_by_role("button", name="long").dblclick(delay=30)  # must not reach the next image
    second = shown_case(page)
    until(page, lambda: answers_in(project) == 2)
    assert review_of(project, first).values == {MARKUP: "<i>yes", "tail": "long"}
    assert not review_of(project, second).answers
    page.locator("#back").click()
    assert shown_case(page) == first
    page.keyboard.press("Enter")  # keeps the answer, and does not press the button again
    assert shown_case(page) == second

    with outage(page):
        page.keyboard.down("1")
        page.keyboard.down("1")  # held, so it answers once
        page.keyboard.up("1")
        page.keyboard.press("0")
        expect(page.locator("#doing")).to_contain_text("2 changes not saved yet")
        page.reload()
        expect(page.locator("#news")).to_contain_text("kept in this browser")
    assert shown_case(page) not in (first, second)
    answers = review_of(project, second).answers
    assert {name: each.value for name, each in answers.items()} == {MARKUP: "<b>no", "tail": None}
    assert not any(each.saw_model for each in answers.values())

    page.set_viewport_size({"width": 390, "height": 768})
    check(page)


def test_a_grid_by_mouse_and_typing_while_another_tab_answers_too(visit, new_project):
    colours = [f"shade {letter}" for letter in "abcdefghi"] + ["umber"]
    project = unaided(new_project, 4, {"colour": colours, "tail": ["short", "long"]})
    page = visit(project, "label")
    page.locator("#picker").select_option(label="Colour")
    ready(page, "grid")
    cases, tiles = cases_in_grid(page), page.locator(".tile")
    page.keyboard.press("Enter")
    expect(page.locator("#news")).to_contain_text("nothing to confirm")
    press_keys(page, *"umb", "Enter", "Enter")  # u is typed, and a doubled Enter confirms nothing
    page.get_by_role("button", name="shade b").dblclick(delay=30)
    page.keyboard.press("Delete")
    tiles.nth(3).click()
    press_keys(page, "3", "Backspace", "4")
    expect(tiles).to_have_text(["✓ umber", "✓ shade b", "left out", "✓ shade d"])

    twin = page.context.new_page()
    twin.goto(page.url)
    twin.locator("#picker").select_option(label="Tail")
    ready(twin, "grid")
    tail_case = cases_in_grid(twin)[0]
    press_keys(twin, "2", "Enter")
    until(twin, lambda: answers_in(project) == 1)
    twin.close()
    edit_question(project, kind="rename", question="colour", name="hue")
    page.locator("#confirm").dblclick(delay=30)
    until(page, lambda: answers_in(project) == 4)
    assert [review_of(project, case).values.get("hue") for case in cases] == [
        "umber", "shade b", None, "shade d",
    ]  # fmt: skip
    expect(tiles).to_have_text(["no answer yet"])  # left out, and nothing else is open
    page.locator("#back").dblclick(delay=30)
    until(page, lambda: answers_in(project) == 1)
    assert review_of(project, tail_case).values == {"tail": "long"}

    page.set_viewport_size({"width": 390, "height": 768})
    tiles.nth(2).click()
    page.get_by_role("button", name="shade a").click()
    check(page)
    tiles.nth(3).click()
    ready(page, "grid")
    page.locator("#confirm").click()
    expect(page.locator("#empty-title")).to_have_text("Nothing is open for this question")
    assert project.labels()["hue"].count() == 4


def test_progress_leads_to_more_of_a_value_and_review_to_similar_cases(visit, new_project):
    project = new_project(*SEEDS, concepts=CONCEPTS)
    with Store() as store:
        store.get(project.name).learning.change(is_offline=True)
    for _ in range(2):
        for ask in project.next_questions(20, reviewer="bob"):
            truth = drawn_birds.sample(SEEDS[ask.case - 1]).concepts[ask.question]
            project.answer(ask.case, ask.question, truth, reviewer="bob")
        project.learn()
    page = visit(project, "progress")
    expect(page.get_by_text("Each value, and what may be missed")).to_be_visible()
    check(page)
    page.get_by_role("button", name="Find more of this").click()
    ready(page, "grid")
    expect(page.locator("#why")).to_contain_text("The likeliest to have")
    assert "find=" not in page.url

    page = visit(project, case=1)
    page.get_by_role("button", name="Similar").click()
    cards = page.locator("#similar button")
    expect(cards.locator("img")).to_have_count(4)
    assert len({round(each.bounding_box()["height"]) for each in cards.locator("img").all()}) == 1
    check(page)
    name = cards.first.locator("b").inner_text()
    cards.first.click()
    expect(page.locator("#name")).to_have_text(name)
