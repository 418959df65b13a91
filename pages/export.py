"""Export: a project's labels, its tasks for Label Studio, or the whole of it."""

import streamlit as st

from app.project import label_studio, moving
from app.shared import components, login, widgets

current = widgets.project_header(needs_questions=False)
if widgets.warn_if_unsaved(current):
    st.stop()
st.subheader("The final table", anchor=False)
st.caption("One row per case. Each label comes with its source, and the model's probability.")
if not widgets.point_to_images(current, "The table fills once this project has images."):
    components.download_buttons(current, "export")
if login.person().manages(current.project.study.design()):
    moving.offer_download(current)
    st.subheader("Label elsewhere", anchor=False)
    label_studio.offer_export(current)
