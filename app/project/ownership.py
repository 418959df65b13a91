"""Who owns a project, and how far names can be trusted."""

import streamlit as st

from app.shared import login
from app.shared.text import plain
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies import owners


def show(project: ProjectStore) -> None:
    person, design = login.person(), project.study.design()
    st.subheader("Owners", anchor=False)
    named = ", ".join(design.owners) or "None yet: whoever starts a study becomes its owner"
    st.write(plain(f"{named}."))
    st.caption(
        "Only owners can change the design, delete, or unblind. An owner who is a reader too is "
        "as blind as the others."
    )
    login.warn_if_on_trust()
    if not (person.name and person.manages(design)):
        return
    with st.popover("Change the owners"), st.form(f"owners {project.id}", border=False):
        typed = st.text_area("Owners, one per line", "\n".join(design.owners) or person.name)
        is_sent = st.form_submit_button("Save the owners")
    if is_sent:
        owners.set_owners(project, typed.splitlines(), person)
        st.rerun()
