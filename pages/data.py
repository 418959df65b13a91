"""Images and tables: the one place where a project is given either."""

import streamlit as st

from app.project import answers, holdings, table
from app.shared import blinding, components, folders, login, widgets
from ecbm_core.intake import waiting_tables

current = widgets.project_header(takes_images=True, needs_questions=False, right="reviewer")
project = current.project
if widgets.warn_if_unsaved(current):
    st.stop()

waiting = waiting_tables.listed(project) if login.person().manages(project.study.design()) else []
components.show(current, "data", folders=folders.offered(), isCompact=bool(waiting))
if waiting:
    table.show(project, waiting)
elif blinding.is_owner(project, "add a table"):
    answers.show_imports(project)
    holdings.show(current)
