"""What `blood-cells` forgets when it is adapted with 100 answers on its own laboratory's cells."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

import ecbm_core
from benchmarks.results import Measurement, Result, below
from benchmarks.simulated import Simulation, cells
from ecbm_core import Model
from ecbm_core.data.dataset import Dataset
from ecbm_core.inference.outcomes import Outcomes
from ecbm_core.labelling.snapshot import Snapshot

_ANSWERS = 100
_SEEDS = (0, 1, 2)


def _share_right(model: Model, data: Dataset) -> float:
    outcomes = Outcomes.predicted(model.solver.chunks(data.in_terms_of(model.schema)))
    said = np.column_stack([outcomes.classes, outcomes.concepts])
    return float((said == np.column_stack([outcomes.true_classes, outcomes.true_concepts])).mean())


def _as_asked(simulation: Simulation) -> None:
    simulation.session(fewest=25).work_until(_ANSWERS)


def _whole_cells(simulation: Simulation) -> None:
    for place in range(_ANSWERS):
        row, column = divmod(place, simulation.truth.shape[1])
        simulation.answer(row + 1, column)
    simulation.project.learn()


def _only_corrections(simulation: Simulation) -> None:
    mistakes = np.argwhere(Snapshot(simulation.rows).table["value"] != simulation.truth)
    for row, column in mistakes[:_ANSWERS].tolist():
        simulation.answer(row + 1, column)
    simulation.project.learn()


_WAYS: dict[str, Callable[[Simulation], None]] = {
    "what the project asks": _as_asked,
    "whole cells": _whole_cells,
    "only corrections": _only_corrections,
}


def run(scratch: Path) -> Result:
    base = ecbm_core.load("blood-cells")
    answered = cells("val", 500, base).in_terms_of(base.schema)
    unseen = cells("test", 1000, base)
    before = _share_right(base, unseen)
    measured = []
    for name, work in _WAYS.items():
        costs, adapted = [], 0
        for seed in _SEEDS:
            simulation = Simulation.of(answered, seed, model=base)
            work(simulation)
            model = simulation.project.model
            assert model is not None
            costs.append(100 * (before - _share_right(model, unseen)))
            adapted += model.version != base.version
            simulation.close()
        what = f"Points lost in the worst seed, answering {name}"
        detail = f"from {before:.1%}; an adapted model took over in {adapted} of {len(_SEEDS)}"
        measured.append(Measurement(what, max(costs), detail=detail, target=below(0.5)))
    return Result(measured)
