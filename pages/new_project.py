"""New project: an empty one with a name, or one from another computer."""

import streamlit as st

from app.project import moving, new_project
from app.shared import widgets

widgets.toolbar(is_in_project=False)
left, right = st.columns(2, gap="large")
with left, widgets.explained_errors():
    new_project.ask_for_name()
with right, widgets.explained_errors():
    moving.offer_import()
