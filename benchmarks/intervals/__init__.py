"""How often each 95% interval holds the truth, in simulated studies, model reports and counts."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from benchmarks.intervals import count, model, study
from benchmarks.intervals.designs import DESIGNS, Design
from benchmarks.results import Measurement, Result, Table, at_least
from ecbm_core.model.report import Figure

_SIMULATIONS = 1000

_Figures = Callable[[Design, np.random.Generator, bool], dict[str, Figure]]


def _coverage(simulations: Iterable[dict[str, bool]]) -> dict[str, float]:
    """Return for each figure the share of its intervals that hold the truth."""
    held = defaultdict(list)
    for each in simulations:
        for name, is_held in each.items():
            held[name].append(is_held)
    return {name: float(np.mean(each)) for name, each in held.items()}


def against_huge(figures: _Figures, design: Design, seed: int = 0) -> dict[str, float]:
    """Return the coverage of figures whose truth is their value in one huge simulation."""
    rng = np.random.default_rng(seed)
    truth = figures(design, rng, True)
    simulations = (figures(design, rng, False).items() for _ in range(_SIMULATIONS))
    shares = _coverage(
        {name: each.low <= truth[name].value <= each.high for name, each in simulation}
        for simulation in simulations
    )
    return {name: shares[name] for name in truth}


def _table(corner: str, columns: dict[str, dict[str, float]]) -> Table:
    names = next(iter(columns.values()))
    rows = [[name, *(f"{each[name]:.1%}" for each in columns.values())] for name in names]
    return Table([corner, *columns], rows)


def run(scratch: Path) -> Result:
    rng, times = np.random.default_rng(0), range(_SIMULATIONS)
    tables = {
        "A study of patients × cases": {
            design.name: against_huge(study.figures, design) for design in DESIGNS
        },
        "A model on patients × cases": {
            design.name: against_huge(model.figures, design)
            | _coverage(model.threshold_held(design, rng) for _ in times)
            for design in DESIGNS
        },
        "A count": {
            f"{size} cells": _coverage(count.held(size, rng) for _ in times) for size in count.SIZES
        },
    }
    least = min(min(each.values()) for columns in tables.values() for each in columns.values())
    return Result(
        [Measurement("The least coverage", least, form=".1%", target=at_least(0.93))],
        [_table(corner, columns) for corner, columns in tables.items()],
    )
