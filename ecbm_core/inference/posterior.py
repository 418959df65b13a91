"""What the model believes about one image after some answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ecbm_core.inference.doubts import CoOccurrence
from ecbm_core.inference.joint import Joint, Marginals
from ecbm_core.inference.policies import next_concepts, shown_values
from ecbm_core.schema import UNKNOWN, Array, GivenAnswers

ValueSource = Literal["predicted", "confirmed", "propagated", "not applicable"]
UNCERTAIN_BELOW = 0.7  # a class less probable than this is reported as uncertain
LACKS_REGION = (
    "This model learned from marked regions, and has been given a whole image. Don't trust the "
    "prediction until you have marked the region that you mean."
)


@dataclass(frozen=True)
class InitialPrediction:
    """What the model makes of one image before any answer, with its rules for showing that."""

    joint: Joint
    belief: Marginals
    unusual: bool
    co_occurrence: CoOccurrence
    margin: float  # the lead that changes a shown value
    stop: float  # the confidence at which nothing more is asked
    image_notes: tuple[str, ...] = ()  # what is amiss with the picture itself
    lacks_region: bool = False  # the model learned from regions, and was given a whole image
    doubt: float = 0  # a class less probable than this gets a warning
    undescribed: tuple[str, ...] = ()  # classes whose concepts the model never learned

    def class_of(self, belief: Marginals) -> int:
        """Return the class that is shown for a belief."""
        return int(self.joint.schema.best_class(belief.classes[0]))

    @cached_property
    def values(self) -> Array:
        """[G] the value that is shown for each concept; UNKNOWN for one that is switched off."""
        schema = self.joint.schema
        return schema.applicable(schema.best(self.belief.concepts[0]), self.class_of(self.belief))


class Posterior:
    """The belief about one image after a set of answers, by name. Get one from `Case.posterior`.

    >>> post = case.posterior({"crest": "yes"})
    >>> post
    <Posterior: ... (...%), 1 of ... concepts answered>
    """

    def __init__(
        self, start: InitialPrediction, answers: GivenAnswers, known_class: str | None
    ) -> None:
        schema = start.joint.schema
        self._schema = schema
        self._start = start
        self.joint = start.joint
        answers = schema.by_concept(answers)
        self.answered = schema.encode(answers)  # [G]
        self._asked = np.zeros(len(schema.concepts), dtype=bool)  # answered, or "can't tell"
        for name in answers:
            self._asked[schema.concept_index(name)] = True
        self.known_class = UNKNOWN if known_class is None else schema.class_index(known_class)
        schema.check_possible(self.answered, self.known_class)
        self.belief = start.belief  # the same numbers as arrays
        if answers or known_class is not None:
            classes = None if known_class is None else np.array([self.known_class])
            self.belief = self.joint.given(self.answered[None], classes)
        self.shown_class = start.class_of(self.belief)

    def __repr__(self) -> str:
        answered = np.count_nonzero(self.answered != UNKNOWN)
        parts = []
        if self._schema.has_classes:
            parts.append(f"{self.top_class} ({self.classes[self.top_class]:.0%})")
        if self._schema.concepts:
            parts.append(f"{answered} of {len(self.answered)} concepts answered")
        return f"<Posterior: {', '.join(parts)}>"

    @cached_property
    def classes(self) -> dict[str, float]:
        """Prop. A.2: each class's probability.

        >>> round(sum(post.classes.values()), 6)
        1.0
        """
        return dict(zip(self._schema.classes, self.belief.classes[0].tolist(), strict=True))

    @cached_property
    def concepts(self) -> dict[str, dict[str, float]]:
        """Prop. A.1: each concept's values and their probabilities, given that it applies.

        >>> case.posterior({"crest": "yes"}).concepts["crest"]
        {'no': 0.0, 'yes': 1.0}
        """
        by_concept: dict[str, dict[str, float]] = {name: {} for name in self._schema.names}
        for (name, value), p in zip(
            self._schema.value_names, self.belief.concepts[0].tolist(), strict=True
        ):
            by_concept[name][value] = p
        return by_concept

    @property
    def top_class(self) -> str:
        """The most probable class, or the median of ordered ones. It means nothing unless the
        model's `schema.has_classes`. A model with a threshold gives its positive class whenever the
        `risk` reaches that.

        >>> post.top_class == max(post.classes, key=post.classes.get)
        True
        """
        return self._schema.classes[self.shown_class]

    @property
    def risk(self) -> float | None:
        """The probability of the positive class; None if the model names none.

        >>> print(post.risk)
        None
        """
        schema = self._schema
        return float(self.belief.classes[0] @ schema.is_positive) if schema.decision else None

    @property
    def uncertain(self) -> bool:
        """Whether `top_class` is under 70%, or a region that is needed is missing.

        >>> case.posterior(known_class=model.schema.classes[0]).uncertain
        False
        """
        is_unfounded = self._start.lacks_region and self.known_class == UNKNOWN
        return bool(is_unfounded or self.classes[self.top_class] < UNCERTAIN_BELOW)

    @cached_property
    def shown(self) -> Array:
        """[G] `values` as indices; UNKNOWN for a concept that the others switch off."""
        start = self._start
        values = shown_values(self._schema, start.values, self.belief.concepts[0], start.margin)
        return self._schema.applicable(values, self.shown_class)

    @property
    def is_described(self) -> bool:
        """Whether the model learned the concepts of the most probable class.

        >>> post.is_described
        True
        """
        return self.top_class not in self._start.undescribed

    @cached_property
    def values(self) -> dict[str, str | None]:
        """The value to show for each concept. It changes only when another is clearly ahead.
        It is None for a concept that does not apply; and unless the class `is_described`, for
        every concept that was not answered.

        >>> case.posterior({"crest": "no"}).values["crest"]
        'no'
        """
        known = self._schema.decode(self.shown if self.is_described else self.answered)
        return {name: known.get(name) for name in self._schema.names}

    @cached_property
    def sources(self) -> dict[str, ValueSource]:
        """For each concept: `confirmed` if it was answered, `propagated` if other answers changed
        its value, `not applicable` if the shown values switch it off, and else `predicted`.

        >>> case.posterior().sources["crest"]
        'predicted'
        >>> case.posterior({"crest": "yes"}).sources["crest"]
        'confirmed'
        """
        sources: dict[str, ValueSource] = dict.fromkeys(self._schema.names, "predicted")
        if self.is_described:
            for g in (self.shown != self._start.values).nonzero()[0]:
                sources[self._schema.names[g]] = "propagated"
        if tree := self._schema.conditions:
            is_off = (
                self.shown == UNKNOWN
                if self.is_described
                else tree.is_off(self.answered, self.known_class)
            )
            for g in is_off.nonzero()[0].tolist():
                sources[self._schema.names[g]] = "not applicable"
        for g in (self.answered != UNKNOWN).nonzero()[0]:
            sources[self._schema.names[g]] = "confirmed"
        return sources

    @property
    def class_source(self) -> ValueSource:
        """As `sources`, for the class."""
        if self.known_class != UNKNOWN:
            return "confirmed"
        moved = self.shown_class != self._start.class_of(self._start.belief)
        return "propagated" if moved else "predicted"

    @property
    def worth_a_look(self) -> list[str]:
        """Concepts in which another value leads, but too narrowly to be shown."""
        behind = (self.shown != self._schema.best(self.belief.concepts[0])) & self.is_described
        return [self._schema.names[g] for g in np.flatnonzero(behind & (self.shown != UNKNOWN))]

    @cached_property
    def confidence(self) -> float:
        """The probability that the class and all shown values are right, "can't tell" and
        outcomes aside.

        >>> all_confirmed = case.posterior(post.values, known_class=post.top_class)
        >>> round(all_confirmed.confidence, 6)
        1.0
        """
        values = np.where(self._is_open & self.is_described, self.shown, self.answered)[None]
        return float(self.joint.chance_of(self.belief, values, np.array([self.shown_class]))[0])

    @property
    def _is_open(self) -> Array:
        """[G] the concepts that could still be asked."""
        return ~(self._asked | self._schema.is_outcome) & (self.shown != UNKNOWN)

    @cached_property
    def next_question(self) -> str | None:
        """The most informative open concept, or None when there is nothing more to ask. A parent
        comes before the concepts that depend on it.

        >>> answers = {}
        >>> post = case.posterior()
        >>> while post.next_question:  # agree with the model until it has nothing more to ask
        ...     answers[post.next_question] = post.values[post.next_question]
        ...     post = case.posterior(answers)
        >>> print(post.next_question)
        None
        """
        is_open = self._is_open
        if not (is_open.any() and self.is_described) or self.confidence >= self._start.stop:
            return None
        return self._schema.names[next_concepts(self._schema, self.belief, is_open[None])[0]]

    @property
    def warnings(self) -> list[str]:
        """Sentences about an unusual image, a doubtful class, and answers that seldom go together.

        >>> case.posterior({"breast_colour": "yellow", "belly_colour": "grey"}).warnings[-1]
        '“Breast colour: yellow” and “Belly colour: grey” hardly ever occur together ...'
        """
        notes = self._start.co_occurrence.notes(self.answered)
        if self._start.lacks_region:
            notes.insert(0, LACKS_REGION)
        elif self._start.unusual:
            notes.insert(0, "This image is unlike the training data. Don't trust the prediction.")
        elif self.classes[self.top_class] < self._start.doubt:
            others = [name for name in self.classes if name != self.top_class]
            rival = max(others, key=self.classes.__getitem__)
            notes.insert(0, f"Check the class: it may be {rival}, or one that the model lacks.")
        return [*self._start.image_notes, *notes]

    def probability(self, values: GivenAnswers, class_name: str) -> float:
        """Prop. 3.1 for one outcome: these values and this class together, given the answers.

        >>> post = case.posterior({"crest": "yes"})
        >>> 0 < post.probability({"wing_bars": "yes"}, post.top_class) <= 1
        True
        >>> post.probability({"crest": "no"}, post.top_class)
        0.0
        """
        wanted = self._schema.encode(self._schema.by_concept(values))
        y = self._schema.class_index(class_name)
        in_both = (wanted != UNKNOWN) & (self.answered != UNKNOWN)
        contradicts_answers = (wanted != self.answered)[in_both].any()
        if contradicts_answers or self.known_class not in (UNKNOWN, y):
            return 0.0
        merged = np.where(wanted == UNKNOWN, self.answered, wanted)
        if (self._schema.possible(merged, y) != merged).any():
            return 0.0
        return float(self.joint.chance_of(self.belief, merged[None], np.array([y]))[0])

    def to_dict(self) -> dict[str, Any]:
        """What `ecbm predict --json` prints. Without a class question, the class is None.

        >>> case.posterior({"crest": "yes"}).to_dict()["concepts"]["crest"]
        {'value': 'yes', 'probabilities': {'no': 0.0, 'yes': 1.0}, 'source': 'confirmed'}
        """
        has_classes = self._schema.has_classes
        return {
            "class": self.top_class if has_classes else None,
            "class_source": self.class_source if has_classes else None,
            "class_probabilities": self.classes if has_classes else {},
            "risk": self.risk,
            "threshold": self._schema.threshold,
            "uncertain": self.uncertain,
            "confidence": self.confidence,
            "next_question": self.next_question,
            "warnings": self.warnings,
            "concepts": {
                name: {
                    "value": self.values[name],
                    "probabilities": {} if self.sources[name] == "not applicable" else p,
                    "source": self.sources[name],
                }
                for name, p in self.concepts.items()
            },
        }
