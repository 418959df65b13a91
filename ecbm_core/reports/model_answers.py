"""What a project's model says of each case before anybody's answer, in today's names."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ecbm_core.inference.joint import Joint
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.predictions.vocabulary import Vocabulary
from ecbm_core.records.form import CLASS, of_schema
from ecbm_core.reports.ratings import ReportCases
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.project import ProjectStore


@dataclass(frozen=True)
class _Unlabelled:
    vectors: Array

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def classes(self) -> Array:
        return np.full(len(self), UNKNOWN)

    concepts = classes


class ModelAnswers:
    """From the stored features, so a case that the model has yet to look at has none."""

    def __init__(self, project: ProjectStore, cases: ReportCases, model: Model) -> None:
        self.model = model
        self.is_independent = not models.learned_from_answers(project, model)
        self._project = project
        self._cases = cases
        self._vocabulary = Vocabulary(model.schema, cases.questions)

    def joints(self, among: Array | None = None) -> Iterator[tuple[Array, Joint]]:
        """Some cases' places, and what the model believes of them. `among` is a mask."""
        for numbers, vectors in self._project.tallies.features(self.model.features_key):
            places = self._cases.places(numbers)
            is_wanted = (places != UNKNOWN) & (True if among is None else among[places])
            places = places[is_wanted]
            for chunk in self.model.solver.chunks(_Unlabelled(vectors[is_wanted])):
                yield places[: len(chunk.joint)], chunk.joint
                places = places[len(chunk.joint) :]

    @cached_property
    def merges(self) -> dict[str, Array]:
        """By today's question: [the model's classes or its K values, V], 1 where one stands for
        the other."""
        schema, offered = self.model.schema, of_schema(self.model.schema)
        found = {}
        for name, source in self._vocabulary.source.items():
            values = self._cases.questions.by_name[name].value_names
            is_class = source == CLASS
            start = 0 if is_class else schema.starts[schema.concept_index(source)]
            found[name] = np.zeros(
                (len(schema.classes) if is_class else schema.n_values, len(values))
            )
            for place, own in enumerate(offered.by_name[source].value_names, start):
                if meant := self._vocabulary.value(name, own):
                    found[name][place, values.index(meant)] = 1
        return found

    @cached_property
    def probabilities(self) -> dict[str, Array]:
        """By question, [N, V]; all 0 for a case without a prediction."""
        size = len(self._cases)
        found = {name: np.zeros((size, merge.shape[1])) for name, merge in self.merges.items()}
        for places, joint in self.joints():
            belief = joint.prediction()
            for name, merge in self.merges.items():
                found[name][places] = (belief.classes if name == CLASS else belief.concepts) @ merge
        return found

    def values(self, question: str) -> Array:
        """[N] the likeliest."""
        if question not in self.probabilities:
            return np.full(len(self._cases), UNKNOWN)
        probabilities = self.probabilities[question]
        return np.where(probabilities.any(1), probabilities.argmax(1), UNKNOWN)
