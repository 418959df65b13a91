"""Which column of a table is about which of a project's questions."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ecbm_core.data.choices import CHANGE_IT, Choices, ColumnChoices
from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import cells, exports
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.guesses.concept_guess import why_no_concept
from ecbm_core.data.tables.guesses.identifying import why_no_label
from ecbm_core.data.tables.headers import SOURCE_SUFFIX
from ecbm_core.data.tables.preparing import Prepared
from ecbm_core.data.tables.roles import Roles
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.forms import several
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS, Question, every_name
from ecbm_core.schema import YES_NO

NO_QUESTION = "the project has no such question"
_WITH_UNIT = re.compile(r"(.+?)\s*[(\[（［]([^()\[\]（）［］]+)[)\]）］]")


def name_and_unit(header: str) -> tuple[str, str]:
    """Split `Diameter (mm)`. The unit is empty if there are no brackets."""
    match = _WITH_UNIT.fullmatch(header)
    return (match[1], match[2].strip()) if match else (header, "")


def by_name(form: Form) -> dict[str, Question]:
    """Return the concepts and the numbers by the loose form of any name that they have had."""
    questions = [*form.concepts, *form.numbers.values()]
    former = {loose(name): each for each in questions for name in every_name(each)}
    return former | {loose(each.name): each for each in questions}


def questions_for(name: str, column: TextColumn, form: Form) -> list[Question]:
    """Return the question that has or had a column's name; or the yes/no questions of that group,
    such as the ticks of a question of several values."""
    title, known = column.choices.name or name, by_name(form)
    if own := known.get(loose(title)):
        return [own]
    for names_of in (lambda question: [question.name], every_name):
        prefix = f"{loose(title)}::"
        group = [q for q in form.concepts if any(loose(n).startswith(prefix) for n in names_of(q))]
        if group:
            return form.ticks.get(group[0].asked_as, group)
    bare, unit = name_and_unit(title)
    unitless = [bare] if unit else []
    return [
        each
        for each in form.numbers.values()
        if loose(each.name) in map(loose, unitless)
        or loose(f"{each.name} {each.unit}") == loose(title)
    ][:1]


def with_details_apart(sheet: Sheet, form: Form, choices: Choices) -> Sheet:
    """Make two columns of one with cells like `irregular - angular&lobed`: that of the heading,
    and that of the list, which applies only under such a heading."""
    columns: dict[str, TextColumn] = {}
    for name, column in sheet.columns.items():
        columns[name] = column
        headings = _headings(name, column.under(choices.of(name)), form)
        details = f"{name} ({next(iter(headings)) if len(headings) == 1 else 'details'})"
        if not headings or sheet.spelling_of(details):
            continue
        columns[name], lists = cells.under_headings(column, headings)
        columns[details] = lists.under(ColumnChoices(only_if={name: tuple(headings)}))
    return replace(sheet, columns=columns)


def _headings(name: str, column: TextColumn, form: Form) -> list[str]:
    """Return the headings of a column's lists, as they are written. The cells may show them, or
    else the form: they are values of the column's question, and the whole cells are not."""
    headed = {t: pair[0] for t in column.texts if (pair := cells.heading_and_rest(t))[1]}
    asked = questions_for(name, column, form) if headed else []
    if not headed or column.choices.separator == "" or len(asked) > 1:
        return []
    known = {cells.key(value) for question in asked for value in question.spellings}
    if not known.isdisjoint(map(cells.key, headed)):
        return []
    signs = [sign for sign in cells.signs_in(headed) if sign not in ("-", "/", " and ")]
    for separator in [column.choices.separator] if column.choices.separator else signs:
        known |= cells.headings_among(cells.split(text, separator) for text in headed)
    return sorted({heading for heading in headed.values() if cells.key(heading) in known})


def found_by_values(sheet: Sheet, free: Sequence[str], form: Form) -> dict[str, str]:
    """Return, by column, the question that no column is named after, and whose values most of its
    filled rows hold. The two must fit only each other. Yes, no and numbers show nothing."""
    named = {n: questions_for(n, column, form) for n, column in sheet.columns.items()}
    taken = {question.asked_as for found in named.values() for question in found}
    values = {
        question.name: set(map(cells.key, question.spellings)) - {*YES_NO, ""}
        for question in several.questions_in(form)
        if not (question.name in taken or question.retired)
    }
    values = {name: each for name, each in values.items() if not all(map(cells.is_number, each))}
    pairs = []
    for name in (name for name in free if values and not named[name]):
        column = sheet.columns[name]
        separator = cells.separator_of(column)
        lists = {t: set(map(cells.key, cells.split(t, separator))) - {""} for t in column.texts}
        filled = sum(column.counts[text] for text, listed in lists.items() if listed)
        for question, wanted in values.items():
            fitting = {
                text: listed for text, listed in lists.items() if listed and listed <= wanted
            }
            is_varied = len(set().union(*fitting.values())) > 1
            if is_varied and 2 * sum(map(column.counts.__getitem__, fitting)) > filled:
                pairs.append((name, question))
    return {
        name: question
        for name, question in pairs
        if sum(name == other or question == asked for other, asked in pairs) == 1
    }


def named_as(prepared: Prepared, questions: Mapping[str, str]) -> Prepared:
    """Return a table whose columns go by these questions' names, unless one has been chosen."""
    for header, name in questions.items():
        column, choices = prepared.sheet.columns[header], prepared.choices
        if name == CLASS or column.choices.name or column.choices.role not in (None, "concept"):
            continue
        renamed = column.under(column.choices.model_copy(update={"name": name}))
        note = f"'{header}' holds the values of “{name}”, and is read as that question. {CHANGE_IT}"
        prepared = replace(
            prepared,
            sheet=prepared.sheet.with_columns({header: renamed}),
            choices=choices.with_column(header, name=name),
            problems=[*prepared.problems, Problem("guessed column", note)],
        )
    return prepared


def with_questions(
    sheet: Sheet, roles: Roles, form: Form, aside: Collection[str]
) -> tuple[Sheet, Roles]:
    """Sort the columns that have no role yet into concepts, numbers and others. Those of an export
    and those set `aside` are others unless chosen, except for the outcomes that tables gave."""
    concepts: list[str] = []
    numbers: list[str] = []
    ignored, is_export = {}, exports.is_export(sheet)
    for name, column in sheet.columns.items():
        chosen = column.choices.role
        if roles.role_of(name) != "ignored" or chosen == "ignored":
            continue
        asked, why = questions_for(name, column, form), None
        if is_export and asked and asked[0].is_outcome and name + SOURCE_SUFFIX in sheet.columns:
            sheet = sheet.with_columns({name: exports.references_in(sheet, name)})
        elif chosen not in ("concept", "number"):
            if name in aside or is_export:
                why = "it is from an export of ECBM"
            elif not asked:
                why = why_no_label(name, column) or why_no_concept(sheet, name)
                why = why or (NO_QUESTION if form.everything else None)
        if why:
            ignored[name] = why
        else:
            is_number = asked[0].kind == "number" if asked else chosen == "number"
            (numbers if is_number else concepts).append(name)
    return sheet, replace(roles, concepts=tuple(concepts), numbers=tuple(numbers), ignored=ignored)
