"""The images that a heatmap is drawn over: those that came with the model, or the project's."""

from functools import lru_cache

import streamlit as st

from app.shared import widgets
from app.shared.results import results_of
from app.shared.session import Current
from ecbm_core.explain import heatmaps
from ecbm_core.explain.image_sets import ImageSet, StoredImages
from ecbm_core.model.model import Model
from ecbm_core.reports import heatmap_tables
from ecbm_core.reports.results import Results

LABELLED_CASES = "This project's labelled cases"
ALL_CASES = "All this project's cases, by the model"


def choose_images(current: Current, kind: str) -> ImageSet:
    """The page ends here if there is no heatmap of this kind to draw."""
    model, project = current.model, current.project
    titles = {}
    if model and not heatmaps.why_absent(model.schema, kind):
        titles = {name: _title(model, name) for name in model.manifest.references}
    questions = project.record().questions.asked_with(model)
    reason = heatmap_tables.why_absent(questions, kind)
    if not reason and project.cases.count():
        titles[LABELLED_CASES] = LABELLED_CASES
        if model:
            titles[ALL_CASES] = ALL_CASES
    if not titles:
        if reason:
            widgets.show_empty(reason, "Edit the questions", "questions")
        else:
            widgets.point_to_images(current, "Heatmaps appear once you have labelled some images.")
        st.stop()
    chosen = st.selectbox(
        "Over the images of",
        titles,
        format_func=titles.__getitem__,
        label_visibility="collapsed",
        width=310,
    )
    if model and chosen not in (LABELLED_CASES, ALL_CASES):
        return _of_model(model, str(model.folder), model.version, chosen)
    with st.spinner("Reading the project..."):
        return _of_project(results_of(current), kind, model_only=chosen == ALL_CASES)


def choose_class(images: ImageSet) -> str:
    """It starts on the first class that has images with concepts."""
    tables = images.tables("energies" if images.model_only else "labels")
    first = int(tables.answerable.any(1).argmax()) if tables else 0
    classes = images.schema.classes
    return st.selectbox("Class", classes, index=first, label_visibility="collapsed", width=200)


def _title(model: Model, reference: str) -> str:
    count = model.manifest.references[reference].images
    return f"The model's {count:,} {model.manifest.kind_of(reference)}"


@st.cache_resource(max_entries=2, show_spinner=False)
def _of_model(_model: Model, folder: str, version: str, reference: str) -> StoredImages:
    """`folder` and `version` stand for the model in the cache's key."""
    return StoredImages(_model, reference)


@lru_cache(maxsize=2)
def _of_project(results: Results, kind: str, *, model_only: bool) -> ImageSet:
    return heatmap_tables.ProjectTables(results, kind, model_only=model_only)
