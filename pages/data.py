"""Images and tables: the one place where a project is given either."""

import streamlit as st

from app.project import answers, holdings, plan, table
from app.shared import blinding, components, folders, login, widgets
from ecbm_core.intake import waiting_tables
from ecbm_core.intake.plans import waiting_files

current = widgets.project_header(takes_images=True, needs_questions=False, right="reviewer")
project = current.project
if widgets.warn_if_unsaved(current):
    st.stop()

manages = login.person().manages(project.study.design())
waiting = waiting_tables.listed(project) if manages else []
files = waiting_files.listed(project) if manages else {}
components.show(current, "data", folders=folders.offered(), isCompact=bool(waiting or files))
if waiting:
    table.show(project, waiting, files)
elif files:
    plan.show_files(project, files)
elif blinding.is_owner(project, "add a table"):
    answers.show_imports(project)
    holdings.show(current)
    plan.offer_undoing(project)
