"""Ten tabs clicking at once, each on a case of its own, against one bare page."""

import statistics
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.bare import bare_server, bare_twin
from benchmarks.results import Measurement, Result, at_most
from benchmarks.timing import VALUE, review_page
from ecbm_core.storage.paths import home
from ecbm_core.store.home import Store
from tests.support.browser import Server, chromium

_TABS = 10
_CLICKS = 60  # per tab and pace
_PACES = {"every second": 1000, "without a pause": 0}  # ms between clicks


def _median(pages: list[Page], pause: int) -> float:
    for page in pages:
        page.evaluate("all => { window.times = keepClicking(...all); }", [VALUE, _CLICKS, pause])
    return statistics.median(time for page in pages for time in page.evaluate("times"))


def _check_record() -> list[Measurement]:
    with Store() as store:
        project = store.get("blood-cells")
        logs = [project.reviews.log(case.number) for case in project.cases]
    made = _TABS * _CLICKS * len(_PACES) + 2  # the bare page's recording takes two
    lost = made - sum(map(len, logs))
    strays = sum(len({entry.reviewer for entry in log}) - 1 for log in logs)
    return [
        Measurement("Clicks lost", lost, form="d", detail=f"of {made:,}", target=at_most(0)),
        Measurement("Answers on another tab's case", strays, form="d", target=at_most(0)),
    ]


def run(scratch: Path) -> Result:
    measured = []
    with Server(home()) as server, bare_server(scratch) as floor, chromium() as browser:
        pages = [
            review_page(browser, f"{server.url}/?project=blood-cells&reviewer=tab{tab}", seed=tab)
            for tab in range(_TABS)
        ]
        bare = bare_twin(browser, floor, pages[0], "blood-cells", scratch)
        for pace, pause in _PACES.items():
            one = _median([bare], min(pause, 100))
            ten = _median(pages, pause)
            what = f"Ten tabs, each clicking {pace}"
            detail = f"{ten:.0f} ms against {one:.0f}"
            measured.append(Measurement(what, ten / one, detail=detail, target=at_most(3)))
    return Result([*measured, *_check_record()])
