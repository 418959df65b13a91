"""The concept labels that tables have given a project's cases."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ecbm_core.data.tables import exports, matching
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.intake.mask_regions import MASK_COLUMN
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import Form, Question, every_name
from ecbm_core.schema import UNKNOWN, Array


class TableLabels:
    """The stored cells of the N cases that have these `numbers`, read as labels for a `form`.

    Where a table was an export of ECBM's, the model's values in it are no labels.
    """

    def __init__(self, cases: Iterable[CaseRecord], numbers: Sequence[int], form: Form) -> None:
        self._form, n = form, len(numbers)
        self._editions: dict[str, Array] = defaultdict(lambda: np.zeros(n, int))
        self._has_row = np.zeros(n, bool)  # without one, a blank among ticks is not "no"
        columns: dict[str, list[str]] = defaultdict(lambda: [""] * n)
        place_of = {number: place for place, number in enumerate(numbers)}
        for case in (case for case in cases if case.number in place_of):
            place = place_of[case.number]
            self._has_row[place] = bool(case.reference or case.columns.keys() - {MASK_COLUMN})
            for column, cell in case.columns.items():
                columns[column][place] = cell
            for column, edition in case.editions.items():
                self._editions[column][place] = edition
        stored = {name: TextColumn.of(cells) for name, cells in columns.items()}
        self.sheet = exports.without_model_values(Sheet("the table", stored, list(numbers)))

    def of(self, concept: Question) -> Array:
        """Return [N] each case's place among a concept's values, or UNKNOWN."""
        editions = {0}.union(*(set(each.tolist()) for each in self._editions.values()))
        labels = np.max([self._in_edition(concept, edition) for edition in editions], axis=0)
        return np.where(self._has_row, labels, UNKNOWN)

    def _in_edition(self, question: Question, edition: int) -> Array:
        """Return a concept's labels from the cells that use one edition's names."""
        form, columns = self._form, self.sheet.columns
        for name in (name for part in question.parts for name in every_name(part)):
            part = form.part_named(name, edition)
            column = matching.column_for(name, list(columns))
            is_of_edition = self._editions.get(column or "", 0) == edition
            if not (column and part and np.any(is_of_edition)):
                continue
            if form.question_by_id.get(part.id) is question:
                meant = {word: form.today(name, word, edition) for word in part.spellings}
                places = {
                    w: question.value_names.index(m[1]) for w, m in meant.items() if m and m[1]
                }
                found = matching.matched(name, list(places), column, columns[column]).labels
                is_known = (found >= 0) & is_of_edition
                return np.where(is_known, np.array(list(places.values()))[found], UNKNOWN)
        return np.full(len(self._has_row), UNKNOWN)
