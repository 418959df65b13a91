"""Which columns of an export hold annotators' answers, and to which of a project's questions."""

import re
from collections.abc import Sequence

from ecbm_core.data.choices import CHANGE_IT, Choices
from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import cells
from ecbm_core.data.tables.formats import label_studio
from ecbm_core.data.tables.formats.label_studio import ANNOTATION, ANNOTATOR, BOOKKEEPING, Row
from ecbm_core.data.tables.guesses.class_guess import ClassColumn, guess_class
from ecbm_core.data.tables.guesses.concept_guess import why_no_concept
from ecbm_core.data.tables.guesses.value_guess import quoted
from ecbm_core.data.tables.image_column import guess_image, with_picks
from ecbm_core.data.tables.preparing import prepare
from ecbm_core.data.tables.roles import NOT_CHOSEN, Options, Roles
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.errors import DataError
from ecbm_core.intake import tables
from ecbm_core.intake.table_columns import NO_QUESTION, questions_for
from ecbm_core.records.form import Form
from ecbm_core.records.questions import CLASS
from ecbm_core.store.project import ProjectStore

# In a CSV, only its name or its cells can show that a column came with the tasks.
_OF_A_MODEL = re.compile(
    r"(^|[^a-z])(pred(s|icted|ictions?)?|model|suggest\w*|pre.?label\w*|score)($|[^a-z])"
)
_OF_A_MODEL_REASON = "its name suggests a model's predictions"
_OUTCOME = "it is an outcome, which comes from a table"

Told = list[Row] | None  # what only the full JSON export tells of each row


def told_by(content: bytes, sheet: Sheet) -> Told:
    """Return what a full JSON export says of each row besides its cells; None for other files."""
    is_json = label_studio.is_json(content, sheet.name)
    rows = label_studio.read_rows(content, sheet.name) if is_json else []
    return rows if any(row.is_full for row in rows) else None


def understand(
    project: ProjectStore, as_saved: Sheet, told: Told, choices: Choices
) -> Understanding:
    """Work out which of an export's columns answer which questions. No value is guessed at: an
    answer is what was chosen, unless the user renames it."""
    if not label_studio.is_exported(as_saved.columns):
        raise DataError(
            f"{as_saved.name} has no columns '{ANNOTATOR}' and '{ANNOTATION}', so it is no export "
            "of Label Studio. Export its project as JSON or CSV. For any other table, say whose "
            "answers it holds, with --reviewer."
        )
    prepared = prepare(as_saved, choices, guesses=False)
    sheet = prepared.sheet
    options = Options().with_roles_chosen(sheet)
    image = guess_image(sheet, options, tables.finder_of(project))
    sheet = with_picks(sheet, image, choices.images)
    ignored = {
        name: why
        for name in sheet.columns
        if name != image and (why := _why_no_answers(prepared.written, name, told))
    }
    free = [name for name in sheet.columns if name != image and name not in ignored]
    questions = project.record().questions
    problems = list(prepared.problems)
    concepts = [
        n
        for n in free
        if n != options.class_column and questions_for(n, sheet.columns[n], questions)
    ]
    class_ = options.class_column if options.class_column in free else None
    unsettled = [n for n in free if n not in concepts and not sheet.columns[n].choices.role]
    class_ = class_ or _class_among(sheet, unsettled, questions, problems)
    for name in free:
        if name not in (class_, *concepts):
            is_chosen = sheet.columns[name].choices.role == "concept"
            unlike = None if is_chosen else why_no_concept(sheet, name)
            why = NO_QUESTION if questions.everything else unlike
            if why:
                ignored[name] = why
            else:
                concepts.append(name)
    if unasked := [name for name, why in ignored.items() if why == NO_QUESTION]:
        note = f"Not imported, since {NO_QUESTION}: {quoted(unasked)}."
        problems.append(Problem("no such question", f"{note} Add the question first."))
    outcomes = [
        n
        for n in concepts
        if any(q.is_outcome for q in questions_for(n, sheet.columns[n], questions))
    ]
    if class_ and CLASS in questions and questions.by_name[CLASS].is_outcome:
        outcomes, class_ = [class_, *outcomes], None
    if outcomes:
        ignored |= dict.fromkeys(outcomes, _OUTCOME)
        concepts = [name for name in concepts if name not in outcomes]
        note = f"Not imported, since nobody is asked for an outcome: {quoted(outcomes)}."
        problems.append(Problem("outcome", note))
    roles = Roles(
        image, ClassColumn(class_) if class_ else None, None, (), tuple(concepts), ignored
    )
    return Understanding(prepared, sheet, roles, [], problems)


def _why_no_answers(sheet: Sheet, name: str, told: Told) -> str | None:
    column = sheet.columns[name]
    if name in BOOKKEEPING or name.startswith(("_data_", "ecbm_")):
        return "it is bookkeeping"
    if told is not None:
        came_with_the_task = not any(name in row.answered for row in told)
    else:
        unannotated = sheet.columns[ANNOTATION].each(lambda cell: not cell, bool)
        came_with_the_task = bool(column.each(bool, bool)[unannotated].any())
    if (
        told is None
        and column.choices.role in (None, "ignored")
        and _OF_A_MODEL.search(name.casefold())
    ):
        return _OF_A_MODEL_REASON
    if came_with_the_task:
        return "it came with the tasks"
    return NOT_CHOSEN if column.choices.role == "ignored" else None


def prediction_columns(understood: Understanding) -> dict[str, str | None]:
    """Return, for each column of answers, the column that holds a model's predictions of it, or
    None. That has the same values. Where several could pair, one must be named after the other."""
    sheet, roles = understood.prepared.written, understood.roles

    def values(name: str) -> set[str]:
        return cells.distinct_keys(sheet.columns[name]) if name in sheet.columns else set()

    asked = [*roles.concepts, *([roles.class_.name] if roles.class_ else ())]
    of_a_model = [name for name, why in roles.ignored.items() if why == _OF_A_MODEL_REASON]
    found: dict[str, list[str]] = {name: [] for name in asked}
    for header in of_a_model:
        fitting = [name for name in asked if values(name) & values(header)]
        fitting = [name for name in asked if loose(name) in loose(header)] or fitting
        if len(fitting) == 1:
            found[fitting[0]].append(header)
    for name, headers in found.items():
        headers[:] = [header for header in headers if values(name) & values(header)]
        headers[:] = [header for header in headers if loose(name) in loose(header)] or headers
    return {name: headers[0] if len(headers) == 1 else None for name, headers in found.items()}


def _class_among(
    sheet: Sheet, free: Sequence[str], questions: Form, problems: list[Problem]
) -> str | None:
    """Return the one column that holds the project's classes; without any questions, one by its
    name."""
    if not questions.everything:
        guessed = guess_class(sheet, free, by_name=True)
        return guessed.name if guessed else None
    if CLASS not in questions:
        return None
    classes = set(map(cells.folded, questions.by_name[CLASS].spellings))

    def fits(name: str) -> bool:
        used = cells.distinct_keys(sheet.columns[name])
        is_telling = not classes <= cells.YES | cells.NO or guess_class(sheet, [name], by_name=True)
        return bool(is_telling) and len(used & classes) >= max(1, len(used) / 2)

    fitting = [name for name in free if loose(name) == "class"] or list(filter(fits, free))
    if len(fitting) > 1:
        note = f"Each of {quoted(fitting)} could hold the class, so none is imported. {CHANGE_IT}"
        problems.append(Problem("guessed column", note))
    return fitting[0] if len(fitting) == 1 else None
