"""Overview: what a project has done and what is next, and deleting it."""

import streamlit as st

from app.project import moving, plan, steps
from app.shared import login, widgets

current = widgets.project_header(takes_images=True, needs_questions=False)
if widgets.warn_if_unsaved(current):
    st.stop()
plan.point_to_uploads(current.project)
with st.container(width=760):
    steps.show(current)
if login.person().manages(current.project.study.design()):
    moving.offer_deletion(current)
