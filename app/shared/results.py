"""A project's figures, which every tab shares until the project changes."""

import streamlit as st

from app.shared.session import Current
from ecbm_core.reports.results import Results
from ecbm_core.store.project import ProjectStore


def results_of(current: Current) -> Results:
    project, version = current.project, current.model.version if current.model else ""
    return _results(project, (project.id, project.record().revision, version))


@st.cache_resource(max_entries=2, show_spinner=False)
def _results(_project: ProjectStore, state: tuple[int, int, str]) -> Results:
    """`state` stands for the project in the cache's key."""
    return Results(_project)
