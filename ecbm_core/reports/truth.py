"""The labels that a model can be judged by: those of an added table, and those that people gave."""

import numpy as np

from ecbm_core.intake.table_labels import TableLabels
from ecbm_core.records.final_labels import LabelSource, peoples_labels
from ecbm_core.records.form import CLASS, Question
from ecbm_core.reports.ratings import ReportCases
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.project import ProjectStore


class Truth:
    """The labels of a report's cases. Each is a place among a question's values, or UNKNOWN."""

    def __init__(self, project: ProjectStore, cases: ReportCases) -> None:
        self._cases = cases
        self._peoples = np.full((len(cases), len(cases.questions.whole)), UNKNOWN, np.int16)
        with project.snapshot() as snapshot:
            for start, said in cases.statements(snapshot):
                final = peoples_labels(said)
                is_given = final.source >= LabelSource.ANSWERED
                given = np.where(is_given, cases.questions.places[final.value], UNKNOWN)
                self._peoples[start : start + len(given)] = given
            described = snapshot.cases if snapshot.cases.column_names() else ()
            self._tables = TableLabels(described, cases.numbers.tolist(), cases.questions)

    def peoples(self, question: str) -> Array:
        """Return what somebody answered or adjudicated. An accepted value is still the model's."""
        return self._peoples[:, self._cases.questions.whole.column_of[question]]

    def from_tables(self, question: Question) -> Array:
        """Return the reference class; for a concept, the column of its name in an added table."""
        return self._cases.references if question.name == CLASS else self._tables.of(question)

    def of(self, question: Question) -> Array:
        """Return a table's labels, and people's where it has none."""
        listed = self.from_tables(question)
        return np.where(listed >= 0, listed, self.peoples(question.name))
