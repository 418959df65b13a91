"""What a user does, and what the record then holds, for the browser tests."""

import csv
import io
import json
import re
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from ecbm_core.forms import question_edits
from ecbm_core.images.encode import to_png
from ecbm_core.records.reviews import Review
from ecbm_core.store.home import Store
from tests.support.bird_images import bird_image
from tests.support.browser import settle, upload

OWN_QUESTIONS = {"classes": ["finch", "wren"], "concepts": {"crest": ["no", "yes"]}}
PAGES = {
    "class-concepts": "Each class's top concepts",
    "within-class": "Its most typical combinations",
    "concept-pairs": "Click a cell for its images",
    "report": "Does 80% mean 80%?",
    "queue": "Start reviewing",
    "project": "Take the labels away",
    "export": "Move it to another computer",
    "people": "Members",
    "agreement": "Agreement",
    "models": "Import a model",
    "data": "Drop images or a table here",
    "train": re.compile("A model is trained on|Train a new model"),
}


def bird(seed):
    return to_png(bird_image(seed))


def add_files(project, contents):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in contents]
        for path in paths:
            path.write_bytes(contents[path.name])
        return project.add(paths)


def review_of(project, case, reviewer="ann"):
    with Store() as store:
        return store.get(project.name).reviews.of_case(case).get(reviewer) or Review(reviewer)


def until(page, condition):
    """For what can't be seen on the page, which goes on running meanwhile."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        page.wait_for_timeout(50)


def row(page, concept):
    return page.locator(f'.row[data-concept="{concept}"]')


def value(page, concept, name):
    return row(page, concept).locator(f'[data-value="{name}"]')


def answer(page, concept, name):
    value(page, concept, name).click()
    settle(page)


def press(page, button):
    page.locator(f"#{button}").click()
    settle(page)


def shown_values(page):
    pairs = page.locator(".value.shown").evaluate_all(
        "all => all.map(value => [value.closest('.row').dataset.concept, value.dataset.value])"
    )
    return dict(pairs)


def expect_case(page, name):
    expect(page.locator("#name")).to_have_text(name)
    settle(page)


def wait_until_drawn(page):
    """The Review or the Queue page, with the button that adds images."""
    page.locator("#panel:visible, #listing:visible, #empty:visible").wait_for()
    page.locator("#choose-files").wait_for()


def choose_files(page, paths):
    wait_until_drawn(page)
    page.locator("#files").set_input_files(paths)


def open_upload(page, name, content):
    wait_until_drawn(page)
    upload(page, name, content)
    expect_case(page, name)


def give_name(page, name):
    page.get_by_role("textbox", name="Your name").fill(name)
    page.keyboard.press("Enter")


def drag(page, start, end):
    """Between two points of the image, each as shares of its width and height."""
    sheet = page.locator("#sheet").bounding_box()

    def on_screen(across, down):
        return sheet["x"] + across * sheet["width"], sheet["y"] + down * sheet["height"]

    page.mouse.move(*on_screen(*start))
    page.mouse.down()
    page.mouse.move(*on_screen(*end), steps=3)
    page.mouse.up()


def hold_back(page, route):
    """Keeps requests to one of our routes from the server. Returns what lets them through."""
    held = []
    is_holding = True
    page.route(
        re.compile(f"/ecbm/{route}\\b"),
        lambda request: held.append(request) if is_holding else request.continue_(),
    )

    def release():
        nonlocal is_holding
        until(page, lambda: held)
        is_holding = False
        for request in held:
            request.continue_()

    return release


@contextmanager
def outage(page):
    """Meanwhile none of our routes can be reached. The page's own scripts still load."""
    routes = re.compile(r"/ecbm/(?!web/)")
    page.route(routes, lambda route: route.abort())
    yield
    page.unroute(routes)


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def edit_question(project, **edit):
    with Store() as store:
        question_edits.apply(store.get(project.name), question_edits.Edit(**edit))


def swap_names(project, question, first, second):
    for old, new in ((first, "spare"), (second, first), ("spare", second)):
        edit_question(project, kind="rename", question=question, value=old, name=new)


def go_to(page, entry, title=None):
    """By the menu's entry, and then the link to one of that entry's other pages."""
    page.get_by_test_id("stTopNavLink").filter(has_text=re.compile(f"^{entry}$")).first.click()
    if title:
        page.locator(".st-key-pages").get_by_role("link", name=title, exact=True).click()


def idle(page):
    page.locator('[data-testid="stApp"][data-test-script-state="notRunning"]').wait_for()


def expect_no_error(page):
    errors = '[data-testid="stAlertContentError"], [data-testid="stException"], .root .error'
    expect(page.locator(errors)).to_have_count(0)


def visit_every_page(page, url, query):
    for path, text in PAGES.items():
        page.goto(f"{url}/{path}?{query}")
        expect(page.get_by_text(text).first).to_be_attached()
        idle(page)
        expect_no_error(page)


def download(page, button):
    with page.expect_download() as event:
        button.click()
    return Path(event.value.path()).read_bytes()


def case_json(page):
    return json.loads(download(page, page.locator("#json")))


def export(page, layout):
    """From the Queue page: the rows of `labels` or `reviews`, by image."""
    page.locator("#export").click()
    page.locator(f"#export-{layout}").check()
    content = download(page, page.get_by_role("button", name="CSV"))
    return {row["image"]: row for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig")))}


_COME_TO_REST = """async (box) => {
    const isMoving = (each) =>
        each.playState === "running" && each.effect.getComputedTiming().endTime < Infinity;
    for (let frame = 0; frame < 120 && document.getAnimations().some(isMoving); frame++)
        await new Promise(requestAnimationFrame);
    box.scrollIntoView({ block: "center", behavior: "instant" });
    for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
}"""


def choose(page, label, option):
    """Choose from one of Streamlit's lists, and wait until its box shows the choice.

    Any scrolling closes such a list, and a click on a closing list is dropped. Playwright scrolls
    to what it clicks, even inside an expander that is still opening, so the page has to come to
    rest first.
    """
    box = page.get_by_role("combobox", name=label).first
    offered = page.get_by_role("option", name=option, exact=True)
    proof = page.get_by_role("button", name=f"Remove {option}", exact=True).or_(
        page.locator(f"input[value={json.dumps(option, ensure_ascii=False)}]")
    )
    field = page.locator(".stSelectbox, .stMultiSelect").filter(has=box).first
    for _ in range(4):  # a rerun that starts late can still move the page
        box.wait_for()
        idle(page)
        box.evaluate(_COME_TO_REST)
        box.click()
        box.fill(option)
        with suppress(PlaywrightTimeout):
            offered.click(timeout=10_000)
            page.evaluate("document.activeElement.blur()")  # drops text that was only typed
            # The field shows the choice, or the choice has led to another page.
            field.filter(has_not=proof).wait_for(state="detached", timeout=10_000)
            return
    raise AssertionError(f"'{label}' did not take '{option}'")


def give_file(page, label, name, content):
    """To one of Streamlit's uploaders, which it returns."""
    field = page.get_by_test_id("stFileUploader").filter(has_text=label)
    with page.expect_response("**/upload_file/**"):
        field.locator("input").set_input_files({"name": name, "mimeType": "", "buffer": content})
    return field


def give_table(page, name, content):
    """On the page Images and tables."""
    page.get_by_role("button", name="Choose files").wait_for()
    file = {"name": name, "mimeType": "", "buffer": content.encode()}
    page.locator("#picked-files").set_input_files(file)


def apply_table(page, *, is_outcome=False):
    """Say whether the waiting table's class column is an outcome, and apply the table."""
    page.get_by_text("Yes. It is the final" if is_outcome else "No. People answer").click()
    expect(page.get_by_role("button", name="Apply the table")).to_be_enabled()
    idle(page)
    page.get_by_role("button", name="Apply the table").click()


def filter_by(page, field, option):
    page.locator(f"#by-{field}").select_option(json.dumps(option, separators=(",", ":")))
