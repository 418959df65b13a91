"""Deleted and replaced models, which can be restored."""

import streamlit as st

from app.shared import widgets
from app.shared.text import plain
from ecbm_core.model import library
from ecbm_core.model.kept import KeptModel
from ecbm_core.predictions import models
from ecbm_core.records.names import free_name
from ecbm_core.server.service import service
from ecbm_core.training import jobs


def show() -> None:
    kept_models = library.kept_models()
    with st.container():
        if kept_models:
            st.subheader("Deleted and replaced models", anchor=False)
        for kept in kept_models:
            with (
                widgets.explained_errors(),
                st.container(horizontal=True, vertical_alignment="center"),
            ):
                _show_one(kept)


def _show_one(kept: KeptModel) -> None:
    key = kept.folder.parent.name
    when = plain(f"{kept.why} on {kept.since:%d %B %Y, %H:%M}")
    st.markdown(f"**{plain(kept.name)}** :gray[{when}]", width="stretch")
    if st.button("Restore", key=f"restore {key}"):
        name = free_name(kept.name, library.available())
        kept.restore(jobs.check_name(name))
        widgets.remember("success", f"The model is back, as {name}.")
        st.rerun()
    with st.popover("Remove"):
        st.write("This frees its space, and can't be undone. No answer changes.")
        if st.button("Remove for good", key=f"discard {key}"):
            models.check_not_frozen(service.store(), kept.folder)
            kept.discard()
            st.rerun()
