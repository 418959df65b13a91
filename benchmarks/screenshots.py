"""Redraw the README's animation: `python -m benchmarks.screenshots`.

A simulated reviewer labels synthetic birds from nothing.
"""

import io
import os
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page

from ecbm_core import Project
from ecbm_core.data.known import drawn_birds
from ecbm_core.schema import readable, sentence_case
from tests.support.browser import ROOT, Server, chromium, laptop_page

_BIRDS = 240
_SHOWN = "breast_colour"  # in the grid
_QUESTIONS = ("breast_colour", "wing_colour", "bill_shape", "crest")
_REVIEWER = "simulated"

Truth = dict[str, dict[str, str]]  # by file name and question


class _Film:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.frames: list[Image.Image] = []
        self.durations: list[int] = []

    def shoot(self, milliseconds: int) -> None:
        self.page.wait_for_timeout(500)
        picture = Image.open(io.BytesIO(self.page.screenshot())).convert("RGB")
        self.frames.append(picture.resize((1024, 576), Image.Resampling.LANCZOS).quantize())
        self.durations.append(milliseconds)

    def save(self, path: Path) -> None:
        first, *rest = self.frames
        first.save(path, save_all=True, append_images=rest, duration=self.durations, loop=0)


def _draw_birds(folder: Path) -> Truth:
    folder.mkdir()
    truth = {}
    for seed in range(_BIRDS):
        bird = drawn_birds.sample(seed, foliage=False)
        bird.drawing.image.save(folder / f"{seed}.png")
        truth[f"{seed}.png"] = bird.concepts
    return truth


def _answer(project: Project, truth: Truth, count: int) -> None:
    for ask in project.next_questions(count, reviewer=_REVIEWER):
        project.answer(ask.case, ask.question, truth[ask.image][ask.question], reviewer=_REVIEWER)
    project.learn()
    project.labels()


def _wait_for(page: Page, kind: str) -> None:
    page.locator(f'.root[data-kind="{kind}"][aria-busy="false"]').wait_for()


def _fix_grid(film: _Film, project: Project, truth: Truth) -> None:
    names = project.labels().set_index("case")["image"]
    for tile in film.page.locator(".tile").all():
        right = truth[names[int(tile.get_attribute("data-case") or 0)]][_SHOWN]
        if tile.locator("p").inner_text() != right:
            tile.click()
            film.page.locator("#grid-values").get_by_role("button", name=right).click()
            if len(film.frames) < 4:
                film.shoot(900)
    film.shoot(2000)
    film.page.keyboard.press("Enter")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["ECBM_HOME"] = str(scratch / "home")
        truth = _draw_birds(scratch / "birds")
        values = {name: sorted({bird[name] for bird in truth.values()}) for name in _QUESTIONS}
        project = Project.create("Synthetic birds", concepts=values)
        project.add(scratch / "birds")
        with Server(scratch / "home") as server, chromium() as browser:
            page = laptop_page(browser)
            film = _Film(page)
            label = f"{server.url}/label?project={project.name}&reviewer={_REVIEWER}"
            page.goto(label)
            _wait_for(page, "whole")
            film.shoot(2500)
            _answer(project, truth, 200)
            page.goto(label)
            page.locator("#picker").select_option(label=sentence_case(readable(_SHOWN)))
            _wait_for(page, "grid")
            film.shoot(2000)
            _fix_grid(film, project, truth)
            for _ in range(4):
                _answer(project, truth, 50)
            page.locator("#to-progress").click()
            page.get_by_text("Each question, the weakest first").wait_for()
            page.wait_for_timeout(2000)
            film.shoot(4000)
        film.save(ROOT / "assets" / "labelling.gif")


if __name__ == "__main__":
    main()
