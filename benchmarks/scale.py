"""Refits, rounds and memory in projects of 2,000, 20,000 and 200,000 cases.

The features are real cells', repeated with noise. There is about one answer for each case.
"""

import statistics
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import requests

from benchmarks.results import Measurement, Result, Table, at_least, at_most, below
from benchmarks.simulated import REVIEWER, Simulation, cells, repeated
from ecbm_core.labelling.learning.guesses import carried_by
from ecbm_core.labelling.learning.refit import refit
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.schema import UNKNOWN
from ecbm_core.server.guard import HEADER
from ecbm_core.storage.paths import home
from ecbm_core.store.answer_matrix import latest
from tests.support.browser import Server

SIZES = (2000, 20_000, 200_000)
_WHOLE = 60  # cases, as a project asks for at first
_LATEST = 1000  # answers
_ROUNDS = 15
_LONGEST = 300  # seconds to wait for the server's refit


@dataclass
class Figures:
    refit: float = 0  # seconds until the new model's labels are in use
    rows_touched: int = 0
    latest_learned: int = 0
    round: float = 0
    first_round: float = 0
    megabytes: float = 0


def project_of(count: int) -> Simulation:
    """Return a project that has learned from its answers."""
    simulation = Simulation.of(repeated(cells("test", SIZES[0]), count), seed=0)
    wanted = simulation.rng.random(simulation.truth.shape) < 1 / simulation.truth.shape[1]
    wanted[:_WHOLE] = True
    simulation.answer_at_once(wanted, checks=0.12)
    simulation.project.learn()
    return simulation


def _refit(simulation: Simulation, figures: Figures) -> None:
    """The refit that the server's worker would run after a hundred further answers."""
    project, times = simulation.rows, []
    for _ in range(3):
        is_open = Predictions(project).matrix.is_open
        chosen = simulation.rng.random(is_open.shape) < 100 / is_open.size
        simulation.answer_at_once(is_open & chosen, checks=0.12)
        _, before = project.bulk.revisions()
        started = time.perf_counter()
        outcome = refit(project)
        predictions = Predictions(project)
        if outcome == "took over" and not predictions.waiting():
            times.append(time.perf_counter() - started)
            figures.rows_touched += int((project.bulk.revisions()[1] != before).sum())
            assert predictions.model is not None
            matrix = predictions.matrix
            was_learned = carried_by(project, predictions.model, matrix)["value"] != UNKNOWN
            figures.latest_learned = int(was_learned[latest(matrix.trusted["time"], _LATEST)].sum())
    figures.refit = statistics.median(times)


class Page:
    """Sends the Label page's requests."""

    def __init__(self, server: Server, simulation: Simulation) -> None:
        self._url, self._simulation = f"{server.url}/ecbm", simulation
        self._session = requests.Session()
        self._session.headers[HEADER] = "no login"

    def post(self, route: str, **fields: object) -> Any:
        response = self._session.post(f"{self._url}/{route}", json=fields, timeout=_LONGEST)
        response.raise_for_status()
        return response.json()

    def round(self) -> float:
        """Ask for a round and the page's foot, and answer it. Return how long the two took."""
        project, truth = self._simulation.rows, self._simulation.truth
        started = time.perf_counter()
        drawn = self.post("round", project=project.id, reviewer=REVIEWER)
        self.post("progress", project=project.id)
        taken = time.perf_counter() - started

        form = project.record().questions
        actions = []
        for ask in drawn["asks"]:
            true = truth[ask["ref"]["number"] - 1, form.column_of[ask["question"]]]
            about = {
                "question": ask["question"],
                "value": form.by_name[ask["question"]].value_names[true],
            }
            shown = {"reason": "grid", "saw_model": True} if drawn["kind"] == "grid" else {}
            sender = {"project": project.id, "reviewer": REVIEWER, "key": uuid.uuid4().hex}
            actions.append({"kind": "answer", "cases": [ask["ref"]], **sender, **about, **shown})
        results = self.post("actions", actions=actions)["results"]
        assert results and all(each["outcome"] == "saved" for each in results)
        return taken


def _rounds(simulation: Simulation, figures: Figures) -> None:
    """Rounds are timed between refits. Memory is the server's peak, with one of its own refits."""
    project = simulation.rows
    project.learning.change(learns=False)
    with Server(home()) as server:
        page = Page(server, simulation)
        page.round()
        figures.round = statistics.median(page.round() for _ in range(_ROUNDS))
    with Server(home()) as server:
        page = Page(server, simulation)
        figures.first_round = page.round()
        history, give_up = project.history.entries(), time.monotonic() + _LONGEST
        project.learning.change(learns=True)
        process = psutil.Process(server.process.pid)
        while project.history.entries() == history and time.monotonic() < give_up:
            page.round()
            for _ in range(20):
                figures.megabytes = max(figures.megabytes, process.memory_info().rss / 1e6)
                time.sleep(0.1)
        assert project.history.entries() != history


def _kilobytes_per_case() -> float:
    """Of a project whose answers were given one by one, so that it has its log, its steps to undo
    and its backups."""
    simulation = Simulation.of(cells("test", SIZES[0]), seed=0)
    simulation.session().work_until(SIZES[0])
    simulation.project.labels()
    for _ in range(3):
        simulation.rows.backups.make()
    simulation.rows.database.forget_deleted()
    files = [path for path in simulation.rows.folder.rglob("*") if path.is_file()]
    size = sum(path.stat().st_size for path in files if "models" not in path.parts)
    return size / 1000 / SIZES[0]


def run(scratch: Path) -> Result:
    by_size = {count: Figures() for count in SIZES}
    for count, figures in by_size.items():
        simulation = project_of(count)
        _refit(simulation, figures)
        _rounds(simulation, figures)
        simulation.close()
    small, every, large = by_size[SIZES[0]], by_size.values(), by_size[SIZES[-1]]
    rows = [
        [
            f"{count:,}",
            f"{each.refit:.1f}",
            f"{each.round:.3f}",
            f"{each.first_round:.2f}",
            f"{each.megabytes:.0f}",
        ]
        for count, each in by_size.items()
    ]
    header = ["Cases", "A refit (s)", "A round (s)", "The first round (s)", "Server (MB)"]
    return Result(
        [
            Measurement(
                "A refit at 200,000 against 2,000", large.refit / small.refit, target=at_most(10)
            ),
            Measurement(
                "Cases' rows that refits touched",
                sum(each.rows_touched for each in every),
                form="d",
                target=at_most(0),
            ),
            Measurement(
                "Of the latest 1,000 answers at 200,000, those learned from",
                large.latest_learned,
                form=",d",
                target=at_least(_LATEST),
            ),
            Measurement(
                "A round at 200,000 against 2,000", large.round / small.round, target=at_most(5)
            ),
            Measurement(
                "The first round after a restart against a usual one, at worst",
                max(each.first_round / each.round for each in every),
                target=at_most(10),
            ),
            Measurement(
                "The server's peak memory (MB)",
                max(each.megabytes for each in every),
                form=".0f",
                target=below(1000),
            ),
            Measurement(
                "A case on disk, without its picture (KB)",
                _kilobytes_per_case(),
                form=".1f",
                target=at_most(9),
            ),
        ],
        [Table(header, rows)],
    )
