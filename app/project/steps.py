"""A project's short list of what is done and what is next."""

from typing import NamedTuple

import streamlit as st

from app.shared import blinding, menu, session, widgets
from app.shared.session import Current
from app.shared.text import plain
from ecbm_core.labelling.status import status
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.reports.sentences import counted

_EVERY = 2  # seconds, since images arrive and models are learned while the list is open


class _Step(NamedTuple):
    title: str
    state: str
    is_done: bool
    ways: dict[str, str]  # each button's label, and the page that it leads to


def _steps(current: Current) -> list[_Step]:
    project = current.project
    predictions = Predictions(project)
    cases, questions = project.cases.count(), len(predictions.questions.by_name)
    matrix = predictions.matrix
    has_study = bool(project.study.design().readers)
    heatmap = next(filter(menu.offers, menu.ENTRIES["Heatmaps"]), None)
    return [
        _Step(
            "Add images",
            counted(cases, "case") if cases else "Files, a folder or a ZIP. A table is optional.",
            cases > 0,
            {"Add images or a table": "data"},
        ),
        _Step(
            "Write the questions",
            counted(questions, "question") if questions else "What to say about each image.",
            questions > 0,
            {"Edit the questions" if questions else "Write the questions": "questions"},
        ),
        _Step(
            "Answer them",
            f"{matrix.finished:,} of {counted(cases, 'case')} fully answered"
            if len(matrix.answers)
            else "By yourself, or with readers.",
            matrix.is_finished,
            {"Go to the study": "study"}
            if has_study
            else {"Label the images": "label", "Set up a study": "study"},
        ),
        _Step(
            "See what the model has learned",
            status(project).sentence,
            False,
            {"See heatmaps": heatmap} if heatmap else {"See the progress": "progress"},
        ),
        _Step("Take the labels away", "As a table, at any time.", False, {"Export": "export"}),
    ]


@st.fragment(run_every=_EVERY)
def show(current: Current) -> None:
    blinding.guard(current.project, "viewer")
    with widgets.explained_errors():
        steps = _steps(current)
        st.header(plain(current.name), anchor=False)
        upcoming = next(step for step in steps if not step.is_done)
        for number, step in enumerate(steps, 1):
            with st.container(border=True, horizontal=True, vertical_alignment="center"):
                mark = " :green[✓ done]" if step.is_done else ""
                text = f"**{number}\\. {step.title}**{mark}  \n{plain(step.state)}"
                st.markdown(text, width="stretch")
                for place, (label, page) in enumerate(step.ways.items()):
                    is_next = step is upcoming and not place
                    if not menu.offers(page):
                        continue
                    if st.button(label, type="primary" if is_next else "secondary"):
                        session.go_to(page)
