"""The plan of an addition, as counts and a few real cases; and undoing the latest addition."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import streamlit as st

from app.project import doubts
from app.shared import session, widgets
from app.shared.tables.wording import for_page
from app.shared.text import plain
from ecbm_core.data.tables.layouts import may_hold_boxes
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


def _picks(masks: Waiting) -> dict[str, str]:
    """Return, by their paths, the images that this tab has picked for these masks."""
    picks: dict[str, str] = session.kept("picks", tuple(masks.values()), dict)
    return picks


def inventory_of(project: ProjectStore, masks: Waiting) -> Inventory:
    def make() -> Inventory:
        with st.spinner("Looking at the files..."):
            files = [file for file in masks if not may_hold_boxes(file.name)]
            return Inventory(project, files, scan_of=_picks(masks))

    key = project.id, project.record().revision, tuple(masks.values()), _picks(masks).copy()
    return session.kept("inventory", key, make)


def show(
    project: ProjectStore, masks: Waiting, table: TablePlan | None = None, key: object = None
) -> None:
    """Show what the waiting masks and a table would do. `key` tells one table, as it is read,
    from another."""
    inventory = inventory_of(project, masks)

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
    picks = _picks(masks)

    def save(new: dict[str, str]) -> None:
        picks.clear()
        picks.update(new)

    unanswered = {mask: doubt for mask, doubt in plan.doubts.items() if mask.path not in picks}
    doubts.ask("masks", list(about_masks(unanswered)), inventory, picks.copy(), save)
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


def use_masks(project: ProjectStore, masks: Waiting) -> None:
    if masks:
        with widgets.progress_bar() as progress:
            added = waiting_files.apply(project, masks, progress, _picks(masks))
        widgets.remember("success", f"Masks used: {added.masks:,}.")
        for note in [*added.notes, *added.skipped][:_MOST_GAPS]:
            widgets.remember("warning", note)


def recording(
    project: ProjectStore, masks: Waiting, table: Path | None = None
) -> AbstractContextManager[None]:
    """Record the use of what waits as a part of the addition that it came with."""
    journals = waiting_files.journals_of(project, masks, table)
    return project.additions.recording(journals[0] if journals else "")


def masks_for(table: Path, others: Sequence[Path], masks: Waiting) -> Waiting:
    """Return the waiting masks, less those that came with another waiting table."""
    theirs = set(map(waiting_tables.addition_of, others)) - {waiting_tables.addition_of(table)}
    return {file: path for file, path in masks.items() if path.parent.name not in theirs}


def offer_cancelling(project: ProjectStore, masks: Waiting, table: Path | None = None) -> None:
    """Offer to take back the one upload that brought a table, or else the latest of the masks."""
    journals = waiting_files.journals_of(project, {} if table else masks, table)
    if not journals or project.study.design().is_running:
        return
    key = journals[0], project.record().revision
    did = session.kept("cancel", key, lambda: undoing.summary(project.additions.read(journals[0])))
    is_pressed = st.button("Cancel the whole upload")
    st.caption(f"Its images are in the project already: {did}. Cancelling takes them back.")
    if is_pressed:
        with widgets.explained_errors(), widgets.progress_bar() as progress:
            widgets.remember("success", undoing.cancel(project, journals[0], progress))
            st.rerun()


def show_masks(project: ProjectStore, masks: Waiting) -> None:
    """Show the masks that came without a table, until they are used or discarded."""
    with st.container(width=900), widgets.explained_errors():
        st.subheader("What the masks would do", anchor=False)
        show(project, masks)
        st.caption("Each marked region becomes a case. You can undo this.")
        with st.container(horizontal=True):
            is_pressed = st.button("Use the masks", type="primary")
            if st.button("Discard"):
                waiting_files.discard(masks.values())
                st.rerun()
            offer_cancelling(project, masks)
        if is_pressed:
            with recording(project, masks):
                use_masks(project, masks)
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
