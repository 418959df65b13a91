"""A table's preview: its columns, what applying it would do, and the button that does it.

What a table is for follows from its columns. It describes images, gives concepts per class, holds
answers from Label Studio, or can only supply questions.
"""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from app.project import label_studio
from app.shared import session, widgets
from app.shared.tables import editor
from app.shared.tables.draft import ChoicesDraft
from app.shared.text import plain
from ecbm_core.data.choices import Role
from ecbm_core.data.dataset import first_few
from ecbm_core.data.tables import sheets, views
from ecbm_core.data.tables.formats.label_studio import is_exported
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.intake import table_plans, table_questions, waiting_tables
from ecbm_core.intake.table_plans import TablePlan
from ecbm_core.reports.sentences import counted
from ecbm_core.store.project import ProjectStore

_ROLES: dict[Role, str] = {
    "image": "Image",
    "view": "Further view",
    "case": "Case, of several rows",
    "group": "Patient or group",
    "class": "Class",
    "concept": "Concept",
    "split": "Train or test",
    "region": "Box or mask",
    "ignored": "Other column",
}
_MEANINGS = (
    "The **class** is the conclusion, such as the diagnosis. A **concept** is something that can "
    "be seen in the image. Reviewers are not shown what the table says of them."
)


def show(project: ProjectStore, waiting: Sequence[Path]) -> None:
    """Show one of the waiting tables, until it is applied or discarded."""
    left, right = st.columns([6, 5], gap="large")
    with left, st.container(horizontal=True, vertical_alignment="center"):
        table = waiting[0]
        if len(waiting) > 1:
            table = st.selectbox(
                "Table",
                waiting,
                format_func=lambda path: f"{path.name} (one of {len(waiting)} tables)",
                label_visibility="collapsed",
            )
        else:
            st.markdown(f"**{plain(table.name)}**", width="content")
        st.button("Discard", on_click=waiting_tables.discard, args=(table,))
    draft = ChoicesDraft(table)
    choices, content = draft.choices, sheets.read_bytes(table)

    def read() -> Sheet:
        key = table, choices.encoding, choices.sheets
        return session.kept("sheet", key, lambda: sheets.parse_sheet(content, table.name, choices))

    def plan_for(sheet: Sheet) -> TablePlan:
        key = table, choices, project.record().revision
        return session.kept("plan", key, lambda: table_plans.plan(project, sheet, choices))

    def understand(sheet: Sheet) -> Understanding:
        if is_exported(sheet.columns):
            return label_studio.understand(project, content, sheet, draft)
        return plan_for(sheet).understood

    with left:
        shown = editor.read(draft, read, understand)
        if shown is None:
            return
        is_answers = is_exported(read().columns)
        if not is_answers:
            st.caption(_MEANINGS)
        editor.show_columns(draft, shown, label_studio.ROLES if is_answers else _ROLES)
    with right, widgets.explained_errors():
        if is_answers:
            is_done = label_studio.offer_import(project, content, shown)
        else:
            _ask_about_rows(draft, shown)
            is_done = _offer_applying(project, plan_for(read()), draft.key)
        if is_done:
            waiting_tables.discard(table)
            st.rerun()


def _ask_about_rows(draft: ChoicesDraft, shown: Understanding) -> None:
    """Where rows share an id and all their labels, ask whether they are one case."""
    name = views.possible_case_column(shown.sheet, shown.roles)
    if name is None or draft.choices.of(name).role:
        return
    with st.container(border=True):
        st.write(plain(f"Rows with the same “{name}” have the same labels. What are they?"))
        answers: dict[Role, str] = {"case": "Views of one case", "group": "A case each"}
        with st.container(horizontal=True):
            for role, label in answers.items():
                st.button(label, on_click=draft.change_column, args=(name,), kwargs={"role": role})


def _offer_applying(project: ProjectStore, plan: TablePlan, key: str) -> bool:
    """Return whether the table has been applied."""
    st.subheader("What it would do", anchor=False)
    if plan.rows:
        st.write(plain(plan.summary))
    for gap in plan.gaps:
        st.warning(plain(gap), icon=":material/warning:")
    lacking = table_questions.lacking(plan.labels)
    new = dict.fromkeys(each.column for each in lacking if not each.question.id)
    values = [value for each in lacking if each.question.id for value in each.new_values]
    adds_questions = bool(lacking)
    if lacking and plan.rows:
        adds_questions = st.checkbox(
            "Add what is new to the project's questions",
            plan.is_per_class or not project.record().questions,
            key=f"questions {key}",
            help="Only the project's questions are asked and learned. Other columns are just kept.",
        )
    for title, names in {"New questions": list(new), "New values": values}.items():
        if names:
            st.caption(plain(f"{title}: {first_few(names, 20)}"))
    label = "Add only its questions" if lacking and not plan.rows else "Apply the table"
    is_pressed = st.button(label, type="primary", disabled=not (plan.rows or lacking))
    with st.container():
        editor.show_problems(plan.understood.problems)
    if not is_pressed:
        return False
    with st.spinner("Applying..."):
        if adds_questions:
            table_questions.add_lacking(project, plan.labels)
        if not plan.rows:
            widgets.remember("success", "The questions were added. The table waits for its images.")
            st.rerun()
        applied = table_plans.apply(project, plan)
        widgets.remember("success", f"Applied {counted(applied.rows, 'row')}.")
        for note in applied.notes():
            widgets.remember("warning", note)
    return True
