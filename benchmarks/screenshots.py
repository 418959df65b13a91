"""Redraw the manual's pictures and the README's animation: `python -m benchmarks.screenshots`.

It follows the tutorial in a browser. The images are synthetic, and the reviewers are simulated.
"""

import io
import os
import tempfile
from pathlib import Path

import pandas as pd
from PIL import Image
from playwright.sync_api import Page

from ecbm_core import Project
from ecbm_core.data.known import drawn_birds, film_art
from tests.support.browser import ROOT, Server, chromium, laptop_page, settle

_FOLDER = ROOT / "docs" / "images"
_BIRDS = 160
_PROJECT = "Synthetic birds"
_REVIEWER = "simulated"
_QUESTIONS = """class: finch, shrike, wagtail, warbler
breast colour: white, yellow, orange, grey
bill shape: cone, thin, hooked"""
_BUSY = '[data-test-script-state="running"], .root[aria-busy="true"], [data-testid="stSkeleton"]'


def _picture(page: Page) -> Image.Image:
    """Return the page once it has come to rest, in 256 colours."""
    for _ in range(2):
        page.wait_for_timeout(1000)
        page.locator(_BUSY).first.wait_for(state="detached")
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    return picture.quantize(method=Image.Quantize.MEDIANCUT, kmeans=1, dither=Image.Dither.NONE)


def _shoot(page: Page, name: str, once_shown: str) -> None:
    page.get_by_text(once_shown).locator("visible=true").first.wait_for()
    _picture(page).save(_FOLDER / f"{name}.png", optimize=True)


def _press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name).first.click()


def _draw_birds(folder: Path) -> pd.DataFrame:
    """Return their true labels, by file name."""
    folder.mkdir()
    rows = {}
    for seed in range(_BIRDS):
        bird = drawn_birds.sample(seed, foliage=False)
        bird.drawing.image.save(folder / f"bird{seed}.png")
        rows[f"bird{seed}.png"] = {
            "class": bird.species.split()[-1],
            "breast colour": bird.concepts["breast_colour"],
            "bill shape": bird.concepts["bill_shape"],
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("image")


def _answer(project: Project, truth: pd.DataFrame, count: int) -> None:
    for ask in project.next_questions(count, reviewer=_REVIEWER):
        value = str(truth.loc[ask.image, ask.question or "class"])
        project.answer(ask.case, ask.question, value, reviewer=_REVIEWER)
    project.learn()
    project.accuracy()


def _correcting(page: Page, url: str) -> None:
    page.goto(f"{url}/?project=blood-cells&reviewer={_REVIEWER}")
    _shoot(page, "blood", "Synthetic film 1")
    page.goto(f"{url}/?project=drawn-birds")
    page.locator("#try").wait_for()
    page.locator('[data-concept="throat_colour"]').evaluate(
        "row => row.scrollIntoView({ block: 'center' })"
    )
    frames = [_picture(page)]
    value = page.locator('[data-concept="throat_colour"] [data-value="grey"]')
    value.evaluate("node => { node.style.boxShadow = '0 0 0 4px #7c5cff'; }")
    frames.append(_picture(page))
    value.evaluate("node => { node.style.boxShadow = ''; }")
    value.click()
    settle(page)
    frames.append(_picture(page))
    animation = _FOLDER / "correcting.gif"
    frames[0].save(
        animation, save_all=True, append_images=frames[1:], duration=[2200, 1000, 4000], loop=0
    )
    frames[-1].save(_FOLDER / "review.png", optimize=True)


def _labelling(page: Page, url: str, birds: Path, truth: pd.DataFrame) -> None:
    _press(page, "Label your own images")
    page.get_by_label("Name of the project").fill(_PROJECT)
    _press(page, "Create the project")
    _shoot(page, "project", "Take the labels away")
    project = Project.open(_PROJECT)
    project.add(birds)
    _press(page, "Write the questions")
    page.locator("#typed").fill(_QUESTIONS)
    _shoot(page, "questions", "3 questions understood")
    _press(page, "Add 3 questions")
    _press(page, "Start labelling")
    _shoot(page, "label", "Describe this image")
    _answer(project, truth, 90)
    page.reload()
    page.locator("#picker").select_option(label="Breast colour")
    _shoot(page, "grid", "Leave out")
    for _ in range(4):
        _answer(project, truth, 40)
    for path, name, text in [
        ("progress", "progress", "Each question, the weakest first"),
        ("class-concepts", "heatmap", "Strongest dependencies"),
        ("queue", "cases", "Start reviewing"),
        ("export", "export", "Download the whole project"),
        ("study", "study", "Start the study"),
    ]:
        page.goto(f"{url}/{path}")
        _shoot(page, name, text)


def _tables_and_readers(page: Page, url: str, birds: Path, truth: pd.DataFrame) -> None:
    project = Project.create("Synthetic birds with a table", allow_empty=True)
    project.add(birds)
    table = birds.with_name("labels.csv")
    truth.to_csv(table)
    page.goto(f"{url}/data?project={project.name}")
    page.locator("#picked-files").set_input_files(table)
    page.get_by_text("No. People answer").click()
    _shoot(page, "table", "Apply the table")
    _press(page, "Apply the table")
    _press(page, "Train a model")
    _shoot(page, "train", "Start training")
    for case, image in project.labels()[["case", "image"]].head(60).itertuples(index=False):
        for question, value in truth.loc[image].items():
            slip = truth[question].iloc[case] if case % 6 == 0 else value
            project.answer(case, str(question), value, reviewer="simulated 1")
            project.answer(case, str(question), slip, reviewer="simulated 2")
    page.goto(f"{url}/agreement")
    _shoot(page, "agreement", "How well the readers agree")


def _counting(page: Page, url: str, folder: Path) -> None:
    folder.mkdir()
    for seed, kind in enumerate(["neutrophil"] * 9 + ["lymphocyte"] * 4 + ["eosinophil"] * 2):
        film_art.draw(kind, seed).save(folder / f"synthetic{seed}.png")
    project = Project.create("Synthetic film", model="blood-cells")
    project.add(folder)
    project.labels()
    page.goto(f"{url}/count?project={project.name}")
    _shoot(page, "count", "These are all right")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["ECBM_HOME"] = str(scratch / "home")
        truth = _draw_birds(scratch / "birds")
        with Server(scratch / "home") as server, chromium() as browser:
            page = laptop_page(browser)
            _correcting(page, server.url)
            _labelling(page, server.url, scratch / "birds", truth)
            _tables_and_readers(page, server.url, scratch / "birds", truth)
            _counting(page, server.url, scratch / "film")


if __name__ == "__main__":
    main()
