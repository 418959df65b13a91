"""Answers from Label Studio, and tasks for it."""

import io
from pathlib import Path

import streamlit as st

from app.shared import widgets
from app.shared.session import Current
from app.shared.tables import editor
from app.shared.tables.controls import showing
from app.shared.tables.draft import ChoicesDraft
from app.shared.text import plain
from app.shared.widgets import Tell
from ecbm_core.data.choices import Role
from ecbm_core.data.tables.sheets import Sheet
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.exchange.answers import saving
from ecbm_core.exchange.label_studio import columns, exporting, importing
from ecbm_core.intake import waiting_tables
from ecbm_core.progress import Progress
from ecbm_core.reports.sentences import counted
from ecbm_core.store.project import ProjectStore

ROLES: dict[Role, str] = {
    "image": "Image",
    "class": "Answers: class",
    "concept": "Answers: concept",
    "ignored": "Not used",
}
_PREFILLED = {
    False: "No. Each choice is their answer.",
    True: "Yes. Their choices count as accepted, and not as answers.",
}


def understand(
    project: ProjectStore, content: bytes, sheet: Sheet, draft: ChoicesDraft
) -> Understanding:
    return columns.understand(project, sheet, columns.told_by(content, sheet), draft.choices)


def offer_import(
    project: ProjectStore, content: bytes, shown: Understanding, draft: ChoicesDraft, table: Path
) -> None:
    st.subheader("Answers from Label Studio", anchor=False)
    told = columns.told_by(content, shown.sheet)
    if importing.may_be_prefilled(shown, told):
        st.radio(
            "Did the annotators start from a model's predictions? Only the JSON export tells which "
            "of those they left untouched.",
            list(_PREFILLED),
            format_func=_PREFILLED.__getitem__,
            index=None,
            **showing(
                f"prefilled {draft.key}",
                draft.choices.prefilled,
                lambda yes: draft.change(prefilled=yes),
            ),
        )
        if draft.choices.prefilled is None:
            return
    plan = importing.plan(project, shown, told)
    for name, count in plan.by_annotator().items():
        st.markdown(plain(f"{name}: {counted(count, 'answer')}"))
    st.caption("To put them under another name, open the Values of the column “annotator”.")
    with st.container():
        editor.show_problems(plan.problems)

    def save(progress: Progress, tell: Tell) -> None:
        tell("success", str(saving.apply(project, plan, progress)))
        waiting_tables.discard(table)

    if st.button("Import the answers", type="primary", disabled=not plan.annotations):
        widgets.to_the_end(save)


def offer_export(current: Current) -> None:
    def packed() -> bytes:
        exporting.write(current.project, file := io.BytesIO())
        return file.getvalue()

    st.download_button(
        "Download as Label Studio tasks",
        packed,
        f"{current.name}-label-studio.zip",
        help="The images, the questions and the model's predictions. Nobody's answers are in it.",
        on_click="ignore",
        disabled=all(q.is_outcome for q in current.project.record().questions.everything),
    )
