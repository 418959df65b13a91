"""A refit against the backbone's pass over 30 images, and clicks while one runs."""

import statistics
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

from benchmarks.results import Measurement, Result, at_most, seconds
from benchmarks.simulated import Simulation, cells, repeated
from benchmarks.timing import click, review_page
from ecbm_core.labelling.learning.backbone import backbone_for
from ecbm_core.storage.paths import home
from tests.support.browser import Server, chromium

_SMALL, _LARGE = 2000, 50_000
_CLICKS = 40
_LONGEST = 600  # seconds to wait for the server's refit


def _backbone_seconds(simulation: Simulation) -> float:
    backbone = backbone_for(simulation.rows)
    size = backbone.preprocessing.size
    pixels = np.random.default_rng(0).integers(0, 256, (30, size, size, 3), dtype=np.uint8)
    backbone.extractor(pixels[:2])
    return seconds(lambda: backbone.extractor(pixels), repeats=3)


def _answer_more(simulation: Simulation, per_image: float) -> None:
    wanted = simulation.rng.random(simulation.truth.shape) < per_image / simulation.truth.shape[1]
    simulation.answer_at_once(wanted, checks=0.12)


def _refit_seconds(simulation: Simulation) -> tuple[float, float]:
    """At 3 answers per image: a refit that chooses its features and its penalty again, as happens
    when the answers have grown by half, and a usual one."""
    _answer_more(simulation, 1.5)
    simulation.project.learn()
    _answer_more(simulation, 1.5)
    simulation.project.accuracy()  # the app has read the answers as they came
    longest = seconds(simulation.project.learn)
    _answer_more(simulation, 0.12)
    return longest, seconds(simulation.project.learn)


def _clicks_until_refitted(page: Page, simulation: Simulation) -> list[float]:
    history, give_up = simulation.rows.history.entries(), time.monotonic() + _LONGEST
    times = []
    while simulation.rows.history.entries() == history and time.monotonic() < give_up:
        times.append(click(page))
    return times


def _clicks(simulation: Simulation) -> Measurement:
    """In the large project, whose refit lasts for many clicks."""
    simulation.rows.learning.change(learns=False)
    simulation.project.labels()  # so that no prediction is waiting
    _answer_more(simulation, 0.2)
    with Server(home()) as server, chromium() as browser:
        url = f"{server.url}/?project={simulation.project.name}&reviewer=reviewer"
        page = review_page(browser, url)
        idle = statistics.median([click(page) for _ in range(_CLICKS)])
        simulation.rows.learning.change(learns=True)
        during = _clicks_until_refitted(page, simulation)
    busy = statistics.median(during)
    detail = f"{busy:.0f} ms against {idle:.0f}, over {len(during)} clicks"
    return Measurement("A click during a refit", busy / idle, detail=detail, target=at_most(1.5))


def run(scratch: Path) -> Result:
    data = cells("test", _SMALL)
    measured = []
    for count, limit in ((_SMALL, 1), (_LARGE, 10)):
        simulation = Simulation.of(repeated(data, count), seed=0)
        if count == _SMALL:
            backbone = _backbone_seconds(simulation)
        longest, usual = _refit_seconds(simulation)
        what = f"The longest refit of {count:,} cases, against the backbone for 30 images"
        detail = f"{longest:.1f} s against {backbone:.1f}; a usual one takes {usual:.1f} s"
        measured.append(Measurement(what, longest / backbone, detail=detail, target=at_most(limit)))
    return Result([*measured, _clicks(simulation)])
