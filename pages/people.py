"""People: who has answered in a project, and who owns it."""

import streamlit as st

from app.project import ownership
from app.shared import login, widgets
from app.shared.text import plain

current = widgets.project_header(needs_questions=False, needs_name=True)
if widgets.warn_if_unsaved(current) or not login.is_known():
    st.stop()
with st.container(width=760):
    st.subheader("Reviewers", anchor=False)
    names = ", ".join(current.project.reviews.reviewers())
    st.write(plain(names or "Nobody yet. Whoever answers a question is listed here."))
    ownership.show(current.project)
