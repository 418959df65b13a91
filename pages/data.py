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
uploads = waiting_files.listed(project) if manages else []
upload_of = {each: waiting_tables.addition_of(each) for each in waiting_tables.listed(project)}
tables = [
    each
    for each, upload in upload_of.items()
    if manages and waiting_files.state_of(project, upload) != "arriving"
]
cut_short = [each for each in uploads if waiting_files.state_of(project, each.name) != "whole"]
without_table = [each for each in uploads if each.name not in upload_of.values()]
components.show(current, "data", folders=folders.offered(), isCompact=bool(tables or uploads))
if cut_short:
    plan.show_cut_short(project, cut_short[0])
elif without_table:  # first, since a table may be about its images
    plan.show_upload(project, without_table[0])
elif tables:
    table.show(project, tables, uploads)
elif blinding.is_owner(project, "add a table"):
    answers.show_imports(project)
    holdings.show(current)
    plan.offer_undoing(project)
