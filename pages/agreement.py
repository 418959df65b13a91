"""Agreement: a study's figures, and its report."""

import streamlit as st

from app.agreement import between, options, reference
from app.shared import blocks, downloads, finding, widgets
from app.shared.results import results_of

current = widgets.project_header()
if not current.project.reviews.reviewers():
    text = "Once people have answered, this page compares them, and with any reference labels."
    widgets.show_empty(text, "Go to the study", "study")
    st.stop()
with st.container(horizontal=True, vertical_alignment="center"):
    study = options.choose(results_of(current))
    st.space("stretch")
    wants_pdf = downloads.button("Report (PDF)")
    wants_zip = downloads.button("With its tables (ZIP)")
finding.show_threshold(current.project)

parts = ["Between readers", "Against the reference", "Methods"]
of_readers, of_reference, methods = st.tabs(parts, key="part", on_change="rerun")
if of_readers.open:
    with of_readers:
        between.show(current, study)
if of_reference.open:
    with of_reference:
        reference.show(current, study)
if methods.open:
    with methods:
        blocks.show(study.methods_section())

if wants_pdf:
    downloads.send(f"{current.name}-report.pdf", study.pdf)
if wants_zip:
    downloads.send(f"{current.name}-report.zip", study.zip)
