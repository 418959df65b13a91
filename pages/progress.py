"""Progress: how many labels are right, when to stop, and what to take away."""

import streamlit as st

from app.progress import figures, learning, target, time_taken, values
from app.shared import components, menu, session, widgets
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.project import Project

current = widgets.project_header()
empty = "Once you label images, this page says how many labels are right, and when you can stop."
if widgets.warn_if_unsaved(current) or widgets.point_to_images(current, empty):
    st.stop()

project = current.project
accuracy = Project(project).accuracy(wait=False)
left, right = st.columns([3, 2], gap="large")
with left:
    figures.headline(project, accuracy)
    has_more = not Predictions(project).matrix.is_finished or accuracy.left.answers
    onward = "Go on labelling" if accuracy.answers else "Start labelling"
    if has_more and menu.offers("label") and st.button(onward):
        session.go_to("label")
    figures.curve(project, accuracy)
    values.show(project, accuracy)
    figures.by_question(project, accuracy)
with right:
    with widgets.explained_errors():
        target.show(project, accuracy)
    time_taken.show(project, accuracy)
    if menu.offers("export"):
        st.subheader("The final table", anchor=False)
        st.caption(
            "One row per case. Each label comes with its source, and the model's probability."
        )
        components.download_buttons(current, "export")
    with widgets.explained_errors():
        learning.show(project)
