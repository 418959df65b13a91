"""The columns of added tables that leave with the final table and with a pack."""

import streamlit as st

from app.shared import widgets
from app.shared.session import Current
from app.shared.text import plain
from ecbm_core.data.dataset import first_few
from ecbm_core.exchange import other_columns


def show(current: Current, *, may_delete: bool) -> None:
    names = other_columns.listed(current.project)
    if not names:
        return
    listed = first_few(names, 20)
    st.caption(plain(f"It also has these columns of your tables: {listed}."))
    if not may_delete:
        return
    with st.popover("Delete columns", type="tertiary"), st.form("delete_columns", border=False):
        chosen = st.multiselect("Columns that this project should not keep", names)
        if not (st.form_submit_button("Delete for good") and chosen):
            return
        other_columns.delete(current.project, chosen)
    widgets.remember("success", f"Deleted: {', '.join(chosen)}.")
    st.rerun()
