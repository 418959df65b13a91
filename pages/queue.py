"""Queue: a project's cases, least certain first."""

import streamlit as st

from app.shared import blinding, components, folders, widgets
from app.shared.text import plain

current = widgets.project_header(
    "Queue", takes_images=True, needs_questions=False, for_readers=True
)
widgets.point_to_questions(current)
if current.unsaved:
    st.warning(plain(f"{current.unsaved} Until then nothing here is saved."))
offered = [] if blinding.is_blind(current.project) else folders.folders()
components.show(current, "queue", folders=[folders.label(each) for each in offered])
