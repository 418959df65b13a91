"""The weighted blocks of features against the best single block, or all eight unweighted."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.results import Measurement, Result, at_most
from benchmarks.simulated import cells, learned_in_a_project
from ecbm_core import Model
from ecbm_core.data.dataset import Dataset
from ecbm_core.inference.outcomes import Outcomes
from ecbm_core.schema import UNKNOWN, Array, Schema
from ecbm_core.storage.paths import data_home
from ecbm_core.training import pipeline
from ecbm_core.training.blocks import BLOCKS
from ecbm_core.training.settings import Settings

_TRAINING_CELLS = 600  # as many as there are birds to train on


def _birds() -> Dataset:
    stored = np.load(data_home() / "cub" / "features_20_species_8_blocks.npz")
    species, classes = np.unique(stored["species"], return_inverse=True)
    return Dataset(
        name="birds",
        schema=Schema(classes=tuple(map(str, species))),
        concepts=np.zeros((len(classes), 0), int),
        classes=classes,
        splits=np.where(stored["is_train"], "train", "test"),
        features=stored["features"],
    )


def _cells() -> Dataset:
    data = cells("test", 2000)
    is_train = np.random.default_rng(0).permutation(len(data)) < _TRAINING_CELLS
    return replace(data, splits=np.where(is_train, "train", "test"), images=None, patients=None)


def _share_right(model: Model, data: Dataset) -> float:
    outcomes = Outcomes.predicted(model.solver.chunks(data.split("test")))
    truth = np.column_stack([outcomes.true_classes, outcomes.true_concepts])
    right = np.column_stack([outcomes.classes, outcomes.concepts]) == truth
    return float(right[truth != UNKNOWN].mean())


def _in_a_project(data: Dataset, scratch: Path) -> float:
    return _share_right(learned_in_a_project(data), data)


def _by_training(data: Dataset, scratch: Path) -> float:
    model = pipeline.train(data, scratch / "model", Settings())
    assert model is not None
    return _share_right(model, data)


def _single_choices(features: Array) -> dict[str, Array]:
    """Each has a constant column more, so that it is not taken for eight blocks and weighted."""
    choices = {f"block {b}": block for b, block in enumerate(np.hsplit(features, BLOCKS), 1)}
    choices["all eight"] = features
    return {name: np.pad(each, [(0, 0), (0, 1)]) for name, each in choices.items()}


def _compare(
    what: str, data: Dataset, score: Callable[[Dataset, Path], float], scratch: Path
) -> Measurement:
    weighted = score(data, scratch)
    choices = _single_choices(data.vectors).items()
    singles = {name: score(replace(data, features=each), scratch) for name, each in choices}
    best = max(singles, key=singles.__getitem__)
    detail = f"{weighted:.1%}; {best} {singles[best]:.1%}; unweighted {singles['all eight']:.1%}"
    behind = 100 * (singles[best] - weighted)
    return Measurement(
        f"{what}: points behind", behind, form=".1f", detail=detail, target=at_most(1)
    )


def run(scratch: Path) -> Result:
    ways = {"in a project": _in_a_project, "by `ecbm train`": _by_training}
    return Result(
        [
            _compare(f"{name}, {way}", data, score, scratch)
            for name, data in {"Birds": _birds(), "Cells": _cells()}.items()
            for way, score in ways.items()
        ]
    )
