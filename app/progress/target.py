"""The share of right labels that is aimed at, and how far off it is."""

import streamlit as st

from app.shared import login
from app.shared.blinding import for_owners
from app.shared.text import plain
from ecbm_core.labelling.accuracy import Accuracy
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.reports.sentences import counted
from ecbm_core.store.project import ProjectStore


def show(project: ProjectStore, accuracy: Accuracy) -> None:
    st.subheader("When to stop", anchor=False)
    target = project.learning.settings().target
    if login.person().manages(project.study.design()):
        _offer_target(project, target)
        if login.configured() or len(project.reviews.reviewers()) > 1:
            _offer_second_opinions(project)
    else:
        st.write(f"The target is that {100 * target:g}% of the labels are right.")
    _outlook(accuracy, is_finished=Predictions(project).matrix.is_finished)


def _offer_target(project: ProjectStore, target: float) -> None:
    key = f"target {project.id} {target}"  # so that it follows a change by someone else

    def save() -> None:
        project.learning.change(target=round(st.session_state[key] / 100, 3))

    st.number_input(
        "Target: the percentage of labels that should be right",
        min_value=50.0,
        max_value=99.9,
        value=min(max(50.0, round(100 * target, 1)), 99.9),
        step=0.5,
        format="%.1f",
        key=key,
        on_change=for_owners(save),
    )


def _offer_second_opinions(project: ProjectStore) -> None:
    share = project.learning.settings().twice
    key = f"twice {project.id} {share}"

    def save() -> None:
        project.learning.change(twice=st.session_state[key] / 100)

    st.number_input(
        "The percentage of answers to ask of a second person too",
        0,
        50,
        round(100 * share),
        step=5,
        key=key,
        on_change=for_owners(save),
        help="They are drawn at random, and asked blind. Project > People and Study > Agreement "
        "then show how well people agree.",
    )


def _outlook(accuracy: Accuracy, *, is_finished: bool) -> None:
    left = accuracy.left
    if left.answers is None:
        st.write("How many answers that takes can be said once the labels have been measured.")
        return
    if left.is_at_target:
        say = st.success if left.can_stop else st.info
        say(
            plain(f"The target is reached: the whole interval is at or above it. {left.in_words()}")
        )
    elif accuracy.disputed:
        st.info(f"To settle under Study > Adjudicate: {counted(accuracy.disputed, 'label')}.")
    if left.answers:
        answers = counted(left.answers, "more answer")
        st.write(f"You can stop after about **{answers}**. This is a rough forecast.")
        if is_finished:
            st.caption(
                "These are second looks. Label asks them of whoever gave the answer, and those of "
                "imported labels of anybody. Decisions under Cases > Likely errors count as well."
            )
    elif left.is_at_target and not left.can_stop:
        st.write("Label has nothing more to ask about that. An owner can lower the value's target.")
    elif not (left.is_at_target or accuracy.disputed):
        st.info(
            "Label has nothing more to ask. Too many answers changed from one look to the next to "
            "be sure of this target. Settle them under Cases > Likely errors, or lower the target."
        )
