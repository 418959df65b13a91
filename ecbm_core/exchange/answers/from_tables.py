"""A table's columns as one person's answers. Of ECBM's own export, only the edited cells are."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ecbm_core.data.choices import Choices
from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import cells, exports
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.formats.label_studio import is_exported
from ecbm_core.data.tables.guesses.value_guess import quoted
from ecbm_core.data.tables.headers import UNIT_SUFFIX
from ecbm_core.data.tables.preparing import prepare
from ecbm_core.data.tables.regions.region_columns import files_in
from ecbm_core.data.tables.roles import Options
from ecbm_core.data.tables.sheets import Sheet, loose, read_sheet
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.errors import DataError, ImageError
from ecbm_core.exchange import checksums
from ecbm_core.exchange.answers.cell_reader import CANT_TELL, CellReader, Values, drop_impossible
from ecbm_core.exchange.answers.saving import Annotation, Plan, check_no_study
from ecbm_core.exchange.export_columns import CASE_COLUMNS, REVIEW_COLUMNS, CaseBatch
from ecbm_core.intake import mask_regions, table_plans, table_questions, table_views, tables
from ecbm_core.intake.table_columns import by_name, questions_for
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import Form
from ecbm_core.records.names import reviewer_name
from ecbm_core.records.questions import CLASS, Question, every_name
from ecbm_core.store.project import ProjectStore

# The kinds of problem: an outcome; a row or a cell that fits nothing; and answers at odds.
OUTCOME, UNMATCHED, AT_ODDS = "outcome", "unmatched", "at odds"
_NOT_ASKED = {"case", "image", *CASE_COLUMNS, *REVIEW_COLUMNS}  # an export's own columns
_BATCH = 2000  # cases that are read at once


def is_export(sheet: Sheet) -> bool:
    return exports.is_export(sheet) or checksums.COLUMN in sheet.columns


def plan_from_file(project: ProjectStore, path: Path, reviewer: str, choices: Choices) -> Plan:
    """Plan the import of a table, or raise if it has no column for any question."""
    as_saved, form = read_sheet(path, choices), project.record().questions
    if is_exported(as_saved.columns):
        raise DataError(
            f"{path.name} is from Label Studio, and names its own annotators. Import it with "
            "`ecbm project import`, without a reviewer."
        )
    if not form.everything:
        raise DataError("This project has no questions yet. Add them, and then their answers.")
    found = tables.understand(as_saved, tables.finder_of(project), Options(choices=choices), form)
    planned = plan(project, as_saved, found, reviewer, form)
    if not planned.columns:
        asked = dict.fromkeys(q.asked_as or "class" for q in form.everything if not q.is_outcome)
        raise DataError(f"No column of {path.name} is named as a question: {quoted(list(asked))}.")
    notes = [Problem("used", f"Columns with answers: {', '.join(planned.columns)}.")]
    if not is_export(as_saved):
        notes += found.problems
        if unasked := table_plans.unasked_columns(found):
            note = f"Not imported, since the project has no such question: {quoted(unasked)}."
            notes.append(Problem("no such question", note))
    return replace(planned, problems=notes + planned.problems)


def plan(
    project: ProjectStore, as_saved: Sheet, understood: Understanding, reviewer: str, form: Form
) -> Plan:
    """Work out which answers to the questions of `form` a table holds. Nothing is changed."""
    check_no_study(project)
    name, is_own = project.spelling(reviewer_name(reviewer)), is_export(as_saved)
    sheet = understood.sheet
    if is_own:  # as it is written, since a model's value that is read as another would seem edited
        prepared = prepare(as_saved, understood.prepared.choices.but(joined={}), guesses=False)
        sheet = prepared.written.take(np.flatnonzero(np.isin(as_saved.rows, prepared.sheet.rows)))
    asked = _questions_by_column(sheet, understood, form, is_own=is_own)
    outcomes = [
        column
        for column, questions in asked.items()
        if questions[0].is_outcome or sheet.columns[column].choices.outcome
    ]
    planned = Plan(
        sheet.name, form, [each for each in asked if each not in outcomes], replaces=True
    )
    cases = list(_cases(project, sheet, understood))
    exported = _checksums(project, sheet, cases) if is_own else None
    readers = {each: _reader(sheet, each, asked[each]) for each in asked}
    troubles, of_outcomes, at_odds = tables.Applied(), tables.Applied(), tables.Applied()
    said: dict[int, list[tuple[int, Values]]] = defaultdict(list)  # by case: rows and their answers
    for index, (row, fitting) in enumerate(zip(sheet.rows, cases, strict=True)):
        answers: Values = {}
        for column, questions in asked.items():
            cell = sheet.columns[column][index]
            if _is_blank(cell, questions[0]):
                continue
            if exported and _was_exported(cell, questions[0], readers[column], exported[index]):
                continue
            if column in outcomes:
                why = f"'{column}' is an outcome, so it is no answer. It comes from an added table."
                of_outcomes.add_problem(why, row)
            else:
                answers |= readers[column].values(cell, troubles, row)
        if answers and isinstance(fitting, str):
            troubles.add_problem(fitting, row)
        elif answers and exported and not exported[index]:
            problem = (
                f"Left out: without its {checksums.COLUMN}, an edit can't be told from what has "
                "changed here since the export. Edit a new export, and keep that column."
            )
            troubles.add_problem(problem, row)
        elif answers and not isinstance(fitting, str):
            for case in fitting:
                said[case.number].append((row, answers))
    for number, rows in said.items():
        if answers := _agreed(rows, form, at_odds):
            planned.annotations.append(Annotation(number, name, None, answers, {}, is_own or None))
    if is_own:
        note = f"{sheet.name} is an export of ECBM, so only the cells that were edited are answers."
        planned.problems.append(Problem("export", note))
    for kind, found in {OUTCOME: of_outcomes, UNMATCHED: troubles, AT_ODDS: at_odds}.items():
        planned.problems += [
            Problem(kind, why, tuple(rows)) for why, rows in found.problems.items()
        ]
    return planned


def without_answers(understood: Understanding, planned: Plan) -> Understanding:
    """Return a table less the columns that become answers. Were those stored as a table's labels
    too, people would be compared with themselves, and undoing the import would leave them."""
    sheet, roles, used = understood.sheet, understood.roles, set(planned.columns)
    roles = replace(
        roles,
        class_=None if roles.class_ and roles.class_.name in used else roles.class_,
        concepts=tuple(name for name in roles.concepts if name not in used),
        numbers=tuple(name for name in roles.numbers if name not in used),
    )
    kept = {name: column for name, column in sheet.columns.items() if name not in used}
    return replace(understood, sheet=replace(sheet, columns=kept), roles=roles)


def _questions_by_column(
    sheet: Sheet, understood: Understanding, form: Form, *, is_own: bool
) -> dict[str, list[Question]]:
    """Return the columns that are about a question, each with it or with its ticks."""
    roles = understood.roles
    used = [name for name, column in sheet.columns.items() if column.choices.role != "ignored"]
    named = (
        name for name in used if loose(name) == "class" and not sheet.columns[name].choices.role
    )
    chosen = roles.class_ and sheet.columns.get(roles.class_.name)
    of_class = None if is_own or not roles.class_ else roles.class_.name
    if is_own or not (chosen and chosen.choices.role):
        of_class = next(named, "class" if is_own and "class" in used else of_class)
    asked = {of_class: [form.by_name[CLASS]]} if of_class and CLASS in form else {}
    if is_own:  # a question that is named as another of its columns has a prefix there
        known = by_name(form)
        own = (name for name in used if exports.is_question(sheet, name) or name not in _NOT_ASKED)
        titles = {name: loose(name.removeprefix("concept: ")) for name in own}
        return asked | {name: [known[title]] for name, title in titles.items() if title in known}
    for name in (name for name in used if name in (*roles.concepts, *roles.numbers)):
        if questions := questions_for(name, sheet.columns[name], form):
            asked[name] = questions
    return asked


def _reader(sheet: Sheet, name: str, questions: list[Question]) -> CellReader:
    column, beside = sheet.columns[name], sheet.columns.get(name + UNIT_SUFFIX)
    separator = table_questions.separator_for(column, questions) if len(questions) > 1 else ""
    said = {"separator": separator}
    if beside and len(beside.texts) == 1 and column.choices.unit is None:
        said["unit"] = beside.texts[0]
    chosen: TextColumn = column.under(column.choices.model_copy(update=said))
    return CellReader(name, chosen, questions)


def _is_blank(cell: str, question: Question) -> bool:
    """Return whether a cell gives no answer: it is empty, or says something like "n/a"."""
    word = cells.folded(cell)
    if cells.key(cell) and word != "not applicable":
        return False
    return word not in (CANT_TELL, *map(cells.folded, question.spellings))


def _was_exported(cell: str, question: Question, reader: CellReader, checksum: str) -> bool:
    """Return whether a cell of an export is as it was written, in whatever spelling."""
    value = reader.values(cell, tables.Applied(), 0).get(question.name)
    spellings: list[str | float] = [old for old, now in question.spellings.items() if now == value]
    spellings += [cell, value] if isinstance(value, float) else [cell]
    names = [name for part in question.parts for name in every_name(part)]
    return any(checksums.holds(checksum, name, each) for name in names for each in spellings)


def _agreed(rows: list[tuple[int, Values]], form: Form, troubles: tables.Applied) -> Values:
    """Return the answers of a case's rows, less those that differ or are impossible together."""
    answers = {name: value for _, values in rows for name, value in values.items()}
    differing = {name for _, values in rows for name in values if values[name] != answers[name]}
    reasons = [
        f"'{name or 'class'}' is left out, since rows about the same case differ in it."
        for name in sorted(differing)
    ]
    answers = {name: value for name, value in answers.items() if name not in differing}
    for why in reasons + drop_impossible(form, answers, {}):
        for row, _ in rows:
            troubles.add_problem(why, row)
    return answers


def _checksums(
    project: ProjectStore, sheet: Sheet, cases: list[list[CaseRecord] | str]
) -> list[str]:
    """Return each row's checksum. A row that has lost it gets its case's present one, if neither
    the model nor anybody's work on the case has changed since. Otherwise it is empty."""
    found = [each if checksums.is_intact(each) else "" for each in _cells(sheet, checksums.COLUMN)]
    stamps = list(zip(_cells(sheet, "review_time"), _cells(sheet, "model_version"), strict=True))
    lacking = {
        index: fitting[0].number
        for index, fitting in enumerate(cases)
        if not (found[index] or isinstance(fitting, str) or "reviewer" in sheet.columns)
    }
    numbers, present = np.unique(list(lacking.values())), {}
    for start in range(0, len(numbers), _BATCH):
        batch = CaseBatch(Predictions(project), numbers[start : start + _BATCH])
        columns = (
            CASE_COLUMNS[n](batch) for n in ("review_time", "model_version", checksums.COLUMN)
        )
        for case, at, version, checksum in zip(batch.cases, *columns, strict=True):
            present[case.number, at or "", version] = str(checksum)
    for index, number in lacking.items():
        found[index] = present.get((number, *stamps[index]), "")
    return found


def _cells(sheet: Sheet, name: str) -> list[str]:
    return list(sheet.columns[name]) if name in sheet.columns else [""] * len(sheet.rows)


def _cases(
    project: ProjectStore, sheet: Sheet, understood: Understanding
) -> Iterator[list[CaseRecord] | str]:
    """Yield the cases that each row is about, or why it has none."""
    ids = _cells(sheet, "image_id")
    numbers = _cells(sheet, "review_case" if "review_case" in sheet.columns else "case")
    if understood.roles.image is None:
        raise DataError(f"No column of {sheet.name} names images that are in the project.")
    _, columns = tables.columns_of(understood.sheet, understood.roles)
    named = tables.images_named(project, sheet.columns[columns.image])
    images = [
        {each} if each and project.images.find(each) else fitting
        for each, fitting in zip(ids, named, strict=True)
    ]
    about_image = tables.about_images(sheet, columns, images)
    for index, fitting in enumerate(images):
        if len(fitting) != 1:
            yield "Its name fits several images." if fitting else "Its image is not in the project."
            continue
        (image,) = fitting
        about = about_image[image]
        try:
            image, placed = tables.place_box(project, sheet, index, columns, image)
        except ImageError as error:
            yield str(error)[0].upper() + str(error)[1:]
            continue
        box, own = placed.box, project.cases.of_image(image)
        if box:
            found = [each for each in own if each.box == box]
            found = found or list(filter(None, [table_views.holding(project, image, box)]))
        elif ids[index] == image:
            found = [each for each in own if each.box is None and "region" in sheet.columns]
        else:
            masks = files_in(sheet.columns[columns.masks[0]][index]) if columns.masks else []
            found = mask_regions.cases_of_row(project, image, masks, about.masks)
        if not found and ids[index] == image:  # its region has been moved since the export
            found = [each for each in own if str(each.number) == numbers[index]]
        if not found and len(own) == about.rows == 1 and not columns.masks:
            found = own
        yield found or "Its region is not in the project."
