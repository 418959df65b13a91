"""A data set's columns about the form's questions, and how many labels are from each source."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ecbm_core.data.tables.headers import PROBABILITY_SUFFIX, SOURCE_SUFFIX
from ecbm_core.exchange.export_columns import CaseBatch
from ecbm_core.intake.table_labels import TableLabels
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.final_labels import SOURCE_NAMES, final_numbers
from ecbm_core.records.questions import CLASS, Question
from ecbm_core.schema import UNKNOWN

REFERENCE_SUFFIX = "_reference"
CROP = "review_crop"
_TABLES_CLASS = f"class{REFERENCE_SUFFIX}"
_SUFFIXES = SOURCE_SUFFIX, PROBABILITY_SUFFIX, REFERENCE_SUFFIX
_CELLS_PER_BATCH = 24_000
CaseLabels = dict[str, object]  # by column; None where there is no value


class LabelColumns:
    """Each question has its value, its source, its probability, and what a table gave for it."""

    def __init__(self, predictions: Predictions, taken: Sequence[str]) -> None:
        self._predictions = predictions
        self.form = predictions.questions
        self.questions: dict[str, Question] = {}  # by column
        beside = {(q.name or "class") + end for q in self.form.everything for end in _SUFFIXES}
        for question in self.form.everything:
            name = question.name or "class"
            while question.name != CLASS and name in {*taken, "class", *beside, *self.questions}:
                name = f"concept: {name}"
            # The `datasets` library would take such a column for the names of files.
            self.questions[name + "_value" * name.endswith(("file_name", "file_names"))] = question
        self.header = [name + end for name in self.questions for end in ("", *_SUFFIXES)]
        if CLASS not in self.form:  # boxes may have come with classes all the same
            self.header.append(_TABLES_CLASS)
        self.always = {name + end for name in self.questions for end in ("", SOURCE_SUFFIX)}
        self.sources: dict[str, Counter[str]] = defaultdict(Counter)  # by column

    def count(self, labels: CaseLabels) -> None:
        for name in self.questions:
            self.sources[name][str(labels[name + SOURCE_SUFFIX])] += 1

    def of_every_case(self) -> Iterator[tuple[CaseRecord, CaseLabels]]:
        numbers = self._predictions.project.cases.numbers()
        size = _CELLS_PER_BATCH // max(12, len(self.questions)) + 1
        for start in range(0, len(numbers), size):
            batch = CaseBatch(self._predictions, numbers[start : start + size])
            columns = self._columns(batch)
            columns[CROP] = [_crop(batch, row) for row in range(len(batch.cases))]
            for row, case in enumerate(batch.cases):
                yield case, {name: column[row] for name, column in columns.items()}

    def _columns(self, batch: CaseBatch) -> dict[str, list[object]]:
        final, measured = batch.final, final_numbers(batch.said, batch.final)
        table = TableLabels(batch.cases, [case.number for case in batch.cases], self.form)
        columns: dict[str, list[object]] = {}
        for name, question in self.questions.items():
            if question.name in measured:
                numbers, sources = measured[question.name]
                columns[name] = _or_none(numbers.round(9))
            else:
                q = final.form.column_of[question.name]
                columns[name] = final.form.value_names[final.value[:, q]].tolist()
                sources, chances = final.source[:, q], final.probability[:, q].astype(float)
                columns[name + PROBABILITY_SUFFIX] = _or_none(chances.round(4))
                if not question.is_outcome:
                    columns[name + REFERENCE_SUFFIX] = _references(question, batch.cases, table)
            columns[name + SOURCE_SUFFIX] = SOURCE_NAMES[sources].tolist()
        if CLASS not in self.form:
            columns[_TABLES_CLASS] = [case.reference if case.box else None for case in batch.cases]
        return columns


def _crop(batch: CaseBatch, row: int) -> str | None:
    crop = batch.said.crops.get(row)
    return " ".join(map(str, crop)) if crop and crop != batch.cases[row].box else None


def _or_none(numbers: np.ndarray) -> list[object]:
    return [None if np.isnan(number) else number for number in numbers.tolist()]


def _references(
    question: Question, cases: Sequence[CaseRecord], table: TableLabels
) -> list[object]:
    """Return what tables gave for a question. Text that is none of its values is left out."""
    names = question.value_names
    if question.name == CLASS:
        return [case.reference if case.reference in names else None for case in cases]
    return [None if place == UNKNOWN else names[place] for place in table.of(question).tolist()]
