"""Ending a page for somebody who may not see it."""

import streamlit as st

from app.shared import login, session
from app.shared.text import plain
from ecbm_core.errors import DataError
from ecbm_core.server import rights
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore


def is_blind(project: ProjectStore) -> bool:
    """Whether the person at this tab must not see predictions, references or others' answers.
    While a study runs, that holds until the page knows them for an owner or an adjudicator."""
    return project.study.is_blind(login.person().name)


def guard(project: ProjectStore, right: rights.Right) -> None:
    """End the page unless this person has the right. `widgets.project_header` calls this."""
    person = login.person()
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
        has_cases = is_for_study and design.has_reader(person.name)
        if has_cases and st.button("Go to my cases", type="primary"):
            session.go_to("review")
    st.stop()


def guard_labelled_data() -> None:
    """For a page that shows the server's images with their labels, which may be a study's."""
    studies = service.running_studies()
    if studies and not login.is_known():
        st.stop()
    try:
        login.person().check_may_see_servers_data(studies)
    except DataError as refusal:
        st.info(plain(str(refusal)), icon=":material/visibility_off:")
        st.stop()


def is_owner(project: ProjectStore, deed: str) -> bool:
    """If not, the page says who may do this."""
    if refusal := rights.refusal(project, login.person(), "owner", deed):
        st.info(plain(refusal))
    return not refusal
