"""The choices that the page and its report share."""

import streamlit as st

from ecbm_core.evaluation.agreement import Weights
from ecbm_core.reports.agreement import AgreementOptions
from ecbm_core.reports.document import StudyReport
from ecbm_core.reports.results import Results

_POSITIVE = "class to find"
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
    positive = None
    if results.has_references:
        in_address = st.query_params.get("positive", "")  # so that a reload keeps the choice
        first = in_address if in_address in questions.classes else results.usual_positive
        positive = st.selectbox(
            "The class to find",
            questions.classes,
            index=questions.classes.index(first),
            key=_POSITIVE,
            on_change=lambda: st.query_params.update(positive=st.session_state[_POSITIVE]),
            format_func="Class to find: {}".format,
            label_visibility="collapsed",
            width=260,
        )
    return StudyReport(results, AgreementOptions(accepted_too, weights), positive)
