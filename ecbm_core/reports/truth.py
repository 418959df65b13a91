"""The labels that a model can be judged by: those of an added table, and those that people gave."""

from dataclasses import replace

import numpy as np

from ecbm_core.intake.table_labels import TableLabels
from ecbm_core.records.conditions import dependences_of
from ecbm_core.records.final_labels import LabelSource, peoples_labels
from ecbm_core.records.questions import CLASS, Question
from ecbm_core.reports.ratings import ReportCases
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.project import ProjectStore


class Truth:
    """The labels of a report's cases. Each is a place among a question's values, or UNKNOWN."""

    def __init__(self, project: ProjectStore, cases: ReportCases) -> None:
        self._cases = cases
        self._peoples = np.full((len(cases), len(cases.questions.whole)), UNKNOWN, np.int16)
        self._is_empty = np.zeros(len(cases), bool)
        with project.snapshot() as snapshot:
            for start, said in cases.statements(snapshot):
                own = said.answers[~said.answers["was_suggested"]]
                final = peoples_labels(replace(said, answers=own))
                is_given = final.source >= LabelSource.ANSWERED
                given = np.where(is_given, cases.questions.places[final.value], UNKNOWN)
                self._peoples[start : start + len(given)] = given
                self._is_empty[start : start + len(given)] = final.is_empty
            described = snapshot.cases if snapshot.cases.column_names() else ()
            self._tables = TableLabels(described, cases.numbers.tolist(), cases.questions)

    def peoples(self, question: str) -> Array:
        """Return what somebody answered or adjudicated. A value that was accepted, or only
        confirmed in a grid, is still the model's."""
        return self._peoples[:, self._cases.questions.whole.column_of[question]]

    def from_tables(self, question: Question) -> Array:
        """Return the reference class; for a concept, the column of its name in an added table."""
        if question.name == CLASS:
            return self._cases.references
        is_empty = self._is_empty & (not question.is_outcome)
        return np.where(is_empty | self._is_off(question), UNKNOWN, self._tables.of(question))

    def of(self, question: Question) -> Array:
        """Return a table's labels, and people's where it has none."""
        listed = self.from_tables(question)
        labels = np.where(listed >= 0, listed, self.peoples(question.name))
        return np.where(self._is_off(question), UNKNOWN, labels)

    def _is_off(self, question: Question) -> Array:
        """Return [N] where the labels of the questions above one switch it off."""
        condition = dependences_of(self._cases.questions).get(question.name)
        if condition is None:
            return np.zeros(len(self._cases), bool)
        parent, on = (
            self.of(condition.parent),
            condition.is_on[[v.id for v in condition.parent.values]],
        )
        return self._is_off(condition.parent) | ((parent >= 0) & ~on[parent])
