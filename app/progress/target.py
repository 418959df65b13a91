"""The share of right labels that is aimed at, and how far off it is."""

import streamlit as st

from app.shared import widgets
from app.shared.text import plain
from ecbm_core.labelling.accuracy import Accuracy
from ecbm_core.labelling.stopping import WhatIsLeft, what_is_left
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
    left = what_is_left(accuracy, project.learning.settings())
    _outlook(accuracy, left, target, is_finished=Predictions(project).matrix.is_finished)


def _outlook(accuracy: Accuracy, left: WhatIsLeft, target: float, *, is_finished: bool) -> None:
    more = accuracy.more_answers(target)
    if more is None:
        st.write("How many answers that takes can be said once the labels have been measured.")
    elif left.is_at_target:
        say = st.success if left.can_stop else st.info
        say(
            plain(f"The target is reached: the whole interval is at or above it. {left.in_words()}")
        )
    elif is_finished:
        st.info("Every question has been answered. The interval allows for slips and disputes.")
    else:
        answers = counted(more, "more answer")
        st.write(f"Being sure of that needs about **{answers}**. This is a rough forecast.")
