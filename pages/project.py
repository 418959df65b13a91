"""Project: its model and that model's history, its table, and moving or deleting it."""

import streamlit as st

from app.project import label_studio, model_history, moving, table
from app.shared import blinding, widgets

current = widgets.project_header("Project", needs_questions=False)
widgets.point_to_questions(current)
if widgets.warn_if_unsaved(current):
    st.stop()
if blinding.is_owner(current.project, "change its model or its table, or delete it"):
    if table.show_kept(current):
        st.stop()
    left, right = st.columns(2, gap="large")
    with left, widgets.explained_errors():
        model_history.show(current)
    with right:
        with widgets.explained_errors():
            table.offer(current)
        with widgets.explained_errors():
            moving.offer_download(current)
            label_studio.offer_export(current)
            moving.offer_deletion(current)
else:
    moving.offer_download(current)
