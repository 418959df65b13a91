import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.app.steps import go_to, idle, press

_IS_AT_REST = "document.getAnimations().every(each => each.playState !== 'running')"


def check(page, container):
    idle(page)
    page.wait_for_function(_IS_AT_REST)  # Streamlit fades elements in
    result = Axe().run(page, context=container, options={}).response
    assert len(result["passes"]) > 5
    serious = [v for v in result["violations"] if v["impact"] in ("serious", "critical")]
    assert [(v["id"], v["nodes"][0]["html"]) for v in serious] == []
    assert page.locator(container).evaluate("e => e.scrollWidth <= e.clientWidth + 1")


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 1280), ("light", 820)])
def test_our_components_are_accessible(new_page, new_project, server, theme, width):
    url = f"{server.url}/?project={new_project(10).name}&reviewer=ann"
    page = new_page(url, color_scheme=theme, viewport={"width": width, "height": 1000})
    page.locator('[data-concept="breast_colour"] .value:not(.shown)').first.click()
    for button in ("flag", "light", "why-toggle"):
        press(page, button)
    expect(page.locator("#why")).to_contain_text("All together")
    check(page, ".st-key-panel")
    go_to(page, "Cases")
    expect(page.locator(".card")).to_have_count(1)
    check(page, ".st-key-queue")
    page.locator("#who").click()
    check(page, ".st-key-bar")
