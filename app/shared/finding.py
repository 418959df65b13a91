"""The class that a project wants to find, the sensitivity that it asks for, and the threshold."""

import streamlit as st

from app.shared import login, widgets
from app.shared.blinding import for_owners
from app.shared.text import plain
from ecbm_core.forms.positive_class import positive_class
from ecbm_core.predictions import models
from ecbm_core.project import Project
from ecbm_core.records.decisions import NO_MODEL_YET
from ecbm_core.store.project import ProjectStore


def choose(project: ProjectStore, classes: tuple[str, ...]) -> str | None:
    """Offer both choices, in a row of controls, and return the class. An owner's are kept for the
    project. Anybody else may only look at another class, in their own tab."""
    positive, wanted = positive_class(project), models.wish_of(project).sensitivity
    is_owner = login.person().manages(project.study.design())
    # The keys hold what is stored, so that the controls follow another person's change.
    of_class, of_share = (f"{name} {project.id} {positive} {wanted}" for name in ("find", "share"))

    def keep() -> None:
        chosen, percent = st.session_state[of_class], st.session_state.get(of_share)
        if chosen:
            with widgets.explained_errors(), st.spinner("Choosing the threshold..."):
                Project(project).find(chosen, sensitivity=percent and round(percent / 100, 6))

    chosen = st.selectbox(
        "The class to find",
        classes,
        index=classes.index(positive) if positive in classes else None,
        key=of_class,
        on_change=for_owners(keep) if is_owner else None,
        format_func="Class to find: {}".format,
        placeholder="Choose the class to find",
        label_visibility="collapsed",
        width=260,
    )
    if positive and is_owner:
        st.caption("Wanted sensitivity", width="content")
        st.number_input(
            "Wanted sensitivity, in %",
            1.0,
            99.9,
            wanted and round(100 * wanted, 4),
            step=1.0,
            format="%g",
            key=of_share,
            on_change=for_owners(keep),
            placeholder="Such as 95",
            icon=":material/percent:",
            label_visibility="collapsed",
            width=190,
        )
    return chosen


def show_threshold(project: ProjectStore) -> None:
    """Say which threshold the wanted sensitivity gives, and what that rests on."""
    if models.wish_of(project).sensitivity:
        point = models.operating_point(project)
        st.info(plain(point.in_words() if point else NO_MODEL_YET))
