"""Opening the Agreement page, with 5,000 and with 50,000 cases that two people have read."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from threading import Event

import numpy as np
import psutil
from playwright.sync_api import Page

from benchmarks.results import Measurement, Result, at_most, below
from ecbm_core import Project
from ecbm_core.predictions import models
from ecbm_core.records import form_specs
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.clock import now
from ecbm_core.records.reviews import Answer, Review
from ecbm_core.store.home import Store
from ecbm_core.store.pictures import image_id
from tests.support.browser import Server, chromium, laptop_page

_SIZES = (5_000, 50_000)
_PROJECTS = {"1 question": 1, "12 questions": 12}
_VALUES = ("a", "b", "c", "d")
_CASES_PER_PATIENT = 5
_SLIPS = 0.1
_REPEATS = 5
_NEW_VALUES = cycle(_VALUES[:3])  # the two servers take turns, so each gets another every time


def _fill(store: Store, name: str, size: int) -> None:
    """Two simulated readers answer every question. The cases have no image files."""
    asked = form_specs.as_typed(
        _VALUES, {f"concept {g}": _VALUES for g in range(1, _PROJECTS[name])}
    )
    project = models.create(store, name, asked)
    project.learning.change(learns=False)
    rng = np.random.default_rng(0)
    shape = size, 2, len(asked)
    truth = rng.integers(len(_VALUES), size=(size, 1, len(asked)))
    said = np.where(rng.random(shape) < _SLIPS, rng.integers(len(_VALUES), size=shape), truth)
    answers = [
        [Answer(each.id, now(), saw_model=False, given_as=(q.name, each.name)) for each in q.values]
        for q in asked
    ]
    with project.transaction():
        for i, by_reader in enumerate(said.tolist()):
            case = CaseRecord(
                number=project.cases.new_number(),
                image=image_id(str(i).encode()),
                name=f"{i}.jpg",
                added=now(),
                group=f"patient {i // _CASES_PER_PATIENT}",
            )
            project.images.save(case.image)
            project.cases.save(case)
            for reader, own in zip(("first", "second"), by_reader, strict=True):
                given = {q.id: each[v] for q, each, v in zip(asked, answers, own, strict=True)}
                project.reviews.save(case.number, Review(reader, now(), given))


def _open(page: Page, server: Server, name: str) -> float:
    """Seconds until the whole page is drawn, after a new answer, so that no figure is reused."""
    with Store(server.home) as store:
        Project(store.get(name)).answer(1, "class", next(_NEW_VALUES), reviewer="first")
    page.goto("about:blank")
    start = time.perf_counter()
    page.goto(f"{server.url}/agreement?project={name}")
    page.locator('[data-name="disputes"]').wait_for()
    return time.perf_counter() - start


def _peak_megabytes(server: Server, done: Event) -> float:
    process, peak = psutil.Process(server.process.pid), 0
    while not done.wait(0.02):
        peak = max(peak, process.memory_info().rss)
    return peak / 2**20


def _compare(page: Page, small: Server, large: Server, name: str) -> list[Measurement]:
    done = Event()
    with ThreadPoolExecutor() as pool:
        peaks = [pool.submit(_peak_megabytes, server, done) for server in (small, large)]
        try:
            turns = [
                [_open(page, each, name) for each in (small, large)] for _ in range(_REPEATS + 1)
            ]
        finally:
            done.set()
    few, many = map(statistics.median, zip(*turns[1:], strict=True))
    least, most = (peak.result() for peak in peaks)
    return [
        Measurement(
            f"Time to open, {name}",
            many / few,
            detail=f"{many:.1f} s against {few:.1f}",
            target=at_most(2),
        ),
        Measurement(
            f"Added peak memory (MB), {name}",
            most - least,
            form=".0f",
            detail=f"{most:.0f} against {least:.0f}",
            target=below(200),
        ),
    ]


def measure(homes: list[Path]) -> Result:
    with Server(homes[0]) as small, Server(homes[1]) as large, chromium() as browser:
        page = laptop_page(browser)
        return Result([each for name in _PROJECTS for each in _compare(page, small, large, name)])


def run(scratch: Path) -> Result:
    homes = [scratch / f"home of {size}" for size in _SIZES]
    for home, size in zip(homes, _SIZES, strict=True):
        with Store(home) as store:
            for name in _PROJECTS:
                _fill(store, name, size)
            store.back_up_if_due()
    return measure(homes)
