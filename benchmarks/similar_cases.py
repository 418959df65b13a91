"""Review's Similar against a click, over HTTP, in a project of 200,000 cases.

Each case that is opened has its cell's picture, and another case has a copy of that at half the
size. The other cases have no files, so their signatures are random.
"""

import statistics
import time
import uuid
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.results import Measurement, Result, at_least, at_most
from benchmarks.scale import Page
from benchmarks.simulated import Simulation, cells, repeated
from ecbm_core.images.copies import WORDS
from ecbm_core.images.decode import open_image
from ecbm_core.images.encode import to_jpeg
from ecbm_core.predictions import copies
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.storage.files import write_file
from ecbm_core.storage.paths import home
from tests.support.browser import Server

_CASES, _CELLS, _ANSWERED = 200_000, 2000, 5000
_OPENED = 31  # cases; the first is timed by itself


def _project() -> Simulation:
    """Return a project that has learned from the cases that are answered."""
    simulation = Simulation.of(repeated(cells("train", _CELLS), _CASES), seed=0)
    wanted = np.zeros(simulation.truth.shape, bool)
    wanted[-_ANSWERED:] = True
    simulation.answer_at_once(wanted, checks=0.12)
    simulation.project.learn()
    return simulation


def _add_pictures(simulation: Simulation) -> list[int]:
    """Return the cases to open. The case after each is its copy."""
    project, paths = simulation.rows, simulation.data.paths
    by_cell = {paths[case - 1]: case for case in range(1, 8 * _OPENED, 2)}
    opened = list(by_cell.values())[:_OPENED]
    for case in opened:
        cell = open_image(paths[case - 1])
        for number, longest in ((case, max(cell.size)), (case + 1, max(cell.size) // 2)):
            path = project.pictures.path(project.cases.get(number).image)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_file(path, to_jpeg(cell, longest=longest, quality=90))
    matrix = Predictions(project).matrix
    for case in opened:
        copies.copies_of(project, matrix, case, likely=[case + 1])

    def at_random(sketch: object) -> object:
        return np.frombuffer(simulation.rng.bytes(8 * WORDS), np.uint64)

    with (
        patch.object(copies, "_sketch", lambda *_: "a sketch"),
        patch("ecbm_core.images.copies.signature_of", at_random),
    ):
        copies.cases_or_copies(project, matrix, matrix.numbers)
    return opened


def _timed(page: Page, route: str, **fields: object) -> tuple[float, Any]:
    started = time.perf_counter()
    reply = page.post(route, **fields)
    return 1000 * (time.perf_counter() - started), reply


def run(scratch: Path) -> Result:
    simulation = _project()
    project, opened = simulation.rows, _add_pictures(simulation)
    project.learning.change(learns=False)
    clicks, similar, found = [], [], 0
    with Server(home()) as server:
        page, sender = Page(server, simulation), {"project": project.id, "reviewer": "ann"}
        for case in opened:
            at_case = {**sender, "case": case}
            page.post("open", **at_case)
            taken, cards = _timed(page, "similar", **at_case)
            similar.append(taken)
            found += [card["ref"]["number"] for card in cards if card["isCopy"]] == [case + 1]
            value = simulation.data.schema.classes[simulation.truth[case - 1, 0]]
            action = {**sender, "kind": "answer", "cases": [{"number": case}]}
            action |= {"key": uuid.uuid4().hex, "question": "", "value": value}
            taken, acted = _timed(page, "actions", actions=[action], then_view=at_case)
            assert acted["results"][0]["outcome"] == "saved" and acted["view"]
            clicks.append(taken)
    usual, click = statistics.median(similar[1:]), statistics.median(clicks[1:])
    return Result(
        [
            Measurement(
                "Similar cases against a click",
                usual / click,
                detail=f"{usual:.0f} ms against {click:.0f}",
                target=at_most(5),
            ),
            Measurement("The first time after a start (s)", similar[0] / 1000, form=".1f"),
            Measurement(
                f"Of {_OPENED} copies, those pointed out", found, form="d", target=at_least(_OPENED)
            ),
        ]
    )
