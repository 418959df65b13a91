"""Label Studio's annotations as answers, each under its annotator's name and with its own time.

What an annotator left out stays unanswered. A prediction that they submitted unchanged is an
acceptance. Where the export can't show which those are, the user has to say if there were any.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from ecbm_core.data.choices import Choices
from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import cells, sheets
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.formats.grids import clean
from ecbm_core.data.tables.formats.label_studio import ANNOTATOR, Row, holds_regions, listed_in
from ecbm_core.data.tables.guesses.value_guess import quoted
from ecbm_core.data.tables.roles import Options
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.errors import DataError
from ecbm_core.exchange.answers.cell_reader import CellReader, Values, drop_impossible
from ecbm_core.exchange.answers.saving import Annotation, Plan, check_no_study
from ecbm_core.exchange.label_studio import annotators, columns
from ecbm_core.exchange.label_studio.exporting import (
    IMAGE_ID,
    PREDICTED,
    REGION,
    region_text,
)
from ecbm_core.forms import question_edits
from ecbm_core.intake import table_questions, tables
from ecbm_core.intake.adding import Added, add_files
from ecbm_core.intake.table_columns import questions_for
from ecbm_core.progress import Progress, silent
from ecbm_core.records.clock import now
from ecbm_core.records.form import Form
from ecbm_core.records.names import person_key, reviewer_name
from ecbm_core.records.questions import CLASS, question
from ecbm_core.store.project import ProjectStore

_OF_REGIONS = "Regions, and choices about a region, are not imported."
_PERHAPS_OF_REGIONS = (
    "Regions are not imported, nor are choices that may be about one. The full JSON export tells "
    "which are."
)


def plan_from_file(
    project: ProjectStore, path: Path, choices: Choices, progress: Progress = silent
) -> tuple[Plan, Added]:
    """Plan the import of an export. The images that it names are added, where they lie in or below
    its folder."""
    content = sheets.read_bytes(path)
    sheet = sheets.parse_sheet(content, path.name, choices)
    told = columns.told_by(content, sheet)
    # First, so that a file which can't be imported adds nothing.
    _check_prefilled_is_known(columns.understand(project, sheet, told, choices), told)
    check_no_study(project)
    files = (
        []
        if IMAGE_ID in sheet.columns
        else tables.named_beside(path, sheet, Options(choices=choices))
    )
    added = add_files(project, files, progress, find_masks=False, find_cells=False)
    return plan(project, columns.understand(project, sheet, told, choices), told), added


def plan(project: ProjectStore, understood: Understanding, told: columns.Told) -> Plan:
    check_no_study(project)
    _check_prefilled_is_known(understood, told)
    sheet, roles = understood.sheet, understood.roles
    own = project.record().questions
    questions = own if own.everything else _questions_in(understood)
    asked = {name: questions_for(name, sheet.columns[name], questions) for name in roles.concepts}
    if roles.class_ and CLASS in questions:
        asked[roles.class_.name] = [questions.by_name[CLASS]]
    troubles = tables.Applied()
    spellings: dict[str, str] = {}  # of the annotators, by `person_key`
    readers = {name: CellReader(name, sheet.columns[name], asked[name]) for name in asked}
    result = Plan(sheet.name, questions, list(asked), understood.settled())
    result.problems += understood.problems
    cases = list(_cases(project, understood))
    numbered = _numbered_annotators(project, sheet, cases, result.problems)
    untold = [] if told else _rows_of_a_table(understood, asked)
    for index, case in enumerate(cases):
        number = sheet.rows[index]
        row = told[number - 1] if told else untold[index]
        if row.left_out:
            troubles.add_problem(_OF_REGIONS if told else _PERHAPS_OF_REGIONS, number)
        answers: Values = {}
        accepted: dict[str, str] = {}
        for name in [name for name in asked if name in row.answered]:
            values = readers[name].values(sheet.columns[name][index], troubles, number)
            if name in row.prefilled:
                accepted |= {q: value for q, value in values.items() if isinstance(value, str)}
            else:
                answers |= values
        for why in drop_impossible(questions, answers, accepted):
            troubles.add_problem(why, number)
        if not (answers or accepted):
            continue
        annotator = sheet.columns[ANNOTATOR][index]
        if isinstance(case, str):
            troubles.add_problem(case, number)
        elif row.doubt:
            troubles.add_problem(row.doubt, number)
        elif cells.key(annotator) in ("", "none"):
            troubles.add_problem("No annotator is named, so it is left out.", number)
        else:
            name = numbered.get(annotator, annotator)
            saw_model = row.saw_model or None
            at, made = (
                _time(sheet, index, "updated_at", "created_at"),
                _time(sheet, index, "created_at"),
            )
            if (key := person_key(name)) not in spellings:
                spellings[key] = project.spelling(reviewer_name(name))
            annotation = Annotation(
                case,
                spellings[key],
                at,
                answers,
                accepted,
                saw_model,
                may_be_prefilled=not told,
                made=made if annotator in numbered else None,
            )
            result.annotations.append(annotation)
    result.annotations.sort(key=lambda each: each.at or "", reverse=True)  # their latest counts
    result.problems += [
        Problem("not imported", text, tuple(rows)) for text, rows in troubles.problems.items()
    ]
    return result


def _numbered_annotators(
    project: ProjectStore, sheet: sheets.Sheet, cases: list[int | str], problems: list[Problem]
) -> dict[str, str]:
    """Return the name of each annotator whom the export gives only a number."""
    made: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for index, (annotator, case) in enumerate(zip(sheet.columns[ANNOTATOR], cases, strict=True)):
        if annotator.isdecimal():
            times, at = made[annotator], _time(sheet, index, "created_at")
            if at and isinstance(case, int):
                times[case].add(at)
    names = {number: annotators.name_for(project, number, each) for number, each in made.items()}
    for number, name in names.items():
        if name.endswith(")"):
            note = (
                f"Annotator {number} is not the user {number} of an earlier import, and so is "
                f"'{name}'. To give them a name, rename that value of the column '{ANNOTATOR}'."
            )
            problems.append(Problem("annotator", note))
    return names


def may_be_prefilled(understood: Understanding, told: columns.Told) -> list[str]:
    """Return the columns of which only the user can say whether a model had filled them in."""
    if told is not None or PREDICTED in understood.sheet.columns:
        return []
    return [name for name, header in columns.prediction_columns(understood).items() if not header]


def _check_prefilled_is_known(understood: Understanding, told: columns.Told) -> None:
    if understood.prepared.choices.prefilled is None and (
        names := may_be_prefilled(understood, told)
    ):
        raise DataError(
            f"{understood.sheet.name} does not show whether people chose the values of "
            f"{quoted(names)}, or left a model's predictions untouched, so nothing was imported. "
            "Import the full JSON export, which does. Or give --no-prefilled if the annotators "
            "saw no predictions, and --prefilled if they did."
        )


def _rows_of_a_table(understood: Understanding, asked: Collection[str]) -> list[Row]:
    """Return what can be told of each row of a CSV or JSON-MIN export.

    These give a choice about a region as they give one about the image. So beside regions, a column
    counts only if it is also filled where there are none. A choice counts as left untouched if it
    is the task's own prediction; or, in a column whose predictions the export lacks, if the user
    says that annotators started from predictions.
    """
    written, sheet = understood.prepared.written, understood.sheet
    is_prefilled = understood.prepared.choices.prefilled
    untouched = set(may_be_prefilled(understood, None) if is_prefilled else ())
    predicted_in = columns.prediction_columns(understood)
    has_regions = np.zeros(len(sheet.rows), bool)
    for column in sheet.columns.values():
        has_regions |= column.each(holds_regions, bool)
    of_image = {name for name in asked if sheet.columns[name].each(bool, bool)[~has_regions].any()}
    rows = []
    place_of = {number: place for place, number in enumerate(written.rows)}
    for number, is_drawn_on in zip(sheet.rows, has_regions.tolist(), strict=True):
        cells_as_written = {name: each[place_of[number]] for name, each in written.columns.items()}
        offered = _offered(cells_as_written.get(PREDICTED, ""))
        for name, header in predicted_in.items():
            if header and (cell := cells_as_written[header]):
                offered[name] = set(map(cells.folded, listed_in(cell) or [cell]))
        row = Row({}, answered=of_image if is_drawn_on else set(asked), left_out=is_drawn_on)
        for name in offered.keys() & cells_as_written.keys():
            chosen = listed_in(cells_as_written[name]) or [cells_as_written[name]]
            if set(map(cells.folded, chosen)) == offered[name]:
                row.prefilled.add(name)
        row.prefilled |= untouched
        row.saw_model = bool(offered or untouched)
        rows.append(row)
    return rows


def _offered(cell: str) -> dict[str, set[str]]:
    """Return the predicted choices that one of ECBM's own tasks holds in its data."""
    with suppress(ValueError, AttributeError, TypeError, RecursionError):
        return {
            clean(name): {cells.folded(clean(value)) for value in values}
            for name, values in json.loads(cell).items()
        }
    return {}


def _questions_in(understood: Understanding) -> Form:
    """Return an export's questions, with the values that were chosen. Those that nobody chose are
    not in it."""
    sheet, roles = understood.sheet, understood.roles
    found = []
    classes = cells.categories(sheet.columns[roles.class_.name]).values if roles.class_ else ()
    if len(classes) > 1:
        found.append(question(CLASS, classes))
    chosen = sheet.with_columns({name: _as_chosen(sheet.columns[name]) for name in roles.concepts})
    found += [
        each.question for each in table_questions.labels_in(chosen, None, roles.concepts, Form())
    ]
    return Form(map(question_edits.checked, found))


def _as_chosen(column: TextColumn) -> TextColumn:
    """Return the choices in a cell. Label Studio writes several choices as a list, so a comma
    within one separates nothing."""
    return column.under(
        column.choices.model_copy(update={"separator": column.choices.separator or ""})
    )


def _cases(project: ProjectStore, understood: Understanding) -> Iterator[int | str]:
    """Yield each row's case, or why it has none."""
    sheet, image = understood.sheet, understood.roles.image
    if IMAGE_ID in sheet.columns and REGION in sheet.columns:  # tasks that ECBM wrote
        for picture, region in zip(sheet.columns[IMAGE_ID], sheet.columns[REGION], strict=True):
            fitting = [n for n, box in project.cases.extents(picture) if region_text(box) == region]
            yield fitting[0] if fitting else "Its case is not in this project."
        return
    if image is None:
        raise DataError(f"No column of {sheet.name} names images. Export it with its tasks' data.")
    for images in tables.images_named(project, sheet.columns[image]):
        if len(images) != 1:
            several = "Its name fits several images. Give its folder too, or import it in the app."
            yield several if images else "Its image is not in the project."
            continue
        extents = project.cases.extents(next(iter(images)))
        if not extents:
            yield "Its image is a further view of a case, whose answers are about all its views."
            continue
        whole = [number for number, box in extents if box is None or len(extents) == 1]
        yield whole[0] if whole else "Its image has several regions here, and it names none."


def _time(sheet: sheets.Sheet, index: int, *columns: str) -> str | None:
    """Return the time in the first of these columns that has one."""
    for name in columns:
        with suppress(KeyError, ValueError, OverflowError):
            moment = datetime.fromisoformat(sheet.columns[name][index])
            moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
            return min(now(), moment.isoformat(timespec="milliseconds"))
    return None
