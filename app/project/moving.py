"""A whole project: to a file, from a file, or deleted."""

import streamlit as st

from app.shared import components, login, session, widgets
from app.shared.session import Current
from app.shared.text import plain
from ecbm_core.exchange import moving
from ecbm_core.server.service import service
from ecbm_core.studies import owners


def _limit() -> str:
    gigabytes = st.get_option("server.maxUploadSize") / 1000
    return (
        f"The app imports such a file up to {gigabytes:g} GB, and `ecbm project unpack` one of any "
        "size."
    )


def offer_download(current: Current) -> None:
    st.subheader("Move it to another computer", anchor=False)
    st.caption(f"One file holds its images, everyone's answers and its models. {_limit()}")
    components.download_buttons(current, "pack")


def offer_import() -> None:
    st.subheader("Or import a project", anchor=False)
    st.caption(_limit())
    with st.form("import_project", border=False):
        file = st.file_uploader("A file from the Export page of another ECBM")
        name = st.text_input("Name", placeholder="The name that it had").strip()
        is_sent = st.form_submit_button("Import the project")
    if is_sent and file is None:
        st.info("Choose the file first, and wait until it has arrived.")
    elif is_sent and file:
        with st.spinner("Unpacking..."):
            project = moving.unpack(service.store(), file, name or None)
        if importer := login.identity():
            owners.add_owner(project, importer)
        widgets.forget_upload(file.file_id)
        session.choose_project(project.name)
        session.go_to("project")


def offer_deletion(current: Current) -> None:
    with st.popover("Delete this project"), st.form(f"delete {current.project.id}", border=False):
        cases = current.project.cases.count()
        st.write(
            plain(
                f"This deletes {current.name} for good, with its {cases:,} cases and everyone's "
                "answers. Its models stay."
            )
        )
        typed = st.text_input("Type its name to confirm")
        if not st.form_submit_button("Delete for good"):
            return
        if typed.strip() != current.name:
            st.warning("That is not its name, so nothing was deleted.")
            return
        service.store().delete(current.project)
    session.leave_deleted_project()
    widgets.remember("success", f"{current.name} was deleted.")
    st.rerun()
