"""People: what each has done in a project, their roles, and who is signed in."""

import streamlit as st

from app.project import members, sessions
from app.shared import login, widgets
from ecbm_core.server.service import service

current = widgets.project_header(needs_questions=False, needs_name=True)
if widgets.warn_if_unsaved(current) or not login.is_known():
    st.stop()
project, person = current.project, login.person()
members.show_invitation()
left, right = st.columns([3, 2], gap="large")
with left, widgets.explained_errors():
    if person.manages(project.study.design()):
        members.show_work(project)
    members.show_roles(project)
    if (
        person.is_logged_in
        and (account := service.accounts().find(person.name))
        and account.is_lead
    ):
        sessions.show()
if person.name and person.manages(project.study.design()):
    with right, widgets.explained_errors():
        members.offer_adding(project)
        if person.is_logged_in:
            members.offer_tying(project)
