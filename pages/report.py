"""Model report: how far the model deserves trust, on its own test images or on the project's."""

import streamlit as st

from app.report import sections
from app.shared import finding, session, widgets
from app.shared.text import plain
from ecbm_core.predictions.predictor import Predictions

OWN, PROJECT = "The images set aside to test it", "This project's cases"

current = widgets.project_header()
model = current.model
if model is None:
    text = "This project has no model yet. One learns as you label, or you can choose or train one."
    widgets.show_empty(text, "Label the images", "label")
    st.stop()
if model.name != session.project_name():
    st.caption(plain(f"The project's model is {model.name}."))
if len(classes := Predictions(current.project).questions.classes) > 1:
    with st.container(horizontal=True, vertical_alignment="center"):
        finding.choose(current.project, classes)
    finding.show_threshold(current.project)
if sections.point_to_saving(current, model):
    st.stop()
offered = [OWN] if model.manifest.reports else []
if current.project.cases.count():
    offered.append(PROJECT)
if not offered:
    widgets.point_to_images(current, "This page fills once there are labelled images to test on.")
    st.stop()

chosen = offered[0]
if len(offered) > 1:
    chosen = st.radio("Measured on", offered, horizontal=True, label_visibility="collapsed")
if chosen == OWN:
    for caution in model.manifest.cautions:
        st.warning(plain(caution), icon=":material/warning:")
    sections.on_its_own_images(current, model)
else:
    sections.on_the_project(current)
sections.settings(model)
