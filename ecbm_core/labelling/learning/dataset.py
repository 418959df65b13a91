"""A project as data to train on: people's answers and tables' labels, never a model's values."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ecbm_core.data import splits
from ecbm_core.data.dataset import Dataset, Problem, View
from ecbm_core.data.tables import exports
from ecbm_core.data.tables.cells import LabelledConcept
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.guesses import doubts
from ecbm_core.data.tables.guesses.groups import possible_leaks
from ecbm_core.errors import DataError
from ecbm_core.images.boxes import Box
from ecbm_core.intake import provenance, tables
from ecbm_core.intake.table_labels import TableLabels, as_sheet
from ecbm_core.predictions.confirmed import only_confirmed
from ecbm_core.predictions.copies import with_copies_joined
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.final_labels import LabelSource, peoples_labels
from ecbm_core.records.form import Form
from ecbm_core.records.labels import seen_boxes
from ecbm_core.records.model_schemas import schema_of
from ecbm_core.records.questions import CLASS
from ecbm_core.records.statements import NO_VALUE, Statements
from ecbm_core.schema import UNKNOWN, Array, Spec
from ecbm_core.store.project import ProjectStore

_FEWEST = 10  # cases to train on
_FEWEST_GROUPS = 8  # to split and to cross-validate
_TEST_ONE_IN = 5
_CAUTION = (
    "The figures cover only what people answered. Where the model chose the questions, those are "
    "the hard ones."
)


class Selection(Spec):
    """What of a project to train on."""

    uses_answers: bool = True  # those that nobody disputes, and adjudicated ones
    uses_table: bool = False  # reference labels and concept columns; they come before answers
    left_out: tuple[str, ...] = ()  # concepts, or groups of them
    uses_regions: bool = True  # False takes whole images


def project_dataset(project: ProjectStore, selection: Selection | None = None) -> Dataset:
    """Return the cases that have a label; by default, an answer or an outcome. Every other label is
    UNKNOWN. Its problems say what was left out, and what could flatter a model's figures."""
    selection = selection or Selection()
    asked = _questions(project, selection.left_out)
    with project.snapshot() as snapshot:
        is_listed = asked.is_outcome | selection.uses_table
        numbers = snapshot.cases.numbers() if is_listed.any() else snapshot.reviews.cases()
        said = snapshot.bulk.statements(numbers, asked.whole, details=False)
        cases = snapshot.cases.among(said.numbers)
    unknown = np.full((len(cases), len(asked)), UNKNOWN)
    answered = _from_answers(said, asked) if selection.uses_answers else unknown
    listed = np.where(is_listed, _from_table(cases, asked), UNKNOWN) if is_listed.any() else unknown
    labels = np.where(listed != UNKNOWN, listed, answered)
    is_labelled, is_answered = (labels != UNKNOWN).any(1), (labels != listed).any(1)
    boxes = _boxes_seen(said, cases, is_answered)
    rows = [row for row in boxes if is_labelled[row]]
    _check_enough_labels(len(rows), selection, project.name)

    has_table = selection.uses_table and bool((listed != UNKNOWN).any())
    name = f"the {'answers' if is_answered.any() else 'table'} in {project.name}"
    data = _dataset(project, [cases[row] for row in rows], asked, labels[rows], name, has_table)
    is_own = (listed == UNKNOWN) & (answered != UNKNOWN)
    data = _with_confirmed(data, project, said.numbers[rows], asked, is_own[rows])
    if selection.uses_regions:
        data = replace(data, crops=np.fromiter((boxes[row] for row in rows), dtype=object))
    n_overruled = ((answered != UNKNOWN) & (answered != labels)).sum()
    counts = {
        "Cases left out because reviewers cropped them differently": len(cases) - len(boxes),
        "Answers left out because the table says otherwise": n_overruled,
    }
    if selection.uses_table:
        n_foreign = sum(case.reference not in asked.classes for case in cases if case.reference)
        counts |= {
            f"Of {len(cases):,} cases, left out because they have no label": (~is_labelled).sum(),
            "Reference labels left out because they are none of the project's classes": n_foreign,
        }
        choices = tables.saved_choices(project).but(regions=selection.uses_regions)
        roles = {column: str(each.role) for column, each in choices.columns.items()}
        data = replace(data, choices=choices, columns=roles, credit=provenance.of(project).credit)
    further = [
        [
            View(project.pictures.path(image), box if selection.uses_regions else None)
            for image, box in cases[row].further_views
        ]
        for row in rows
    ]
    return replace(data.with_further_views(further), problems=(*_left_out(counts), *data.problems))


def _questions(project: ProjectStore, left_out: tuple[str, ...]) -> Form:
    asked = Predictions(project).questions
    kept = [q for q in asked if {q.name, q.group}.isdisjoint(left_out) and len(q.values) > 1]
    if not kept:
        raise DataError(f"The project '{project.name}' has no questions to learn.")
    return Form(kept, asked.edition, asked.whole)


def _from_answers(said: Statements, asked: Form) -> Array:
    """Return [N, Q] the adjudicated values, and the answers that nobody disputes."""
    final = peoples_labels(said)
    is_answer = (final.source >= LabelSource.ANSWERED) & ~final.is_unsettled
    return np.where(is_answer, asked.places[final.value], UNKNOWN)[:, asked.in_whole]


def _with_confirmed(
    data: Dataset, project: ProjectStore, numbers: Array, asked: Form, is_answer: Array
) -> Dataset:
    """Mark those of the answers [N, Q] that were only confirmed in a grid."""
    matrix, names = Predictions(project).matrix, np.array(list(asked.by_name), object)
    columns = np.array([matrix.asked.column_of[name] for name in names])
    is_confirmed = is_answer & only_confirmed(matrix)[np.ix_(matrix.find(numbers), columns)]
    if not is_confirmed.any():
        return data
    count = is_confirmed.sum()
    caution = f"No figure counts the values that were only confirmed in a grid ({count:,} in all)."
    confirmed = np.fromiter((frozenset(names[row]) for row in is_confirmed), object)
    return replace(data, confirmed=confirmed, cautions=(*data.cautions, caution))


def _from_table(cases: Sequence[CaseRecord], asked: Form) -> Array:
    """Return [N, Q] the cases' reference labels and their concepts, as tables gave them."""
    table = TableLabels(cases, [case.number for case in cases], asked)
    place_of = {name: place for place, name in enumerate(asked.classes)}
    references = np.array([place_of.get(case.reference or "", UNKNOWN) for case in cases], int)
    return np.column_stack([references if q.name == CLASS else table.of(q) for q in asked])


def _boxes_seen(
    said: Statements, cases: Sequence[CaseRecord], is_answered: Array
) -> dict[int, Box | None]:
    """Return, by row, the region that a case's labels are about. A case is missing if the people
    whose answers count were looking at different ones."""
    crops: dict[int, set[Box | None]] = defaultdict(set)
    answers = said.latest_of(said.answers)
    for review in (said.reviews[i] for i in set(answers["review"][answers["value"] != NO_VALUE])):
        if is_answered[review.row]:
            crops[review.row].add(review.crop or cases[review.row].box)
    return {
        row: next(iter(crops[row]), said.crops.get(row, case.box))
        for row, case in enumerate(cases)
        if len(crops[row]) <= 1
    }


def _check_enough_labels(count: int, selection: Selection, project_name: str) -> None:
    if count < _FEWEST:
        is_used = {
            "a label from a table": selection.uses_table,
            "an answer that nobody disputes": selection.uses_answers,
        }
        raise DataError(
            f"{count} cases of the project '{project_name}' have "
            f"{' or '.join(filter(is_used.get, is_used))}, and it takes {_FEWEST} to train. "
            "Accepted values don't count."
        )


def _dataset(
    project: ProjectStore,
    cases: Sequence[CaseRecord],
    asked: Form,
    labels: Array,
    name: str,
    has_table: bool,
) -> Dataset:
    """Return labelled cases as whole images, in splits that follow their groups and marks."""
    has_class = CLASS in asked
    classes = labels[:, 0].astype(int) if has_class else np.full(len(cases), UNKNOWN)
    columns, numbers = project.cases.as_columns(), [case.number for case in cases]
    groups = columns.patients_of(numbers)
    if len(set(groups)) < _FEWEST_GROUPS:  # too few pictures to hold any out, so regions part
        groups = project.cases.as_columns(links_pictures=False).patients_of(numbers)
    groups = with_copies_joined(project, Predictions(project).matrix, np.array(numbers), groups)
    groups = np.unique(groups, return_inverse=True)[1]
    marks = np.array([case.split or case.model_split or "" for case in cases])
    if has_table:
        proposed = splits.default_splits(classes, groups)
    else:
        proposed = _lasting_splits(cases, classes, groups)
    split_of = splits.following_marks(proposed, marks, groups)
    check_enough_left(split_of, marks, project.name)
    data = Dataset(
        name=name,
        schema=schema_of(asked),
        concepts=labels[:, has_class:].astype(int),
        classes=classes,
        splits=split_of,
        images=np.array([project.pictures.path(case.image) for case in cases]),
        scales=project.settings.display().scales,
        patients=groups,
        cautions=() if has_table else (_CAUTION,),
    )
    possible = data.possible()
    at_odds = {row for problem in possible.problems for row in problem.rows}
    data = replace(possible, problems=())
    moved = "Cases marked for training that are held out with their patient, image or near copy"
    problems = (
        *leaks_in_concepts(data, provenance.of(project).per_class),
        *_left_out({"Cases left out because their labels break a condition": len(at_odds)}),
        *_left_out({moved: ((marks == "train") & (split_of != "train")).sum()}),
        *_leaks_in_other_columns(cases, asked, split_of),
        *[Problem("no group", splits.ONE_PATIENT)] * columns.patients.has_one_id,
    )
    return replace(data, problems=problems)


def _left_out(counts: dict[str, int]) -> list[Problem]:
    return [Problem("left out", f"{what}: {n:,}.") for what, n in counts.items() if n]


def leaks_in_concepts(data: Dataset, per_class: tuple[str, ...] = ()) -> list[Problem]:
    """Return a warning for each concept that gives the class away, or that no image can show.
    Those that were given `per_class` follow the class on purpose."""
    by_title = defaultdict(list)
    for concept, labels in zip(data.schema.concepts, data.concepts.T, strict=True):
        if concept.name not in per_class and not concept.is_outcome and (labels != UNKNOWN).any():
            by_title[concept.group or concept.name].append(LabelledConcept(concept, labels))
    problems = list(doubts.about_leaks(by_title, data.classes))
    for title, (first, *_) in by_title.items():
        problems += doubts.about_unseen(title, TextColumn.of(first.concept.values))
    return problems


def _leaks_in_other_columns(
    cases: Sequence[CaseRecord], asked: Form, split_of: Array
) -> list[Problem]:
    """Return a warning for each stored column that may group cases which the splits divide."""
    sheet = as_sheet({case.number: case.columns for case in cases}, [c.number for c in cases])
    if exports.is_export(sheet):  # most of an export's columns repeat by chance
        return []
    titles = {title for q in asked.whole for title in (q.name, q.group)}
    return list(possible_leaks(sheet, [n for n in sheet.columns if n not in titles], split_of))


def stored_features(project: ProjectStore, key: str) -> Iterator[tuple[View, Array]]:
    """Yield the features that a project has of its reviewed cases, so that no backbone need run."""
    stored = project.features(key)
    for case in project.cases.among(project.reviews.cases()):
        boxes = seen_boxes(case, project.reviews.stored(case.number))
        for image, box in (*((case.image, box) for box in boxes), *case.further_views):
            if (features := stored.get(image, box)) is not None:
                yield View(project.pictures.path(image), box), features


def check_enough_left(split_of: Array, marks: Array, project_name: str) -> None:
    """Say so, if it is the project's held-out marks that leave too few cases to train on."""
    held_out = np.isin(marks, ["val", "test"]).sum()
    if held_out and (split_of == "train").sum() < _FEWEST:
        raise DataError(
            f"{held_out} of these {len(marks)} cases are marked held out in the project "
            f"'{project_name}', which leaves fewer than {_FEWEST} to train on. Answer some others."
        )


def _lasting_splits(cases: Sequence[CaseRecord], classes: Array, groups: Array) -> Array:
    """Return each case's split, by a hash, so that a case which one run held out is held out by the
    next too. Where chance makes that lopsided, the rule for tables applies."""
    is_shared = len(set(groups)) <= len({case.image for case in cases})
    first_of = dict(zip(groups[::-1], cases[::-1], strict=True))
    keys = [first_of[group] for group in groups]
    names = [
        case.group or (case.image if is_shared else f"{case.image} {case.box}") for case in keys
    ]
    hashes = np.array([hashlib.sha256(name.encode()).digest()[0] for name in names])
    is_test = hashes % _TEST_ONE_IN == 0
    if 0 < is_test.mean() < 0.4:
        return np.where(is_test, "test", "train")
    return splits.default_splits(classes, groups)
