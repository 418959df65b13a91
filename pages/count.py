"""Count: one patient's or slide's cases in rows by class, with their shares and a report."""

import streamlit as st

from app.project import plan
from app.shared import components, widgets

current = widgets.project_header(takes_images=True)
if widgets.warn_if_unsaved(current, "Until then nothing can be counted here."):
    st.stop()
plan.point_to_uploads(current.project)
if not current.project.record().questions.classes:
    widgets.show_empty("Counting needs classes to count.", "Add the classes", "questions")
else:
    components.show(current, "count")
