"""ECBM beside the baselines, on one set of features: a table, and the intervention curves."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from benchmarks import baselines
from benchmarks.accuracies import Accuracies, accuracies
from benchmarks.results import Table
from ecbm_core import Model
from ecbm_core.data.dataset import Dataset
from ecbm_core.evaluation.interventions import Scenario, Unit, curves
from ecbm_core.inference.joint import Labelled
from ecbm_core.model.report import Curve
from ecbm_core.training import pipeline
from ecbm_core.training.settings import make_settings

ECBM = "ECBM"
CEM = "CEM with RandInt"
BLACK_BOX = "Black box"
WITH_CONCEPTS = {
    "CBM": baselines.CBM,
    CEM: baselines.CEM,
    "PCBM": baselines.PCBM,
    "ProbCBM": baselines.ProbCBM,
}
_BASELINES = WITH_CONCEPTS | {BLACK_BOX: baselines.BlackBox}
_LINES = ("-", "--", ":", "-.", (0, (5, 1)))

Method = Callable[[Dataset], Iterable[Labelled]]  # a trained model's joints for some images


@dataclass(frozen=True)
class Trial:
    """One method with one seed, on the test split."""

    unaided: Accuracies
    class_after_three: float  # answers, to the most uncertain concepts
    curve: Curve  # Fig. 2: answers come in random order


def _trial(method: Method, test: Dataset, margin: float, unit: Unit) -> Trial:
    (three_answers,) = curves(test.schema, method(test), [Scenario()], margin, up_to=3)
    (at_random,) = curves(test.schema, method(test), [Scenario(unit, "random")], margin)
    return Trial(accuracies(test.schema, method(test)), three_answers.class_accuracy[3], at_random)


def _mean_and_spread(shares: Sequence[float]) -> str:
    return f"{np.mean(shares):.1%} ± {np.std(shares):.1%}"


@dataclass(frozen=True)
class Comparison:
    models: list[Model]  # ECBM's, one for each run
    recipes: dict[str, baselines.Recipe]
    trials: dict[str, list[Trial]]
    unit: Unit  # what one answer of the curves covers

    @classmethod
    def of(cls, runs: Sequence[Dataset], unit: Unit, scratch: Path) -> "Comparison":
        """Train and test every method on each of `runs`, with a seed for each. The baselines'
        settings are chosen on the first one's training images."""
        first = runs[0].split("train")
        recipes = {name: baselines.choose_recipe(kind, first) for name, kind in _BASELINES.items()}
        models, trials = [], defaultdict(list)
        for seed, data in enumerate(runs):
            train, test = data.split("train"), data.split("test")
            model = pipeline.train(data, scratch / f"seed {seed}", make_settings(seed=seed))
            assert model
            models.append(model)
            margin = model.manifest.rules.margin
            trials[ECBM].append(_trial(model.solver.chunks, test, margin, unit))
            for name, kind in _BASELINES.items():
                baseline = baselines.fit(kind, train, recipes[name], seed=seed)
                trials[name].append(_trial(baseline.chunks, test, margin, unit))
        return cls(models, recipes, trials, unit)

    def table(self, runs: str) -> Table:
        """`runs` says what the spread is over."""
        rows = []
        for name, by_seed in self.trials.items():
            concept = _mean_and_spread([trial.unaided.concept for trial in by_seed])
            all_concepts = _mean_and_spread([trial.unaided.all_concepts for trial in by_seed])
            class_ = _mean_and_spread([trial.unaided.class_ for trial in by_seed])
            after_three = _mean_and_spread([trial.class_after_three for trial in by_seed])
            if name == BLACK_BOX:  # it has no concepts
                rows.append([name, "", "", class_, ""])
            else:
                rows.append([name, concept, all_concepts, class_, after_three])
        header = [runs, "Concept", "All concepts", "Class", "Class after 3 answers"]
        return Table(header, rows)

    def draw(self, panels: Sequence[Axes]) -> None:
        """Fig. 2, in three panels."""
        titles = {
            "concept_accuracy": "Concept accuracy",
            "overall_concept_accuracy": "All concepts right",
            "class_accuracy": "Class accuracy",
        }
        for panel, (field, title) in zip(panels, titles.items(), strict=True):
            for name, style in zip((ECBM, *WITH_CONCEPTS), _LINES, strict=True):
                asked = self.trials[name][0].curve.asked
                by_seed = np.array([getattr(trial.curve, field) for trial in self.trials[name]])
                panel.errorbar(asked, by_seed.mean(0), by_seed.std(0), ls=style, label=name)
            panel.set(title=title, xlabel=f"{self.unit.title()}s answered, in random order")
        panels[0].legend()
