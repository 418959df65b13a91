"""Agreement between readers, where two of them differ, and the disputes."""

from collections.abc import Sequence

import streamlit as st

from app.shared import blocks, confusion, menu, session
from app.shared.session import Current
from ecbm_core.evaluation import diagnostic
from ecbm_core.predictions.search import count_disputed
from ecbm_core.printing.blocks import Column, Table
from ecbm_core.reports import tables
from ecbm_core.reports.agreement import QuestionAgreement, disputes
from ecbm_core.reports.document import StudyReport
from ecbm_core.reports.ratings import FIRST, SECOND
from ecbm_core.schema import Array

_READINGS = {FIRST: "First readings", SECOND: "Second readings, with the model"}
_DISPUTES_LISTED = 20  # cases


def show(current: Current, study: StudyReport) -> None:
    results = study.results
    passes = results.said(study.counting.accepted_too).passes
    reading = FIRST
    if any(each.reading == SECOND for each in passes):
        reading = st.radio(
            "Reading",
            _READINGS,
            format_func=_READINGS.__getitem__,
            horizontal=True,
            label_visibility="collapsed",
        )
    blocks.show(study.agreement_section(reading))
    if found := results.agreement(study.counting, reading):
        _one_question(current, results.cases.numbers, found, reading)
    _disputes(current)


def _one_question(
    current: Current, numbers: Array, found: Sequence[QuestionAgreement], reading: int
) -> None:
    blocks.heading("Where two readers differ", "Confusion table")
    by_name = {each.question.name: each for each in found}
    with st.container(horizontal=True):
        name = st.selectbox(
            "Question", by_name, format_func=lambda name: by_name[name].question.label, width=320
        )
        chosen = by_name[name]
        pairs = {
            (chosen.readers[i], chosen.readers[j]): chosen.ratings[[i, j]]
            for (i, j), *_ in chosen.figures.pairs
        }
        readers = st.selectbox("Readers", pairs, format_func=" and ".join, width=320)
    one, other = pairs[readers]
    both = (one >= 0) & (other >= 0)
    counts = diagnostic.confusion(one[both], other[both])
    key = f"cell {current.project.id} {reading} {name} {readers}"
    if cell := confusion.choose_cell(counts, chosen.question.value_names, readers, key):
        inside = (one == cell.row) & (other == cell.column)
        confusion.show_cases(current, numbers[inside].tolist(), cell.words)
    if len(pairs) > 1:
        blocks.show([tables.pairs([chosen], reading)])


def _disputes(current: Current) -> None:
    project = current.project
    count = count_disputed(project)
    questions = project.record().questions.by_name
    found = disputes(project, cases=_DISPUTES_LISTED)
    title = f"Disputed cases: {count:,}"
    if not found:
        blocks.heading(title)
        return
    columns = [Column(name) for name in ("Case", "Image", "Question", "Who said what")]
    rows = [[str(d.case), d.image, questions[d.question].label, d.positions] for d in found]
    note = f"These are the first {_DISPUTES_LISTED}." if count > _DISPUTES_LISTED else ""
    blocks.show([Table("disputes", title, columns, rows, note=note)])
    if not menu.offers("adjudicate"):
        return
    names = {dispute.case: dispute.image for dispute in found}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if st.button("Settle them", type="primary"):
            session.go_to("adjudicate")
        chosen = st.selectbox(
            "Open one, with everyone's answers",
            names,
            None,
            lambda case: f"{case}: {names[case]}",
            width=400,
        )
    if chosen:
        session.go_to("adjudicate", case=str(chosen))
