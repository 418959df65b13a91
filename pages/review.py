"""Review: an image, its concepts and its class, side by side."""

import streamlit as st

from app.shared import components, widgets
from ecbm_core.data.known import download
from ecbm_core.server import examples

current = widgets.project_header(takes_images=True, for_readers=True)
model = current.model
widgets.warn_if_unsaved(current, "Until then answers are not saved, but you can download them.")
components.review_panel(current, has_examples=not (model and examples.needs_download(model)))

is_study = current.project.study.design().is_running
can_download = model is not None and examples.needs_download(model) and not is_study
if can_download and st.button("Download the blood-cell examples (281 MB)"):
    with widgets.progress_bar() as progress:
        download.get("wbcatt", progress)
    st.rerun()
