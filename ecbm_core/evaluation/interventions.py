"""Fig. 2: what the answers of simulated reviewers do to the other concepts and to the class."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ecbm_core.inference.joint import Labelled
from ecbm_core.inference.policies import QuestionPolicy, doubt, information, shown_values
from ecbm_core.model.report import Curve
from ecbm_core.schema import UNKNOWN, Array, Schema

POLICIES: dict[str, QuestionPolicy] = {"most uncertain": doubt, "most informative": information}
ORDERS = ("random", *POLICIES)

Unit = Literal["concept", "group"]


class Scenario(NamedTuple):
    """How a simulated reviewer works.

    Without propagation the other concepts stay as predicted, the questions are ranked once, and
    the class is read from the whole vector, as in a concept bottleneck model.
    """

    unit: Unit = "concept"  # what one question covers
    order: str = "most uncertain"  # one of ORDERS
    propagation: bool = True
    wrong_answers: float = 0.0  # their share


def all_scenarios(schema: Schema) -> list[Scenario]:
    units: list[Unit] = ["concept"]
    if _count_units(schema, "group") < len(schema.concepts):
        units.append("group")
    options = itertools.product(units, ORDERS, (True, False), (0.0, 0.1))
    return [Scenario(*chosen) for chosen in options]


def curves(
    schema: Schema,
    chunks: Iterable[Labelled],
    scenarios: Sequence[Scenario],
    margin: float,
    *,
    up_to: int | None = None,
) -> tuple[Curve, ...]:
    """A curve for each scenario, stopping after `up_to` questions if that is given."""
    simulations = [_Simulation(schema, scenario, margin, up_to) for scenario in scenarios]
    labels = _LabelCounts()
    for seed, chunk in enumerate(chunks):
        labels.add(chunk)
        for simulation in simulations:
            simulation.add(chunk, seed)
    return tuple(simulation.curve(labels) for simulation in simulations)


def _unit_of_concepts(schema: Schema, unit: Unit) -> Array:
    """[G] the number of the question that covers each concept."""
    return schema.groups if unit == "group" else np.arange(len(schema.concepts))


def _count_units(schema: Schema, unit: Unit) -> int:
    return int(_unit_of_concepts(schema, unit).max()) + 1


def _schedule(n_units: int) -> list[int]:
    """One question at a time up to 12 units; with more, five single ones and then in tenths."""
    if n_units <= 12:
        return list(range(n_units + 1))
    tenths = np.linspace(0, n_units, 11).round().astype(int).tolist()
    return sorted({*range(6), *tenths})


def _answers(chunk: Labelled, wrong_share: float, rng: np.random.Generator) -> Array:
    """[B, G] what the reviewer would answer: the label, or now and then another value."""
    truth = chunk.concepts
    sizes = chunk.joint.schema.sizes
    other_values = (truth + rng.integers(1, sizes, truth.shape)) % sizes
    mistaken = (truth != UNKNOWN) & (rng.random(truth.shape) < wrong_share)
    return np.where(mistaken, other_values, truth)


@dataclass
class _LabelCounts:
    """What the accuracies are shares of."""

    images: int = 0
    concepts: int = 0
    images_with_concepts: int = 0
    images_with_class: int = 0

    def add(self, chunk: Labelled) -> None:
        labelled = chunk.concepts != UNKNOWN
        self.images += len(labelled)
        self.concepts += labelled.sum()
        self.images_with_concepts += labelled.any(1).sum()
        self.images_with_class += (chunk.classes != UNKNOWN).sum()


class _Simulation:
    """One scenario's counts, with an entry for each number of questions in `steps`."""

    def __init__(
        self, schema: Schema, scenario: Scenario, margin: float, up_to: int | None
    ) -> None:
        self.schema = schema
        self.scenario = scenario
        self.margin = margin
        self.steps = _schedule(_count_units(schema, scenario.unit))
        if up_to is not None:
            self.steps = [n for n in self.steps if n <= up_to]
        self.concepts_right = np.zeros(len(self.steps), dtype=int)
        self.all_concepts_right = np.zeros(len(self.steps), dtype=int)
        self.classes_right = np.zeros(len(self.steps), dtype=int)
        self.helped = np.zeros(len(self.steps), dtype=int)
        self.harmed = np.zeros(len(self.steps), dtype=int)

    def add(self, chunk: Labelled, seed: int) -> None:
        """Review a chunk's images, all at once, and count after each step."""
        rng = np.random.default_rng(seed)
        answers = _answers(chunk, self.scenario.wrong_answers, rng)
        labelled = chunk.concepts != UNKNOWN
        unit_of = _unit_of_concepts(self.schema, self.scenario.unit)
        membership = np.eye(unit_of.max() + 1)[unit_of]  # [G, U]
        policy = POLICIES.get(self.scenario.order)
        scores = rng.random((len(answers), membership.shape[1]))  # [B, U] for the random order
        asked = np.zeros(scores.shape, dtype=bool)

        belief = chunk.joint.prediction()
        predicted = self.schema.best(belief.concepts)
        first_classes = self.schema.best_class(belief.classes)
        self._count(0, chunk, predicted, first_classes, first_classes)
        for step, n_questions in enumerate(np.diff(self.steps), 1):
            if policy is not None:
                scores = (policy(self.schema, belief) * labelled) @ membership
            ranked = np.argsort(np.where(asked, np.inf, -scores), axis=1, kind="stable")
            np.put_along_axis(asked, ranked[:, :n_questions], True, axis=1)
            answered = self.schema.possible(np.where(asked[:, unit_of], answers, UNKNOWN), UNKNOWN)
            if self.scenario.propagation:
                belief = chunk.joint.given(answered)
                shown = shown_values(self.schema, predicted, belief.concepts, self.margin)
                classes = self.schema.best_class(belief.classes)
            else:
                shown = np.where(answered == UNKNOWN, predicted, answered)
                whole = chunk.joint.given(self.schema.possible(shown, UNKNOWN))
                classes = self.schema.best_class(whole.classes)
            self._count(step, chunk, shown, classes, first_classes)

    def _count(
        self, step: int, chunk: Labelled, shown: Array, classes: Array, first_classes: Array
    ) -> None:
        labelled = chunk.concepts != UNKNOWN
        right = shown == chunk.concepts
        class_is_right = classes == chunk.classes
        class_was_right = first_classes == chunk.classes
        self.concepts_right[step] += right.sum()
        self.all_concepts_right[step] += ((right == labelled).all(1) & labelled.any(1)).sum()
        self.classes_right[step] += class_is_right.sum()
        self.helped[step] += (class_is_right & ~class_was_right).sum()
        self.harmed[step] += (class_was_right & ~class_is_right).sum()

    def curve(self, labels: _LabelCounts) -> Curve:
        of_class = slice(None if self.schema.has_classes else 0)
        return Curve(
            **self.scenario._asdict(),
            images=labels.images,
            asked=tuple(self.steps),
            concept_accuracy=_shares(self.concepts_right, labels.concepts),
            overall_concept_accuracy=_shares(self.all_concepts_right, labels.images_with_concepts),
            class_accuracy=_shares(self.classes_right[of_class], labels.images_with_class),
            helped=tuple(self.helped[of_class].tolist()),
            harmed=tuple(self.harmed[of_class].tolist()),
        )


def _shares(counts: Array, total: int) -> tuple[float, ...]:
    return tuple((counts / max(total, 1)).round(5).tolist())
