"""A table's class and concept columns as labels for a project's questions, and the questions and
values that the project lacks for them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ecbm_core.data.tables import cells
from ecbm_core.data.tables.cells import Categories
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.forms import question_edits
from ecbm_core.intake.table_columns import by_name, questions_for
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS, OnlyIf, Question, Value, every_name, question
from ecbm_core.schema import UNKNOWN, YES_NO
from ecbm_core.store.project import ProjectStore

NOTHING_LISTED = {*cells.NO, "none"}  # alone in a column of lists, each is an empty list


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
        what it says for "unknown", unless that could be taken for an outcome."""
        column, values = sheet.columns[self.column], self.found.values
        is_in_place = self.question.name in (CLASS, self.column) and not self.question.is_outcome
        said = [
            values[label] if label != UNKNOWN else cell if is_in_place else ""
            for label, cell in zip(self.found.labels.tolist(), column, strict=True)
        ]
        return TextColumn.of(said).under(column.choices)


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


def _of_concept(name: str, column: TextColumn, form: Form) -> list[ColumnLabels]:
    asked, title = questions_for(name, column, form), column.choices.name or name
    if loose(title) in by_name(form):
        return [_one_question(name, column, asked[0])]
    if asked:
        return list(_of_group(name, column, asked))
    found = [
        ColumnLabels(name, question(c.name, c.values, c.group), Categories(c.values, labels))
        for c, labels in cells.concepts_in(name, column)
    ]
    if len(found) == 1:
        new = replace(
            found[0].question, ordered=bool(column.choices.order) and not found[0].question.group
        )
        return [found[0]._replace(question=new)]
    ticked = [each for each in found if not _is_empty_list(each, found)]
    return ticked if len(ticked) > 1 else found


def _is_empty_list(value: ColumnLabels, listed: Sequence[ColumnLabels]) -> bool:
    """Return whether a value of a column of lists says that there is nothing to list."""
    if cells.key(value.question.name_in_group) not in NOTHING_LISTED:
        return False
    rows = value.found.labels == 1
    return not any((each.found.labels[rows] == 1).any() for each in listed if each is not value)


def _by_listed_name(members: list[Question]) -> dict[str, Question]:
    return {loose(n.partition("::")[2]): q for q in members for n in reversed(every_name(q))}


def separator_for(column: TextColumn, members: list[Question]) -> str:
    """Return what stands between the values in a column that lists these yes/no questions."""
    known = _by_listed_name(members)

    def lists_known_values(sign: str) -> bool:
        lists = (cells.split(text, sign) for text in column.texts if loose(text) not in known)
        return any(len(each) > 1 and known.keys() >= set(map(loose, each)) for each in lists)

    return cells.separator_of(column) or next(
        filter(lists_known_values, cells.signs_in(column.texts)), ";"
    )


def _of_group(name: str, column: TextColumn, members: list[Question]) -> Iterator[ColumnLabels]:
    """Read a column of lists for the yes/no questions that stand for its values."""
    group = members[0].name.partition("::")[0]
    known, separator = _by_listed_name(members), separator_for(column, members)
    found = [
        ColumnLabels(name, question(c.name, c.values, c.group), Categories(c.values, labels))
        for c, labels in cells.concept_per_value(group, column, separator)
    ]
    unlisted = {each.name: each for each in members}
    for each in found:
        if own := known.get(loose(each.question.name_in_group)):
            unlisted.pop(own.name, None)
            yield ColumnLabels(name, own, _spelled_as(own, each.found))
        elif not _is_empty_list(each, found):
            yield each
    for own in unlisted.values() if found else ():
        labels = np.where(found[0].found.labels == UNKNOWN, UNKNOWN, 0)
        yield ColumnLabels(name, own, _spelled_as(own, Categories(YES_NO, labels)))


def labels_in(
    sheet: Sheet, class_column: str | None, concepts: Sequence[str], form: Form
) -> list[ColumnLabels]:
    """Read a table's class and concept columns as labels for a form's questions, or new ones."""
    found = [each for name in concepts for each in _of_concept(name, sheet.columns[name], form)]
    if class_column is not None:
        column = sheet.columns[class_column]
        new = question(CLASS, cells.categories(column).values)
        own = form.by_name.get(CLASS) or replace(new, ordered=bool(column.choices.order))
        found.insert(0, _one_question(class_column, column, own))
    ticked = _groups_to_tick([each.question for each in found if not each.question.id], form)

    def completed(each: ColumnLabels) -> ColumnLabels:
        choices = sheet.columns[each.column].choices
        asked = replace(each.question, is_outcome=each.question.is_outcome or bool(choices.outcome))
        if not asked.id:
            only_if = _condition(choices.only_if or {}, found, sheet)
            asked = replace(asked, is_tick=asked.group in ticked, only_if=only_if)
        return each._replace(question=asked)

    return list(map(completed, found))


def _groups_to_tick(new: Sequence[Question], form: Form) -> set[str | None]:
    """Return the groups of new yes/no questions that make one question of several values."""
    sizes = Counter(each.group for each in new if each.group)
    others = [q for q in form.everything if not q.is_tick] + [q for q in new if not q.group]
    others += [q for q in new if q.value_names != YES_NO]
    taken = {loose(each.name.partition("::")[0]) for each in others}
    return {
        g for g, size in sizes.items() if g in form.ticks or (size > 1 and loose(g) not in taken)
    }


def _condition(
    only_if: dict[str, tuple[str, ...]], labels: Sequence[ColumnLabels], sheet: Sheet
) -> OnlyIf | None:
    """Return a condition on another column as one on its question, if it has exactly one."""
    for name, written in only_if.items():
        if len(parents := [each for each in labels if each.column == name]) == 1:
            meant = {cells.folded(a): b for a, b in sheet.columns[name].choices.values.items()}
            wanted = {cells.folded(meant.get(cells.folded(each), each) or "") for each in written}
            values = [v for v in parents[0].question.value_names if cells.folded(v) in wanted]
            if values and len(parents[0].question.values) > 1:
                return OnlyIf(parents[0].question.name or "class", tuple(values))
    return None


def new_questions(labels: Sequence[ColumnLabels], form: Form) -> list[ColumnLabels]:
    """Return those for which the project lacks the question."""
    lacking = [each for each in labels if not each.question.id and len(each.question.values) > 1]
    return [each for each in lacking if each.question.asked_as not in form.ticks]


def new_values(labels: Sequence[ColumnLabels], form: Form) -> dict[str, list[str]]:
    """Return, by the name of each of the project's questions, the values that it lacks."""
    found: dict[str, list[str]] = {}
    for each in labels:
        asked = each.question
        if asked.id and each.new_values:
            found.setdefault(asked.name, []).extend(each.new_values)
        elif not asked.id and asked.asked_as in form.ticks:
            found.setdefault(asked.asked_as, []).append(asked.name_in_group)
    return found


def add_values(project: ProjectStore, labels: Sequence[ColumnLabels], name: str) -> None:
    """Within a transaction: give one of the project's questions the values that it lacks."""
    form, own = question_edits.to_edit(project, name)
    values = [*own.values, *map(Value, dict.fromkeys(new_values(labels, form).get(name, ())))]
    if own.ordered:
        values = _in_scale(values, next(each for each in labels if each.question.name == name))
    question_edits.checked(grown := own.with_values(values))
    question_edits.save(project, question_edits.swapped(form, own, grown))


def _in_scale(values: list[Value], listed: ColumnLabels) -> list[Value]:
    """Put each new value of a scale before the one that follows it in the column's order, if that
    order agrees with the scale's."""
    place = {name: i for i, name in enumerate(listed.found.values)}
    scale = [value for value in values if value.id]
    shared = [place[value.name] for value in scale if value.name in place]
    if shared != sorted(shared):
        return values
    for new in values[len(scale) :]:
        later = (i for i, each in enumerate(scale) if place.get(each.name, -1) > place[new.name])
        scale.insert(next(later, len(scale)), new)
    return scale


def mark_outcomes(project: ProjectStore, names: Sequence[str]) -> None:
    """Make outcomes of those of these questions that the project has."""
    with project.transaction():
        form = project.record().questions
        for name in {q.asked_as for q in form.everything if q.name in names and not q.is_outcome}:
            question_edits.apply(
                project, question_edits.Edit(kind="outcome", question=name, outcome=True)
            )
