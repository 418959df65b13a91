"""ECBM and the paper's baselines on the blood cells, from the default frozen features."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.comparison import Comparison
from benchmarks.results import DOCS, Result
from benchmarks.simulated import cells

_CELLS = 2000  # half to train on


def run(scratch: Path) -> Result:
    data = cells("test", _CELLS)
    is_train = np.random.default_rng(0).permutation(_CELLS) < _CELLS // 2
    data = replace(data, splits=np.where(is_train, "train", "test"), images=None)
    comparison = Comparison.of([data] * 3, "concept", scratch)
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    comparison.draw(figure.subplots(1, 3))
    figure.savefig(DOCS / "cells.png", dpi=110)
    return Result(tables=[comparison.table("Three seeds")])
