"""Adding 1,000 chosen files in the browser, and eight 100-megapixel JPEGs from the command line."""

import time
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser

from benchmarks.processes import cost_of
from benchmarks.results import Measurement, Result, at_most
from benchmarks.timing import picture
from ecbm_core.data.known import drawn_birds
from ecbm_core.storage.paths import home
from tests.support.browser import Server, chromium, laptop_page

_FEW = 100
_MANY = 1000
_LARGE = 8


def _seconds_to_add(browser: Browser, url: str, paths: list[Path]) -> float:
    page = laptop_page(browser)
    page.goto(url)
    page.locator("#empty:visible, .card").first.wait_for()
    start = time.perf_counter()
    page.locator("#files").set_input_files(paths)
    page.get_by_text(f"Added {len(paths):,}; 0 already there; 0 skipped").wait_for(timeout=600_000)
    elapsed = time.perf_counter() - start
    page.close()
    return elapsed


def _chosen_files(scratch: Path) -> Measurement:
    paths = [scratch / f"{seed}.jpg" for seed in range(_FEW + _MANY)]
    for seed, path in enumerate(paths):
        path.write_bytes(picture(seed))
    with Server(home()) as server, chromium() as browser:
        page = laptop_page(browser)
        page.goto(f"{server.url}/?project=drawn-birds")
        page.locator(".row").first.wait_for()  # the model has been loaded
        page.close()
        url = f"{server.url}/queue?project=drawn-birds"
        few = _seconds_to_add(browser, url, paths[:_FEW])
        many = _seconds_to_add(browser, url, paths[_FEW:])
    what = f"{_MANY:,} chosen files against {_FEW}"
    detail = f"{many:.1f} s against {few:.1f}"
    return Measurement(what, many / few, form=".1f", detail=detail, target=at_most(12))


def _large_files(scratch: Path) -> Measurement:
    folder = scratch / "large"
    folder.mkdir()
    for seed in range(_LARGE):
        image = drawn_birds.sample(seed).drawing.image
        image.resize((10_000, 10_000), Image.Resampling.NEAREST).save(folder / f"{seed}.jpg")
    for name in ("one", "all"):
        cost_of("project", "create", "large", "--model", "drawn-birds", home=scratch / name)
    one = cost_of("project", "add", "large", folder / "0.jpg", home=scratch / "one")
    all_of_them = cost_of("project", "add", "large", folder, home=scratch / "all")
    return Measurement(
        f"Peak memory for {_LARGE} images of 100 megapixels against one",
        all_of_them.megabytes / one.megabytes,
        detail=f"{all_of_them.megabytes:.0f} MB against {one.megabytes:.0f}",
        target=at_most(1.2),
    )


def run(scratch: Path) -> Result:
    return Result([_chosen_files(scratch), _large_files(scratch)])
