"""A table that gives the project's cases groups, reference labels, boxes and other columns; or an
export of Label Studio, which gives them answers."""

import hashlib

import streamlit as st

from app.project import label_studio
from app.shared import widgets
from app.shared.session import Current
from app.shared.tables import editor
from app.shared.tables.draft import ChoicesDraft
from app.shared.text import plain
from ecbm_core.data.choices import Choices, Role
from ecbm_core.data.tables import sheets
from ecbm_core.data.tables.formats.label_studio import is_exported
from ecbm_core.data.tables.roles import Options
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.intake import tables
from ecbm_core.store.project import ProjectStore

_ROLES: dict[Role, str] = {
    "image": "Image",
    "group": "Patient or group",
    "class": "Reference label",
    "split": "Train or test",
    "region": "Box or mask",
    "ignored": "Other column",
}


def _key(project: ProjectStore) -> str:
    """The file is kept in the session, since an uploader forgets it when the page is left."""
    return f"table of {project.id}"


def offer(current: Current) -> None:
    project = current.project
    st.subheader("Groups, reference labels and answers", anchor=False)
    file = st.file_uploader(
        "A table with one row per image or region, or an export of Label Studio",
        max_upload_size=sheets.MAX_BYTES // 1024**2,
        key=f"table {project.id} {st.session_state.get('tables_taken', 0)}",
        help="CSV, TSV or xlsx; from Label Studio, JSON or CSV. Reviewers see a case's group. Its "
        "reference label and other columns appear only in exports. Columns named left, top, right "
        "and bottom make regions.",
    )
    if file:
        st.session_state[_key(project)] = file.name, file.getvalue()
        st.session_state.tables_taken = st.session_state.get("tables_taken", 0) + 1
        widgets.forget_upload(file.file_id)
        st.rerun()
    saved = tables.saved_choices(project)
    if saved != Choices():
        st.download_button(
            "How its last table was read", saved.as_file(), "table-choices.json", on_click="ignore"
        )


def show_kept(current: Current) -> bool:
    """The table that has been given, until it is applied or put away. False if there is none."""
    project = current.project
    kept: tuple[str, bytes] | None = st.session_state.get(_key(project))
    if kept is None:
        return False
    name, content = kept

    def put_away() -> None:
        st.session_state.pop(_key(project), None)

    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(name)}**", width="content")
        st.button("Put it away", on_click=put_away)
    draft = ChoicesDraft(
        f"project {project.id}", hashlib.sha256(content).hexdigest(), project.folder
    )

    def understand(sheet: sheets.Sheet) -> Understanding:
        if is_exported(sheet.columns):
            return label_studio.understand(project, content, sheet, draft)
        finder, _ = tables.finder_of(project)
        return tables.understand(sheet, finder, Options(choices=draft.choices))

    shown = editor.read(draft, lambda: sheets.parse_sheet(content, name, draft.choices), understand)
    if shown is None:
        return True
    is_answers = is_exported(shown.sheet.columns)
    left, right = st.columns([6, 5], gap="large")
    with left:
        st.subheader("Columns", anchor=False)
        editor.show_columns(draft, shown, label_studio.ROLES if is_answers else _ROLES)
    with right, widgets.explained_errors():
        if is_answers:
            is_done = label_studio.offer_import(project, content, shown)
        else:
            is_done = _offer_applying(project, shown)
        if is_done:
            put_away()
            st.rerun()
    return True


def _offer_applying(project: ProjectStore, shown: Understanding) -> bool:
    st.subheader("What it would do", anchor=False)
    if shown.roles.image is None:
        st.info("No column names images that are here. Add them first, or make a column the Image.")
        return False
    sheet, columns = tables.columns_of(shown.sheet, shown.roles)
    images = tables.images_named(project, sheet.columns[columns.image])
    fitting = sum(len(found) == 1 for found in images)
    st.write(plain(f"{fitting:,} of {len(images):,} rows name an image here. Columns: {columns}."))
    with st.container():
        editor.show_problems(shown.problems)
    if not st.button("Apply the table", type="primary", disabled=not fitting):
        return False
    with st.spinner("Applying..."):
        applied = tables.apply_table(project, sheet, columns, images)
        tables.save_choices(project, shown.settled())
    rows = "1 row was" if applied.rows == 1 else f"{applied.rows:,} rows were"
    widgets.remember("success", f"{rows} applied.")
    for note in applied.notes():
        widgets.remember("warning", note)
    return True
