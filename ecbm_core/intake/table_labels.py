"""How a table's cells are stored on a project's cases, and how they are read as labels.

A cell is a label only if its column was applied as a concept. Earlier releases stored no roles, so
all their cells may be.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ecbm_core.data.tables import asked_labels, exports
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.headers import MODEL_SUFFIX, SOURCE_SUFFIX
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.intake import table_columns, table_numbers, table_questions
from ecbm_core.records.cases import MASK_COLUMN, NO_LABEL, CaseRecord
from ecbm_core.records.form import Form
from ecbm_core.records.questions import Question, every_name
from ecbm_core.schema import UNKNOWN, YES_NO, Array
from ecbm_core.store.project import ProjectStore


class TableCells:
    """A table's cells as they are to be stored, less the columns that are `used` otherwise.

    A concept is stored in its question's words, and a number in its question's unit, so that
    neither depends on the choices or on the table's other rows. Any other column that would
    overwrite labels becomes `other: NAME`.
    """

    def __init__(
        self,
        project: ProjectStore,
        sheet: Sheet,
        concepts: Sequence[str],
        used: Collection[object],
        numbers: Sequence[str] = (),
    ) -> None:
        form = project.record().questions
        is_renamed = form.has_former_names or any(each.former for each in form.numbers.values())
        self._edition = form.edition if is_renamed else 0
        found = table_questions.labels_in(sheet, None, concepts, form)
        asked = {each.question.name: each for each in found if each.question.id}
        read = [table_numbers.numbers_in(sheet, name, form) for name in numbers]
        measured = {each.question.name: each for each in read if each.question.id}
        self.labels = {*concepts, *asked, *measured}
        self.outcomes = [name for name, each in asked.items() if each.question.is_outcome]
        self.outcomes += [n for n, m in measured.items() if sheet.columns[m.column].choices.outcome]
        stored = project.cases.label_columns()
        taken = {n for n in stored if table_columns.questions_for(n, TextColumn.of([]), form)}
        taken |= stored & {n + SOURCE_SUFFIX for n in stored}  # they tell a model's old values
        taken |= self.labels
        origins = {
            name
            if name in concepts or name in measured or name not in taken
            else f"other: {name}": name
            for name in sheet.columns
            if name not in used
        }
        self.columns = {header: sheet.columns[name] for header, name in origins.items()}
        for header, each in asked.items():
            self.columns[header], origins[header] = each.in_words(sheet), each.column
        for header, column in measured.items():
            self.columns[header], origins[header] = column.found, column.column
        self._exported = {
            header
            for header, name in origins.items()
            if name.removesuffix(MODEL_SUFFIX) + SOURCE_SUFFIX in sheet.columns
        }

    def row(self, index: int) -> dict[str, str]:
        return {name: column[index] for name, column in self.columns.items()}

    def put_on(self, case: CaseRecord, row: Mapping[str, str]) -> CaseRecord:
        """Return a case with a row's cells. An empty one overrides nothing, and nor does the place
        of a model's value in an export."""
        dropped = {name for name in self._exported if row.get(name) == exports.LEFT_OUT}
        said = {name: cell for name, cell in row.items() if cell and name not in dropped}
        outdated = {name + SOURCE_SUFFIX for name in said}  # what an export said of those cells
        columns = {name: cell for name, cell in case.columns.items() if name not in outdated} | said
        editions = dict(case.editions)
        for name in row:
            if name in self.labels and name not in dropped:
                if name in said or name not in columns:  # a blank among ticks is "no"
                    editions[name] = self._edition
            elif name in said or (name in self.labels and name not in columns):
                editions[name] = NO_LABEL
        editions = {name: n for name, n in editions.items() if n or name not in columns}
        return replace(case, columns=columns, editions=editions)


def as_sheet(rows: Mapping[int, Mapping[str, str]], numbers: Sequence[int]) -> Sheet:
    """Return cases' cells, which are given by case number, as a table with a row for each of
    `numbers`."""
    columns: dict[str, list[str]] = defaultdict(lambda: [""] * len(numbers))
    for place, number in enumerate(numbers):
        for name, cell in rows.get(number, {}).items():
            columns[name][place] = cell
    return Sheet("the table", {}, list(numbers)).with_columns(columns)


class TableLabels:
    """The stored labels of the N cases that have these `numbers`, read for a `form`."""

    def __init__(self, cases: Iterable[CaseRecord], numbers: Sequence[int], form: Form) -> None:
        self._form, n = form, len(numbers)
        self._editions: dict[str, Array] = defaultdict(lambda: np.zeros(n, int))
        self._has_row = np.zeros(n, bool)  # in any table
        self._is_blank: dict[str, Array] = defaultdict(lambda: np.zeros(n, bool))  # in its row
        rows = {}
        place_of = {number: place for place, number in enumerate(numbers)}
        for case in (case for case in cases if case.number in place_of):
            place, rows[case.number] = place_of[case.number], case.labels
            has_blank = any(edition != NO_LABEL for edition in case.editions.values())
            has_cell = rows[case.number].keys() - {MASK_COLUMN}
            self._has_row[place] = bool(case.reference or has_cell or has_blank)
            for column, edition in case.editions.items():
                self._editions[column][place] = edition
                if edition != NO_LABEL and column not in case.columns:
                    self._is_blank[column][place] = True
        # Earlier releases stored an export whole.
        self._columns = exports.without_model_values(as_sheet(rows, numbers)).columns

    def of(self, concept: Question) -> Array:
        """Return [N] each case's place among a concept's values, or UNKNOWN."""
        editions = {0}.union(*(set(each.tolist()) for each in self._editions.values())) - {NO_LABEL}
        return np.max([self._in_edition(concept, edition) for edition in editions], axis=0)

    def _is_in_table(self, name: str) -> Array:
        """Return [N] whether a case had a row in a table with this column. Only then can its blank
        among ticks mean "no"."""
        column = self._columns[name]
        if name in self._is_blank:
            return column.each(bool, bool) | self._is_blank[name]
        if set(column.texts) <= {*YES_NO, "", exports.LEFT_OUT}:  # stored in its question's words
            return column.each(bool, bool)
        return self._has_row  # earlier releases stored ticks as written, and no blanks

    def _in_edition(self, question: Question, edition: int) -> Array:
        """Return a concept's labels from the cells that use one edition's names."""
        form, columns = self._form, self._columns
        for name in (name for part in question.parts for name in every_name(part)):
            part = form.part_named(name, edition)
            column = asked_labels.column_for(name, list(columns))
            is_of_edition = self._editions.get(column or "", 0) == edition
            if not (column and part and np.any(is_of_edition)):
                continue
            if form.question_by_id.get(part.id) is question:
                meant = {word: form.today(name, word, edition) for word in part.spellings}
                places = {
                    w: question.value_names.index(m[1]) for w, m in meant.items() if m and m[1]
                }
                found = asked_labels.matched(name, list(places), column, columns[column]).labels
                is_known = (found >= 0) & is_of_edition & self._is_in_table(column)
                return np.where(is_known, np.array(list(places.values()))[found], UNKNOWN)
        return np.full(len(self._has_row), UNKNOWN)
