"""A project as CSV, JSON Lines or xlsx, written as it is read: its final labels, or its reviews."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from ecbm_core.data.tables.exports import TABLE_PREFIX
from ecbm_core.data.tables.headers import (
    MODEL_SUFFIX,
    PROBABILITY_SUFFIX,
    SOURCE_SUFFIX,
    UNIT_SUFFIX,
)
from ecbm_core.data.tables.sheets import loose
from ecbm_core.errors import EcbmError, ModelError, StorageError
from ecbm_core.exchange import checksums, first_answers
from ecbm_core.exchange.export_columns import (
    CASE_COLUMNS,
    REVIEW_COLUMNS,
    CaseBatch,
    ReviewRow,
    in_use,
)
from ecbm_core.predictions import models
from ecbm_core.predictions.predictor import Predictions, ensure_features
from ecbm_core.predictions.search import Filter, Search
from ecbm_core.progress import Progress, silent
from ecbm_core.records import labels
from ecbm_core.records.final_labels import SOURCE_NAMES, final_numbers
from ecbm_core.records.form import Form
from ecbm_core.records.labels import NO_LABEL
from ecbm_core.records.questions import CLASS
from ecbm_core.records.reviews import Label, Labels
from ecbm_core.records.statements import NO_VALUE
from ecbm_core.schema import Array
from ecbm_core.storage.spreadsheet import write_csv, write_xlsx
from ecbm_core.store.project import ProjectStore

FORMATS = ("csv", "jsonl", "xlsx")
ExportLayout = Literal["labels", "reviews"]

_SHEETS: dict[ExportLayout, str] = {"labels": "Final labels", "reviews": "Readers"}
_OF_THE_MODEL = MODEL_SUFFIX, MODEL_SUFFIX + PROBABILITY_SUFFIX
_SPREAD = "_spread"  # of the column that says how far apart people's numbers are
_ABSENT: Label = Label(None, "")
_CELLS_PER_BATCH = 24_000  # cases times questions


class ExportTable(NamedTuple):
    header: list[str]
    rows: Iterator[Sequence[object]]

    def lines(self) -> Iterable[Sequence[object]]:
        return itertools.chain([self.header], self.rows)


class Export:
    """A project with predictions from the model that helps it now.

    `problem` says so if they could not be made. People's answers are exported all the same.
    """

    def __init__(
        self, project: ProjectStore, only: Filter | None = None, progress: Progress = silent
    ) -> None:
        self._project = project
        self._only = (only or Filter()).model_copy(update={"least_certain_first": False})
        self.problem = models.lost_model(project)
        try:
            predictions = Predictions(project)
            predictions.refresh(progress)
            if model := predictions.model:  # each reviewer's own view is predicted afresh
                reviewed, matrix = project.reviews.cases(), predictions.matrix
                lacking = matrix.numbers[~project.features(model.features_key).has(matrix.views)]
                wanted = np.union1d(
                    np.intersect1d(reviewed, lacking), project.reviews.cases(cropped=True)
                )
                ensure_features(project, model.backbone, wanted, progress)
        except (ModelError, StorageError) as error:
            why = error.for_page if isinstance(error, StorageError) else error
            self.problem = f"Some predictions are missing. {why}"

    @contextmanager
    def final_labels(self) -> Iterator[ExportTable]:
        """Yield the table that has one row for each case."""
        with self._project.snapshot() as project:
            yield _Moment(project, self._only).table("labels")

    def write(self, file: IO[bytes], layout: ExportLayout, file_format: str) -> None:
        """Write one layout to a file. A workbook has the other layout as its second sheet."""
        check_format(file_format)
        with self._project.snapshot() as project:
            moment = _Moment(project, self._only)
            if file_format == "csv":
                write_csv(file, moment.table(layout).lines())
            elif file_format == "xlsx":
                both = sorted(_SHEETS, key=lambda each: each != layout)
                write_xlsx(file, {_SHEETS[each]: moment.table(each).lines() for each in both})
            else:
                for record in moment.records(layout):
                    file.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")


def check_format(file_format: str) -> None:
    if file_format not in FORMATS:
        raise EcbmError(f"Can't export as '{file_format}'. Use .csv, .jsonl or .xlsx.")


class _Moment:
    """The tables of one snapshot of a project."""

    def __init__(self, project: ProjectStore, only: Filter) -> None:
        self._predictions = predictions = Predictions(project)
        self._form = predictions.questions.whole
        self._case_columns = in_use(CASE_COLUMNS, project)
        self._review_columns = in_use(REVIEW_COLUMNS, project)
        self._numbers = np.array(Search(predictions).numbers(only), int)

    def table(self, layout: ExportLayout) -> ExportTable:
        return self._final_labels() if layout == "labels" else self._reviews()

    def records(self, layout: ExportLayout) -> Iterator[dict[str, Any]]:
        if layout == "reviews":
            return (_review_record(self._review_columns, *row) for row in self._review_rows())
        header, rows = self._final_labels()
        return (dict(zip(header, row, strict=True)) for row in rows)

    def _batches(self) -> Iterator[CaseBatch]:
        size = _CELLS_PER_BATCH // max(12, len(self._form)) + 1
        for start in range(0, len(self._numbers), size):
            yield CaseBatch(self._predictions, self._numbers[start : start + size])

    def _question_columns(self, taken: list[str], *, always_class: bool = False) -> dict[str, str]:
        """Return each exported question's column, which is its name unless that is taken."""
        questions = self._form.kept_with(self._predictions.model)
        names = {CLASS: "class"} if always_class or CLASS in questions else {}
        suffixes = UNIT_SUFFIX, _SPREAD, SOURCE_SUFFIX, PROBABILITY_SUFFIX, *_OF_THE_MODEL
        beside = [(q.name or "class") + end for q in questions.everything for end in suffixes]
        for question in (each for each in questions.everything if each.name != CLASS):
            names[question.name] = _unused(question.name, [*taken, "class", *beside], "concept")
        return names

    def _units(self, names: dict[str, str]) -> dict[str, str]:
        """Return the unit of each number that has one, by the header of its column."""
        units = {name: each.unit for name, each in self._form.numbers.items()}
        return {names[name] + UNIT_SUFFIX: unit for name, unit in units.items() if unit}

    def _final_labels(self) -> ExportTable:
        predictions, value_names = self._predictions, self._form.value_names
        every = self._question_columns(["case", "image"])
        names = {name: column for name, column in every.items() if name in self._form}
        columns = [self._form.column_of[name] for name in names]
        knows_classes = predictions.model and CLASS in predictions.outputs.source
        classes = predictions.questions.classes if knows_classes else ()
        others = predictions.project.cases.column_names()

        header = ["case", "image"]
        for name in every.values():
            header += [name, name + SOURCE_SUFFIX]
        units = self._units(every)
        header += [*units, *(every[name] + _SPREAD for name in self._form.numbers)]
        header += _model_header(names)
        header += [f"class{_OF_THE_MODEL[1]}: {name}" for name in classes]
        for name in self._case_columns:
            header.append(_unused(name, header, "case"))
        alike = set(map(loose, header))  # a table's reader can't tell `Margin` from `margin`
        for name in others:
            while loose(name) in alike:
                name = f"{TABLE_PREFIX}: {name}"
            header.append(name)
            alike.add(loose(name))

        def rows(batch: CaseBatch) -> Iterator[Sequence[object]]:
            final = batch.final
            first_value, first_probability = first_answers.of_cases(predictions, batch.said)
            cells: list[Any] = [batch.said.numbers.tolist(), [case.name for case in batch.cases]]
            measured = final_numbers(batch.said, final)
            for name in every:
                if name in measured:
                    cells += [_numbers(measured[name][0].round(9)), SOURCE_NAMES[measured[name][1]]]
                else:
                    q = self._form.column_of[name]
                    cells += [value_names[final.value[:, q]], SOURCE_NAMES[final.source[:, q]]]
            cells += [[unit] * len(batch.cases) for unit in units.values()]
            cells += [_numbers(batch.said.spread_of(name).round(9)) for name in measured]
            cells += [_numbers(final.probability[:, q]) for q in columns]
            for q in columns:
                cells += [value_names[first_value[:, q]], _numbers(first_probability[:, q])]
            if classes:
                chances = predictions.predicted(batch.said.numbers, "first_classes").astype(float)
                is_known = [
                    bool(predictions.outputs.models_values(CLASS, name)) for name in classes
                ]
                if CLASS in batch.said.outcomes:  # and the model has learned this case's
                    chances[first_value[:, 0] == NO_VALUE] = np.nan
                cells += map(_numbers, np.where(is_known, chances.round(4), np.nan).T)
            cells += [column(batch) for column in self._case_columns.values()]
            cells += [[case.columns.get(name) for case in batch.cases] for name in others]
            return zip(*cells, strict=True)

        return ExportTable(header, itertools.chain.from_iterable(map(rows, self._batches())))

    def _reviews(self) -> ExportTable:
        names = self._question_columns(["image", *self._review_columns], always_class=True)
        header = ["image", *names.values(), *(name + SOURCE_SUFFIX for name in names.values())]
        units = self._units(names)
        predicted = {name: each for name, each in names.items() if name not in self._form.numbers}

        def cells(row: ReviewRow, own: Labels) -> list[object]:
            found = [own.get(name, _ABSENT) for name in names]
            first = first_answers.of_review(row.review)
            # "?" is an unknown to the table reader, even in a column that otherwise only says yes.
            values = ["?" if each.source in ("cant_tell", "") else each.value for each in found]
            line: list[object] = [row.case.name, *values, *(each.source for each in found)]
            line += [*units.values(), *(own.get(name, _ABSENT).probability for name in predicted)]
            for label in (first.get(name, NO_LABEL) for name in predicted):
                line += [label.value, label.probability]
            line += [column(row) for column in self._review_columns.values()]
            return [*line, checksums.of_row((name, each.value) for name, each in own.items())]

        header += [*units, *_model_header(predicted), *self._review_columns, checksums.COLUMN]
        return ExportTable(header, itertools.starmap(cells, self._review_rows()))

    def _review_rows(self) -> Iterator[tuple[ReviewRow, Labels]]:
        """Yield each reading that says anything, with the labels that its row holds."""
        project = self._predictions.project
        places = project.assignments.places()
        for batch in self._batches():
            rows = []
            for case in (batch.cases[row] for row in np.unique(batch.said.rows)):
                for review in project.reviews.readings(case.number):
                    key = case.number, review.reviewer, review.reading
                    about = batch.assignments.get(key), places.get(key[:2]), batch.seconds.get(key)
                    is_outside = bool(places) and review.reading == 1 and key[:2] not in places
                    if review.says_anything:
                        rows.append(ReviewRow(case, review, *about, is_outside))
            inferred = self._predictions.for_reviews([(row.case, row.review) for row in rows])
            for row, labels_of_model in zip(rows, inferred, strict=True):
                version = self._predictions.version if labels_of_model else ""
                own = _exported_labels(row, labels_of_model, self._form)
                yield replace(row, model_version=version), own


def _numbers(column: Array) -> Array:
    """Return a column as Python's numbers, with None for NaN."""
    return np.where(np.isnan(column), np.array(None), column)


def _model_header(names: dict[str, str]) -> list[str]:
    """Return the columns of the labels' probabilities, and then those of the model's own values."""
    return [
        *(name + PROBABILITY_SUFFIX for name in names.values()),
        *(name + end for name in names.values() for end in _OF_THE_MODEL),
    ]


def _unused(name: str, taken: list[str], prefix: str) -> str:
    while name in taken:
        name = f"{prefix}: {name}"
    return name


def _exported_labels(row: ReviewRow, inferred: Labels, form: Form) -> Labels:
    """Return the labels of a review's row. A row that says "accepted" holds no value that the
    person did not see, and a reading of a study holds nothing but their answers."""
    review = row.review
    own = labels.own_labels(review, {} if row.assignment else inferred, form)
    for name, number in review.measurements.items():
        own[name] = Label[Any](number, "cant_tell" if number is None else "confirmed")
    if row.assignment or review.acceptance is None:
        return own
    seen = review.acceptance.labels.keys() | review.answers.keys() | review.measurements.keys()
    seen |= labels.ruled_out(review, form)
    return {name: label for name, label in own.items() if name in seen}


def _review_record(
    columns: dict[str, Callable[[ReviewRow], object]], row: ReviewRow, own: Labels
) -> dict[str, object]:
    review = row.review
    given = {
        name: (review.acceptance.given_as[name], each.value)
        for name, each in labels.accepted(review).items()
        if review.acceptance
    }
    given |= {name: (each.given_as, each.value) for name, each in review.answers.items()}
    given_as = {
        name: {"question": names[0] or "class", "value": names[1]}
        for name, (names, value) in given.items()
        if names != (name, value)
    }
    own_class = own.get(CLASS, _ABSENT)
    return {
        "image": row.case.name,
        "class": own_class.value,
        "class_source": own_class.source,
        "class_probability": own_class.probability,
        **({"class_given_as": given_as[CLASS]} if CLASS in given_as else {}),
        "concepts": {
            name: label._asdict() | ({"given_as": given_as[name]} if name in given_as else {})
            for name, label in own.items()
            if name != CLASS
        },
        **{name: column(row) for name, column in columns.items()},
        "model": {
            name or "class": {"value": label.value, "probability": label.probability}
            for name, label in first_answers.of_review(review).items()
        },
    }
