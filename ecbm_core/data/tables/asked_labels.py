"""A table's labels for questions that are already known, such as those of a model to be measured.

Such a table needs no more than one of them, and may show only some of its values.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ecbm_core.data.choices import ColumnChoices
from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import cells, exports
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.guesses.class_guess import ClassColumn
from ecbm_core.data.tables.headers import CLASS_NAMES
from ecbm_core.data.tables.roles import Options, Roles, column_named, frame_of
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.errors import DataError, choices
from ecbm_core.schema import UNKNOWN, YES_NO, Array, Concept, Schema

_NOT_APPLICABLE = "not applicable"


class Matched(NamedTuple):
    labels: Array  # [N] places among the question's values, or UNKNOWN
    strangers: list[str]  # what the column says that is none of them


def column_for(question: str, columns: Sequence[str]) -> str | None:
    """The one of that name; or, for `wing::red`, the column `wing`, whose cells list values."""
    by_loose_name = {loose(name): name for name in columns}
    if question in columns:
        return question
    return by_loose_name.get(loose(question)) or by_loose_name.get(
        loose(question.partition("::")[0])
    )


def _columns_for(schema: Schema, sheet: Sheet, among: Sequence[str]) -> dict[str, str]:
    """Each concept's column, if it has one. A column goes by its header, or by its new name."""
    header_of = {name: name for name in among}
    header_of |= {sheet.columns[name].choices.name or name: name for name in among}
    found = {concept: column_for(concept, list(header_of)) for concept in schema.names}
    return {concept: header_of[name] for concept, name in found.items() if name}


def matched(question: str, values: Sequence[str], name: str, texts: Sequence[str]) -> Matched:
    """`name` is that of the column."""
    column = TextColumn.of(texts)
    if tuple(values) == YES_NO:
        for found in cells.concepts_in(name, column):
            if found.concept.values == YES_NO and loose(found.concept.name) == loose(question):
                return Matched(found.labels, [])
    names = loose(name), loose(column.choices.name or name)
    if loose(question) not in names and "::" in question:  # no cell lists this value with others
        word = cells.key(question.partition("::")[2])
        separator = cells.separator_of(column)

        def tick(text: str) -> int:
            parts = cells.split(text, separator) if separator else cells.listed_in(text)
            listed = cells.distinct_keys(parts)
            return word in listed if listed else UNKNOWN

        return Matched(column.each(tick), [])
    # A model's value is one, even if it is called "Unknown".
    both = TextColumn.of([*values, *column.texts]).under(
        ColumnChoices(values={v: v for v in values})
    )
    key_of = cells.keys_by_cell(both)
    place_of = {key_of[value]: v for v, value in enumerate(values)}
    strangers = [text for text in column.texts if key_of[text] and key_of[text] not in place_of]
    return Matched(column.each(lambda text: place_of.get(key_of[text], UNKNOWN)), sorted(strangers))


def roles_for(schema: Schema, sheet: Sheet, options: Options, image: str | None) -> Roles:
    named = [options.class_column, options.split_column, options.patient_column, image]
    taken = {loose(name) for name in named if name}
    free = [name for name in sheet.columns if loose(name) not in taken]
    chosen = (
        free if options.concepts is None else [column_named(sheet, n) for n in options.concepts]
    )
    used = tuple(dict.fromkeys(_columns_for(schema, sheet, chosen).values()))
    class_column = options.class_column
    if not class_column and schema.has_classes:
        class_column = _class_column(schema, {n: sheet.columns[n] for n in free if n not in used})
    frame = frame_of(
        sheet, replace(options, class_column=class_column, concepts=used), image, by_name=True
    )
    class_ = ClassColumn(column_named(sheet, class_column)) if class_column else None
    return replace(frame, class_=class_, concepts=used)


def _unlisted(column: TextColumn, values: Collection[str]) -> list[str]:
    """Return the cells that list something other than these values, or than none of them."""
    known = {*map(cells.key, values), "", "none", "no", _NOT_APPLICABLE}
    separator = cells.separator_of(column)
    lists = {
        t: cells.split(t, separator) if separator else cells.listed_in(t) for t in column.texts
    }
    return [
        text
        for text, listed in lists.items()
        if not known.issuperset(map(cells.key, listed)) and cells.key(text) not in known
    ]


def _with_details_apart(
    schema: Schema, parent: Concept, sheet: Sheet, column_of: dict[str, str]
) -> Sheet:
    """Make two columns of one with cells like `irregular - angular&lobed`, where the list answers a
    question that depends on the heading and has no column. `column_of` gains that question."""
    children = [c for c in schema.concepts if c.only_if and c.only_if.question == parent.name]
    lacking = [child for child in children if child.name not in column_of]
    header = column_of[parent.name]
    headings, details = cells.under_headings(sheet.columns[header], parent.values, otherwise="?")
    if set(headings.texts) == set(sheet.columns[header].texts):
        return sheet
    columns = {header: headings}
    listed = cells.distinct_keys(cells.parts_of(details, cells.separator_of(details)))
    for child in lacking:
        name = child.group if child.is_tick and child.group else child.name
        if not listed.isdisjoint(map(cells.key, schema.ticks.get(name, child.values))):
            columns[name], column_of[child.name] = details.under(ColumnChoices()), name
    return sheet.with_columns(columns)


def labels_for(
    schema: Schema, sheet: Sheet, roles: Roles, problems: list[Problem] | None = None
) -> tuple[Array, Array]:
    """Return the classes [N] and the concepts' values [N, G]. A cell that is none of its question's
    values is an error; or, given a list of `problems`, its row is named there and gets no label."""
    column_of = _columns_for(schema, sheet, roles.concepts)
    for parent in [each for each in schema.concepts if each.name in column_of]:
        sheet = _with_details_apart(schema, parent, sheet, column_of)
    is_out = np.zeros(len(sheet.rows), bool)

    def leave_out(column: str, strangers: Collection[str], values: Sequence[str]) -> None:
        first, has_one = min(strangers), sheet.columns[column].each(strangers.__contains__, bool)
        lacks = f"no '{first}' for '{column}'. {choices(first, values)}"
        if problems is None or has_one.mean() > 0.5:
            row, owner = (
                sheet.rows[sheet.columns[column].index(first)],
                "this model" if problems is None else "the form",
            )
            raise DataError(f"{sheet.name}, row {row}: {owner} has {lacks}")
        note = f"Not used, since the form has {lacks}"
        problems.append(Problem("impossible row", note, sheet.rows_where(has_one)))
        is_out[has_one] = True

    def read(column: str, question: str, values: Sequence[str]) -> Array:
        texts = sheet.columns[column]
        if problems is not None and _NOT_APPLICABLE not in map(cells.key, values):
            texts = texts.rewritten(
                lambda cell: "?" if cells.key(cell) == _NOT_APPLICABLE else cell
            )
        labels, strangers = matched(question, values, column, texts)
        if strangers:
            leave_out(column, strangers, values)
        return labels

    concepts = np.full((len(sheet.rows), len(schema.concepts)), UNKNOWN)
    for g, concept in enumerate(schema.concepts):
        if column := column_of.get(concept.name):
            concepts[:, g] = read(column, concept.name, concept.values)
    for ticks in schema.ticks.values():
        column = column_of.get(next(iter(ticks.values())), "")
        if column and "::" not in column and (odd := _unlisted(sheet.columns[column], ticks)):
            leave_out(column, odd, list(ticks))
    classes = np.full(len(sheet.rows), UNKNOWN)
    if roles.class_ and schema.has_classes:
        classes = read(roles.class_.name, roles.class_.name, schema.classes)
    elif roles.class_:  # this model has no word for it, but the seeded split follows it
        classes = cells.categories(sheet.columns[roles.class_.name]).labels
    concepts[is_out], classes[is_out] = UNKNOWN, UNKNOWN
    if (concepts == UNKNOWN).all() and not (schema.has_classes and (classes != UNKNOWN).any()):
        if exports.is_export(sheet):
            raise DataError(
                f"In {sheet.name}, nobody has answered any of this model's questions. A model's "
                "own values are no labels, even if they were accepted."
            )
        raise DataError(
            f"{sheet.name} has labels for none of this model's questions. Give the class with "
            "--class-column, or name a column after a concept."
        )
    return classes, concepts


def _class_column(schema: Schema, columns: Mapping[str, TextColumn]) -> str | None:
    """The one that holds the model's classes. A telling name settles a tie, or stands alone."""
    classes = cells.distinct_keys(schema.classes)

    def evidence(name: str) -> tuple[bool, bool, float]:
        used = cells.distinct_keys(columns[name])
        overlap = len(used & classes) / max(1, len(used))
        return overlap > 0.5, loose(name) in CLASS_NAMES, overlap

    best = max(columns, key=evidence, default=None)
    return best if best and any(evidence(best)[:2]) else None
