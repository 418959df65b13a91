"""The paper's experiments, on real features of 100 CUB classes with stand-in labels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.figure import Figure

from benchmarks import baselines
from benchmarks.accuracies import accuracies
from benchmarks.comparison import BLACK_BOX, CEM, ECBM, WITH_CONCEPTS, Comparison, Trial
from benchmarks.results import DOCS, Measurement, Result, Table, at_least, at_most
from ecbm_core import Model
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.sources import open_dataset
from ecbm_core.data.tables.roles import Options
from ecbm_core.inference.factorised import Factorised, Infer
from ecbm_core.inference.joint import Labelled, logsumexp
from ecbm_core.inference.mixture import MixturePrior
from ecbm_core.model.report import Report
from ecbm_core.networks.solver import Solver
from ecbm_core.schema import Array, Schema
from ecbm_core.storage.paths import data_home
from ecbm_core.training import pipeline
from ecbm_core.training.learners import new_energies
from ecbm_core.training.loop import Learner, fit
from ecbm_core.training.settings import make_settings

_HARD_ECBM = "ECBM, hard"
_WEIGHTS = (0.01, 0.1, 2, 4)  # Table 5
_GROUP_COUNTS = (3, 7, 14, 28)  # Fig. 11
_DESCENT_IMAGES = 300  # Algorithm 1 is slow

Leakage = dict[str, list[float]]  # each method's class accuracy at each of _GROUP_COUNTS


def train_uncalibrated(
    train: Dataset, *, without: Literal["class", "concept"] | None = None, **overrides: Any
) -> Solver:
    """Steps 1 and 2 alone, perhaps `without` the image's class or concept energy."""
    settings = make_settings(**overrides)
    energies, _ = new_energies(train, train.vectors.shape[1], settings)
    if without:
        energies.get_buffer(f"{without}_weight").zero_()
    fit(pipeline.start_fabric(), Learner(energies), train, None, settings)
    return Solver(energies)


# ECBM against the baselines


def _mean(shares: Iterable[float]) -> float:
    return float(np.mean(list(shares)))


def _against_baselines(trials: dict[str, list[Trial]], n_images: int) -> list[Measurement]:
    def class_accuracy(name: str) -> float:
        return _mean(trial.unaided.class_ for trial in trials[name])

    def after_three(name: str) -> float:
        return _mean(trial.class_after_three for trial in trials[name])

    black_box = class_accuracy(BLACK_BOX)
    black_box_low = black_box - 1.96 * np.sqrt(black_box * (1 - black_box) / n_images)
    best_rival = max(map(after_three, WITH_CONCEPTS))
    return [
        Measurement(
            "All concepts right",
            _mean(trial.unaided.all_concepts for trial in trials[ECBM]),
            form=".2%",
            target=at_least(0.95),
        ),
        Measurement(
            "Class accuracy",
            class_accuracy(ECBM),
            form=".2%",
            detail=f"the black box's 95% interval starts at {black_box_low:.2%}",
            target=at_least(black_box_low),
        ),
        Measurement(
            "Class accuracy after 3 answers",
            after_three(ECBM),
            form=".2%",
            detail=f"the best baseline: {best_rival:.2%}",
            target=at_least(max(0.99, best_rival)),
        ),
    ]


def _worst_harm(report: Report) -> float:
    """The largest share of right classes that right answers turn wrong, on any curve."""
    shares = []
    for curve in report.curves:
        if curve.propagation and not curve.wrong_answers:
            right_at_first = curve.class_accuracy[0] * curve.images
            shares.append(max(curve.harmed) / right_at_first)
    return max(shares)


def _share_repaired(report: Report) -> float:
    assert report.propagation
    return report.propagation.repaired / report.propagation.others_wrong


def _effects_of_answers(models: Sequence[Model]) -> list[Measurement]:
    reports = [model.manifest.reports["test"] for model in models]
    return [
        Measurement(
            "Right classes turned wrong, at the worst point of any curve",
            _mean(_worst_harm(report) for report in reports),
            form=".2%",
            target=at_most(0.001),
        ),
        Measurement(
            "Other wrong concepts repaired by one correction",
            _mean(_share_repaired(report) for report in reports),
            form=".1%",
            target=at_least(0.6),
        ),
    ]


# Tables 4 and 5: ablations


def _reweighted(
    solver: Solver, data: Dataset, *, class_: float = 1, concept: float = 1, global_: float = 1
) -> Iterator[Labelled]:
    """With each energy times a weight. With one component per class, a weight on the global energy
    is a power of theta."""
    assert isinstance(solver.prior, MixturePrior) and solver.prior.log_pi.shape[1] == 1
    prior = MixturePrior(solver.prior.log_pi, np.exp(solver.prior.log_theta * global_))
    for rows in np.array_split(np.arange(len(data)), 40):  # bounds memory
        e_class, e_concept = solver.image_energies(data.vectors[rows])
        joint = prior.joint(data.schema, e_class * class_, e_concept * concept)
        yield Labelled(joint, data.concepts[rows], data.classes[rows])


def _ablation_table(solver: Solver, train: Dataset, test: Dataset) -> Table:
    def row(name: str, chunks: Iterable[Labelled]) -> list[str]:
        return [name, *(f"{share:.1%}" for share in accuracies(test.schema, chunks))]

    class_only = train_uncalibrated(train, without="concept")
    through_concepts = train_uncalibrated(train, without="class")
    class_only_accuracy = accuracies(test.schema, class_only.chunks(test)).class_
    sample = test.take(np.random.default_rng(0).permutation(len(test))[:_DESCENT_IMAGES])
    by_descent = f"Algorithm 1 ({_DESCENT_IMAGES} images)"
    rows = [
        row("ECBM", solver.chunks(test)),
        row(f"ECBM, {by_descent}", solver.chunks(sample, "gradient")),
        ["Trained with x-y only", "", "", f"{class_only_accuracy:.1%}"],
        row("Trained with x-c-y only", through_concepts.chunks(test)),
    ]
    for weight in _WEIGHTS:
        rows.append(row(f"Class weight × {weight}", _reweighted(solver, test, class_=weight)))
    for weight in _WEIGHTS:
        rows.append(row(f"Concept weight × {weight}", _reweighted(solver, test, concept=weight)))
    for weight in _WEIGHTS:
        rows.append(row(f"Global weight × {weight}", _reweighted(solver, test, global_=weight)))
    return Table(["Seed 0", "Concept", "All concepts", "Class"], rows)


# Fig. 11: leakage


def _with_groups(data: Dataset, count: int) -> Dataset:
    """Only the first `count` of the groups, in a seeded order."""
    groups = data.schema.groups
    kept_groups = np.random.default_rng(0).permutation(groups.max() + 1)[:count]
    kept = np.flatnonzero(np.isin(groups, kept_groups))
    concepts = tuple(data.schema.concepts[g] for g in kept)
    schema = Schema(concepts=concepts, classes=data.schema.classes)
    return replace(data, schema=schema, concepts=data.concepts[:, kept])


def _whatever_the_answers(concepts: Array, classes: Array) -> Infer:
    return lambda values, known_classes: (concepts, classes)


def _hard_chunks(solver: Solver, data: Dataset) -> Iterator[Labelled]:
    """The class from the rounded concepts and the global energy alone: nothing can leak."""
    assert isinstance(solver.prior, MixturePrior)
    schema = data.schema
    for chunk in solver.chunks(data):
        concepts = chunk.joint.prediction().concepts
        logits = schema.one_hot(schema.best(concepts)) @ solver.prior.log_theta
        classes = np.exp(logits - logsumexp(logits)[:, None])
        joint = Factorised(schema, len(classes), _whatever_the_answers(concepts, classes))
        yield replace(chunk, joint=joint)


def _leakage(data: Dataset, cem_recipe: baselines.Recipe) -> Leakage:
    """Class accuracy when only some groups of concepts exist."""
    leakage = defaultdict(list)
    for count in _GROUP_COUNTS:
        fewer = _with_groups(data, count)
        train = fewer.split("train")
        test = fewer.split("test")
        solver = train_uncalibrated(train)
        cem = baselines.fit(baselines.CEM, train, cem_recipe, seed=0)
        by_method = {
            ECBM: solver.chunks(test),
            _HARD_ECBM: _hard_chunks(solver, test),
            CEM: cem.chunks(test),
        }
        for name, chunks in by_method.items():
            leakage[name].append(accuracies(fewer.schema, chunks).class_)
    return leakage


def _plot(comparison: Comparison, leakage: Leakage) -> Figure:
    """Fig. 2 in three panels, and Fig. 11 in a fourth."""
    figure = Figure(figsize=(13, 3.2), layout="constrained")
    *curve_panels, leakage_panel = figure.subplots(1, 4)
    comparison.draw(curve_panels)
    for name, style in {ECBM: "-o", _HARD_ECBM: "-.s", CEM: ":^"}.items():
        leakage_panel.plot(_GROUP_COUNTS, leakage[name], style, label=name)
    leakage_panel.set(title="Leakage: class accuracy", xlabel="Groups of concepts in training")
    leakage_panel.legend()
    return figure


def bird_features() -> Dataset:
    return open_dataset("cub", Options(features=data_home() / "cub" / "features_100_classes.npz"))


def run(scratch: Path) -> Result:
    data = bird_features()
    train = data.split("train")
    test = data.split("test")
    comparison = Comparison.of([data] * 3, "group", scratch)
    _plot(comparison, _leakage(data, comparison.recipes[CEM])).savefig(DOCS / "birds.png", dpi=110)
    return Result(
        measurements=[
            *_against_baselines(comparison.trials, len(test)),
            *_effects_of_answers(comparison.models),
        ],
        tables=[
            comparison.table("Three seeds"),
            _ablation_table(comparison.models[0].solver, train, test),
        ],
    )
