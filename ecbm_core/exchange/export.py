"""A project as CSV, JSON Lines or xlsx, written as it is read: its final labels, or its reviews."""

import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any, Literal, NamedTuple

from ecbm_core.data.tables.exports import TABLE_PREFIX
from ecbm_core.data.tables.headers import MODEL_SUFFIX, PROBABILITY_SUFFIX, SOURCE_SUFFIX
from ecbm_core.errors import EcbmError, ModelError, StorageError
from ecbm_core.exchange.export_columns import (
    CASE_COLUMNS,
    QUEUE_COLUMNS,
    REVIEW_COLUMNS,
    CaseRow,
    ReviewColumns,
    ReviewRow,
    acceptance_of,
)
from ecbm_core.exchange.first_answers import FirstAnswers
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.progress import Progress, silent
from ecbm_core.records import labels, wording
from ecbm_core.records.cases import CaseRecord
from ecbm_core.records.form import CLASS, Form
from ecbm_core.records.labels import NO_LABEL
from ecbm_core.records.reviews import Label, Labels, Review
from ecbm_core.storage.spreadsheet import write_csv, write_xlsx
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.search import Filter
from ecbm_core.studies import adjudication

FORMATS = ("csv", "jsonl", "xlsx")
Layout = Literal["labels", "reviews", "queue"]  # `queue` is `reviews` with the released columns
_SHEETS: dict[Layout, str] = {"labels": "Final labels", "reviews": "Readers", "queue": "Reviews"}
_OF_THE_MODEL = MODEL_SUFFIX, MODEL_SUFFIX + PROBABILITY_SUFFIX
_ABSENT = Label(None, "")


class ExportTable(NamedTuple):
    header: list[str]
    rows: Iterator[list[object]]

    def lines(self) -> Iterable[list[Any]]:
        return itertools.chain([self.header], self.rows)


class Export:
    """One moment of a project, with predictions from the model that helps it now.

    `problem` says so if they could not be made. People's answers are exported all the same.
    """

    def __init__(
        self, project: ProjectStore, only: Filter | None = None, progress: Progress = silent
    ) -> None:
        self._project = project
        self._only = only
        self._predictions = Predictions(project)
        self._first = FirstAnswers(self._predictions)
        self.problem = ""
        try:
            self._predictions.refresh(progress)
        except (ModelError, StorageError) as error:
            why = error.for_page if isinstance(error, StorageError) else error
            self.problem = f"Some predictions are missing or are an earlier model's. {why}"

    def write(
        self, file: IO[bytes], layout: Layout, file_format: str, *, everything: bool = False
    ) -> None:
        """`everything` gives the reviews a row for each case that nobody has reviewed. A workbook
        has the other layout as its second sheet."""
        check_format(file_format)
        with self._project.snapshot() as project:
            if file_format == "csv":
                write_csv(file, self._table(project, layout, everything).lines())
            elif file_format == "xlsx":
                both: list[Layout] = [layout, "reviews" if layout == "labels" else "labels"]
                tables = {_SHEETS[each]: self._table(project, each, everything) for each in both}
                write_xlsx(file, {title: table.lines() for title, table in tables.items()})
            else:
                for record in self._records(project, layout, everything):
                    file.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")

    def _table(self, project: ProjectStore, layout: Layout, everything: bool) -> ExportTable:
        if layout == "labels":
            return self.final_labels(project)
        is_released = layout == "queue"
        columns = QUEUE_COLUMNS if is_released else REVIEW_COLUMNS
        names = self._question_columns(project, ["image", *columns], always_class=True)
        header = ["image", *names.values(), *(name + SOURCE_SUFFIX for name in names.values())]
        if not is_released:
            header += _model_header(names)

        def cells(row: ReviewRow) -> list[object]:
            own = _exported_labels(row)
            found = [own.get(question, _ABSENT) for question in names]
            # "?" is an unknown to the table reader, even in a column that otherwise only says yes.
            values = ["?" if each.source in ("cant_tell", "") else each.value for each in found]
            line: list[object] = [row.case.name, *values, *(each.source for each in found)]
            if not is_released:
                line += [each.probability for each in found]
                line += _model_cells(names, self._first.of_review(row.review))
            return line + [column(row) for column in columns.values()]

        return ExportTable(
            [*header, *columns], map(cells, self._review_rows(project, layout, everything))
        )

    def _records(
        self, project: ProjectStore, layout: Layout, everything: bool
    ) -> Iterator[dict[str, Any]]:
        if layout == "labels":
            header, rows = self.final_labels(project)
            yield from (dict(zip(header, row, strict=True)) for row in rows)
            return
        for row in self._review_rows(project, layout, everything):
            if layout == "queue":
                yield _review_record(row, QUEUE_COLUMNS)
                continue
            first = self._first.of_review(row.review)
            yield _review_record(row, REVIEW_COLUMNS) | {
                "model": {
                    name or "class": {"value": label.value, "probability": label.probability}
                    for name, label in first.items()
                }
            }

    def final_labels(self, project: ProjectStore) -> ExportTable:
        """One row per case."""
        asked = project.record().questions.asked_with(self._predictions.model)
        names = self._question_columns(project, ["case", "image"])
        header = ["case", "image"]
        for name in names.values():
            header += [name, name + SOURCE_SUFFIX]
        header += _model_header(names)
        header += [f"class{_OF_THE_MODEL[1]}: {name}" for name in self._first.classes]
        for name in CASE_COLUMNS:
            header.append(_unused(name, header, "case"))
        others = project.cases.column_names()
        for name in others:
            header.append(_unused(name, header, TABLE_PREFIX))

        def cells(row: CaseRow) -> list[object]:
            line: list[object] = [row.case.number, row.case.name]
            final = _final(row, asked)
            found = [final.get(question, NO_LABEL) for question in names]
            for label in found:
                line += [label.value, label.source]
            line += [label.probability for label in found]
            unaided = self._first.unaided(row.case)
            line += _model_cells(names, self._first.of_case(row.readings, unaided))
            line += [unaided.classes.get(name) for name in self._first.classes]
            line += [column(row) for column in CASE_COLUMNS.values()]
            return line + [row.case.columns.get(name) for name in others]

        return ExportTable(header, map(cells, self._case_rows(project)))

    def _question_columns(
        self, project: ProjectStore, taken: list[str], *, always_class: bool = False
    ) -> dict[str, str]:
        """Each question's column, which is its name unless that is taken."""
        questions = project.record().questions.kept_with(self._predictions.model)
        names = {CLASS: "class"} if always_class or CLASS in questions else {}
        suffixes = SOURCE_SUFFIX, PROBABILITY_SUFFIX, *_OF_THE_MODEL
        beside = [(question.name or "class") + end for question in questions for end in suffixes]
        for question in questions.concepts:
            names[question.name] = _unused(question.name, [*taken, "class", *beside], "concept")
        return names

    def _cases(self, project: ProjectStore) -> Iterator[CaseRecord]:
        if self._only is None:
            return iter(project.cases)
        return map(project.cases.get, sorted(project.search.numbers(self._only)))

    def _case_rows(self, project: ProjectStore) -> Iterator[CaseRow]:
        record = project.record()
        needed = project.needed_questions(record)
        for case in self._cases(project):
            is_adjudicated = labels.is_adjudicated(case)
            yield CaseRow(
                case=case,
                questions=record.questions,
                needed=needed,
                readings=project.reviews.readings(case.number),
                assignments=project.assignments.of_case(case.number) if record.has_study else [],
                settled=adjudication.settled(project, case.number) if is_adjudicated else {},
            )

    def _review_rows(
        self, project: ProjectStore, layout: Layout, everything: bool
    ) -> Iterator[ReviewRow]:
        """The released layout has only each person's latest reading."""
        places = project.assignments.places()
        for row in self._case_rows(project):
            reviews = row.reviews if layout == "queue" else row.readings
            listed = [review for review in reviews if review.says_anything]
            if everything and not listed:
                listed = reviews[:1] or [_nobodys(row.case, self._predictions.questions)]
            for review in listed:
                yield ReviewRow(row, review, places.get((row.case.number, review.reviewer)))


def check_format(file_format: str) -> None:
    if file_format not in FORMATS:
        raise EcbmError(f"Can't export as '{file_format}'. Use .csv, .jsonl or .xlsx.")


def _model_header(names: dict[str, str]) -> list[str]:
    """The labels' probabilities, and then the columns of `_model_cells`."""
    return [
        *(name + PROBABILITY_SUFFIX for name in names.values()),
        *(name + end for name in names.values() for end in _OF_THE_MODEL),
    ]


def _model_cells(names: dict[str, str], first: Labels) -> list[object]:
    found = (first.get(question, NO_LABEL) for question in names)
    return [cell for label in found for cell in (label.value, label.probability)]


def _unused(name: str, taken: list[str], prefix: str) -> str:
    while name in taken:
        name = f"{prefix}: {name}"
    return name


def _models_labels(case: CaseRecord, asked: Form) -> Labels:
    """In today's names, even where the case could not be brought up to date."""
    stored = {name: label for name, label in case.labels.items() if label.source == "model"}
    return wording.still_asked(stored, asked)


def _final(row: CaseRow, asked: Form) -> Labels:
    """The final labels, each with its probability. For an accepted value that is what was on the
    screen of whoever accepted it last."""
    reviews = row.reviews
    final = labels.final_labels(reviews, _models_labels(row.case, asked))
    final |= labels.settled_labels(row.settled)
    accepting = [(review.acceptance.at, review) for review in reviews if review.acceptance]
    for _, review in sorted(accepting, key=lambda pair: pair[0]):
        for name, seen in labels.accepted(review).items():
            if name in final and final[name].source == acceptance_of(review):
                final[name] = final[name]._replace(probability=seen.probability)
    for name, label in final.items():
        if label.source in ("answered", labels.ADJUDICATED) and label.value is not None:
            final[name] = label._replace(probability=1.0)
    return final


def _nobodys(case: CaseRecord, asked: Form) -> Review:
    predicted = {
        name: label._replace(source="predicted")
        for name, label in _models_labels(case, asked).items()
    }
    return Review("", inferred=predicted, model_version=case.model_version)


def _exported_labels(row: ReviewRow) -> Labels:
    """A row that says "accepted" holds no value that the person did not see, and a reading of a
    study holds nothing but their answers."""
    review = row.review
    if row.assignment:
        return labels.own_labels(replace(review, inferred={}))
    own = labels.own_labels(review)
    if review.acceptance is None:
        return own
    seen = review.acceptance.labels.keys() | review.answers.keys()
    return {name: label for name, label in own.items() if name in seen}


def _review_record(row: ReviewRow, columns: ReviewColumns) -> dict[str, object]:
    own = _exported_labels(row)
    own_class = own.pop(CLASS, _ABSENT)
    concepts = {name: label._asdict() for name, label in own.items()}
    class_as_given = {}
    for name, (question, value) in (row.review.given.names if row.review.given else {}).items():
        as_given = {"question": question or "class", "value": value}
        if name == CLASS:
            class_as_given["class_given_as"] = as_given
        else:
            concepts[name]["given_as"] = as_given
    return {
        "image": row.case.name,
        "class": own_class.value,
        "class_source": own_class.source,
        "class_probability": own_class.probability,
        **class_as_given,
        "concepts": concepts,
        **{name: column(row) for name, column in columns.items()},
    }
