"""Saving a table's columns as somebody's answers, and undoing an import."""

from dataclasses import replace
from functools import partial

import streamlit as st

from app.shared import login, session, widgets
from app.shared.tables import editor
from app.shared.text import plain
from app.shared.widgets import Tell
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.exchange.answers import from_tables, saving, undoing
from ecbm_core.intake import table_plans, tables
from ecbm_core.intake.table_plans import TablePlan
from ecbm_core.progress import Progress
from ecbm_core.records.form import Form
from ecbm_core.reports.sentences import counted
from ecbm_core.store.project import ProjectStore


def ask_whose(
    project: ProjectStore,
    as_saved: Sheet,
    plan: TablePlan,
    key: str,
    *,
    adds_questions: bool,
    adds_files: bool,
) -> str | None:
    """Offer to save a table's labels as answers, and preview them. Return whose they are to be:
    None if nobody's, and an empty text while the name is missing."""
    is_export = from_tables.is_export(as_saved)
    has_labels = is_export or plan.labels or plan.numbers
    if plan.is_per_class or not (plan.rows and has_labels) or project.study.design().is_running:
        return None
    form, understood = project.record().questions, plan.understood
    if adds_questions:
        form = Form([*form.everything, *plan.new_questions(form)], form.edition)

    def preview() -> saving.Plan:
        made_for = key, understood.prepared.choices, project.record().revision, adds_questions
        make = partial(from_tables.plan, project, as_saved, understood, "anybody", form)
        return session.kept("answers", made_for, make)

    what = "the cells that were edited" if is_export else "its labels"
    is_edited = is_export and bool(preview().annotations)
    if not st.checkbox(f"Save {what} as somebody's answers", is_edited, key=f"answers {key}"):
        st.caption("Otherwise its labels are nobody's answers.")
        return None
    label, hint = "Whose answers are they?", "A name, then Enter"
    name = st.text_input(label, login.person().name, key=f"whose {key}", placeholder=hint).strip()
    if adds_files:  # so there are no cases to count yet
        what, problems = f"The answers of {counted(plan.rows, 'row')}", []
    else:
        planned = preview()
        answers, cases = planned.by_annotator().total(), len(planned.annotations)
        what, problems = (
            f"{counted(answers, 'answer')} on {counted(cases, 'case')}",
            planned.problems,
        )
    st.write(
        plain(
            f"{what}, as those of "
            f"{name or 'that person'}. They replace this person's earlier ones, and a blank is no "
            f"answer. You can undo this.{' Nothing else of the export is used.' * is_export}"
        )
    )
    with st.container():  # of any other table, the preview names the rest already
        editor.show_problems([p for p in problems if is_export or p.kind == from_tables.AT_ODDS])
    return name


def save(
    project: ProjectStore,
    as_saved: Sheet,
    plan: TablePlan,
    name: str,
    progress: Progress,
    tell: Tell,
) -> None:
    """Save a table's labels as this person's answers, and apply the rest of it. An export has
    nothing else to give."""
    form, understood = project.record().questions, plan.understood
    planned = from_tables.plan(project, as_saved, understood, name, form)
    if not from_tables.is_export(as_saved):
        rest = from_tables.without_answers(understood, planned)
        applied = table_plans.apply(project, replace(plan, understood=rest))
        for note in applied.notes():
            tell("warning", note)
        tables.save_choices(project, understood.settled())
        planned = from_tables.plan(project, as_saved, understood, name, project.record().questions)
        named = set(map(tuple, applied.problems.values()))  # such as rows without an image
        planned.problems = [
            each
            for each in planned.problems
            if each.kind != from_tables.OUTCOME and each.rows not in named
        ]
    imported = saving.apply(project, planned, progress)
    tell("success", str(imported))
    for note in imported.notes:
        tell("warning", note)


def show_imports(project: ProjectStore) -> None:
    """List the imports of answers, each with a way to undo it."""
    standing = [each for each in project.imports.listed() if not each.is_undone]
    if not standing:
        return
    st.subheader("Imported answers", anchor=False)
    if st.button("Look for likely errors"):
        session.go_to("likely_errors")
    for each in reversed(standing):
        with st.container(horizontal=True, vertical_alignment="center"):
            about = f"{each.file}: {counted(each.answers, 'answer')} of {each.people}"
            st.markdown(plain(f"{about}, on {each.at[:10]}"), width="content")
            with st.popover("Undo this import", key=f"undo import {each.number}"):
                st.write("What it replaced comes back. What people have changed since stays.")
                is_pressed = st.button("Undo it", type="primary", key=f"undo {each.number}")
        if is_pressed:
            widgets.to_the_end(partial(_undo, project, each.number, each.file))


def _undo(project: ProjectStore, number: int, file: str, progress: Progress, tell: Tell) -> None:
    undoing.undo(project, number, progress)
    tell("success", f"The import of {file} was undone.")
