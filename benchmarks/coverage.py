"""How often the interval of `Project.accuracy` holds the true share of right labels."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.results import Measurement, Result, at_least, below
from benchmarks.simulated import Simulation, cells, with_concepts
from ecbm_core.data.dataset import Dataset

_RUNS = 100
_IMAGES = 250
_STAGES = {"early": 150, "late": 500}  # answers, of 1,000 labels
_EASY = ["granule_type", "granule_colour", "cytoplasm_colour"]
_HARD = ["nucleus_shape", "cell_size", "cell_shape"]
_NOISE = 2.5  # on the hard task's features, in their standard deviations


class _Moment(NamedTuple):
    truth: float
    is_covered: bool
    width: float
    rare_covered: float  # the share of the rare values whose missed cases are in their interval


def _run(pool: Dataset, seed: int) -> list[_Moment]:
    images = np.random.default_rng(seed).permutation(len(pool))[:_IMAGES]
    session, moments = Simulation.of(pool.take(images), seed).session(fewest=125), []
    for answers in _STAGES.values():
        session.work_until(answers)
        accuracy, truth = session.project.accuracy(), session.share_right()
        is_covered = accuracy.low - 1e-9 <= truth <= accuracy.high + 1e-9
        rare = float(np.mean(session.rare_values_covered(accuracy)))
        moments.append(_Moment(truth, is_covered, accuracy.high - accuracy.low, rare))
    session.close()
    return moments


def tasks(split: str) -> dict[str, Dataset]:
    data = cells(split, 2000)
    features = data.vectors.astype(np.float32)
    noise = np.random.default_rng(0).standard_normal(features.shape, np.float32)
    blurred = replace(data, features=features + _NOISE * features.std(0) * noise)
    return {"Easy": with_concepts(data, _EASY), "Hard": with_concepts(blurred, _HARD)}


def measured(task: str, pool: Dataset, runs: int) -> list[Measurement]:
    by_stage = zip(*(_run(pool, seed) for seed in range(runs)), strict=True)
    found = []
    for stage, moments in zip(_STAGES, by_stage, strict=True):
        truth, covered, width, rare = np.mean(moments, axis=0)
        what = f"{task} task, {stage}: intervals that hold the truth"
        detail = f"{truth:.1%} of labels right; {100 * width:.1f} points wide"
        found.append(Measurement(what, covered, form=".0%", detail=detail, target=at_least(0.93)))
        what = f"{task} task, {stage}: rare values whose interval holds the missed cases"
        found.append(Measurement(what, rare, form=".0%", target=at_least(0.93)))
    if task == "Hard":
        widest = 100 * max(moment.width for moment in moments)
        what = "Hard task, late: the widest interval, in points"
        found.append(Measurement(what, widest, form=".1f", target=below(12)))
    return found


def run(scratch: Path) -> Result:
    pools = tasks("test").items()
    return Result([each for task, pool in pools for each in measured(task, pool, _RUNS)])
