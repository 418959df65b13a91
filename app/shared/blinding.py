"""Keeping a page, and its controls, from somebody who lacks the right to them."""

from collections.abc import Callable
from typing import ParamSpec

import streamlit as st

from app.shared import login, session
from app.shared.text import plain
from ecbm_core.errors import DataError, EcbmError
from ecbm_core.server import rights
from ecbm_core.server.requests import explain
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore

P = ParamSpec("P")
_GUARDED = "guarded_project"  # in the session's state


def is_blind(project: ProjectStore) -> bool:
    """Whether the person at this tab must not see predictions, references or others' answers.
    While a study runs, that holds until the page knows them for an owner or an adjudicator."""
    return project.study.is_blind(login.person().name)


def guard(project: ProjectStore, right: rights.Right) -> None:
    """End the page unless this person has the right. `widgets.project_header` calls this."""
    person, st.session_state[_GUARDED] = login.person(), project
    if not (refusal := rights.refusal(project, person, right, "open this page")):
        return
    if login.is_known():
        design, is_for_study = project.study.design(), refusal == rights.CLOSED_TO_READERS
        if is_for_study:
            refusal = (
                "This project is a reader study. Until it ends, this page is open only to owners "
                f"and adjudicators who are not reading. Its owners: {', '.join(design.owners)}."
            )
        st.info(plain(refusal), icon=":material/visibility_off:")
        if refusal == rights.STILL_COMPARING:
            st.rerun()  # each run compares some more
        has_cases = is_for_study and design.has_reader(person.name)
        if has_cases and st.button("Go to my cases", type="primary"):
            session.go_to("review")
    st.stop()


def for_owners(callback: Callable[P, object]) -> Callable[P, None]:
    """Return a control's callback, which runs only if this person still owns the page's project.

    Streamlit runs callbacks before the page, and so before `guard`. Every one that changes more
    than its own tab goes through here, which tests/server/test_pages.py checks.
    """
    project = st.session_state[_GUARDED]

    def checked(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            rights.check_may(project, login.person(), "owner")
            callback(*args, **kwargs)
        except EcbmError as error:
            st.error(plain(explain(error)), icon=":material/error:")

    return checked


def guard_labelled_data() -> None:
    """End the page unless this person may see the server's labelled images."""
    studies = service.running_studies()
    if studies and not login.is_known():
        st.stop()
    try:
        login.person().check_may_see_servers_data(studies)
    except DataError as refusal:
        st.info(plain(str(refusal)), icon=":material/visibility_off:")
        st.stop()


def is_owner(project: ProjectStore, deed: str) -> bool:
    """Return whether this person is an owner. If not, say on the page who may do the deed."""
    if refusal := rights.refusal(project, login.person(), "owner", deed):
        st.info(plain(refusal))
    return not refusal
