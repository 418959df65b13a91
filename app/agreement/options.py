"""The choices that the page and its report share."""

import streamlit as st

from app.shared import finding
from ecbm_core.evaluation.agreement import Weights
from ecbm_core.reports.agreement import AgreementOptions
from ecbm_core.reports.document import StudyReport
from ecbm_core.reports.results import Results

_WEIGHTS: dict[Weights, str] = {
    "linear": "Near misses: linear weights",
    "quadratic": "Near misses: quadratic weights",
}


def choose(results: Results) -> StudyReport:
    """Each is offered only where it would change something."""
    questions = results.cases.questions
    accepted_too = st.toggle(
        "Count accepted values too",
        help="Values that were merely accepted come from the model, which flatters the agreement.",
    )
    weights: Weights = "linear"
    if any(question.ordered for question in questions):
        weights = st.selectbox(
            "How much a near miss counts",
            _WEIGHTS,
            format_func=_WEIGHTS.__getitem__,
            label_visibility="collapsed",
            width=260,
        )
    positive = (
        finding.choose(results.project, questions.classes) if results.has_references else None
    )
    return StudyReport(results, AgreementOptions(accepted_too, weights), positive)
