"""Pages that time their own clicks, for the benchmarks that use a browser."""

import io
import random
from pathlib import Path

from playwright.sync_api import Browser, Page

from ecbm_core.data.known import drawn_birds
from tests.support.browser import laptop_page, settle, upload

# In a row that is on the screen. Clicking it answers, and clicking it again takes that back.
VALUE = ".row.active .value:nth-child(2)"
_PAUSE = 120  # ms before a click
# A pause always follows a frame. Without a random part, every click would fall at the same moment
# between two frames, and all would wait equally long for the next.
_FRAME = 1000 / 60  # ms


def picture(seed: int) -> bytes:
    """A JPEG of a blood-cell image's size."""
    buffer = io.BytesIO()
    drawn_birds.sample(seed).drawing.image.resize((360, 363)).save(buffer, "JPEG")
    return buffer.getvalue()


def timed_page(browser: Browser, url: str) -> Page:
    page = laptop_page(browser)
    page.add_init_script(path=Path(__file__).with_name("timers.js"))
    page.goto(url)
    return page


def review_page(browser: Browser, url: str, seed: int = 0) -> Page:
    """With a saved case open."""
    page = timed_page(browser, url)
    page.locator("#panel:visible, #empty:visible").wait_for()
    upload(page, "first.jpg", picture(seed))
    page.locator("#name", has_text="first.jpg").wait_for()
    settle(page)
    return page


def click(page: Page, selector: str = VALUE, key: str = "panel", value: str | None = None) -> float:
    page.wait_for_timeout(_PAUSE + _FRAME * random.random())
    arguments = [key, selector] if value is None else [key, selector, value]
    return page.evaluate("all => timedClick(...all)", arguments)


def timed_upload(page: Page, name: str, content: bytes) -> float:
    page.evaluate("() => { window.uploadTime = timedUpload(); }")
    upload(page, name, content)
    return page.evaluate("uploadTime")
