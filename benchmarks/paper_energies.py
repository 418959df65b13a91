"""What keeps the paper's own energies from getting all of a bird's concepts right."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.accuracies import accuracies
from benchmarks.birds import bird_features, train_uncalibrated
from benchmarks.results import Measurement, Result, Table
from ecbm_core.data import splits
from ecbm_core.data.dataset import Dataset
from ecbm_core.inference.factorised import Factorised
from ecbm_core.inference.joint import Labelled
from ecbm_core.networks.gradient import descend
from ecbm_core.networks.neural import NeuralEnergies
from ecbm_core.networks.solver import Solver
from ecbm_core.schema import UNKNOWN
from ecbm_core.training import calibrate

_IMAGES = 300  # Algorithm 1 is slow


def _row(name: str, energies: NeuralEnergies, data: Dataset, *, settle: bool) -> list[str]:
    infer = partial(descend, energies, Solver(energies).tensor(data.vectors), settle=settle)
    chunk = Labelled(Factorised(data.schema, len(data), infer), data.concepts, data.classes)
    return [name, *(f"{share:.1%}" for share in accuracies(data.schema, [chunk]))]


def _global_energy_alone(energies: NeuralEnergies, train: Dataset) -> list[Measurement]:
    """For one image of each class, with the class given."""
    data = train.take(np.unique(train.classes, return_index=True)[1])
    calibrate.set_weights(energies, {"class_weight": 0, "concept_weight": 0, "global_weight": 1})
    features, truth = Solver(energies).tensor(data.vectors), torch.tensor(data.concepts)
    with torch.no_grad():
        is_free = torch.ones_like(truth, dtype=torch.bool)
        stays = energies.settled(features, truth, torch.tensor(data.classes), is_free) == truth
    unknown = np.full_like(data.concepts, UNKNOWN)
    relaxed, _ = descend(energies, features, unknown, data.classes, settle=False)
    shares = {
        "Classes whose true concepts no single change improves": stays.all(1).float().mean(),
        "Classes whose true concepts the descent finds": np.mean(
            (data.schema.best(relaxed) == data.concepts).all(1)
        ),
        "Concepts that it leaves between 10% and 90%": np.mean(np.abs(relaxed - 0.5) < 0.4),
    }
    return [Measurement(what, float(share), form=".0%") for what, share in shares.items()]


def run(scratch: Path) -> Result:
    data = bird_features()
    known, test = data.split("train"), data.split("test")
    fold = splits.folds(known, 5)
    train, val = known.take(fold > 0), known.take(fold == 0)
    test = test.take(np.random.default_rng(0).permutation(len(test))[:_IMAGES])
    solver = train_uncalibrated(train, kind="neural", hidden=128, epochs=40, lr=5e-3, dropout=0.1)
    energies = solver.energies
    assert isinstance(energies, NeuralEnergies)
    rows = [
        _row("The paper's weights, Algorithm 1 alone", energies, test, settle=False),
        _row("The paper's weights, then whole steps", energies, test, settle=True),
    ]
    calibrate.fit_weights(energies, [calibrate.Fold(energies, val)])
    chosen = f"Weights 1 : {energies.concept_weight[0]:.2g} : {energies.global_weight:.2g}"
    rows += [
        _row(f"{chosen}, Algorithm 1 alone", energies, test, settle=False),
        _row(f"{chosen}, then whole steps (the default)", energies, test, settle=True),
    ]
    table = Table(["Seed 0", "Concept", "All concepts", "Class"], rows)
    return Result(_global_energy_alone(energies, train), [table])
