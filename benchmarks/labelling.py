"""Labelling from nothing until "You can stop", with three simulated reviewers.

Each run goes through `Project.next_round` with default settings, and ends when the Label page would
say it. The runs share the processor's cores.
"""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.results import DOCS, Measurement, Result, Table, at_least, at_most
from benchmarks.reviewers import (
    CAREFUL,
    OVERLOOKING,
    SLIPPING,
    Effort,
    Reviewer,
    Session,
    effort_alone,
)
from benchmarks.scans import Scans
from benchmarks.simulated import Simulation, cells
from ecbm_core.data.dataset import Dataset

_TARGET = 0.99
_REVIEWERS = (CAREFUL, SLIPPING, OVERLOOKING)
_GROWTH = 0.2  # of the answers between two refits, at 2,000 cases
_NEAR = 200  # answers, as forecast, from which the page's line is read after every round
_SCORED_EVERY = 1 / 8  # answers per image, in a run whose curve is drawn


class _Task(NamedTuple):
    kind: str
    cases: int
    runs: int

    @property
    def name(self) -> str:
        return f"{self.cases:,} {self.kind}"


_LARGE = _Task("cells", 2000, 4)
_TASKS = (_Task("cells", 200, 48), _Task("scans", 200, 48), _LARGE)


class _Point(NamedTuple):
    effort: Effort
    right: float


@dataclass(frozen=True)
class _Run:
    task: _Task
    reviewer: Reviewer
    was_told: bool  # that they can stop; otherwise nothing was left to ask
    curve: list[_Point]  # the last is at the end
    seconds_for_everything: float
    rare_covered: list[bool]  # about halfway, and at the end
    share_covered: bool  # by its interval, about halfway
    forecast: float  # of the answers left halfway, over those that it took

    @property
    def end(self) -> _Point:
        return self.curve[-1]

    @property
    def at_target(self) -> Effort:
        """The effort at which the table reaches the target, between two points of the curve."""
        right = np.maximum.accumulate([each.right for each in self.curve])
        efforts = np.transpose([each.effort for each in self.curve])
        answers, keys, seconds = (np.interp(_TARGET, right, each) for each in efforts)
        return Effort(round(answers), round(keys), float(seconds))


def _work(session: Session, task: _Task) -> _Run:
    curve: list[_Point] = []
    covered: list[bool] = []
    halfway_covered: list[bool] = []
    forecasts, next_look = {}, 0.0
    step = _SCORED_EVERY * task.cases if task == _LARGE else np.inf
    while has_round := session.answer_round():
        answers = session.effort.answers
        if answers >= step * (len(curve) + 1):
            curve.append(_Point(session.effort, session.share_right()))
        if answers < next_look:
            continue
        accuracy = session.project.accuracy()
        if accuracy.can_stop:
            break
        if accuracy.left.answers:
            forecasts[answers] = accuracy.left.answers
            next_look = answers + (accuracy.left.answers - _NEAR) / 4
            if not halfway_covered and answers >= accuracy.left.answers:
                halfway_covered = [accuracy.low <= session.share_right() <= accuracy.high]
                covered += session.rare_values_covered(accuracy)
    accuracy = session.project.accuracy()
    curve.append(_Point(session.effort, session.share_right()))
    total = session.effort.answers
    halfway = min(forecasts, key=lambda each: abs(each - total / 2))
    truths = (session.truth(case + 1) for case in range(task.cases))
    everything = [effort_alone(each) for true in truths for each in true.values() or [None]]
    return _Run(
        task,
        session.reviewer,
        was_told=has_round,
        curve=curve,
        seconds_for_everything=sum(each.seconds for each in everything),
        rare_covered=covered + session.rare_values_covered(accuracy),
        share_covered=halfway_covered[0],
        forecast=forecasts[halfway] / (total - halfway),
    )


def _run(
    pool: Dataset, scans: Scans, scratch: Path, task: _Task, reviewer: Reviewer, seed: int
) -> _Run:
    if task.kind == "scans":
        session = scans.session(task.cases, seed, reviewer, scratch)
    else:
        sample = pool.take(np.random.default_rng(seed).permutation(len(pool))[: task.cases])
        session = Simulation.of(sample, seed).session(reviewer)
    if task == _LARGE:
        session.growth = _GROWTH
    with threadpool_limits(1):
        run = _work(session, task)
    session.close()
    return run


def _plot(runs: Sequence[_Run]) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for place, reviewer in enumerate(_REVIEWERS):
        for number, run in enumerate(each for each in runs if each.reviewer == reviewer):
            points = [(effort.answers / run.task.cases, 100 * right) for effort, right in run.curve]
            label = None if number else reviewer.name
            axes.plot(*zip(*points, strict=True), f"C{place}-o", markevery=[-1], lw=1, label=label)
    axes.axhline(100 * _TARGET, color="grey", linestyle="--", linewidth=1)
    axes.set(xlabel="Answers per image, of 12", ylabel="Labels that are right (%)")
    axes.set(xlim=0, ylim=(88, 100), title="2,000 cells; each line ends at “You can stop”")
    axes.legend(title="Simulated reviewer", loc="lower right", frameon=False)
    figure.savefig(DOCS / "labelling.png", dpi=110)


def _row(runs: Sequence[_Run]) -> list[str]:
    told = [each for each in runs if each.was_told]
    answers, _, seconds = np.mean([each.end.effort for each in runs], axis=0)
    everything = np.mean([each.seconds_for_everything for each in runs])
    return [
        runs[0].task.name,
        runs[0].reviewer.name,
        f"{len(told)} of {len(runs)}",
        f"{sum(each.end.right >= _TARGET for each in told)}",
        f"{np.mean([each.end.right for each in runs]):.2%}",
        f"{answers / runs[0].task.cases:.1f}",
        f"{seconds / 60:,.0f} of {everything / 60:,.0f}",
        f"{np.median([each.forecast for each in runs]):.1f}",
    ]


def _measurements(runs: Sequence[_Run]) -> list[Measurement]:
    found = []
    for reviewer in _REVIEWERS:
        own = [each for each in runs if each.reviewer == reviewer]
        is_true = [each.end.right >= _TARGET for each in own if each.was_told]
        covered = [one for each in own for one in each.rare_covered]
        for what, shares, least in (
            ("“You can stop” is true", is_true, 0.95),
            ("halfway, the interval holds the share", [each.share_covered for each in own], 0.93),
            ("a rare value's interval holds its missed cases", covered, 0.93),
        ):
            share, detail = float(np.mean(shares)), f"{sum(shares):,} of {len(shares):,}"
            name = f"{reviewer.name}: {what}"
            found.append(
                Measurement(name, share, form=".0%", detail=detail, target=at_least(least))
            )
    large = [each for each in runs if (each.task, each.reviewer) == (_LARGE, CAREFUL)]
    answers = [each.at_target.answers / _LARGE.cases for each in large]
    seconds = np.mean([each.at_target.seconds for each in large])
    everything = large[0].seconds_for_everything
    return [
        *found,
        Measurement(
            "Careful, 2,000 cells: answers per image until 99% are right, in the worst run",
            max(answers),
            detail=f"{np.mean(answers):.2f} on average",
            target=at_most(3),
        ),
        Measurement(
            "The time that this takes, over answering everything",
            float(seconds / everything),
            form=".3f",
            detail=f"{seconds / 60:.0f} minutes against {everything / 60:.0f}",
            target=at_most(1 / 8),
        ),
        Measurement(
            "The same until “You can stop”",
            float(np.mean([each.end.effort.seconds for each in large]) / everything),
            form=".3f",
        ),
    ]


def run(scratch: Path) -> Result:
    one_run = partial(_run, cells("test", _LARGE.cases), Scans.read(), scratch)
    wanted = [(t, r, seed) for t in reversed(_TASKS) for r in _REVIEWERS for seed in range(t.runs)]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as workers:
        runs = list(workers.map(one_run, *zip(*wanted, strict=True)))
    return _result(runs)


def _result(runs: Sequence[_Run]) -> Result:
    _plot([each for each in runs if each.task == _LARGE])
    rows = [
        _row([each for each in runs if (each.task, each.reviewer) == (task, reviewer)])
        for task in _TASKS
        for reviewer in _REVIEWERS
    ]
    header = ["Cases", "Reviewer", "Told to stop", "And at 99%", "Labels right"]
    header += ["Answers per image", "Minutes", "Forecast over actual"]
    return Result(_measurements(runs), [Table(header, rows)])
