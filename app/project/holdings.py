"""What a project holds, and what to do with it next."""

import streamlit as st

from app.shared import session
from app.shared.blinding import for_owners
from app.shared.session import Current
from app.shared.text import plain
from ecbm_core.data.choices import Choices
from ecbm_core.data.dataset import first_few
from ecbm_core.data.splits import ONE_PATIENT
from ecbm_core.data.tables.layouts import FOLDER
from ecbm_core.intake import tables
from ecbm_core.intake.plans import arriving
from ecbm_core.records.cases import MASK_COLUMN
from ecbm_core.reports.sentences import counted
from ecbm_core.store.project import ProjectStore


def show(current: Current) -> None:
    project = current.project
    cases, images = project.cases.as_columns(), {each.image for each in project.images.names()}
    if not images:
        _show_example_table()
        return
    questions = project.record().questions.asked_with(current.model)
    columns = [n for n in project.cases.column_names() if n != MASK_COLUMN]
    concepts = [name for name in project.cases.label_columns() if name in questions]
    others = [name for name in columns if name not in concepts and not _is_listed(name, concepts)]
    n_references = sum(map(bool, cases.references))
    n_masks = len(project.images.pictures()) - len(images)
    lines = {
        f"{counted(len(cases.numbers), 'case')} in {counted(len(images), 'image')}": True,
        counted(n_masks, "mask"): n_masks,
        f"Patients or groups: {len(project.cases.groups()):,}": cases.patients.grouped,
        f"A table's class for {counted(n_references, 'case')}": n_references,
        f"A table's labels for {counted(len(concepts), 'concept')}": concepts,
        f"Other columns: {first_few(others, 12)}": others,
    }
    st.subheader("This project holds", anchor=False)
    st.markdown("\n".join(f"- {plain(line)}" for line, applies in lines.items() if applies))
    if cases.patients.has_one_id and not cases.patients.grouped:
        st.warning(ONE_PATIENT)

    if not (n_references and cases.patients.grouped):
        _offer_folders(project, len(images))

    ways = {"Label the images": "label"} if questions else {"Write the questions": "questions"}
    if questions and (n_references or concepts):
        ways = {"Train a model": "train"} | ways
    with st.container(horizontal=True):
        for place, (label, page) in enumerate(ways.items()):
            if st.button(label, type="secondary" if place else "primary"):
                session.go_to(page)
        if (saved := tables.saved_choices(project)) != Choices():
            label, name = "How the last table was read", "table-choices.json"
            st.download_button(label, saved.as_file(), name, on_click="ignore", type="tertiary")


def _offer_folders(project: ProjectStore, n_images: int) -> None:
    key = project.id, n_images
    if folders := session.kept("folders", key, lambda: arriving.folders_of(project)):
        names = first_few(sorted(filter(None, folders.columns[FOLDER].texts)), 4)
        label = plain(f"Use the folders as classes or patients: {names}")
        st.button(label, on_click=for_owners(arriving.keep_as_table), args=(project, folders))


def _is_listed(column: str, concepts: list[str]) -> bool:
    """Return whether a column lists values, each of which has become a concept."""
    return any(name.startswith(f"{column}::") for name in concepts)


def _show_example_table() -> None:
    st.write(
        "This project has no images yet. If you have labels or patients for them, bring a table "
        "(CSV or Excel) with a row for each image, like this one, or an export of Label Studio."
    )
    example = {
        "image": ["scan_001.jpg", "scan_002.jpg"],
        "patient": ["P01", "P02"],
        "diagnosis": ["benign", "malignant"],
        "shape": ["oval", "irregular"],
        "margin": ["smooth", "angular; spiculated"],
    }
    st.dataframe(example, hide_index=True, width=620)
