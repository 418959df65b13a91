"""Reader study: its design, its readers' progress, and its end."""

import streamlit as st

from app.shared import blinding, login, widgets
from app.study import course, design_form, progress

current = widgets.project_header(right="reader", needs_name=True)
if widgets.warn_if_unsaved(current) or not login.is_known():
    st.stop()

project = current.project
design = project.study.design()
left, right = st.columns([3, 2], gap="large")
with left, widgets.explained_errors():
    if design.readers:
        progress.show(current)
        course.show(current, design)
    else:
        lacks_images = widgets.point_to_images(current, "A study needs images for its readers.")
        if not lacks_images and blinding.is_owner(project, "start a study"):
            design_form.show(current, design)
with right, widgets.explained_errors():
    if design.readers:
        design_form.describe(current, design)
    else:
        course.introduce()
    login.warn_if_on_trust()
