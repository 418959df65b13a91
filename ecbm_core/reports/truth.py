"""The labels that a model can be judged by: those of an added table, and those that people gave."""

from collections import defaultdict

import numpy as np

from ecbm_core.data.tables import matching
from ecbm_core.records.final_labels import LabelSource, peoples_labels
from ecbm_core.records.form import CLASS, Question, every_name
from ecbm_core.reports.ratings import ReportCases
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.project import ProjectStore


class Truth:
    """The labels of a report's cases. Each is a place among a question's values, or UNKNOWN."""

    def __init__(self, project: ProjectStore, cases: ReportCases) -> None:
        self._cases = cases
        self._peoples = np.full((len(cases), len(cases.questions.whole)), UNKNOWN, np.int16)
        self._columns: dict[str, list[str]] = defaultdict(lambda: [""] * len(cases))
        self._editions: dict[str, Array] = defaultdict(lambda: np.zeros(len(cases), int))
        place_of = {number: place for place, number in enumerate(cases.numbers.tolist())}
        with project.snapshot() as snapshot:
            for start, said in cases.statements(snapshot):
                final = peoples_labels(said)
                is_given = final.source >= LabelSource.ANSWERED
                given = np.where(is_given, cases.questions.places[final.value], UNKNOWN)
                self._peoples[start : start + len(given)] = given
            for case in snapshot.cases if snapshot.cases.column_names() else ():
                for column, cell in case.columns.items() if case.number in place_of else ():
                    self._columns[column][place_of[case.number]] = cell
                for column, edition in case.editions.items() if case.number in place_of else ():
                    self._editions[column][place_of[case.number]] = edition

    def peoples(self, question: str) -> Array:
        """Return what somebody answered or adjudicated. An accepted value is still the model's."""
        return self._peoples[:, self._cases.questions.whole.column_of[question]]

    def from_tables(self, question: Question) -> Array:
        """Return the reference class; for a concept, the column of its name in an added table."""
        if question.name == CLASS:
            return self._cases.references
        labels = np.full(len(self._cases), UNKNOWN)
        for edition in sorted({0}.union(*(set(each.tolist()) for each in self._editions.values()))):
            labels = np.maximum(labels, self._from_cells(question, edition))
        return labels

    def _from_cells(self, question: Question, edition: int) -> Array:
        """Return a concept's labels from the cells that use one edition's names."""
        form = self._cases.questions
        for name in (name for part in question.parts for name in every_name(part)):
            part = form.part_named(name, edition)
            column = matching.column_for(name, list(self._columns))
            if column and part and form.question_by_id.get(part.id) is question:
                meant = {word: form.today(name, word, edition) for word in part.spellings}
                places = {
                    w: question.value_names.index(m[1]) for w, m in meant.items() if m and m[1]
                }
                found = matching.matched(name, list(places), column, self._columns[column]).labels
                is_known = (found >= 0) & (self._editions.get(column, 0) == edition)
                return np.where(is_known, np.array(list(places.values()))[found], UNKNOWN)
        return np.full(len(self._cases), UNKNOWN)

    def of(self, question: Question) -> Array:
        """Return a table's labels, and people's where it has none."""
        listed = self.from_tables(question)
        return np.where(listed >= 0, listed, self.peoples(question.name))
