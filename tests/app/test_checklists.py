"""Many yes/no concepts in groups, a line for each group."""

import pytest
from playwright.sync_api import expect

from ecbm_core.networks.specs import EnergySpec
from ecbm_core.store.home import Store
from tests.app.steps import review_of
from tests.app.test_accessibility import check
from tests.support.browser import settle
from tests.support.projects import Work
from tests.support.random_models import make_schema, random_model

_PLACES = "all => all.map(each => JSON.stringify(each.getBoundingClientRect()))"


@pytest.fixture
def project(new_project, home, request):
    """112 concepts in 28 groups of four."""
    folder = home / "models" / request.node.name[:60]
    schema = make_schema([2] * 112, 20)
    model = random_model(folder, schema, EnergySpec(features=1), sees_like="drawn-birds")
    return new_project(6, model=model)


def test_every_line_is_in_sight_and_one_click_shows_what_moved(visit, project):
    page = visit(project, case=1)
    page.set_viewport_size({"width": 1280, "height": 768})
    lines, chips = page.locator(".checklist"), page.locator(".checklist .value")
    expect(lines).to_have_count(28)
    for line in (lines.first, lines.last):
        expect(line).to_be_in_viewport(ratio=1)
    places = chips.evaluate_all(_PLACES)
    page.locator("#own-class").select_option(page.locator(".class .grow").last.inner_text())
    settle(page)
    absent = page.locator(".checklist .value:not(.shown)").first
    name = absent.get_attribute("data-concept")
    absent.click()
    settle(page)
    assert review_of(project, 1).values.keys() == {"", name}
    assert review_of(project, 1).values[name] == "yes"
    with Store() as store:
        labels = Work.open(store, project.name).reading(1).labels
    del labels[""]
    present = page.locator(".value.shown").evaluate_all("all => all.map(e => e.dataset.concept)")
    assert set(present) == {name for name, label in labels.items() if label.value == "yes"}
    moved = {int(n.split("_")[1]) // 4 for n, each in labels.items() if each.source == "propagated"}
    assert moved
    expect(page.locator(".checklist.moved .label")).to_have_text(
        [f"Group {group}" for group in sorted(moved)]
    )
    assert chips.evaluate_all(_PLACES) == places
    check(page)
    page.locator(f'[data-concept="{name}"]').click()
    settle(page)
    assert name not in review_of(project, 1).values


def test_a_tick_offers_to_replace_the_models_values_on_its_line(visit, project):
    page = visit(project, case=1)
    offer = page.locator("#instead")
    expect(offer).to_be_hidden()
    for line in page.locator(".checklist:has(.value.shown):has(.value:not(.shown))").all():
        added = line.locator(".value:not(.shown)").first.get_attribute("data-concept")
        page.locator(f'[data-concept="{added}"]').click()
        settle(page)
        chips = page.locator(f'.checklist:has([data-concept="{added}"]) .value.shown').all()
        rivals = {chip.get_attribute("data-concept") for chip in chips} - {added}
        expect(offer).to_be_visible(visible=bool(rivals))
        if rivals:
            break
        page.locator("#reset").click()
        settle(page)
    assert review_of(project, 1).values == {added: "yes"}
    offer.click()
    settle(page)
    assert review_of(project, 1).values == {added: "yes"} | dict.fromkeys(rivals, "no")
    expect(offer).to_be_hidden()


def test_a_line_is_answered_from_the_keyboard_and_unfolds(visit, project):
    page = visit(project, case=1)
    line = page.get_by_role("group", name="Group 0", exact=True)
    names = [f"concept_{g}" for g in range(4)]
    was_present = line.locator(".value").nth(1).get_attribute("aria-pressed") == "true"
    line.focus()
    page.keyboard.press("2")
    settle(page)
    assert review_of(project, 1).values == {names[1]: "no" if was_present else "yes"}
    shown = [chip.get_attribute("aria-pressed") == "true" for chip in line.locator(".value").all()]
    for key in "yj0":
        page.keyboard.press(key)
    settle(page)
    answers = review_of(project, 1).values
    assert [answers[name] == "yes" for name in names] == shown
    assert [answers[f"concept_{g}"] for g in range(4, 8)] == [None] * 4
    line.get_by_role("button", name="confirm this line").click()
    settle(page)
    assert review_of(project, 1).values.keys().isdisjoint(names)
    line.locator(".label").click()
    expect(page.locator('.row[data-concept="concept_0"]')).to_contain_text("%")
    page.locator(".heading").click()
    expect(page.locator(".checklist")).to_have_count(28)
