"""What a table would do to a project, worked out so that it can be shown before it is applied."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ecbm_core.data import kinds
from ecbm_core.data.choices import CHANGE_IT, Choices
from ecbm_core.data.dataset import Problem, first_few
from ecbm_core.data.tables import cells, views
from ecbm_core.data.tables.finder import ImageFinder
from ecbm_core.data.tables.guesses import doubts
from ecbm_core.data.tables.guesses.class_guess import guess_class
from ecbm_core.data.tables.roles import NO_COLUMN, Options
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.data.tables.understanding import Understanding, doubts_of
from ecbm_core.forms import question_edits
from ecbm_core.forms.drafts import look_like_steps
from ecbm_core.images.paths import shown_name
from ecbm_core.intake import class_tables, table_numbers, table_questions, tables
from ecbm_core.intake.table_columns import NO_QUESTION
from ecbm_core.intake.table_numbers import ColumnNumbers
from ecbm_core.intake.table_questions import ColumnLabels
from ecbm_core.records.form import Form
from ecbm_core.records.model_schemas import schema_of
from ecbm_core.records.questions import CLASS, Question
from ecbm_core.schema import UNKNOWN, Array
from ecbm_core.store.images import file_of
from ecbm_core.store.project import ProjectStore


@dataclass(frozen=True)
class TablePlan:
    understood: Understanding
    labels: list[ColumnLabels]  # of its class, and then of its concepts
    rows: int  # that name an image here; or, in a table of concepts per class, a class
    summary: str
    gaps: list[str]  # the rows that fit nothing, and what no row is about
    is_per_class: bool = False
    numbers: list[ColumnNumbers] = field(default_factory=list)

    def new_questions(self, form: Form) -> list[Question]:
        """Return the questions that a project with this form lacks for the table's columns."""
        columns = self.understood.sheet.columns
        return [each.question for each in table_questions.new_questions(self.labels, form)] + [
            replace(each.question, is_outcome=bool(columns[each.column].choices.outcome))
            for each in self.numbers
            if not each.question.id
        ]


def _labels(understood: Understanding, form: Form) -> list[ColumnLabels]:
    roles = understood.roles
    class_column = roles.class_.name if roles.class_ else None
    return table_questions.labels_in(understood.sheet, class_column, roles.concepts, form)


def plan(
    project: ProjectStore, as_saved: Sheet, choices: Choices, finder: ImageFinder[str] | None = None
) -> TablePlan:
    """Work out what a table is for, under a person's choices. Nothing is changed. A `finder` may
    know of masks that are yet to be added."""
    finder, form = finder or tables.finder_of(project), project.record().questions
    found = tables.understand(as_saved, finder, Options(choices=choices), form)
    if found.roles.image is None and (column := class_tables.class_column(project, found.sheet)):
        choices = choices.but(joined=choices.joined or {})  # few rows look one-hot by chance
        named = choices.column_with("class") or column
        options = Options(class_column=named, patient_column=NO_COLUMN, choices=choices)
        found = tables.understand(as_saved, finder, options, form)
        concepts = *found.roles.concepts, *unasked_columns(found)  # it is there to supply them
        ignored = {name: why for name, why in found.roles.ignored.items() if name not in concepts}
        roles = replace(found.roles, concepts=concepts, ignored=ignored)
        found = replace(found, roles=roles)
        problems = [*found.problems, *_impossible_rows(found, form)]
        return _per_class(project, replace(found, problems=problems), named)
    if not (
        form.everything or found.roles.class_
    ):  # the table is to supply the questions, a class among them
        free = [name for name in found.roles.concepts if not found.sheet.columns[name].choices.role]
        class_ = guess_class(found.sheet, free)
        concepts = tuple(n for n in found.roles.concepts if not class_ or n != class_.name)
        found = replace(found, roles=replace(found.roles, class_=class_, concepts=concepts))
    numbers = [table_numbers.numbers_in(found.sheet, name, form) for name in found.roles.numbers]
    problems = [
        *_impossible_rows(found, form),
        *found.prepared.problems,
        *(p for n in numbers for p in n.problems),
        # The page asks whether rows are one case, so only what is said of some rows is listed.
        *(each for each in found.problems if each.kind == views.VIEWS and each.rows),
        *(each for each in _doubts(found) if each.kind != views.VIEWS),
    ]
    planned = TablePlan(found, _labels(found, form), *rows_matched(found, finder))
    problems += _possible_scales(planned.labels)
    return replace(planned, understood=replace(found, problems=problems), numbers=numbers)


def _impossible_rows(understood: Understanding, form: Form) -> list[Problem]:
    """Name the rows whose labels break one of the form's conditions."""
    if not any(question.only_if for question in form):
        return []
    schema, rows = schema_of(form), understood.sheet.rows
    if schema.conditions is None:
        return []
    given = {e.question.name: e.found for e in _labels(understood, form) if e.question.id}

    def places(name: str, values: Sequence[str]) -> Array:
        if name not in given:
            return np.full(len(rows), UNKNOWN)
        known = [values.index(v) if v in values else UNKNOWN for v in given[name].values]
        return np.array([*known, UNKNOWN])[given[name].labels]

    concepts = np.column_stack([places(each.name, each.values) for each in schema.concepts])
    _, is_impossible = kinds.following_conditions(schema, concepts, places(CLASS, schema.classes))
    result = "Training leaves such a row out until a later table corrects it."
    return [
        Problem("impossible row", f"The form rules this out, since {why}. {result}", numbers)
        for why, numbers in kinds.rows_by_broken_condition(schema, is_impossible, rows).items()
    ]


def _possible_scales(labels: list[ColumnLabels]) -> list[Problem]:
    """Point out the new questions whose values look like steps, and have been given no order."""
    return [
        Problem(
            "possible scale", f"'{each.column}' may be a scale, but has no order yet. {CHANGE_IT}"
        )
        for each in labels
        if not (each.question.id or each.question.ordered) and look_like_steps(each.found.values)
    ]


def unasked_columns(understood: Understanding) -> list[str]:
    """Return the columns that look like concepts, but are about none of the project's questions."""
    return [name for name, why in understood.roles.ignored.items() if why == NO_QUESTION]


def left_out(understood: Understanding, form: Form) -> list[str]:
    """Return what a table says that is no label, for somebody who has not seen its preview."""
    sheet, roles = understood.sheet, understood.roles
    labels = table_questions.labels_in(sheet, None, roles.concepts, form)
    notes = [
        f"“{name}” lacks these values of the table, so they are no labels: {first_few(values, 8)}."
        for name, values in table_questions.new_values(labels, form).items()
    ]
    numbers = (table_numbers.numbers_in(sheet, name, form) for name in roles.numbers)
    notes += map(str, _impossible_rows(understood, form))
    return notes + [str(problem) for each in numbers for problem in each.problems]


def add_lacking(
    project: ProjectStore,
    planned: TablePlan,
    *,
    questions: bool = True,
    values_of: Collection[str] | None = None,
) -> None:
    """Give the project the new `questions` of a table, and its new values for the questions that
    `values_of` names, or for all. It gets all of these, or none."""
    with project.transaction():
        form = project.record().questions
        for name in table_questions.new_values(planned.labels, form):
            if values_of is None or name in values_of:
                table_questions.add_values(project, planned.labels, name)
        if questions:
            question_edits.add(project, planned.new_questions(form))


def _doubts(understood: Understanding) -> list[Problem]:
    """Return the readings that may be wrong, and the concepts that would flatter a model."""
    sheet, roles = understood.sheet, understood.roles
    problems = doubts_of(understood.prepared, sheet, roles)
    concepts = {name: sheet.columns[name] for name in roles.concepts}
    if roles.class_:
        column = sheet.columns[roles.class_.name]
        labelled = {name: cells.concepts_in(name, each) for name, each in concepts.items()}
        problems += doubts.about_classes(roles.class_.name, column)
        problems += doubts.about_leaks(labelled, cells.categories(column).labels)
    for name, column in concepts.items():
        problems += [*doubts.about_unseen(name, column), *doubts.about_values(name, column)]
    return problems


def rows_matched(understood: Understanding, finder: ImageFinder[str]) -> tuple[int, str, list[str]]:
    """Return how many rows name one image, a sentence on that, and the gaps on either side."""
    sheet = understood.sheet
    names = sheet.columns.get(understood.roles.image or "")
    fitting = tables.images_among(finder, names or [])
    counts = np.array([len(images) for images in fitting])
    n_fitting = int((counts == 1).sum())
    if names is None or not (counts.any() or any(m.elsewhere for m in finder.match(names.texts))):
        gap = (
            "No row names an image that is here. Add its images, or make a column the Image; or "
            "discard the table, if it is about something else."
        )
        return 0, "", [gap]
    gaps = []
    causes = {"no image here": counts == 0, "several images. Give their folders too": counts > 1}
    for cause, is_so in causes.items():
        if rows := sheet.rows_where(is_so):
            gaps.append(
                f"Left out: {len(rows):,} of {len(counts):,} rows, which name {cause}. One is "
                f"“{names[int(is_so.argmax())]}”. Row numbers: {first_few(rows, 8)}"
            )
    for name in understood.roles.views:
        fitting += tables.images_among(finder, sheet.columns[name])
    described = set().union(*(images for images in fitting if len(images) == 1))
    files = {image: path for path, image in finder.images.paths.items() if path == file_of(path)}
    if others := {image: shown_name(files[image]) for image in files.keys() - described}:
        gaps.append(f"Images with no row: {len(others):,}, such as “{min(others.values())}”.")
    summary = f"{n_fitting:,} of {len(counts):,} rows name an image here."
    if understood.roles.case or understood.roles.views:
        n_cases = len(views.rows_by_case(sheet, understood.roles.case))
        summary += f" Their images become the views of {n_cases:,} cases."
    return n_fitting, summary, gaps


def _per_class(project: ProjectStore, understood: Understanding, column: str) -> TablePlan:
    labels = _labels(understood, project.record().questions)
    listed = set(map(cells.folded, [*labels[0].found.values, *understood.sheet.columns[column]]))
    references = [name for name in class_tables.references(project) if name]
    missing = sorted(set(references) - listed)
    n_cases = sum(name in listed for name in references)
    summary = f"It has a row for each class, and gives {n_cases:,} cases their class's concepts."
    gaps = [f"Classes with no row: {first_few(missing, 8)}"] * bool(missing)
    rows = len(listed.intersection(references))
    return TablePlan(understood, labels, rows, summary, gaps, is_per_class=True)


def apply(project: ProjectStore, planned: TablePlan) -> tables.Applied:
    """Apply a table to the cases and the questions that the project has now."""
    understood = planned.understood
    if not planned.is_per_class:
        return tables.apply_understood(project, understood)
    class_, *_ = _labels(understood, project.record().questions)
    class_tables.apply(project, understood.sheet, class_, understood.roles.concepts)
    return tables.Applied(planned.rows)
