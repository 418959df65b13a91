"""The model that learns from the answers: what it is doing, its switch, and saving it."""

import streamlit as st

from app.shared import login, session, widgets
from app.shared.blinding import for_owners
from app.shared.text import plain
from ecbm_core.labelling.learning.backbone import use_general_backbone
from ecbm_core.labelling.status import status
from ecbm_core.model import library
from ecbm_core.records.names import free_name
from ecbm_core.server.service import service
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import GENERAL_BACKBONES, GeneralBackbone

_SIZES = {
    "facebook/dinov2-small": "Standard",
    "facebook/dinov2-base": "Larger: a download of 350 MB, and about 4 times the work",
    "facebook/dinov2-large": "Largest: 1.2 GB, and about 13 times the work",
}


def show(project: ProjectStore) -> None:
    st.subheader("The model", anchor=False)
    learning = status(project)
    st.write(plain(learning.sentence))
    if problem := service.background.watch(project.id).learning_problem:
        st.warning(plain(problem))
    if learning.advice:
        st.info(plain(learning.advice))
    is_owner = login.person().manages(project.study.design())
    if learning.can_retry and is_owner and st.button("Try the download again"):
        _use_backbone(project, project.learning.settings().backbone)
    if is_owner:
        _offer_switch(project)
    if learning.can_resize and is_owner:
        _offer_backbones(project)
    if learning.can_save and is_owner:
        _offer_saving(project)
    _lead_to_saved(project)


def _use_backbone(project: ProjectStore, name: GeneralBackbone) -> None:
    with widgets.explained_errors(), st.spinner("Downloading..."):
        use_general_backbone(project, name)
        widgets.remember("success", "The model will look at the images again, and learn afresh.")
        st.rerun()


def _offer_backbones(project: ProjectStore) -> None:
    present = project.learning.settings().backbone
    with st.expander(f"Size of the image model: {_SIZES[present].partition(':')[0].lower()}"):
        name = st.radio(
            "A larger one may need fewer answers. It takes longer to look at each image.",
            GENERAL_BACKBONES,
            GENERAL_BACKBONES.index(present),
            format_func=_SIZES.__getitem__,
            key=f"backbone {project.id} {present}",
        )
        st.caption("Your answers stay. The model's own labels are empty until it has looked again.")
        if st.button("Use this size", disabled=name == present):
            _use_backbone(project, name)


def _offer_switch(project: ProjectStore) -> None:
    learns = project.learning.settings().learns
    key = f"learns {project.id} {learns}"  # so that it follows a change by someone else

    def save() -> None:
        project.learning.change(learns=st.session_state[key])

    st.toggle(
        "Learn from the answers",
        learns,
        key=key,
        on_change=for_owners(save),
        help="When this is off, the model stays as it is. Answers are saved either way.",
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
