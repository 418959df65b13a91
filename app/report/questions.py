"""Each question's figures beside guessing, and one question in detail with its cases."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import streamlit as st

from app.report import own_images
from app.shared import blinding, blocks, bundled_images, confusion, widgets
from app.shared.results import results_of
from app.shared.session import Current
from ecbm_core.evaluation import diagnostic
from ecbm_core.forms.positive_class import positive_class
from ecbm_core.model.report import QuestionFigures, Report
from ecbm_core.printing.blocks import (
    Block,
    Cell,
    Column,
    Paragraph,
    Roc,
    Table,
    percentage,
    points,
    rounded,
)
from ecbm_core.records.form import of_schema
from ecbm_core.records.questions import CLASS, YES, Question
from ecbm_core.reports import sentences, tables
from ecbm_core.reports.results import Results
from ecbm_core.schema import YES_NO, Array, Schema


class Measured(NamedTuple):
    question: Question
    figures: QuestionFigures


def stored(schema: Schema, report: Report) -> list[Measured]:
    """A model of the first release stored only its confusion of classes."""
    details = {name: figures.details for name, figures in report.concepts.items()}
    details[CLASS] = report.class_details or diagnostic.from_confusion(
        report.confusion, len(schema.classes)
    )
    return [Measured(q, figures) for q in of_schema(schema) if (figures := details.get(q.name))]


def on_project(results: Results) -> list[Measured]:
    found = results.model_figures
    return [Measured(results.cases.questions.by_name[name], found[name]) for name in found]


def verdicts(measured: Sequence[Measured]) -> Iterator[Block]:
    for verdict in ("no better", "not clearly better"):
        names = [m.question.label for m in measured if m.figures.guessing.verdict == verdict]
        if names:
            yield Paragraph(
                f"The model is {verdict} than always guessing the commonest value for: "
                f"{sentences.listed(names)}.",
                "warning",
            )
    if names := [m.question.label for m in measured if m.figures.guessing.has_too_few_cases]:
        yield Paragraph(
            "There are too few cases to tell whether the model beats guessing for: "
            f"{sentences.listed(names)}.",
            "warning",
        )
    for question, figures in measured:
        if question.name == CLASS:
            pairs = zip(question.value_names, figures.values, strict=True)
            if absent := [name for name, each in pairs if not each.found + each.missed]:
                yield Paragraph(
                    f"None of these images is of {sentences.listed(absent)}, so nothing shows "
                    "whether the model finds that.",
                    "warning",
                )


def overview(measured: Sequence[Measured]) -> Table:
    columns = [
        Column("Question"),
        Column("Images", "n"),
        Column("The model is right", "accuracy"),
        Column("Commonest value"),
        Column("Always guessing it", "baseline"),
        Column("The model's lead", "percentage points"),
        Column("Compared with guessing"),
    ]
    rows: list[list[Cell]] = [
        [
            question.label,
            figures.cases,
            percentage(figures.accuracy),
            question.value_names[figures.commonest],
            percentage(figures.guessing.value),
            points(figures.guessing.gain),
            figures.guessing.verdict,
        ]
        for question, figures in measured
    ]
    note = "Small figures are 95% intervals."
    return Table("questions", "Each question, beside guessing", columns, rows, note=note)


def in_detail(current: Current, measured: Sequence[Measured], split: str | None) -> None:
    """`split` names the model's own images, if those are what was measured."""
    by_name = {each.question.name: each for each in measured}
    blocks.heading("One question in detail")
    with st.container(horizontal=True):
        name = st.selectbox(
            "Question", by_name, format_func=lambda name: by_name[name].question.label, width=320
        )
        question, figures = by_name[name]
        values = question.value_names
        named = positive_class(current.project) if name == CLASS else None
        named = YES if name != CLASS and set(values) == set(YES_NO) else named
        first = values.index(named) if named in values else None
        positive = st.selectbox("The value to find", values, index=first, width=320)
    if positive is None:
        st.caption("Choose the value to find, for its sensitivity and specificity.")
    else:
        blocks.show(_one_value(question, figures, values.index(positive)))
    blocks.heading("What was taken for what", "Confusion table")
    key = f"cell {current.project.id} {split} {name}"
    if cell := confusion.choose_cell(figures.confusion, values, ("Label", "Model"), key):
        _open(current, question, cell, split)


def _one_value(question: Question, figures: QuestionFigures, v: int) -> Iterator[Block]:
    own, positive = figures.values[v], question.value_names[v]
    prevalence = (own.found + own.missed) / figures.cases
    guessed: list[float | None] = [0.0, 1.0, None, 1 - prevalence]
    if v == figures.commonest:
        guessed = [1.0, 0.0, prevalence, None]
    rows: list[list[Cell]] = [
        ["The model", *tables.diagnostic_cells(own)],
        [
            f"Always guessing {question.value_names[figures.commonest]}",
            *map(percentage, guessed),
            rounded(0.5, 3),
        ],
    ]
    title = f"Finding {positive}: {own.found + own.missed:,} of {figures.cases:,} images"
    columns = [Column("Who"), *tables.DIAGNOSTIC_COLUMNS]
    yield Table("finding", title, columns, rows, note=tables.diagnostic_note(positive))
    if own.roc:
        yield Roc(f"Finding {positive}, and the false alarms that it costs", {"Model": own.roc}, {})


def _open(
    current: Current, question: Question, cell: confusion.ConfusionCell, split: str | None
) -> None:
    results = results_of(current)
    with st.spinner("Finding the cases..."):
        numbers = results.cases.numbers[_inside(results, question, cell, split)].tolist()
    if split is None:
        confusion.show_cases(current, numbers, cell.words)
    elif numbers:
        confusion.show_cases(current, numbers, f"{cell.words}. This project's cases marked {split}")
    elif paths := _of_bundled_model(current, question, cell, split):
        confusion.show_files(paths, cell.words)
    else:
        st.info(
            "A model keeps no images, and this project doesn't hold these. To see the cases that "
            "it gets wrong, add labelled images, and choose “This project's cases” above."
        )


def _of_bundled_model(
    current: Current, question: Question, cell: confusion.ConfusionCell, split: str
) -> list[Path]:
    model = current.model
    assert model is not None
    with st.spinner("Finding the images..."), widgets.progress_bar() as progress:
        data = bundled_images.data_of(model, split, progress)
        if data is None:
            return []
        blinding.guard_labelled_data()
        return own_images.in_cell(model, data, question.name, cell.row, cell.column, progress)


def _inside(
    results: Results, question: Question, cell: confusion.ConfusionCell, split: str | None
) -> Array:
    """[N] whether each case falls in the cell, whose names may be the model's own."""
    cases = results.cases
    label = cases.code(question.name, question.value_names[cell.row], of_model=split is not None)
    said = cases.code(question.name, question.value_names[cell.column], of_model=split is not None)
    among = cases.splits != "train" if split is None else cases.splits == split
    if not (label and said and among.any() and results.model):
        return np.zeros(len(cases), dtype=bool)
    name = label[0]
    truth = results.truth.of(cases.questions.by_name[name])
    return among & (truth == label[1]) & (results.model.values(name) == said[1])
