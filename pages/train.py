"""Train: a new model from a project's labelled cases."""

import streamlit as st

from app.shared import widgets
from app.train.preview import show_preview
from app.train.runs import show_runs

current = widgets.project_header(needs_questions=False, right="owner")
if widgets.warn_if_unsaved(current):
    st.stop()
with st.container():  # always there, so that what follows keeps its place
    show_runs(current)
show_preview(current)
