"""What a model would learn from in a project, beside the means to change that and to start."""

from dataclasses import replace
from pathlib import Path

import streamlit as st

from app.shared import session, widgets
from app.shared.session import Current
from app.shared.tables import editor
from app.shared.text import plain
from app.train.start import offer_training
from ecbm_core.data import inspect
from ecbm_core.data.dataset import Dataset
from ecbm_core.errors import DataError, ImageError
from ecbm_core.images.boxes import Box, widened
from ecbm_core.images.decode import open_image
from ecbm_core.images.encode import jpeg_url, to_jpeg
from ecbm_core.intake import waiting_tables
from ecbm_core.labelling.learning.dataset import Selection, project_dataset
from ecbm_core.labelling.learning.new_model import learnable
from ecbm_core.networks.specs import SURROUNDINGS
from ecbm_core.schema import UNKNOWN, readable
from ecbm_core.store.project import ProjectStore

_SAMPLES = 6
_SPLITS = {"train": "to learn from", "val": "to tune on", "test": "to test on"}
_SOURCES = {
    "The table, and people's answers where it has no label": Selection(uses_table=True),
    "Only the table": Selection(uses_table=True, uses_answers=False),
    "Only people's answers": Selection(),
}
_NEEDS = (
    "A model is trained on this project's images, with labels from a table or from people's "
    "answers."
)


def show_preview(current: Current) -> None:
    project = current.project
    try:
        everything = _data(project, Selection(uses_table=True), "all labels")
    except DataError as error:
        if waiting_tables.listed(project):
            widgets.show_empty(f"{_NEEDS} A table is waiting to be applied.", "See it", "data")
        else:
            lack = error if project.cases.count() else "It has no images yet."
            widgets.show_empty(f"{_NEEDS} {lack}", "Add images or a table", "data")
        return
    left, right = st.columns([5, 6], gap="large")
    with left:
        st.subheader("Train a new model", anchor=False)
        selection = _choose(project, everything)
    with right, widgets.explained_errors():
        st.subheader("What it would learn from", anchor=False)
        is_all = selection == Selection(uses_table=True)
        _show_data(everything if is_all else _data(project, selection, "chosen labels"))
        with left:
            offer_training(project, selection)


def _data(project: ProjectStore, selection: Selection, purpose: str) -> Dataset:
    key = project.id, project.record().revision, selection
    return session.kept(purpose, key, lambda: learnable(project_dataset(project, selection)))


def _choose(project: ProjectStore, everything: Dataset) -> Selection:
    """Offer only the choices that make a difference in this project."""
    source, regions = next(iter(_SOURCES)), True
    if everything.columns and len(project.reviews.cases()):
        source = st.radio(
            "Learn from", list(_SOURCES), key=f"source {project.id}", persist_state="session"
        )
    left_out = st.multiselect(
        "Concepts to leave out",
        list(dict.fromkeys(each.group or each.name for each in everything.schema.concepts)),
        format_func=readable,
        placeholder="None",
        key=f"left out {project.id}",
        persist_state="session",
    )
    if everything.has_region.any():
        regions = st.toggle(
            "Learn from the boxes and masks",
            True,
            help="Otherwise it sees whole images.",
            key=f"regions {project.id}",
            persist_state="session",
        )
    changes = {"left_out": tuple(left_out), "uses_regions": regions}
    return _SOURCES[source].model_copy(update=changes)


def _show_data(data: Dataset) -> None:
    found = inspect.check(replace(data, images=None))  # they were checked when they were added
    splits = ", ".join(
        f"{found.splits[name]:,} {use}" for name, use in _SPLITS.items() if name in found.splits
    )
    n = found.n_regions
    seen = f"{n:,} of them are regions of their images." if n else "It sees whole images."
    st.markdown(f"**{len(data):,} cases** ({splits}), {data.schema.size_in_words()}. {seen}")
    _show_samples(data)
    with st.container():
        editor.show_problems(found.problems)
    _show_values(data, found)


@st.cache_data(max_entries=4 * _SAMPLES, show_spinner=False)
def _thumbnail(path: Path, crop: Box | None) -> str:
    """Return a picture that lies in the page itself. A stored one is named by its content."""
    image = open_image(path)
    if crop:
        image = image.crop(widened(crop, SURROUNDINGS, image.size))
    return jpeg_url(to_jpeg(image, longest=200))


def _show_samples(data: Dataset) -> None:
    views = data.views
    by_class = data.classes.argsort(kind="stable")
    evenly_spaced = by_class[:: max(1, len(data) // _SAMPLES)].tolist()
    for column, i in zip(st.columns(_SAMPLES, gap="xsmall"), evenly_spaced, strict=False):
        try:
            column.image(_thumbnail(views[i].path, views[i].crop), alt="A case to learn from")
        except ImageError:
            column.caption("Can't be read")
        if data.schema.has_classes:
            y = data.classes[i]
            column.caption(plain("no class" if y == UNKNOWN else data.schema.classes[y]))


def _show_values(data: Dataset, found: inspect.Findings) -> None:
    by_column = ({"Class": found.classes} if data.schema.has_classes else {}) | found.concepts
    rows = [
        {"Question": readable(name), "Values": inspect.listed(counts)}
        for name, counts in by_column.items()
    ]
    with st.expander("Its questions and values"):
        st.dataframe(rows, hide_index=True)
