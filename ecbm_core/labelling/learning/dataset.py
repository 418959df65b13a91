"""A project as data to train on: what people answered, and nothing that a model said."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ecbm_core.data import splits
from ecbm_core.data.dataset import Dataset, Problem, View
from ecbm_core.errors import DataError
from ecbm_core.images.boxes import Box
from ecbm_core.predictions import models
from ecbm_core.records import labels
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import CLASS, Form
from ecbm_core.records.reviews import Review
from ecbm_core.schema import NO_CLASSES, UNKNOWN, Array, Concept, Schema
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies import adjudication

_FEWEST = 10  # cases to train on
_FEWEST_GROUPS = 8  # to split and to cross-validate
_TEST_ONE_IN = 5
_CAUTION = (
    "The figures cover only what people answered. Where the model chose the questions, those are "
    "the hard ones."
)


@dataclass(frozen=True)
class _Example:
    case: CaseRecord
    answers: dict[str, str]
    crops: set[Box | None]  # what those who answered were looking at


def undisputed_answers(reviews: Sequence[Review]) -> dict[str, str]:
    """What a person chose, where nobody has answered or accepted another value."""
    disputed = labels.disagreements(map(labels.opinion, reviews))
    agreed = labels.agreed_answers(reviews)
    return {question: value for question, value in agreed.items() if question not in disputed}


def project_dataset(project: ProjectStore) -> Dataset:
    """The cases that have an undisputed or adjudicated answer. Every other label is UNKNOWN."""
    schema = _schema(project.record().questions.asked_with(models.current(project)))
    answered = list(_examples(project, schema))
    examples = [each for each in answered if len(each.crops) == 1]
    if len(examples) < _FEWEST:
        raise DataError(
            f"{len(examples)} cases of the project '{project.name}' have an answer that nobody "
            f"disputes, and it takes {_FEWEST} to train. Accepted values don't count."
        )
    cases = [each.case for each in examples]
    classes = np.array([_class_of(each.answers, schema) for each in examples])
    groups = _groups(cases)
    marks = np.array([case.split or "" for case in cases])
    split_of = splits.following_marks(_lasting_splits(cases, classes, groups), marks, groups)
    check_enough_left(split_of, marks, project.name)
    return Dataset(
        name=f"the answers in {project.name}",
        schema=schema,
        concepts=np.array([schema.encode(schema.known(each.answers)) for each in examples]),
        classes=classes,
        splits=split_of,
        images=np.array([project.pictures.path(case.image) for case in cases]),
        crops=np.fromiter((next(iter(each.crops)) for each in examples), dtype=object),
        patients=groups,
        problems=_cropped_differently(len(answered) - len(examples)),
        cautions=(_CAUTION,),
    )


def stored_features(project: ProjectStore, key: str) -> Iterator[tuple[View, Array]]:
    """Those that the project has of its reviewed cases, so that no backbone need run again."""
    for number in project.reviews.cases_reviewed_by(at_least=1):
        case = project.cases.get(number)
        for box in {review.crop or case.box for review in project.reviews.of_case(number).values()}:
            features = project.cases.features(number, box, key)
            if features is not None:
                yield View(project.pictures.path(case.image), box), features


def check_enough_left(split_of: Array, marks: Array, project_name: str) -> None:
    """Say so, if it is the project's held-out marks that leave too few cases to train on."""
    held_out = np.isin(marks, ["val", "test"]).sum()
    if held_out and (split_of == "train").sum() < _FEWEST:
        raise DataError(
            f"{held_out} of these {len(marks)} cases are marked held out in the project "
            f"'{project_name}', which leaves fewer than {_FEWEST} to train on. Answer some others."
        )


def _schema(questions: Form) -> Schema:
    concepts = [
        Concept(name=q.name, values=q.value_names, group=q.group) for q in questions.concepts
    ]
    return Schema(concepts=tuple(concepts), classes=questions.classes or NO_CLASSES)


def _examples(project: ProjectStore, schema: Schema) -> Iterator[_Example]:
    for number in sorted(project.reviews.cases_reviewed_by(at_least=1)):
        case = project.cases.get(number)
        reviews = list(project.reviews.of_case(number).values())
        settled = adjudication.settled(project, number)
        said = undisputed_answers(reviews) | {name: each.value for name, each in settled.items()}
        answers = {name: value for name, value in said.items() if value is not None}
        if schema.known(answers) or _class_of(answers, schema) != UNKNOWN:
            crops = {review.crop or case.box for review in reviews if labels.answered(review)}
            yield _Example(case, answers, crops or {case.box})


def _class_of(answers: dict[str, str], schema: Schema) -> int:
    return schema.class_index(answers[CLASS]) if answers.get(CLASS) in schema.classes else UNKNOWN


def _cropped_differently(count: int) -> tuple[Problem, ...]:
    note = f"Cases left out because reviewers cropped them differently: {count:,}."
    return (Problem("different crops", note),) if count else ()


def _groups(cases: Sequence[CaseRecord]) -> Array:
    """[N] a number that a group's cases share. So do an image's regions, unless the images are
    too few to hold any out."""
    named = [case.group or "" for case in cases]
    groups = splits.linked_groups(named, [case.image for case in cases])
    return groups if groups.max() + 1 >= _FEWEST_GROUPS else splits.linked_groups(named)


def _lasting_splits(cases: Sequence[CaseRecord], classes: Array, groups: Array) -> Array:
    """[N] by a hash, so that a case which one run held out is held out by the next too. Where
    chance makes that lopsided, by the rule for tables."""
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
