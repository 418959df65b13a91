"""Export: a project's labels, a data set, its tasks for Label Studio, or the whole of it."""

import streamlit as st

from app.project import label_studio, moving, other_columns
from app.shared import components, login, widgets

current = widgets.project_header(needs_questions=False, right="reviewer")
if widgets.warn_if_unsaved(current):
    st.stop()
manages = login.person().manages(current.project.study.design())
st.subheader("The final table", anchor=False)
st.caption(
    "One row per case. Each label comes with its source, and the model's probability. "
    "It has the names of the files and their folders, and people's notes."
)
if not widgets.point_to_images(current, "The table fills once this project has images."):
    components.download_buttons(current, "export")
    other_columns.show(current, may_delete=manages)
if manages and current.project.cases.count():
    st.subheader("Hand it over", anchor=False)
    st.caption(
        "The images, masks and labels, with a description and their measured accuracy. Files and "
        "patients go by numbers, and only your final table says which is which."
    )
    if current.project.cases.column_names():
        st.caption(
            "A table's labels go in columns of their own, beside the final labels. To make them "
            "the final labels, import the table as somebody's answers first."
        )
    components.download_buttons(current, "dataset")
if manages:
    moving.offer_download(current)
    st.subheader("Label elsewhere", anchor=False)
    label_studio.offer_export(current)
