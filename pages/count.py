"""Count: one patient's or slide's cases in rows by class, with their shares and a report."""

import streamlit as st

from app.shared import components, widgets

current = widgets.project_header(takes_images=True)
if widgets.warn_if_unsaved(current, "Until then nothing can be counted here."):
    st.stop()
if not current.project.record().questions.classes:
    st.info("This project has no classes to count. Add some on the Questions page.")
else:
    components.show(current, "count")
