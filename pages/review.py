"""Review: an image, its concepts and its class, side by side."""

import streamlit as st

from app.shared import components, widgets
from ecbm_core.data.known import download

current = widgets.project_header(takes_images=True, right="reader")
widgets.warn_if_unsaved(current, "Until then answers are not saved, but you can download them.")
above = st.container(key="downloading")
if components.review_panel(current):
    with above, widgets.explained_errors():
        with widgets.progress_bar() as progress:
            download.get("wbcatt", progress)
        st.rerun()
