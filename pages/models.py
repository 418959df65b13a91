"""Library: the project's model, and every model on this computer."""

import streamlit as st

from app.models import cards, history, importing, kept
from app.shared import login, widgets
from ecbm_core.model import library

current = None
with widgets.explained_errors():  # a project that can't be opened must not close the library
    current = widgets.project_header(needs_questions=False)
left, right = st.columns([2, 3], gap="large")
if current and not current.unsaved and login.person().manages(current.project.study.design()):
    with left, widgets.explained_errors():
        history.show(current)
with right:
    st.subheader("All models", anchor=False)
    for name in library.available():
        cards.show(name)
    if login.person().runs_server:
        kept.show()
        importing.offer()
