"""Kill the server while a tab is answering, and look for each answer that it had confirmed.

Each server is forked from a process that has imported its libraries, so this needs POSIX.
"""

import multiprocessing
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import Error, Page

from benchmarks.results import Measurement, Result, at_most
from benchmarks.timing import VALUE, picture
from ecbm_core.intake.adding import add_files
from ecbm_core.intake.sources import Incoming
from ecbm_core.predictions import models
from ecbm_core.store.home import Store
from tests.support.browser import ROOT, chromium, free_port, laptop_page, settle

_KILLS = 200
_BETWEEN_CLICKS = 15  # ms
_PRELOADED = [
    "streamlit.web.cli",
    "fastapi",
    "timm",
    "ecbm_core.model.loading",
    "sklearn.utils.extmath",
    __name__,
]
_START = """([selector, pause]) => {
  window.clicking = setInterval(() => rootOf("panel")?.querySelector(selector)?.click(), pause);
}"""
_CONFIRMED = "ledger.confirmed.length"


def _serve(port: int) -> None:
    from streamlit.web import cli

    flags = [f"--server.port={port}", "--server.headless=true", "--logger.hideWelcomeMessage=true"]
    cli.main(["run", str(ROOT / "app" / "main.py"), *flags])


@contextmanager
def _server(port: int) -> Iterator[None]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    process = context.Process(target=_serve, args=(port,))
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def _logged() -> Counter[str | None]:
    with Store() as store:
        project = store.get("drawn-birds")
        assert project.database.value("PRAGMA quick_check") == "ok"
        return Counter(entry.key for entry in project.reviews.log(1))


def _open(page: Page, port: int) -> None:
    url = f"http://127.0.0.1:{port}/?project=drawn-birds&case=1&reviewer=reviewer"
    for _ in range(120):
        try:
            page.goto(url)
            break
        except Error:
            page.wait_for_timeout(500)
    page.locator(".row").first.wait_for()
    settle(page)


def _answer_for_a_while(page: Page, milliseconds: float) -> None:
    """Counted from the first confirmation. The clicks go on when this returns."""
    confirmed = page.evaluate(_CONFIRMED)
    page.evaluate("rootOf('panel')?.querySelector('.row .value')?.click()")
    page.wait_for_function(f"{_CONFIRMED} > {confirmed}")
    page.evaluate(_START, [VALUE, _BETWEEN_CLICKS])
    page.wait_for_timeout(milliseconds)


def run(scratch: Path) -> Result:
    with Store() as store:
        add_files(models.for_model(store, "drawn-birds"), [Incoming("a.jpg", partial(picture, 0))])
    rng, port = random.Random(0), free_port()
    lost: set[str] = set()
    interrupted = 0
    with chromium() as browser:
        page = laptop_page(browser)
        for name in ("timers.js", "crashes.js"):
            page.add_init_script(path=Path(__file__).with_name(name))
        for kill in range(_KILLS):
            with _server(port):
                if kill == 0:
                    _open(page, port)
                _answer_for_a_while(page, rng.uniform(100, 400))
            page.evaluate("clearInterval(clicking)")
            confirmed = set(page.evaluate("ledger.confirmed"))
            lost |= confirmed - _logged().keys()
            if page.evaluate("ledger.made.size") > len(confirmed):
                interrupted += 1
        with _server(port):
            page.wait_for_function("new Set(ledger.confirmed).size === ledger.made.size")
        made = page.evaluate("Array.from(ledger.made)")
    logged = _logged()
    not_once = sum(logged[key] != 1 for key in made)
    detail = f"of {len(confirmed):,}; others were unconfirmed at {interrupted} kills"
    return Result(
        [
            Measurement(
                f"Confirmed answers lost in {_KILLS} kills",
                len(lost),
                form="d",
                detail=detail,
                target=at_most(0),
            ),
            Measurement(
                "Clicks that the record does not hold exactly once in the end",
                not_once,
                form="d",
                detail=f"of {len(made):,}",
                target=at_most(0),
            ),
        ]
    )
