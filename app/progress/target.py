"""The share of right labels that is aimed at, and how far off it is."""

import streamlit as st

from app.shared import widgets
from app.shared.text import plain
from ecbm_core.labelling.accuracy import Accuracy
from ecbm_core.labelling.stopping import WhatIsLeft
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.reports.sentences import counted
from ecbm_core.store.project import ProjectStore


def show(project: ProjectStore, accuracy: Accuracy) -> None:
    st.subheader("When to stop", anchor=False)
    target = project.learning.settings().target
    key = f"target {project.id} {target}"  # so that it follows a change by someone else

    def save() -> None:
        with widgets.explained_errors():
            project.learning.change(target=round(st.session_state[key] / 100, 3))

    st.number_input(
        "Target: the percentage of labels that should be right",
        min_value=50.0,
        max_value=99.9,
        value=min(max(50.0, round(100 * target, 1)), 99.9),
        step=0.5,
        format="%.1f",
        key=key,
        on_change=save,
    )
    _outlook(accuracy.left, is_finished=Predictions(project).matrix.is_finished)


def _outlook(left: WhatIsLeft, *, is_finished: bool) -> None:
    if left.answers is None:
        st.write("How many answers that takes can be said once the labels have been measured.")
        return
    if left.is_at_target:
        say = st.success if left.can_stop else st.info
        say(
            plain(f"The target is reached: the whole interval is at or above it. {left.in_words()}")
        )
    if left.answers:
        answers = counted(left.answers, "more answer")
        st.write(f"You can stop after about **{answers}**. This is a rough forecast.")
        if is_finished:
            st.caption(
                "These are second looks, and Label asks each of whoever gave the answer. If they "
                "have left, go through Cases > Likely errors."
            )
    elif not left.is_at_target:
        st.info(
            "Answers on Label can't make sure of that. Too many labels are imported, disputed, or "
            "change from one look to the next. Go through Cases > Likely errors, settle disputes "
            "under Study > Adjudicate, or lower the target."
        )
    elif not left.can_stop:
        st.write("Label has nothing more to ask about that. An owner can waive the value.")
