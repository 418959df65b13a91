"""Label: answer what the model asks, round after round."""

import streamlit as st

from app.shared import components, widgets
from app.shared.text import plain

current = widgets.project_header("Label", takes_images=True)
if current.unsaved:
    st.warning(plain(f"{current.unsaved} Until then nothing can be labelled here."))
else:
    components.show(current, "label")
