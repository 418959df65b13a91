"""How often the intervals of `Project.accuracy` hold the truth, in 1,000 simulated projects.

The projects take turns among two tasks and three reviewers, and share the processor's cores.
"""

import itertools
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.results import Measurement, Result, Table, at_least, below
from benchmarks.reviewers import CAREFUL, OVERLOOKING, SLIPPING, Reviewer, Session
from benchmarks.simulated import Simulation, cells, with_concepts
from ecbm_core.data.dataset import Dataset
from ecbm_core.labelling.accuracy import Accuracy, Share

_RUNS = 1000
_IMAGES = 250
_STAGES = {"Early": 150, "Late": 500}  # answers, of 1,000 labels
_EASY = ["granule_type", "granule_colour", "cytoplasm_colour"]
_HARD = ["nucleus_shape", "cell_size", "cell_shape"]
_NOISE = 2.5  # on the hard task's features, in their standard deviations
_SETTINGS = list(itertools.product(("Easy", "Hard"), (CAREFUL, SLIPPING, OVERLOOKING)))


class _Moment(NamedTuple):
    stage: str
    task: str
    reviewer: Reviewer
    right: float  # the true share
    width: float  # of its interval
    held: dict[str, list[bool]]  # for each kind of interval, whether those on the page hold


def _holds(interval: Accuracy | Share, truth: float) -> bool:
    return interval.low - 1e-9 <= truth <= interval.high + 1e-9


def _held(session: Session, accuracy: Accuracy, share_right: float) -> dict[str, list[bool]]:
    final, truth = session.tables()
    right = (final == truth).mean()
    return {
        "all labels": [_holds(accuracy, share_right)],
        "a question": [
            _holds(share, right[name or "class"]) for name, share in accuracy.by_question.items()
        ],
        "a rare value": session.rare_values_covered(accuracy),
    }


def _run(pools: dict[str, Dataset], seed: int) -> list[_Moment]:
    (task, reviewer), moments = _SETTINGS[seed % len(_SETTINGS)], []
    images = np.random.default_rng(seed).permutation(len(pools[task]))[:_IMAGES]
    session = Simulation.of(pools[task].take(images), seed).session(reviewer, fewest=125)
    with threadpool_limits(1):
        for stage, answers in _STAGES.items():
            session.work_until(answers)
            accuracy = session.project.accuracy()
            right, width = session.share_right(), accuracy.high - accuracy.low
            held = _held(session, accuracy, right)
            moments.append(_Moment(stage, task, reviewer, right, width, held))
    session.close()
    return moments


def _tasks(split: str) -> dict[str, Dataset]:
    data = cells(split, 2000)
    features = data.vectors.astype(np.float32)
    noise = np.random.default_rng(0).standard_normal(features.shape, np.float32)
    blurred = replace(data, features=features + _NOISE * features.std(0) * noise)
    return {"Easy": with_concepts(data, _EASY), "Hard": with_concepts(blurred, _HARD)}


def _coverage(moments: Sequence[_Moment]) -> dict[str, float]:
    return {
        kind: float(np.mean([one for each in moments for one in each.held[kind]]))
        for kind in moments[0].held
    }


def _row(moments: Sequence[_Moment]) -> list[str]:
    right, width = np.mean([(each.right, each.width) for each in moments], axis=0)
    shares = (f"{share:.0%}" for share in _coverage(moments).values())
    stage, task, reviewer, *_ = moments[0]
    return [stage, task, reviewer.name, f"{right:.1%}", f"{100 * width:.1f}", *shares]


def _result(moments: Sequence[_Moment]) -> Result:
    measurements = [
        Measurement(f"{stage}: the interval of {kind}", share, form=".1%", target=at_least(0.93))
        for stage in _STAGES
        for kind, share in _coverage([each for each in moments if each.stage == stage]).items()
    ]
    by_setting = {
        key: [each for each in moments if each[:3] == key]
        for key in ((stage, *setting) for stage in _STAGES for setting in _SETTINGS)
    }
    least = min(min(_coverage(each).values()) for each in by_setting.values())
    what = "The least in any row below"
    measurements.append(Measurement(what, least, form=".0%", target=at_least(0.93)))
    widest = 100 * max(each.width for each in by_setting["Late", "Hard", CAREFUL])
    what = "Late in the hard task, careful: the widest interval, in points"
    measurements.append(Measurement(what, widest, form=".1f", target=below(12)))
    header = ["When", "Task", "Reviewer", "Labels right", "Points wide"]
    header += [f"Holds for {kind}" for kind in moments[0].held]
    return Result(measurements, [Table(header, [_row(each) for each in by_setting.values()])])


def run(scratch: Path) -> Result:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as workers:
        runs = workers.map(partial(_run, _tasks("test")), range(_RUNS), chunksize=25)
        return _result([moment for moments in runs for moment in moments])
