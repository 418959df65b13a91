"""New project: a name, then images and questions. Or a project from another computer."""

import streamlit as st

from app.project import moving, new_project
from app.shared import widgets

if new_project.STEP in st.query_params:
    new_project.ask_for_images_and_questions()
else:
    widgets.toolbar("New project")
    left, right = st.columns(2, gap="large")
    with left, widgets.explained_errors():
        new_project.ask_for_name()
    with right, widgets.explained_errors():
        moving.offer_import()
