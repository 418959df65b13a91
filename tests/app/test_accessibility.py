"""Every page passes axe, and none is wider than the window."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from app.shared.menu import TITLES
from tests.app.steps import expect_no_error, idle, press

_IS_AT_REST = "document.getAnimations().every(each => each.playState !== 'running')"
_GO_TO = "url => { history.pushState({}, '', url); dispatchEvent(new PopStateEvent('popstate')); }"
# Parts that are still on their way: our components, and Streamlit's charts.
_LOADING = '.root[aria-busy="true"], [data-testid="stSkeleton"], [data-stale="true"]'
# Only what is asserted leaves the page: the whole result takes longer to send than to compute.
_RUN_AXE = """async () => {
  const { passes, violations } = await axe.run({ resultTypes: ["violations"] });
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  return [passes.length, serious.map(({ id, nodes }) => [location.href, id, nodes[0].html])];
}"""


def check(page):
    idle(page)
    expect(page.locator(_LOADING)).to_have_count(0)
    page.wait_for_function(_IS_AT_REST)  # Streamlit fades elements in
    expect_no_error(page)
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    rules_passed, serious = page.evaluate(_RUN_AXE)
    assert rules_passed > 5
    assert serious == []
    assert page.get_by_test_id("stMain").evaluate("e => e.scrollWidth <= e.clientWidth + 1")


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 1366)])
def test_every_page(new_page, new_project, server, theme, width):
    project = new_project(*range(12))
    for case in range(1, 13):
        project.answer(case, "crest", "yes" if case % 2 else "no", reviewer="ann")
    project.answer(1, "crest", "no", reviewer="bob")
    url = f"{server.url}/export?project={project.name}&reviewer=ann"
    page = new_page(url, color_scheme=theme, viewport={"width": width, "height": 768})
    page.locator("#who").wait_for()
    for name in TITLES:
        before = page.title()
        page.evaluate(_GO_TO, f"/{name.removeprefix('review').replace('_', '-')}")
        expect(page).not_to_have_title(before)
        check(page)


@pytest.mark.parametrize(("theme", "width"), [("dark", 1280), ("light", 820)])
def test_review_in_use(new_page, server, theme, width):
    page = new_page(server.url, color_scheme=theme, viewport={"width": width, "height": 1000})
    for button in ("try", "flag", "light", "why-toggle"):
        press(page, button)
    expect(page.locator("#why")).to_contain_text("All together")
    check(page)
    page.locator("#who").click()
    check(page)
