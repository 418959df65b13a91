"""Label Studio's annotations as answers, each under its annotator's name and with its own time.

What an annotator left out stays unanswered. A prediction that they submitted unchanged is an
acceptance, where the export shows that.
"""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from ecbm_core.data.choices import Choices
from ecbm_core.data.dataset import Problem
from ecbm_core.data.tables import cells, sheets
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.formats.label_studio import ANNOTATOR, Row
from ecbm_core.data.tables.roles import Options
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.errors import DataError, SchemaError
from ecbm_core.exchange.label_studio import columns
from ecbm_core.exchange.label_studio.exporting import (
    CANT_TELL,
    IMAGE_ID,
    NONE_OF_THESE,
    REGION,
    region_text,
)
from ecbm_core.forms import question_edits
from ecbm_core.intake import table_numbers, table_questions, tables
from ecbm_core.intake.adding import Added, add_files
from ecbm_core.intake.importing import named_beside
from ecbm_core.intake.table_columns import questions_for
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress, Step, silent
from ecbm_core.records.clock import now
from ecbm_core.records.conditions import dependences_of, switched_off
from ecbm_core.records.form import CLASS, NO, YES, Form, Question, every_name, question
from ecbm_core.records.names import person_key, reviewer_name
from ecbm_core.records.reviews import Label
from ecbm_core.review.editing import Editor
from ecbm_core.schema import YES_NO
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies import turns

_BATCH = 100  # annotations to a transaction
_MODEL = "Label Studio"  # as the version of whatever model made an accepted prediction
_DOUBT = {CANT_TELL, "can’t tell", "cannot tell", "unknown", "unsure", "not sure", "uncertain"}

Values = dict[str, str | float | None]  # by question or by tick; None is "can't tell"


@dataclass(frozen=True)
class Annotation:
    case: int
    annotator: str
    at: str | None  # None if the export doesn't say
    answers: Values
    accepted: dict[str, str]
    saw_model: bool | None


@dataclass
class Plan:
    """What importing would write."""

    questions: Form  # the project's; or, if it has none, the export's
    choices: Choices
    columns: list[str]  # that hold answers
    annotations: list[Annotation] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def by_annotator(self) -> Counter[str]:
        counts = Counter[str]()
        for each in self.annotations:
            counts[each.annotator] += _count(self.questions, each.answers)
        return counts


def _asked_as(form: Form, name: str) -> str:
    return form.by_name[name].asked_as if name in form else name


def _count(form: Form, names: Iterable[str]) -> int:
    """Count questions as people do: all the ticks of one are one answer."""
    return len({_asked_as(form, name) for name in names})


@dataclass
class Imported:
    answers: int = 0
    accepted: int = 0
    already: int = 0  # there as they are, or changed here since
    switched_off: Counter[str] = field(default_factory=Counter)  # by an answer that was given here

    def __str__(self) -> str:
        parts = ["Imported 1 answer" if self.answers == 1 else f"Imported {self.answers:,} answers"]
        if self.accepted:
            parts.append(
                f"{self.accepted:,} predictions that were left unchanged count as accepted"
            )
        if self.already:
            parts.append(f"{self.already:,} were already there, or have been changed here since")
        parts += [
            f"{count:,} to '{name}' are left out, since an answer given here switches it off"
            for name, count in self.switched_off.items()
        ]
        return "; ".join(parts) + "."


def plan_from_file(
    project: ProjectStore, path: Path, choices: Choices, progress: Progress = silent
) -> tuple[Plan, Added]:
    """Plan the import of an export. The images that it names are added, where they lie in or below
    its folder."""
    content = sheets.read_bytes(path)
    sheet = sheets.parse_sheet(content, path.name, choices)
    told = columns.told_by(content, sheet)
    columns.understand(project, sheet, told, choices)  # so that a wrong file adds nothing
    _check_no_study(project)
    files = [] if IMAGE_ID in sheet.columns else named_beside(path, sheet, Options(choices=choices))
    added = add_files(project, files, progress, find_masks=False, find_cells=False)
    return plan(project, columns.understand(project, sheet, told, choices), told), added


def _check_no_study(project: ProjectStore) -> None:
    if project.study.design().is_running:
        raise DataError("A reader study is running in this project. Import once it has ended.")


def plan(project: ProjectStore, understood: Understanding, told: columns.Told) -> Plan:
    _check_no_study(project)
    sheet, roles = understood.sheet, understood.roles
    own = project.record().questions
    questions = own if own.everything else _questions_in(understood)
    asked = {name: questions_for(name, sheet.columns[name], questions) for name in roles.concepts}
    if roles.class_ and CLASS in questions:
        asked[roles.class_.name] = [questions.by_name[CLASS]]
    troubles = tables.Applied()
    spellings: dict[str, str] = {}  # of the annotators, by `person_key`
    readers = {name: _Reader(name, sheet.columns[name], asked[name]) for name in asked}
    result = Plan(questions, understood.settled(), list(asked), problems=list(understood.problems))
    for index, case in enumerate(_cases(project, understood)):
        number = sheet.rows[index]
        row = told[number - 1] if told else Row({}, answered=set(asked))
        if row.left_out:
            troubles.add_problem("Regions, and choices about a region, are not imported.", number)
        answers: Values = {}
        accepted: dict[str, str] = {}
        for name in [name for name in asked if name in row.answered]:
            values = readers[name].values(sheet.columns[name][index], troubles, number)
            if name in row.prefilled:
                accepted |= {q: value for q, value in values.items() if isinstance(value, str)}
            else:
                answers |= values
        for why in _drop_impossible(questions, answers, accepted):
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
            name = f"Label Studio user {annotator}" if annotator.isdecimal() else annotator
            saw_model = row.saw_model or None
            at = _time(sheet, index)
            if (key := person_key(name)) not in spellings:
                spellings[key] = project.spelling(reviewer_name(name))
            annotation = Annotation(case, spellings[key], at, answers, accepted, saw_model)
            result.annotations.append(annotation)
    result.annotations.sort(key=lambda each: each.at or "", reverse=True)  # their latest counts
    result.problems += [
        Problem("not imported", text, tuple(rows)) for text, rows in troubles.problems.items()
    ]
    if told is None and result.annotations:
        note = (
            "This export doesn't show which choices a model had filled in. If the annotators saw "
            "predictions, import the full JSON export in its place."
        )
        result.problems.append(Problem("prefilled", note))
    return result


def _drop_impossible(form: Form, answers: Values, accepted: dict[str, str]) -> list[str]:
    """Take out what an annotation's other values switch off, and return why."""
    values = {name: each for name, each in (accepted | answers).items() if isinstance(each, str)}
    reasons = []
    for name in sorted(switched_off(form, values) & {*answers, *accepted}):
        answers.pop(name, None)
        accepted.pop(name, None)
        each = dependences_of(form)[name]
        reasons.append(
            f"'{each.child.asked_as}' is left out: it applies only if {each.in_words()}."
        )
    return reasons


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


class _Reader:
    """Reads one column's cells as answers to its question, or to its group of yes/no questions."""

    def __init__(self, name: str, column: TextColumn, questions: list[Question]) -> None:
        self._name = name
        self._questions = questions
        self._separator = column.choices.separator
        self._unit = table_numbers.unit_of(name, column)
        has_members = any("::" in q.name for q in questions)
        self._is_group = has_members and "::" not in (column.choices.name or name)
        # An unticked box says no only if it could have been ticked beside the others.
        parts = cells.parts_of(column, self._separator).texts
        self._offered = set(map(cells.folded, parts)) if self._separator else set()
        self._offered |= {
            cells.folded(q.name_in_group) for q in questions if q.is_tick and not q.retired
        }

    def values(self, cell: str, troubles: tables.Applied, row: int) -> Values:
        chosen = [value for value in cells.split(cell, self._separator) if value not in ("", "?")]
        if not (chosen and self._questions):
            return {}
        if self._is_group:
            values, strangers = self._ticks(chosen)
        elif len(chosen) > 1:
            problem = f"'{self._name}' takes one value here, so several choices are left out."
            troubles.add_problem(problem, row)
            return {}
        else:
            values, strangers = self._one(chosen[0])
        for stranger in strangers:
            troubles.add_problem(f"The project has no value '{stranger}' for '{self._name}'.", row)
        return values

    def _one(self, text: str) -> tuple[Values, list[str]]:
        (asked,) = self._questions
        word = cells.folded(text)
        if asked.kind == "number" and word not in _DOUBT:
            number = table_numbers.number_in(text, self._unit, asked.unit or "")
            return ({}, [text]) if number is None else ({asked.name: number}, [])
        with suppress(SchemaError):
            return {asked.name: asked.find_value(text)}, []
        for value, today in asked.spellings.items():
            if cells.folded(value) == word:
                return {asked.name: today}, []
        if word in _DOUBT:
            return {asked.name: None}, []
        if asked.value_names == YES_NO and word in (cells.YES | cells.NO) - {"-1", "-", "x"}:
            return {asked.name: YES_NO[word in cells.YES]}, []
        return {}, [text]

    def _ticks(self, chosen: list[str]) -> tuple[Values, list[str]]:
        boxes = {
            cells.folded(name.partition("::")[2]): q.name
            for names_of in (every_name, lambda question: [question.name])  # the present ones win
            for q in self._questions
            for name in names_of(q)
            if q.value_names == YES_NO
        }
        if list(map(cells.folded, chosen)) == [NONE_OF_THESE] and NONE_OF_THESE not in boxes:
            return {boxes[word]: NO for word in self._offered & boxes.keys()}, []
        ticked = set(map(cells.folded, chosen))
        if ticked <= _DOUBT - boxes.keys():
            return dict.fromkeys(boxes.values()), []
        strangers = [value for value in chosen if cells.folded(value) not in boxes]
        # Beside a choice such as "cannot assess", an empty box says nothing.
        said = ticked if strangers else ticked | self._offered
        values: Values = {boxes[word]: NO for word in boxes if word in said}
        values |= {boxes[word]: YES for word in boxes if word in ticked}
        return values, strangers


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
            yield "Its name fits several images." if images else "Its image is not in the project."
            continue
        extents = project.cases.extents(next(iter(images)))
        if not extents:
            yield "Its image is a further view of a case, whose answers are about all its views."
            continue
        whole = [number for number, box in extents if box is None or len(extents) == 1]
        yield whole[0] if whole else "Its image has several regions here, and it names none."


def _time(sheet: sheets.Sheet, index: int) -> str | None:
    for name in ("updated_at", "created_at"):
        with suppress(KeyError, ValueError, OverflowError):
            moment = datetime.fromisoformat(sheet.columns[name][index])
            moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
            return min(now(), moment.isoformat(timespec="milliseconds"))
    return None


def apply(project: ProjectStore, planned: Plan, progress: Progress = silent) -> Imported:
    """Record the planned answers. Doing it again changes nothing, and no answer replaces a later
    one of the same person."""
    if planned.annotations and not project.record().questions.everything:
        question_edits.add(project, list(planned.questions))
    predictions = Predictions(project)
    predictions.warm_up()
    imported = Imported()
    total = len(planned.annotations)
    for start in range(0, total, _BATCH):
        with project.transaction():
            _check_no_study(project)
            for annotation in planned.annotations[start : start + _BATCH]:
                _write(predictions, annotation, imported)
        progress(Step("Importing answers", min(start + _BATCH, total), total))
    tables.save_choices(project, planned.choices)
    return imported


def _write(predictions: Predictions, annotation: Annotation, imported: Imported) -> None:
    project = predictions.project
    case = project.cases.find(annotation.case)
    if case is None:
        return
    at, reviewer = annotation.at or now(), project.spelling(annotation.annotator)
    reading = turns.reading_outside(project, reviewer, case.number)
    key = f"import {uuid.uuid4().hex}@label-studio"
    editor = Editor(predictions, case, reviewer, key, at, reading=reading)
    review = editor.review

    def is_news(name: str, value: str | float | None) -> bool:
        if name in review.measurements:
            return review.measurements[name] != value and review.at < (annotation.at or "")
        earlier = review.answers.get(name)
        return earlier is None or (earlier.value != value and earlier.at < (annotation.at or ""))

    answers = {name: value for name, value in annotation.answers.items() if is_news(name, value)}
    stood = {name: Label(value, "predicted") for name, value in annotation.accepted.items()}
    accepted = {} if review.acceptance else stood
    form = predictions.questions.whole
    values = review.values | {name: v for name, v in answers.items() if not isinstance(v, float)}
    off = switched_off(form, values) & answers.keys()
    answers = {name: value for name, value in answers.items() if name not in off}
    imported.switched_off.update({_asked_as(form, name) for name in off})
    try:
        editor.import_answers(answers, accepted, saw_model=annotation.saw_model, version=_MODEL)
    except DataError:  # they have changed the same thing here since
        answers, accepted = {}, {}
    imported.answers += _count(form, answers)
    imported.accepted += _count(form, accepted)
    offered = _count(form, {*annotation.answers, *stood} - off)
    imported.already += offered - _count(form, [*answers, *accepted])
