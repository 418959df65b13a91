"""Between a model's names and those that a project asks in today.

A model goes on helping when questions are renamed or merged. What it says of anything retired is
left out.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from ecbm_core.inference.posterior import Posterior
from ecbm_core.records.form import CLASS, Form, of_schema
from ecbm_core.records.reviews import Label, Labels
from ecbm_core.schema import Schema


class Vocabulary:
    """`is_verbatim` says that the model's own sentences hold no former or retired name."""

    def __init__(self, schema: Schema, asked: Form) -> None:
        offered = of_schema(schema)
        self.source: dict[str, str] = {}  # by today's question: the model's, that stands for it
        for name in offered.by_name:
            if today := asked.today(name, None):
                remains = name in asked.by_name[today[0]].own_names
                if remains or today[0] not in self.source:
                    self.source[today[0]] = name
        self.question = {source: name for name, source in self.source.items()}
        self._values: dict[str, dict[str, str]] = {  # by today's question, and the model's value
            name: {
                value: meant
                for value in offered.by_name[source].value_names
                if (meant := asked.by_name[name].meanings[source].get(value))
            }
            for name, source in self.source.items()
        }
        self.is_verbatim = all(
            self._values.get(question.name) == {value: value for value in question.value_names}
            for question in offered
        )

    def value(self, question: str, models_value: str) -> str | None:
        """Of today's question."""
        return self._values.get(question, {}).get(models_value)

    def models_values(self, question: str, value: str | None) -> list[str]:
        """Those that today's value stands for: several, if they have been merged."""
        return [own for own, meant in self._values.get(question, {}).items() if meant == value]

    def for_model(self, answers: Mapping[str, str | None]) -> Mapping[str, str | None]:
        """An answer that is not exactly one of the model's values tells it nothing."""
        if self.is_verbatim:
            return answers
        told = {}
        for question in answers.keys() & self.source.keys():
            values = self.models_values(question, answers[question])
            told[self.source[question]] = values[0] if len(values) == 1 else None
        return told

    def of(self, question: str, posterior: Posterior) -> dict[str, float]:
        """The probability of each of a question's values."""
        source = self.source[question]
        own = posterior.classes if source == CLASS else posterior.concepts[source]
        if self.is_verbatim:
            return own
        summed: dict[str, float] = defaultdict(float)
        for value, meant in self._values[question].items():
            summed[meant] += own[value]
        return dict(summed)

    def probabilities(self, posterior: Posterior) -> dict[str, dict[str, float]]:
        """By question, the class among them."""
        return {name: self.of(name, posterior) for name in self.source}

    def labels(self, posterior: Posterior) -> Labels:
        shown = posterior.values | {CLASS: posterior.top_class}
        sources = posterior.sources | {CLASS: posterior.class_source}
        found = {}
        for name, probabilities in self.probabilities(posterior).items():
            source = self.source[name]
            value = self.value(name, shown[source] or "")
            if value is None:
                continue
            if len(probabilities) < len(self._values[name]):  # merged values may lead together
                value = max(probabilities, key=probabilities.__getitem__)
            found[name] = Label(value, sources[source], round(probabilities[value], 4))
        return found


@lru_cache(maxsize=16)
def vocabulary_of(schema: Schema, asked: Form) -> Vocabulary:
    return Vocabulary(schema, asked)
