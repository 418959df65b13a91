"""The plan of an addition, as counts and a few real cases; and undoing the latest addition."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import streamlit as st

from app.project import doubts
from app.shared import session, widgets
from app.shared.tables.wording import for_page
from app.shared.text import plain
from ecbm_core.data.dataset import first_few
from ecbm_core.data.tables.finder import NO_IMAGE
from ecbm_core.errors import ImageError
from ecbm_core.images.encode import to_jpeg
from ecbm_core.intake import waiting_tables
from ecbm_core.intake.plans import undoing, waiting_files
from ecbm_core.intake.plans.doubts import about_masks
from ecbm_core.intake.plans.inventory import Inventory
from ecbm_core.intake.plans.planning import AdditionPlan, Planner
from ecbm_core.intake.plans.waiting_files import Waiting
from ecbm_core.intake.table_plans import TablePlan
from ecbm_core.store.project import ProjectStore

_SIDE = 360  # pixels of an example
_MOST_GAPS = 8
_CASES_OF = {  # the first of each is the default
    "frames": {"one": "One case for each file", "each": "A case for each frame"},
    "series": {"each": "A case for each file", "one": "One case for each series"},
}


def _picks(files: Waiting) -> dict[str, str]:
    """Return, by their paths, the images that this tab has picked for the masks among these."""
    picks: dict[str, str] = session.kept("picks", tuple(files.values()), dict)
    return picks


def inventory_of(project: ProjectStore, files: Waiting) -> Inventory:
    def make() -> Inventory:
        with st.spinner("Looking at the files..."):
            return Inventory(project, list(files), scan_of=_picks(files))

    key = project.id, project.record().revision, tuple(files.values()), _picks(files).copy()
    return session.kept("inventory", key, make)


def show(
    project: ProjectStore, files: Waiting, table: TablePlan | None = None, key: object = None
) -> None:
    """Show what the waiting files and a table would do. `key` tells one table, as it is read,
    from another."""
    inventory = inventory_of(project, files)

    def make() -> tuple[AdditionPlan, dict[int, bytes]]:
        planner, pictures = Planner(inventory), {}
        if table and not table.is_per_class:
            planner.take(table.understood)
        plan = planner.plan()
        for place, example in enumerate(plan.examples):
            with suppress(ImageError):
                pictures[place] = to_jpeg(example.drawn(inventory, _SIDE), longest=_SIDE)
        return plan, pictures

    plan, pictures = session.kept("addition", (inventory, key), make)
    if plan.matched:
        st.write(plain(" ".join(plan.matched)))
    picks = _picks(files)

    def save(new: dict[str, str]) -> None:
        picks.clear()
        picks.update(new)

    unanswered = {mask: doubt for mask, doubt in plan.doubts.items() if mask.path not in picks}
    doubts.ask("masks", list(about_masks(unanswered)), inventory, picks.copy(), save)
    _ask_about_likely_masks(inventory, picks)
    lines = [*(table.gaps if table else ()), *map(for_page, plan.gaps)]
    for gap in lines[:_MOST_GAPS]:
        st.warning(plain(gap), icon=":material/warning:")
    if len(lines) > _MOST_GAPS:
        with st.expander(f"And {len(lines) - _MOST_GAPS:,} more"):
            st.caption("  \n".join(map(plain, lines[_MOST_GAPS:200])))
    for column, (place, picture) in zip(
        st.columns(3) if pictures else (), pictures.items(), strict=False
    ):
        example = plan.examples[place]
        column.image(picture, alt=f"{example.name}, with what would be marked on it")
        column.caption("  \n".join([f"**{plain(example.name)}**", *map(plain, example.lines())]))
    _ask_about_views(inventory)


def _ask_about_likely_masks(inventory: Inventory, picks: dict[str, str]) -> None:
    if likely := inventory.likely_masks:
        with st.container(border=True):
            listed = f"{len(likely):,} ({first_few([file.name for file in likely], 4)})"
            st.write(plain(f"Files that look like masks, and fit no image: {listed}."))
            st.caption("They are added as pictures, unless you say otherwise.")
            if st.button("They are masks, whose images come later"):
                picks.update(dict.fromkeys((file.path for file in likely), NO_IMAGE))
                st.rerun()


def _ask_about_views(inventory: Inventory) -> None:
    questions = {
        "frames": (inventory.frames, "Files with several frames"),
        "series": (inventory.series, "DICOM series of several files"),
    }
    for name, (counts, what) in questions.items():
        if counts:
            answers = _CASES_OF[name]
            label = f"{what}: {len(counts):,}. What do they become?"
            st.radio(label, list(answers), format_func=answers.__getitem__, key=f"cases of {name}")


def add(project: ProjectStore, files: Waiting) -> None:
    """Add the waiting files, as this tab has answered the questions about them."""
    how = {name: st.session_state.get(f"cases of {name}") for name in _CASES_OF}
    with widgets.progress_bar() as progress:
        results = waiting_files.apply(project, files, progress, scan_of=_picks(files), **how)
    for added in results:
        widgets.remember("success", str(added))
        for note in [*dict.fromkeys(added.notes), *added.skipped][:_MOST_GAPS]:
            widgets.remember("warning", note)


def recording(
    project: ProjectStore, files: Waiting, table: Path | None = None
) -> AbstractContextManager[None]:
    """Record the use of what waits as one addition, with what has been used of its upload."""
    own = waiting_tables.addition_of(table) if table else ""
    upload = own or next((kept.upload for kept in files.values()), "")
    return project.additions.recording(project.additions.named(upload) if upload else "")


def files_for(table: Path, others: Sequence[Path], files: Waiting) -> Waiting:
    """Return the waiting files, less those that came with another waiting table."""
    theirs = set(map(waiting_tables.addition_of, others)) - {waiting_tables.addition_of(table)}
    return {file: kept for file, kept in files.items() if kept.upload not in theirs}


def offer_cancelling(project: ProjectStore, uploads: Collection[str]) -> None:
    if uploads and st.button("Cancel the upload"):
        for upload in uploads:
            waiting_files.cancel(project, upload)
        widgets.remember("success", "The upload is cancelled. None of it was added.")
        st.rerun()


def show_files(project: ProjectStore, files: Waiting) -> None:
    """Show the plan of the waiting files alone, until they are added or cancelled."""
    with st.container(width=900), widgets.explained_errors():
        st.subheader("What these files would do", anchor=False)
        show(project, files)
        st.caption("Nothing has been added yet. Each marked region becomes a case.")
        with st.container(horizontal=True):
            is_pressed = st.button("Add the files", type="primary")
            offer_cancelling(project, {kept.upload for kept in files.values()})
        if is_pressed:
            with recording(project, files):
                add(project, files)
            st.rerun()


def offer_undoing(project: ProjectStore) -> None:
    latest = next(iter(project.additions.listed()), None)
    if latest is None or project.study.design().is_running:
        return
    key = latest, project.record().revision
    summary = session.kept("undo", key, lambda: undoing.summary(project.additions.read(latest)))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"The latest addition: {summary}.", width="content")
        with st.popover("Undo this addition", key=f"undo {latest.name}"):
            st.write("Its cases go, and what it changed comes back. Cases with answers stay.")
            is_pressed = st.button(
                "Undo the addition", type="primary", key=f"undo it {latest.name}"
            )
    if is_pressed:
        with widgets.explained_errors(), widgets.progress_bar() as progress:
            widgets.remember("success", undoing.undo(project, progress))
            st.rerun()
