"""From images with no labels to a final table, on the Label and Progress pages."""

import csv
import io

from playwright.sync_api import expect

from ecbm_core.data.known import drawn_birds
from ecbm_core.forms import question_edits
from ecbm_core.forms.question_edits import Edit
from ecbm_core.store.home import Store
from tests.app.steps import download, expect_no_error, hold_back, review_of, until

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


def swap_names(project, question, first, second):
    with Store() as store:
        for old, new in ((first, "spare"), (second, first), ("spare", second)):
            edit = Edit(kind="rename", question=question, value=old, name=new)
            question_edits.apply(store.get(project.name), edit)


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
