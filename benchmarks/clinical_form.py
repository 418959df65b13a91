"""What an ordered category and a wanted sensitivity give on the breast scans, in five folds."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.results import Result, Table
from benchmarks.simulated import Simulation, with_features
from ecbm_core.data import splits
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.sources import open_dataset
from ecbm_core.data.tables.roles import Options
from ecbm_core.evaluation.intervals import share
from ecbm_core.inference.joint import Joint
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records import form_specs
from ecbm_core.records.model_schemas import schema_of
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.training import pipeline
from ecbm_core.training.settings import make_settings

_WANTED = 0.95
_FOLDS = 5
Learner = Callable[[Dataset, Path], Joint]  # from the training split, for the test split


def _lesions(kind_of_category: str) -> Dataset:
    form = {
        "class": {"values": ["benign", "malignant"]},
        "shape": {"values": ["oval", "round", "irregular"]},
        "margin": {"values": ["circumscribed", "not circumscribed"]},
        "edge": {
            "kind": "several",
            "values": ["angular", "indistinct", "microlobulated", "spiculated"],
            "only_if": {"margin": ["not circumscribed"]},
        },
        "halo": {"values": ["no", "yes"]},
        "BIRADS": {"kind": kind_of_category, "values": ["2", "3", "4a", "4b", "4c", "5"]},
    }
    schema = schema_of(form_specs.form_of(form_specs.read(form)))
    data = open_dataset("breast", Options(asked=schema, is_form=True))
    return with_features(data.take(data.classes != UNKNOWN))


def _by_training(data: Dataset, scratch: Path) -> Joint:
    out, settings = scratch / "model", make_settings()
    model = pipeline.train(data, out, settings, positive="malignant", sensitivity=_WANTED)
    assert model
    return model.solver.joint(data.split("test").vectors)


def _in_a_project(data: Dataset, _: Path) -> Joint:
    simulation = Simulation.of(data, seed=0)
    simulation.project.find("malignant", sensitivity=_WANTED)
    is_train = simulation.data.splits == "train"
    simulation.answer_at_once(is_train[:, None] & (simulation.truth != UNKNOWN))
    simulation.project.learn()
    predictions = Predictions(simulation.rows)
    assert predictions.model
    features = data.split("test").vectors
    return predictions.model.solver.joint(features, schema=predictions.outputs.schema)


def _held_out(data: Dataset, learn: Learner, scratch: Path) -> dict[str, Array]:
    """Return, for each figure, an entry for each case: without answers, and with them."""
    folds, fold_of = [], splits.folds(data, _FOLDS)
    for number in range(_FOLDS):
        fold = replace(data, splits=np.where(fold_of == number, "test", "train"), images=None)
        test, joint = fold.split("test"), learn(fold, scratch)
        schema, category = joint.schema, test.concepts[:, -1]
        descriptors = np.column_stack([test.concepts[:, :-1], np.full(len(test), UNKNOWN)])
        of_category = joint.prediction(), joint.given(descriptors)
        of_class = joint.prediction(), joint.given(test.concepts)
        found = {
            "loss": [-np.log(schema.pick(b.concepts, test.concepts)[:, -1]) for b in of_category],
            "steps": [abs(schema.best(b.concepts)[:, -1] - category) for b in of_category],
            "by threshold": [schema.best_class(belief.classes) == 1 for belief in of_class],
            "by majority": [belief.classes.argmax(1) == 1 for belief in of_class],
            "is_malignant": [test.classes == 1] * 2,
        }
        folds.append(found)
    return {name: np.hstack([fold[name] for fold in folds]) for name in folds[0]}


def run(scratch: Path) -> Result:
    of_order, of_threshold, faults = [], [], []
    for name, learn in {"`ecbm train`": _by_training, "A project": _in_a_project}.items():
        for kind, shown in {"one": "No order, likeliest", "ordered": "Ordered, median"}.items():
            found = _held_out(_lesions(kind), learn, scratch)
            figures = np.column_stack([found["loss"].mean(1), found["steps"].mean(1)]).ravel()
            of_order.append([name, shown, *(f"{each:.2f}" for each in figures)])
        is_malignant = found["is_malignant"][0]
        for rule in ("by majority", "by threshold"):
            rates = [
                share(hits)
                for calls in found[rule]
                for hits in (calls[is_malignant], ~calls[~is_malignant])
            ]
            of_threshold.append([name, rule.capitalize(), *map(str, rates)])
        if not all(each and each.low <= _WANTED <= each.high for each in rates[::2]):
            faults.append(f"{name}: the wanted sensitivity is outside a held-out one's interval.")
    losses = [
        "Log loss",
        "Steps off",
        "Log loss, descriptors given",
        "Steps off, descriptors given",
    ]
    shares = ["Sensitivity", "Specificity", "Sensitivity, answered", "Specificity, answered"]
    tables = [
        Table(["Fitted by", "Category", *losses], of_order),
        Table(["Fitted by", "Class", *shares], of_threshold),
    ]
    return Result(tables=tables, faults=faults)
