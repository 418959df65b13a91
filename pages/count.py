"""Count: one patient's or slide's cases in rows by class, with their shares and a report."""

import streamlit as st

from app.shared import components, widgets

current = widgets.project_header(takes_images=True)
if widgets.warn_if_unsaved(current, "Until then nothing can be counted here."):
    st.stop()
if not current.project.record().questions.classes:
    text = "Count sorts the cases by their class, and this project has no classes yet."
    widgets.show_empty(text, "Add the classes", "questions")
else:
    components.show(current, "count")
