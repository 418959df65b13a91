"""Everything that is measured on a set of labelled images."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ecbm_core.data.dataset import Dataset
from ecbm_core.evaluation import interventions, rule_effects
from ecbm_core.evaluation.after_answers import after_answers
from ecbm_core.evaluation.metrics import measure
from ecbm_core.inference.joint import Labelled
from ecbm_core.model.manifest import Rules
from ecbm_core.model.report import Report
from ecbm_core.networks.solver import Solver
from ecbm_core.schema import UNKNOWN, Array, Decision, Schema

# Simulations repeat inference hundreds of times per image, so they take a seeded sample.
_EXACT_SAMPLE = 4000


class Part(NamedTuple):
    """Images with their features, and a model that was not trained on them."""

    solver: Solver
    data: Dataset


class HeldOut:
    """Held-out images: one part, or one for each fold of a cross-validation.

    `solver` is `exact`, `gradient`, or None for the default.
    """

    def __init__(self, parts: Iterable[Part], solver: str | None = None) -> None:
        self.parts = [Part(each.solver, each.data.as_evidence()) for each in parts]
        self.solver = solver

    def __len__(self) -> int:
        return sum(len(part.data) for part in self.parts)

    @property
    def schema(self) -> Schema:
        return self.parts[0].solver.schema

    @property
    def exact(self) -> bool:
        return self.solver != "gradient" and self.parts[0].solver.prior is not None

    @property
    def patients(self) -> Array | None:
        """[N] in the order of `chunks`; None if the data has no patients."""
        known = [part.data.patients for part in self.parts if part.data.patients is not None]
        return np.concatenate(known) if len(known) == len(self.parts) else None

    def decide_by(self, decision: Decision | None) -> None:
        """Let every part's solver choose the class by this decision."""
        for part in self.parts:
            part.solver.schema = part.solver.schema.deciding(decision)

    def chunks(self) -> Iterator[Labelled]:
        for part in self.parts:
            yield from part.solver.chunks(part.data, self.solver)

    def sample(self, gradient_images: int = 24) -> Iterator[Labelled]:
        """As `chunks`, over a seeded sample, and without the outcomes, which nobody is asked.
        Algorithm 1 is slow, so it gets a smaller one."""
        wanted = _EXACT_SAMPLE if self.exact else gradient_images
        share = min(1, wanted / len(self))
        for part in self.parts:
            shuffled = np.random.default_rng(0).permutation(len(part.data))
            rows = np.sort(shuffled[: round(share * len(part.data))])
            data = part.data.take(rows)
            askable = np.where(self.schema.is_outcome, UNKNOWN, data.concepts)
            yield from part.solver.chunks(replace(data, concepts=askable), self.solver)


def evaluate(held_out: HeldOut, rules: Rules, *, curves: bool = True) -> Report:
    """The figures without any answer, and what simulated reviewers get from answering."""
    schema = held_out.schema
    report = measure(schema, held_out.chunks(), held_out.patients)
    if all((part.data.concepts == UNKNOWN).all() for part in held_out.parts):
        return report  # there is nothing to answer
    scenarios = interventions.all_scenarios(schema) if curves else []
    (propagation,) = rule_effects.propagation(held_out.sample(), [rules.margin])
    (effort,) = rule_effects.effort(held_out.sample(), rules.margin, [rules.stop])
    simulated = {
        "after_answers": after_answers(held_out.parts, held_out.patients) if held_out.exact else (),
        "propagation": propagation,
        "effort": effort,
        "curves": interventions.curves(schema, held_out.sample(), scenarios, rules.margin),
    }
    return report.model_copy(update=simulated)
