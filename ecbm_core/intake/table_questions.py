"""Which of a project's questions a table's class and concept columns are about, and which
questions and values the project lacks for them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.cells import Categories
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.forms import question_edits
from ecbm_core.records.form import CLASS, Form, Question, Value, every_name, question
from ecbm_core.schema import UNKNOWN, YES_NO
from ecbm_core.store.project import ProjectStore


class ColumnLabels(NamedTuple):
    """What one column says about one question. A column of lists has one for each value."""

    column: str
    question: Question  # the project's, or else a new one, whose id is 0
    found: Categories  # in the question's spelling, where it has the value

    @property
    def new_values(self) -> list[str]:
        """The values that the project lacks."""
        known = self.question.value_names if self.question.id else ()
        return [value for value in self.found.values if value not in known]

    def in_words(self, sheet: Sheet) -> TextColumn:
        """Return each row's value by its name. A column that is stored under its own header keeps
        what it says for "unknown"."""
        column, values = sheet.columns[self.column], self.found.values
        is_in_place = self.question.name in (CLASS, self.column)
        said = [
            values[label] if label != UNKNOWN else cell if is_in_place else ""
            for label, cell in zip(self.found.labels.tolist(), column, strict=True)
        ]
        return TextColumn.of(said).under(column.choices)


def _by_name(form: Form) -> dict[str, Question]:
    former = {loose(name): each for each in form.concepts for name in every_name(each)}
    return former | {loose(each.name): each for each in form.concepts}


def questions_for(name: str, column: TextColumn, form: Form) -> list[Question]:
    """Return the concept that has or had a column's name; or those of the group of that name."""
    wanted = loose(column.choices.name or name)
    own = _by_name(form).get(wanted)
    group = [q for q in form.concepts if "::" in q.name and loose(q.name.split("::")[0]) == wanted]
    return [own] if own else group


def _spelled_as(own: Question, found: Categories) -> Categories:
    spellings = {cells.folded(given): name for given, name in own.spellings.items()}
    return found._replace(values=tuple(spellings.get(cells.folded(v), v) for v in found.values))


def _one_question(name: str, column: TextColumn, own: Question) -> ColumnLabels:
    """A column of ticks, or of 1 and 0, is read as yes and no if the question has those."""
    label_of = cells.yes_or_no(column)
    if label_of and set(YES_NO) <= set(map(cells.folded, own.spellings)):
        found = Categories(YES_NO, column.each(label_of.__getitem__))
    else:
        found = cells.categories(column)
    return ColumnLabels(name, own, _spelled_as(own, found))


def _of_concepts(name: str, column: TextColumn, form: Form) -> Iterator[ColumnLabels]:
    asked, title = questions_for(name, column, form), column.choices.name or name
    by_name = _by_name(form)
    if loose(title) in by_name:
        yield _one_question(name, column, asked[0])
        return
    if asked and not cells.separator_of(column):  # no cell happens to list two values
        column = column.under(column.choices.model_copy(update={"separator": ";"}))
    concepts = cells.concepts_in(name, column)
    for concept, labels in concepts:
        new = question(concept.name, concept.values, concept.group)
        is_ordered = bool(column.choices.order) and concept.name == title
        own = by_name.get(loose(concept.name)) or replace(new, ordered=is_ordered)
        yield ColumnLabels(name, own, _spelled_as(own, Categories(concept.values, labels)))
    listed = {loose(each.concept.name) for each in concepts}
    for own in asked if concepts else ():
        if loose(own.name) not in listed:  # no row lists this value
            unlisted = np.where(concepts[0].labels == UNKNOWN, UNKNOWN, 0)
            yield ColumnLabels(name, own, _spelled_as(own, Categories(YES_NO, unlisted)))


def labels_in(
    sheet: Sheet, class_column: str | None, concepts: Sequence[str], form: Form
) -> list[ColumnLabels]:
    """Read a table's class and concept columns as labels for a form's questions, or new ones."""
    found = [each for name in concepts for each in _of_concepts(name, sheet.columns[name], form)]
    if class_column is None:
        return found
    column = sheet.columns[class_column]
    new = question(CLASS, cells.categories(column).values)
    own = form.by_name.get(CLASS) or replace(new, ordered=bool(column.choices.order))
    return [_one_question(class_column, column, own), *found]


def lacking(labels: Sequence[ColumnLabels]) -> list[ColumnLabels]:
    """Return those for which the project lacks the question, or some of its values."""
    return [each for each in labels if each.new_values and len(each.question.values) > 1]


def add_lacking(project: ProjectStore, labels: Sequence[ColumnLabels]) -> None:
    """Give the project the questions and values that it lacks for these labels; all, or none."""
    wanted = lacking(labels)
    with project.transaction():
        question_edits.add(project, [each.question for each in wanted if not each.question.id])
        for each in (each for each in wanted if each.question.id):
            form, own = question_edits.to_edit(project, each.question.name)
            grown = own.with_values([*own.values, *map(Value, each.new_values)])
            question_edits.checked(grown)
            question_edits.save(project, question_edits.swapped(form, own, grown))
