"""Clicks and exports, with 5,000 and with 50,000 cases that two people have reviewed."""

import json
import statistics
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

import ecbm_core
from benchmarks.processes import cost_of
from benchmarks.results import Measurement, Result, at_most, below
from benchmarks.timing import click, picture, timed_page
from ecbm_core.intake.adding import add_files
from ecbm_core.intake.sources import Incoming
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.review.actions import AcceptAction, AnswerAction, CaseRef, perform
from ecbm_core.review.reading import Reading
from ecbm_core.store.home import Store
from ecbm_core.store.pictures import image_id
from ecbm_core.store.project import ProjectStore
from tests.support.browser import Server, chromium, settle

_SIZES = (5_000, 50_000)
_REAL = 100
_GROUPS = 100
_WARM_UP = 3
_REPEATS = 15


def _review_twice(project: ProjectStore) -> None:
    """Two simulated reviewers each answer one question and accept."""
    predictions = Predictions(project)
    for case in list(project.cases):
        for reviewer, value in (("first", "yes"), ("second", "no" if case.number % 5 else "yes")):
            cases = [CaseRef(number=case.number)]
            answer = AnswerAction(
                key=uuid.uuid4().hex,
                kind="answer",
                cases=cases,
                reviewer=reviewer,
                question="crest",
                value=value,
            )
            perform(predictions, answer)
            shown = Reading(predictions, case.number, reviewer).labels
            version = predictions.version
            accept = AcceptAction(
                key=uuid.uuid4().hex,
                kind="accept",
                cases=cases,
                reviewer=reviewer,
                labels=shown,
                model_version=version,
            )
            perform(predictions, accept)


def _fill(home: Path, size: int) -> None:
    """The first hundred are real. The rest are copies of them, under other ids and names."""
    model = ecbm_core.load("drawn-birds")
    rng = np.random.default_rng(0)
    with Store(home) as store:
        project = models.create(store, "large", model=model)
        add_files(project, [Incoming(f"{i:05}.jpg", partial(picture, i)) for i in range(_REAL)])
        predictions = Predictions(project)
        predictions.refresh()
        _review_twice(project)
        originals = [(case, project.reviews.stored(case.number)) for case in project.cases]
        for case, _ in originals:
            project.pictures.thumbnail(case.image)
        stored = project.features(model.features_key)
        _, features = stored.read(predictions.matrix.views)
        with project.transaction():
            for i, (case, reviews) in zip(range(_REAL, size), cycle(originals)):
                copy = replace(
                    case,
                    number=project.cases.new_number(),
                    image=image_id(str(i).encode()),
                    name=f"{i:05}.jpg",
                    group=f"group {i % _GROUPS}",
                )
                project.images.save(copy.image)
                project.cases.save(copy)
                for review in reviews:
                    project.reviews.save(copy.number, review)
                noise = 1 + 0.05 * rng.standard_normal(features.shape[1])
                stored.add([(copy.image, None)], (noise * features[case.number - 1])[None])
                _link(project.pictures.path(case.image), project.pictures.path(copy.image))
        project.backups.make_if_due()
        Predictions(project).refresh()


def _link(original: Path, copy: Path) -> None:
    copy.parent.mkdir(exist_ok=True)
    for suffix in ("", ".jpg"):  # the picture and its thumbnail
        copy.with_suffix(suffix).hardlink_to(original.with_suffix(suffix))


def _open_queue(page: Page) -> float:
    page.get_by_role("link", name="Review", exact=True).first.click()
    page.locator(".row").first.wait_for()
    settle(page)
    start = time.perf_counter()
    page.get_by_role("link", name="Cases", exact=True).first.click()
    page.wait_for_function("rootOf('queue')?.querySelector('.card')")
    return 1e3 * (time.perf_counter() - start)


def _filter(selector: str, value: object, blank: str = "null") -> Callable[[Page], float]:
    def timed(page: Page) -> float:
        chosen = json.dumps(value, separators=(",", ":")) if blank == "null" else str(value)
        elapsed = click(page, selector, "queue", chosen)
        click(page, selector, "queue", blank)
        return elapsed

    return timed


_ON_REVIEW: dict[str, Callable[[Page], float]] = {
    "Answering": click,
    "Accepting and going on": lambda page: click(page, "#accept"),
    "Next": lambda page: click(page, "#next"),
}
_ON_QUEUE: dict[str, Callable[[Page], float]] = {
    "Opening the Cases page": _open_queue,
    "Turning its page": lambda page: click(page, "#next-page", "queue"),
    "Filtering by class": _filter("#by-class", "Ash finch"),
    "Filtering by group": _filter("#by-group", "group 7"),
    "Filtering by a concept's value": _filter("#by-value", ["crown_colour", "red"]),
    "Searching for one name": _filter("#by-name", "04321.jpg", blank=""),
}


def _compare(pages: list[Page], what: str, action: Callable[[Page], float]) -> Measurement:
    turns = [[action(page) for page in pages] for _ in range(_WARM_UP + _REPEATS)]
    small, large = map(statistics.median, zip(*turns[_WARM_UP:], strict=True))
    detail = f"{large:.0f} ms against {small:.0f}"
    return Measurement(what, large / small, detail=detail, target=at_most(1.5))


def _clicks(homes: list[Path]) -> list[Measurement]:
    """A third person gives an opinion on the accepted cases."""
    with Server(homes[0]) as small, Server(homes[1]) as large, chromium() as browser:
        urls = [f"{server.url}/queue?project=large&reviewer=third" for server in (small, large)]
        pages = [timed_page(browser, url) for url in urls]
        for page in pages:
            page.locator(".card").first.wait_for()
            click(page, "#by-status", "queue", '"accepted"')
        measured = [_compare(pages, what, action) for what, action in _ON_QUEUE.items()]
        for page in pages:
            page.get_by_role("button", name="Start reviewing").click()
            page.locator(".row").first.wait_for()
            settle(page)
        return measured + [_compare(pages, what, action) for what, action in _ON_REVIEW.items()]


def _export(homes: list[Path], what: str, out: Path, *options: str) -> Measurement:
    command = "project", "export", "large", "--out", out, *options
    small, large = (cost_of(*command, home=home) for home in homes)
    return Measurement(
        f"Exporting {what}: added peak memory (MB)",
        large.megabytes - small.megabytes,
        form=".0f",
        detail=f"{large.megabytes:.0f} against {small.megabytes:.0f}, in {large.seconds:.0f} s",
        target=below(100),
    )


def run(scratch: Path) -> Result:
    homes = [scratch / f"home of {size}" for size in _SIZES]
    for home, size in zip(homes, _SIZES, strict=True):
        _fill(home, size)
    exports = [
        _export(homes, "final labels as CSV", scratch / "labels.csv"),
        _export(homes, "reviews as JSONL", scratch / "reviews.jsonl", "--per-reviewer"),
    ]
    return Result([*_clicks(homes), *exports])
