"""Labelling 2,000 blood cells from nothing, with a simulated reviewer."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from benchmarks.results import DOCS, Measurement, Result, Table, at_most, below
from benchmarks.simulated import Simulation, cells
from ecbm_core.data.dataset import Dataset
from ecbm_core.labelling.snapshot import Snapshot
from ecbm_core.schema import Array

_CELLS = 2000
_SEEDS = (0, 1, 2)
_GOAL = 0.99
_SLIPS = 0.04
# Answers per image, at which the labels are scored.
_ASKED = np.array([0.1, 0.25, 0.5, 1, 1.5, 2, 2.25, 2.5, 2.75, 3])
_WITH_SLIPS = np.array([0.1, 0.25, 0.5, 1, 2, 3, 4])
_WHOLE = np.array([0.12, 0.24, 0.5, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11])


class _Run(NamedTuple):
    right: Array  # the share of labels, at each effort
    width: float = 0  # of the interval, at the end
    forecast: float = 0  # answers per image to be sure of the goal, as forecast at one per image


def _asked(data: Dataset, seed: int, efforts: Array, slips: float) -> _Run:
    simulation = Simulation.of(data, seed, slips=slips)
    right, forecast = [], 0.0
    for effort in efforts:
        simulation.work_until(round(effort * _CELLS), growth=0.1)
        right.append(simulation.share_right())
        if effort == 1:
            forecast = 1 + (simulation.project.accuracy().more_answers(_GOAL) or 0) / _CELLS
    right[-1] = simulation.exported_share_right()
    accuracy = simulation.project.accuracy()
    simulation.close()
    return _Run(np.array(right), accuracy.high - accuracy.low, forecast)


def _whole(data: Dataset, seed: int, *, by_doubt: bool) -> _Run:
    """The same learning, from whole images that are chosen here."""
    simulation = Simulation.of(data, seed)
    right = []
    for effort in _WHOLE:
        snapshot = Snapshot(simulation.rows)
        worth = simulation.rng.random(_CELLS)
        if by_doubt and snapshot.model:
            worth = snapshot.doubts["worth"].sum(1)
        worth[~snapshot.matrix.is_open.any(1)] = -1
        count = round((effort * _CELLS - simulation.answers) / simulation.truth.shape[1])
        wanted = np.zeros(simulation.truth.shape, bool)
        wanted[np.argsort(-worth)[:count]] = True
        simulation.answer_at_once(wanted)
        simulation.project.learn()
        right.append(simulation.share_right())
    simulation.close()
    return _Run(np.array(right))


def _effort_for_goal(efforts: Array, right: Array) -> float:
    """Between the two efforts that the goal lies between; infinite if it is not reached."""
    return float(np.interp(_GOAL, np.maximum.accumulate(right), efforts, right=np.inf))


def _plot(curves: dict[str, tuple[Array, Array]]) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, (efforts, right) in curves.items():
        (line,) = axes.plot(efforts, 100 * right.mean(0), label=name)
        low, high = 100 * right.min(0), 100 * right.max(0)
        axes.fill_between(efforts, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.axhline(100 * _GOAL, color="grey", linestyle="--", linewidth=1)
    axes.set(xlabel="Answers per image, of 12", ylabel="Labels that are right (%)")
    axes.set(xlim=(0, _WHOLE[-1]), ylim=(86, 100), title="2,000 cells, with a simulated reviewer")
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(DOCS / "labelling.png", dpi=110)


def _row(name: str, efforts: Array, right: Array) -> list[str]:
    shares = [f"{np.interp(effort, efforts, right.mean(0)):.1%}" for effort in (0.5, 1, 2, 3)]
    needed = [_effort_for_goal(efforts, each) for each in right]
    if np.isinf(needed).any():
        return [name, *shares, f"not by {efforts[-1]:g}, where it is {right[:, -1].mean():.1%}"]
    return [name, *shares, f"{np.mean(needed):.1f} ({min(needed):.1f} to {max(needed):.1f})"]


def run(scratch: Path) -> Result:
    data = cells("test", _CELLS)
    asked = [_asked(data, seed, _ASKED, 0) for seed in _SEEDS]
    runs = {
        "What the project asks": (_ASKED, asked),
        "The same, with 4% slips": (
            _WITH_SLIPS,
            [_asked(data, seed, _WITH_SLIPS, _SLIPS) for seed in _SEEDS],
        ),
        "Whole images, by doubt": (_WHOLE, [_whole(data, seed, by_doubt=True) for seed in _SEEDS]),
        "Whole images, at random": (
            _WHOLE,
            [_whole(data, seed, by_doubt=False) for seed in _SEEDS],
        ),
    }
    curves = {
        name: (efforts, np.array([each.right for each in of_seeds]))
        for name, (efforts, of_seeds) in runs.items()
    }
    _plot(curves)
    needed = max(_effort_for_goal(_ASKED, each.right) for each in asked)
    width = 100 * max(each.width for each in asked)
    forecast = float(np.mean([each.forecast for each in asked]))
    header = ["Right, at answers per image", "0.5", "1", "2", "3", "Answers per image for 99%"]
    return Result(
        [
            Measurement("Answers per image for 99%, in the worst seed", needed, target=at_most(3)),
            Measurement(
                "Until the interval is at 99%, as forecast after one per image",
                forecast,
                form=".1f",
            ),
            Measurement("The widest interval at the end, in points", width, target=below(1.5)),
        ],
        [Table(header, [_row(name, *curve) for name, curve in curves.items()])],
    )
