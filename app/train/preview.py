"""The Train page's second step: what was understood of the data, beside the means to change it."""

from pathlib import Path

import streamlit as st

from app.shared.tables import editor
from app.shared.tables.controls import showing
from app.shared.tables.draft import ChoicesDraft
from app.shared.tables.wording import for_page
from app.shared.text import plain
from app.train.source import TrainingSource, forget_readings
from app.train.start import offer_training
from ecbm_core.data import inspect
from ecbm_core.data.choices import Role
from ecbm_core.data.dataset import Dataset
from ecbm_core.errors import DataError, ImageError
from ecbm_core.images.boxes import Box, widened
from ecbm_core.images.decode import open_image
from ecbm_core.images.encode import jpeg_url, to_jpeg
from ecbm_core.networks.specs import SURROUNDINGS
from ecbm_core.schema import UNKNOWN
from ecbm_core.storage.files import digest_or_blank

_SAMPLES = 6
_SPLITS = {"train": "to learn from", "val": "to tune on", "test": "to test on"}
_ROLES: dict[Role, str] = {
    "image": "Image",
    "class": "Class",
    "concept": "Concept",
    "group": "Patient or group",
    "split": "Train or test",
    "region": "Box or mask",
    "ignored": "Not used",
}
_MEANINGS = (
    "The **class** is what the model is to conclude, such as the diagnosis. A **concept** is "
    "something that can be seen in the image. The images of one **patient or group** are never "
    "both learned from and tested on."
)


def show_preview(source: TrainingSource) -> None:
    if source.path.is_dir():
        if found := _show_result(source):
            _show_values(found)
        return
    draft = ChoicesDraft("train", digest_or_blank(source.path))
    source = source.under(draft.choices)
    shown = editor.read(draft, source.sheet, source.understood)
    if shown is None:
        return
    left, right = st.columns([6, 5], gap="large")
    with left:
        st.subheader("Columns", anchor=False)
        st.caption(_MEANINGS)
        editor.show_columns(draft, shown, _ROLES)
    with right:
        st.subheader("What it would learn from", anchor=False)
        if _show_result(source, draft) is None:
            editor.show_problems(shown.problems)


def _show_result(
    source: TrainingSource, draft: ChoicesDraft | None = None
) -> inspect.Findings | None:
    try:
        data, found = source.read()
    except DataError as error:
        st.error(plain(for_page(str(error))), icon=":material/error:")
        found = None
    if draft and (found is None or found.n_regions or draft.choices.regions is False):
        st.toggle(
            "Learn from the boxes and masks, where there are any",
            **showing(
                f"regions {draft.key}",
                draft.choices.regions is not False,
                lambda is_on: draft.change(regions=None if is_on else False),
            ),
        )
    if found is not None:
        splits = ", ".join(
            f"{found.splits[name]:,} {use}" for name, use in _SPLITS.items() if name in found.splits
        )
        st.markdown(f"**{found.n_images:,} images** ({splits}), {data.schema.size_in_words()}.")
        st.markdown(inspect.regions_in_words(data, found.n_regions, found.n_images))
        _show_samples(data)
        with st.container():
            editor.show_problems(found.problems)
        offer_training(source, data)
    if source.uploads is None:
        st.button("Look at the folder again", on_click=forget_readings, type="tertiary")
    return found


@st.cache_data(max_entries=4 * _SAMPLES, show_spinner=False)
def _thumbnail(path: Path, crop: Box | None, digest: str) -> str:
    """In the page itself. `digest` is there for the cache's key."""
    image = open_image(path)
    if crop:
        image = image.crop(widened(crop, SURROUNDINGS, image.size))
    return jpeg_url(to_jpeg(image, longest=200))


def _show_samples(data: Dataset) -> None:
    views = data.views
    evenly_spaced = range(0, len(data), max(1, len(data) // _SAMPLES))
    for column, i in zip(st.columns(_SAMPLES, gap="xsmall"), evenly_spaced, strict=False):
        try:
            column.image(_thumbnail(*views[i], digest_or_blank(views[i].path)))
        except ImageError:
            column.caption("Can't be read")
        y = data.classes[i]
        column.caption(plain("no class" if y == UNKNOWN else data.schema.classes[y]))


def _show_values(found: inspect.Findings) -> None:
    by_column = {"Class": found.classes, **found.concepts}
    rows = [
        {"Column": name, "Values": inspect.listed(counts)} for name, counts in by_column.items()
    ]
    with st.expander("Values found"):
        st.dataframe(rows, hide_index=True)
