"""The CSV of 20,000 final labels, against the last release on the very same project.

The release makes the project and exports it. Today's code then upgrades that home and exports it,
so the two tables can be compared too. Run as a script, this file is one of those two sides.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import simulated
from benchmarks.results import Measurement, Result, at_least
from benchmarks.simulated import Simulation
from ecbm_core import Project
from ecbm_core.cli import run as ecbm
from ecbm_core.data.dataset import Dataset
from ecbm_core.schema import Schema

_CASES = 20_000
_CELLS = "cells.npz"


def _make_project(cells: Path) -> str:
    """With the release's own simulation, which writes to its own store."""
    with np.load(cells) as stored:
        arrays = dict(stored)
    schema = Schema.model_validate_json(arrays.pop("schema").item())
    simulation = Simulation.of(Dataset(name="cells", schema=schema, **arrays), seed=0)
    simulation.answer_at_once(simulation.rng.random(simulation.truth.shape) < 1 / 12, checks=0.12)
    simulation.project.learn()
    return simulation.project.name


def _export(name: str, out: str) -> float:
    """Time `ecbm project export`, once every prediction has been made."""
    Project.open(name).labels()
    started = time.perf_counter()
    ecbm(["project", "export", name, "--out", out])
    return time.perf_counter() - started


def run(scratch: Path) -> Result:
    from benchmarks import released  # which the release lacks

    data = simulated.repeated(simulated.cells("test", 2000), _CASES)
    arrays = {name: getattr(data, name) for name in ("concepts", "classes", "splits", "features")}
    np.savez(scratch / _CELLS, schema=data.schema.model_dump_json(exclude_defaults=True), **arrays)
    script, home = Path(__file__), scratch / "home"
    old, new = scratch / "old.csv", scratch / "new.csv"
    *_, name, before = released.output_of(
        script, old, code=released.checkout(scratch), home=home
    ).split()
    *_, now = released.output_of(script, new, name, code=released.TODAY, home=home).split()

    columns = pd.read_csv(old, nrows=0).columns
    tables = pd.read_csv(old), pd.read_csv(new)[columns]
    numeric = tables[0].select_dtypes("float").columns
    is_equal = tables[0].eq(tables[1]) | (tables[0].isna() & tables[1].isna())
    is_equal[numeric] |= (tables[0][numeric] - tables[1][numeric]).abs() < 0.001
    detail = f"{float(now):.1f} s against {float(before):.1f}"
    return Result(
        [
            Measurement(
                "Times as fast as the last release",
                float(before) / float(now),
                form=".1f",
                detail=detail,
                target=at_least(10),
            ),
            Measurement(
                "Cells that differ, by 0.001 or more in a probability",
                int((~is_equal).sum().sum()),
                form=",d",
                detail=f"of {is_equal.size:,}",
            ),
        ]
    )


if __name__ == "__main__":
    project = sys.argv[2] if sys.argv[2:] else _make_project(Path(sys.argv[1]).with_name(_CELLS))
    print(project, _export(project, sys.argv[1]))
