"""Whether the class's probabilities hold after answers, for both fitters, by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from benchmarks.breast import each_fold_held_out, lesions
from benchmarks.results import Measurement, Result, Table, at_most
from benchmarks.simulated import cells, learned_in_a_project
from ecbm_core import Model
from ecbm_core.data.dataset import Dataset
from ecbm_core.evaluation.after_answers import revealed
from ecbm_core.model.report import SURE
from ecbm_core.schema import Array
from ecbm_core.training import pipeline
from ecbm_core.training.settings import Settings

_SHARES = np.linspace(0, 1, 5)  # of the concepts that are answered
_NONE_HALF_ALL = slice(None, None, 2)
_DRAWS = 4  # of which concepts those are


def _by_training(data: Dataset, scratch: Path) -> Model:
    model = pipeline.train(data, scratch / "model", Settings())
    assert model is not None
    return model


_FITTERS: dict[str, Callable[[Dataset, Path], Model]] = {
    "`ecbm train`": _by_training,
    "a project": lambda data, scratch: learned_in_a_project(data),
}


@dataclass(frozen=True)
class _Scores:
    """Of every case, from the fold that held it out."""

    log_p: Array  # [_DRAWS, _SHARES, N, Y]
    truth: Array  # [N]
    concepts_right: float  # with no answers

    @classmethod
    def of(cls, models: list[Model], tests: list[Dataset]) -> "_Scores":
        log_p, right = [], []
        for model, test in zip(models, tests, strict=True):
            test = test.in_terms_of(model.schema)
            joint = model.solver.joint(test.vectors)
            answers = [
                revealed(test.concepts, part, draw) for draw in range(_DRAWS) for part in _SHARES
            ]
            found = log_softmax([joint.log_prob(each) for each in answers], 2)
            log_p.append(found.reshape(_DRAWS, len(_SHARES), *found.shape[1:]))
            right.append(model.schema.best(joint.prediction().concepts) == test.concepts)
        truth = np.concatenate([test.classes for test in tests])
        return cls(np.concatenate(log_p, 2), truth, float(np.concatenate(right).mean()))

    @property
    def losses(self) -> Array:
        """[_SHARES, N] the class's log loss."""
        return -self.log_p[:, :, np.arange(len(self.truth)), self.truth].mean(0)

    def sure_calls(self) -> Array:
        """Whether each call over 99% is wrong, with none, half and all answered in one draw."""
        log_p = self.log_p[0, _NONE_HALF_ALL]
        return (log_p.argmax(2) != self.truth)[log_p.max(2) > np.log(SURE)]

    def largest_rise(self) -> float:
        """Of the log loss from one share to the next, in standard errors."""
        rises = np.diff(self.losses, axis=0)
        return float((rises.mean(1) / rises.std(1) * np.sqrt(len(self.truth))).max())

    def row(self) -> list[str]:
        calls = self.sure_calls()
        return [
            *(f"{loss:.3f}" for loss in self.losses.mean(1)[_NONE_HALF_ALL]),
            f"{calls.sum()} of {len(calls):,}",
            f"{(self.log_p[0, 0].argmax(1) == self.truth).mean():.1%}",
            f"{self.concepts_right:.1%}",
        ]


def _regression_loss(folds: list[Dataset]) -> float:
    """The log loss of scikit-learn's default logistic regression on the true concepts."""
    losses = []
    for data in folds:
        train, test = data.split("train"), data.split("test")
        regression = LogisticRegression(max_iter=1000)
        regression.fit(data.schema.one_hot(train.concepts), train.classes)
        log_p = regression.predict_log_proba(data.schema.one_hot(test.concepts))
        losses.append(-log_p[np.arange(len(test)), test.classes])
    return float(np.concatenate(losses).mean())


def run(scratch: Path) -> Result:
    sets = {
        "252 breast scans": lesions(scratch),
        "200 cells": cells("test", 200),
        "2,000 cells": cells("test", 2000),
    }
    rows, faults = [], []
    scores: dict[str, list[_Scores]] = {fitter: [] for fitter in _FITTERS}
    for name, data in sets.items():
        folds = list(each_fold_held_out(data))
        regression = _regression_loss(folds)
        for fitter, fit in _FITTERS.items():
            models = [fit(each, scratch / f"{name} {fold}") for fold, each in enumerate(folds)]
            found = _Scores.of(models, [each.split("test") for each in folds])
            scores[fitter].append(found)
            none, half, everything, *others = found.row()
            rows.append([name, fitter, none, half, everything, f"{regression:.3f}", *others])
            if found.losses[-1].mean() > regression:
                faults.append(f"On {name}, {fitter} loses more than a logistic regression.")
    header = ["Data", "Fitted by", "Log loss: no answers", "Half", "All", "Logistic regression"]
    header += ["Calls over 99% that are wrong", "Class right", "Concepts right"]
    measurements = [each for pair in scores.items() for each in _pooled(*pair)]
    return Result(measurements, [Table(header, rows)], faults)


def _pooled(fitter: str, scores: list[_Scores]) -> list[Measurement]:
    calls = np.concatenate([each.sure_calls() for each in scores])
    return [
        Measurement(
            f"Calls over 99% that are wrong, {fitter}",
            calls.mean(),
            form=".2%",
            detail=f"{calls.sum()} of {len(calls):,}",
            target=at_most(0.02),
        ),
        Measurement(
            f"Largest rise of the log loss with more answers, in standard errors, {fitter}",
            max(each.largest_rise() for each in scores),
            form=".1f",
            target=at_most(2),
        ),
    ]
