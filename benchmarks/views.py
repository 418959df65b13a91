"""Opening a loop of 200 frames on Review against opening one frame, and what pooling can learn."""

import statistics
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

import ecbm_core
from benchmarks.results import Measurement, Result, at_least, at_most
from benchmarks.timing import click, timed_page, timed_upload
from ecbm_core.data.known import drawn_birds
from ecbm_core.data.sources import open_dataset
from ecbm_core.storage.paths import home
from ecbm_core.training.pipeline import train
from ecbm_core.training.settings import Settings
from tests.support.browser import Server, chromium, settle
from tests.support.dicoms import dicom
from tests.support.two_views import write_cases

_FRAMES = 200
_PAIRS = 8  # of a still and a loop
_UPLOADS = 3
_CASES = 200


def _scan(seed: int, frames: int) -> bytes:
    """Return a grey synthetic DICOM of 512 × 384 pixels, in which a drawing drifts sideways."""
    picture = np.asarray(drawn_birds.sample(seed).drawing.image.convert("L").resize((512, 384)))
    noise = np.random.default_rng(seed).integers(0, 8, picture.shape, np.uint8)
    moved = [np.roll(picture // 2 + noise, frame, axis=1) for frame in range(frames)]
    return dicom(np.stack(moved) if frames > 1 else moved[0])


def _ratio(what: str, times: list[float], *, has_target: bool = True) -> Measurement:
    """`times` are of a loop and a still in turn."""
    loop, still = statistics.median(times[::2]), statistics.median(times[1::2])
    detail = f"{loop:,.0f} ms against {still:,.0f}"
    return Measurement(what, loop / still, detail=detail, target=at_most(2) if has_target else None)


def _openings(page: Page, url: str) -> list[float]:
    """Press Next through cases that this page has not loaded yet."""
    page.goto(url)
    settle(page)
    return [click(page, "#next") for _ in range(2 * _PAIRS)]


def _opening(scratch: Path) -> list[Measurement]:
    project = ecbm_core.Project.create("loops", model="drawn-birds")
    for seed in range(1 + 2 * _PAIRS):
        path = scratch / f"{seed}.dcm"
        path.write_bytes(_scan(seed, _FRAMES if seed % 2 else 1))
        project.add(path)
    with Server(home()) as server, chromium() as browser:
        url = f"{server.url}/?project=loops&reviewer=reviewer&case=1"
        page = timed_page(browser, url)
        at_once = _openings(page, url)
        project.labels()  # which waits for every prediction
        predicted = _openings(page, url)
        uploads = [
            timed_upload(page, f"{seed}.dcm", _scan(seed, 1 if seed % 2 else _FRAMES))
            for seed in range(100, 100 + 2 * _UPLOADS)
        ]
    return [
        _ratio(f"Opening {_FRAMES} frames against one", predicted),
        _ratio("The same just after adding, while the model works through them", at_once),
        _ratio("Uploading and storing the file too", uploads, has_target=False),
    ]


def _learning(scratch: Path) -> list[Measurement]:
    both = open_dataset(write_cases(scratch / "two views", _CASES))
    measured = []
    for what, data in {"both views": both, "the first alone": both.with_further_views([])}.items():
        model = train(data, scratch / what, Settings(size=112))
        accuracy = model and model.manifest.reports["test"].class_accuracy
        assert accuracy
        detail = f"{accuracy.low:.0%} to {accuracy.high:.0%}"
        target = at_least(0.9) if data is both else None
        name = f"Class accuracy from {what}"
        measured.append(Measurement(name, accuracy.value, form=".0%", detail=detail, target=target))
    return measured


def run(scratch: Path) -> Result:
    return Result([*_opening(scratch), *_learning(scratch)])
