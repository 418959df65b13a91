"""A model from a ZIP."""

import re

import streamlit as st

from app.shared import widgets
from ecbm_core.model import library
from ecbm_core.records.names import free_name
from ecbm_core.training import jobs


def offer() -> None:
    imported = st.session_state.get("models_imported", 0)  # only a new key empties the form
    with st.form(f"import {imported}"):
        archive = st.file_uploader("Import a model: a ZIP downloaded from this page", type="zip")
        typed = st.text_input("Name", placeholder="The ZIP's name", width=240).strip()
        if not st.form_submit_button("Import"):
            return
        if archive is None:
            st.info("Choose the ZIP first, and wait until it has arrived.")
            return
        with widgets.explained_errors():
            name = typed or _name_from(archive.name)
            jobs.check_name(name)  # a run that is going would replace it
            library.unpack(archive.getvalue(), name)
            widgets.forget_upload(archive.file_id)
            st.session_state.models_imported = imported + 1
            widgets.remember("success", f"{name} was imported.")
            st.rerun()


def _name_from(file_name: str) -> str:
    """Less the number that a browser gives a second download, and unlike any model's."""
    stem = re.sub(r" ?\(\d+\)$", "", file_name.rsplit(".", 1)[0])
    return free_name(stem or "model", library.available())
