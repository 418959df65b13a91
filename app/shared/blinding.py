"""Keeping Streamlit's pages from a study's blind readers, and from those who own nothing."""

import streamlit as st

from app.shared import login, session
from app.shared.text import plain
from ecbm_core.errors import DataError, StorageError
from ecbm_core.predictions import models
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore


def is_blind(project: ProjectStore) -> bool:
    """Whether the person at this tab must not see predictions, references or others' answers.
    While a study runs, that holds until the page knows them for an owner."""
    return project.study.is_blind(login.person().name)


def guard(project: ProjectStore) -> None:
    """The page ends here for a blind reader. `widgets.project_header` calls this."""
    if not is_blind(project):
        return
    if login.is_known():
        design = project.study.design()
        st.info(
            plain(
                "This project is a reader study. Until it ends, this page is open only to owners "
                f"who are not reading. Its owners: {', '.join(design.owners)}."
            ),
            icon=":material/visibility_off:",
        )
        if design.has_reader(login.person().name) and st.button("Go to my cases", type="primary"):
            session.go_to("review")
    st.stop()


def _running_studies() -> list[ProjectStore]:
    try:
        projects = models.readable(service.store()).values()
    except StorageError:
        return []
    return [project for project in projects if project.study.design().is_running]


def guard_labelled_data() -> None:
    """For a page that shows the server's images with their labels, which may be a study's."""
    studies = _running_studies()
    if studies and not login.is_known():
        st.stop()
    try:
        login.person().check_reads_in_none(studies)
    except DataError as refusal:
        st.info(plain(str(refusal)), icon=":material/visibility_off:")
        st.stop()


def is_owner(project: ProjectStore, deed: str) -> bool:
    """If not, the page says who may do this."""
    design = project.study.design()
    if login.person().manages(design):
        return True
    st.info(plain(f"Only this project's owners can {deed}: {', '.join(design.owners)}."))
    return False
