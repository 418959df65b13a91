"""The model that learns from the answers: what it is doing, its switch, and saving it."""

import streamlit as st

from app.shared import login, session, widgets
from app.shared.text import plain
from ecbm_core.labelling.status import status
from ecbm_core.model import library
from ecbm_core.records.names import free_name
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore


def show(project: ProjectStore) -> None:
    st.subheader("The model", anchor=False)
    learning = status(project)
    st.write(plain(learning.sentence))
    if problem := service.background.watch(project.id).learning_problem:
        st.warning(plain(problem))
    if learning.advice:
        st.info(plain(learning.advice))
    if learning.can_retry:
        _offer_retry(project)
    _offer_switch(project)
    if learning.can_save:
        _offer_saving(project)
    _lead_to_saved(project)


def _offer_retry(project: ProjectStore) -> None:
    if not st.button("Try the download again"):
        return
    with widgets.explained_errors(), st.spinner("Downloading..."):
        from ecbm_core.labelling.learning.backbone import try_general_backbone  # loads torch

        try_general_backbone(project)
        widgets.remember("success", "The download worked. The model will look at the images again.")
        st.rerun()


def _offer_switch(project: ProjectStore) -> None:
    learns = project.learning.settings().learns
    key = f"learns {project.id} {learns}"  # so that it follows a change by someone else

    def save() -> None:
        with widgets.explained_errors():
            project.learning.change(learns=st.session_state[key])

    st.toggle(
        "Learn from the answers",
        learns,
        key=key,
        on_change=save,
        disabled=not login.person().manages(project.study.design()),
        help="When this is off, the model stays as it is. Answers are saved either way. "
        "Only the project's owners can switch it.",
    )


def _offer_saving(project: ProjectStore) -> None:
    suggested = free_name(f"{project.name}-model", library.available())
    with st.form(f"save {project.id}", border=False):
        name = st.text_input("Name in the library", suggested)
        if not st.form_submit_button("Save this model to the library"):
            return
    with widgets.explained_errors(), widgets.progress_bar() as progress, st.spinner("Saving..."):
        from ecbm_core.labelling.learning.saving import save_to_library  # loads torch

        model = save_to_library(project, name.strip(), progress)
        st.session_state[f"saved {project.id}"] = model.name


def _lead_to_saved(project: ProjectStore) -> None:
    name = st.session_state.get(f"saved {project.id}")
    if name not in library.available():
        return
    st.success(plain(f"{name} is in the library. Later answers don't change it."))
    with st.container(horizontal=True):
        for label, page in {
            "See its report": "report",
            "See its heatmaps": "class_concepts",
        }.items():
            if st.button(label):
                session.open_project_of(session.open_model(name), page)
