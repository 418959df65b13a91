"""Readers and the model against the reference, and the cases behind their figures."""

import streamlit as st

from app.shared import blocks, confusion
from app.shared.session import Current
from ecbm_core.evaluation import diagnostic
from ecbm_core.records.questions import NOTHING
from ecbm_core.reports.document import StudyReport


def show(current: Current, study: StudyReport) -> None:
    with st.spinner("Comparing with the reference..."):
        found = study.accuracy
    blocks.show(study.accuracy_section())
    if found is None:
        st.caption("Under Project > Images and tables, add a table of each image's true class.")
        return
    single = [each.arm for each in (*found.readers, *found.model) if len(each.arm.classes) == 1]
    if not single:
        return
    blocks.heading("What was taken for what", "Confusion table")
    arms = {arm.name: arm for arm in single}
    name = st.selectbox("Whose classes", arms, width=400)
    cases = study.results.cases
    (said,), truth = arms[name].classes, cases.references
    both = (said >= 0) & (truth >= 0)
    counts = diagnostic.confusion(truth[both], said[both])
    key = f"cell {current.project.id} {name}"
    classes = cases.questions.classes
    classes += (NOTHING,) * bool((said == len(classes)).any())
    if cell := confusion.choose_cell(counts, classes, ("Reference", name), key):
        inside = (truth == cell.row) & (said == cell.column)
        confusion.show_cases(current, cases.numbers[inside].tolist(), cell.words)
