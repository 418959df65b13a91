"""Starting a project, which needs only a name."""

import streamlit as st

from app.shared import login, session
from ecbm_core.errors import DataError
from ecbm_core.model import library
from ecbm_core.project import Project
from ecbm_core.server.service import service
from ecbm_core.studies import owners


def ask_for_name() -> None:
    st.subheader("Start with your own images", anchor=False)
    st.write(
        "You need only images, and a list of what to say about each. You label the first few, and "
        "a model learns from your answers as you go."
    )
    with st.form("new_project", border=False):
        name = st.text_input("Name of the project", placeholder="Skin lesions 2026").strip()
        is_sent = st.form_submit_button("Create the project", type="primary")
    if not is_sent:
        return
    if not name:
        raise DataError("Give the project a name.")
    if name in library.available():
        raise DataError(f"'{name}' is the name of a model and its project. Choose another name.")
    Project.create(name, allow_empty=True)
    if creator := login.identity():
        owners.add_owner(service.store().get(name), creator)
    session.choose_project(name)
    session.go_to("project")
