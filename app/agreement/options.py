"""The choices that the page and its report share."""

import streamlit as st

from app.shared import login, widgets
from ecbm_core.evaluation.agreement import Weights
from ecbm_core.forms.positive_class import name_positive_class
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
    positive = _choose_positive(results) if results.has_references else None
    return StudyReport(results, AgreementOptions(accepted_too, weights), positive)


def _choose_positive(results: Results) -> str | None:
    """An owner's choice is kept for the project. Anybody else's holds for their own tab."""
    project, classes = results.project, results.cases.questions.classes
    key = f"class to find {project.id} {results.positive}"  # so that it follows another's change

    def keep() -> None:
        chosen = st.session_state[key]
        if chosen and login.person().manages(project.study.design()):
            with widgets.explained_errors():
                name_positive_class(project, chosen)

    return st.selectbox(
        "The class to find",
        classes,
        index=classes.index(results.positive) if results.positive else None,
        key=key,
        on_change=keep,
        format_func="Class to find: {}".format,
        placeholder="Choose the class to find",
        label_visibility="collapsed",
        width=260,
    )
