"""A project's final labels as arrays, and the labels that a model can be judged by."""

from collections import defaultdict
from functools import cache

import numpy as np

from ecbm_core.data.tables import matching
from ecbm_core.records import wording
from ecbm_core.records.form import CLASS, Question
from ecbm_core.records.labels import ADJUDICATED
from ecbm_core.reports.ratings import ReportCases
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.project import ProjectStore

_PEOPLES = ("answered", ADJUDICATED)  # sources


class FinalLabels:
    """Each dict is by question, with an entry for each case."""

    def __init__(self, project: ProjectStore, cases: ReportCases) -> None:
        self._cases = cases
        self.values = {q.name: np.full(len(cases), UNKNOWN, np.int16) for q in cases.questions}
        self.is_peoples = {q.name: np.zeros(len(cases), dtype=bool) for q in cases.questions}
        self._columns: dict[str, list[str]] = defaultdict(lambda: [""] * len(cases))
        place_of = {number: place for place, number in enumerate(cases.numbers.tolist())}
        code = cache(cases.code)
        with project.snapshot() as snapshot:
            for case in snapshot.cases:
                place = place_of.get(case.number)
                if place is None:
                    continue
                for name, label in wording.still_asked(case.labels, cases.questions).items():
                    if label.value and (coded := code(name, label.value)):
                        self.values[name][place] = coded[1]
                        self.is_peoples[name][place] = label.source in _PEOPLES
                for column, cell in case.columns.items():
                    self._columns[column][place] = cell

    def peoples(self, question: str) -> Array:
        """Those that somebody answered or adjudicated. An accepted value is still the model's."""
        return np.where(self.is_peoples[question], self.values[question], UNKNOWN)

    def from_tables(self, question: Question) -> Array:
        """The reference class; for a concept, the column of that name in a table that was added."""
        if question.name == CLASS:
            return self._cases.references
        for name, meanings in question.meanings.items():
            if column := matching.column_for(name, list(self._columns)):
                given = question.value_names if name == question.name else ()
                words = list(dict.fromkeys([*given, *meanings]))
                found = matching.matched(name, words, column, self._columns[column]).labels
                places = np.array([question.value_names.index(meanings[word]) for word in words])
                return np.where(found >= 0, places[found], UNKNOWN)
        return np.full(len(self._cases), UNKNOWN)

    def truth(self, question: Question) -> Array:
        """From a table, or else from people."""
        listed = self.from_tables(question)
        return np.where(listed >= 0, listed, self.peoples(question.name))
