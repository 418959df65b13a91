"""One image under review, and what the model believes about it after some answers."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from PIL import Image

from ecbm_core.images import Box
from ecbm_core.inference.joint import Joint, Marginals
from ecbm_core.inference.policies import information, shown_values
from ecbm_core.schema import UNKNOWN, Array

if TYPE_CHECKING:
    from ecbm_core.model.model import Model

Source = Literal["predicted", "confirmed", "propagated"]
UNCERTAIN_BELOW = 0.7  # a class less probable than this is reported as uncertain


class Case:
    """An image whose features are known. It keeps no answers, so threads can share it."""

    def __init__(
        self,
        model: "Model",
        features: Array,
        *,
        image: Image.Image | None = None,
        crop: Box | None = None,
    ) -> None:
        self.model, self.features, self.image, self.crop = model, features, image, crop
        self._solved: dict[str | None, Posterior] = {}

    def posterior(
        self,
        answers: Mapping[str, str | None] | None = None,
        *,
        known_class: str | None = None,
        solver: str | None = None,
    ) -> "Posterior":
        """Prop. 3.1: the other concepts and the class, given the image and the answers.

        An answer of None means "can't tell". `solver` is `exact` (the default wherever the model
        allows it) or `gradient` (Algorithm 1).
        """
        first = self.prediction(solver)
        if not answers and known_class is None:
            return first
        return Posterior(
            self.model, first.joint, first.belief, self.unusual, answers or {}, known_class
        )

    def prediction(self, solver: str | None = None) -> "Posterior":
        """The posterior without any answer, computed once."""
        if solver not in self._solved:
            joint = self.model.solver.joint(self.features[None], solver)
            self._solved[solver] = Posterior(
                self.model, joint, joint.prediction(), self.unusual, {}, None
            )
        return self._solved[solver]

    @cached_property
    def unusual(self) -> bool:
        """Whether the image is unlike those that the model was trained on."""
        return bool(self.model.novelty.unusual(self.features[None])[0])


class Posterior:
    """The belief about one image after a set of answers, by name."""

    def __init__(
        self,
        model: "Model",
        joint: Joint,
        prediction: Marginals,
        unusual: bool,
        answers: Mapping[str, str | None],
        known_class: str | None,
    ) -> None:
        self._model, self.joint, self._prediction, self._unusual = model, joint, prediction, unusual
        self._schema = schema = joint.schema
        self.answered = schema.encode(answers)
        self._asked = np.zeros(len(schema.concepts), dtype=bool)
        self._asked[[schema.concept_index(name) for name in answers]] = True
        self.known_class = UNKNOWN if known_class is None else schema.class_index(known_class)
        self.belief = prediction  # the same numbers as arrays
        if answers or known_class is not None:
            self.belief = joint.given(self.answered[None], np.array([self.known_class]))

    @cached_property
    def classes(self) -> dict[str, float]:
        """Prop. A.2: each class's probability."""
        return dict(zip(self._schema.classes, self.belief.classes[0].tolist(), strict=True))

    @cached_property
    def concepts(self) -> dict[str, dict[str, float]]:
        """Prop. A.1: each concept's values and their probabilities."""
        p = iter(self.belief.concepts[0].tolist())
        return {c.name: {value: next(p) for value in c.values} for c in self._schema.concepts}

    @property
    def top_class(self) -> str:
        return self._schema.classes[self.belief.classes[0].argmax()]

    @property
    def uncertain(self) -> bool:
        return bool(self.belief.classes[0].max() < UNCERTAIN_BELOW)

    @cached_property
    def _predicted(self) -> Array:
        return self._schema.best(self._prediction.concepts[0])

    @cached_property
    def shown(self) -> Array:
        """[G] `values` as indices."""
        margin = self._model.manifest.rules.margin
        return shown_values(self._schema, self._predicted, self.belief.concepts[0], margin)

    @cached_property
    def values(self) -> dict[str, str]:
        """The value to show for each concept. It changes only when another is clearly ahead."""
        return self._schema.decode(self.shown)

    @cached_property
    def sources(self) -> dict[str, Source]:
        inferred = np.where(self.shown != self._predicted, "propagated", "predicted")
        sources = np.where(self.answered != UNKNOWN, "confirmed", inferred).tolist()
        return dict(zip(self._schema.names, sources, strict=True))

    @property
    def class_source(self) -> Source:
        if self.known_class != UNKNOWN:
            return "confirmed"
        moved = self.belief.classes[0].argmax() != self._prediction.classes[0].argmax()
        return "propagated" if moved else "predicted"

    @property
    def worth_a_look(self) -> list[str]:
        """Concepts in which another value now leads, but too narrowly to be shown."""
        behind = self.shown != self._schema.best(self.belief.concepts[0])
        return [self._schema.names[g] for g in np.flatnonzero(behind)]

    @cached_property
    def confidence(self) -> float:
        """The probability that the class and all shown values are right, "can't tell" aside."""
        values = np.where(self._asked, self.answered, self.shown)[None]
        return float(self.joint.chance_of(self.belief, values, self.belief.classes.argmax(1))[0])

    @cached_property
    def next_question(self) -> str | None:
        """The most informative open concept, or None when there is nothing more to ask."""
        if self._asked.all() or self.confidence >= self._model.manifest.rules.stop:
            return None
        scores = np.where(self._asked, -np.inf, information(self._schema, self.belief)[0])
        return self._schema.names[scores.argmax()]

    @property
    def warnings(self) -> list[str]:
        notes = self._model.co_occurrence.notes(self.answered)
        if self._unusual:
            notes.insert(0, "This image is unlike the training data. Don't trust the prediction.")
        return notes

    def probability(self, values: Mapping[str, str], class_name: str) -> float:
        """Prop. 3.1 for one outcome: these values and this class together, given the answers."""
        asked, y = self._schema.encode(values), self._schema.class_index(class_name)
        both = (asked != UNKNOWN) & (self.answered != UNKNOWN)
        if (asked != self.answered)[both].any() or self.known_class not in (UNKNOWN, y):
            return 0.0
        merged = np.maximum(asked, self.answered)[None]
        return float(self.joint.chance_of(self.belief, merged, np.array([y]))[0])

    def to_dict(self) -> dict[str, Any]:
        """What `ecbm predict --json` prints."""
        return {
            "class": self.top_class,
            "class_source": self.class_source,
            "class_probabilities": self.classes,
            "uncertain": self.uncertain,
            "confidence": self.confidence,
            "next_question": self.next_question,
            "warnings": self.warnings,
            "concepts": {
                name: {"value": self.values[name], "probabilities": p, "source": self.sources[name]}
                for name, p in self.concepts.items()
            },
        }
