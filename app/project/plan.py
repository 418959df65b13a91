"""The plan of an addition, as counts and a few real cases; and undoing the latest addition."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import streamlit as st

from app.project import doubts
from app.shared import login, session, widgets
from app.shared.tables.wording import for_page
from app.shared.text import plain
from app.shared.widgets import Tell
from ecbm_core.data.dataset import first_few
from ecbm_core.data.tables.finder import NO_IMAGE
from ecbm_core.errors import ImageError
from ecbm_core.images.encode import to_jpeg
from ecbm_core.intake.adding import Added
from ecbm_core.intake.plans import arriving, undoing, waiting_files
from ecbm_core.intake.plans.doubts import about_masks
from ecbm_core.intake.plans.inventory import Inventory
from ecbm_core.intake.plans.planning import AdditionPlan, Planner
from ecbm_core.intake.plans.waiting_files import WaitingUpload
from ecbm_core.intake.table_plans import TablePlan
from ecbm_core.progress import Progress
from ecbm_core.reports.sentences import counted
from ecbm_core.store.project import ProjectStore

_SIDE = 360  # pixels of an example
_MOST_GAPS = 8
_CASES_OF = {  # the first of each is the default
    "frames": {"one": "One case for each file", "each": "A case for each frame"},
    "series": {"each": "A case for each file", "one": "One case for each series"},
}


def _kept_as(upload: WaitingUpload | None) -> tuple[Path, ...]:
    return tuple(upload.files.values()) if upload else ()


def _picks(upload: WaitingUpload | None) -> dict[str, str]:
    """Return, by their paths, the images that this tab has picked for an upload's masks."""
    picks: dict[str, str] = session.kept("picks", _kept_as(upload), dict)
    return picks


def inventory_of(project: ProjectStore, upload: WaitingUpload | None) -> Inventory:
    def make() -> Inventory:
        with st.spinner("Looking at the files..."):
            return Inventory(project, list(upload.files) if upload else [], scan_of=_picks(upload))

    key = project.id, project.record().revision, _kept_as(upload), _picks(upload).copy()
    return session.kept("inventory", key, make)


def show(
    project: ProjectStore,
    upload: WaitingUpload | None,
    table: TablePlan | None = None,
    key: object = None,
) -> None:
    """Show what an upload's files and a table would do. `key` tells one table, as it is read,
    from another."""
    inventory = inventory_of(project, upload)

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
    if upload and upload.addition.group:
        st.write(plain(f"The images come under the patient or slide “{upload.addition.group}”."))
    picks = _picks(upload)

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


def _tell_of(added: Added, tell: Tell) -> None:
    skipped = [message for message in added.skipped if message not in added.kept_masks]
    tell("success", str(replace(added, skipped=skipped)))
    if added.kept_masks:
        tell(
            "warning",
            f"Masks that are on no image yet: {len(added.kept_masks):,}. They are kept. Add their "
            "images; or choose the masks again, and say which images are theirs.",
        )
    notes = [*dict.fromkeys(added.notes), *skipped]
    for note in notes[:_MOST_GAPS]:
        tell("warning", note)
    if len(notes) > _MOST_GAPS:
        tell("warning", f"And {len(notes) - _MOST_GAPS:,} more.")


def apply(
    project: ProjectStore,
    name: str,
    upload: WaitingUpload | None,
    then: Callable[[Progress, Tell], None] | None = None,
) -> None:
    """Add an upload's files as this tab has planned them, and `then` use its table. Both are part
    of the addition of this `name`, if there is one."""
    how = {each: st.session_state.get(f"cases of {each}") for each in _CASES_OF}
    picks = _picks(upload)

    def work(progress: Progress, tell: Tell) -> None:
        with project.additions.recording(project.additions.named(name) if name else ""):
            if upload:
                _tell_of(waiting_files.apply(project, upload, progress, scan_of=picks, **how), tell)
            if then:
                then(progress, tell)

    widgets.to_the_end(work)


def offer_cancelling(project: ProjectStore, upload: WaitingUpload) -> None:
    if st.button("Cancel the upload", key=f"cancel {upload.name}"):
        waiting_files.cancel(project, upload.name)
        widgets.remember("success", "The upload is cancelled.")
        st.rerun()


def show_upload(project: ProjectStore, upload: WaitingUpload, *, may_cancel: bool = True) -> None:
    """Show the plan of an upload's images and masks alone, until they are added."""
    with st.container(width=900), widgets.explained_errors():
        st.subheader("What these files would do", anchor=False)
        show(project, upload)
        st.caption("Nothing is added until you say so, and you can undo it.")
        with st.container(horizontal=True):
            is_pressed = st.button("Add the files", type="primary", key=f"add {upload.name}")
            if may_cancel:
                offer_cancelling(project, upload)
        if is_pressed:
            apply(project, upload.name, upload)


def show_cut_short(project: ProjectStore, upload: WaitingUpload) -> None:
    names = [file.name for file in upload.files]
    st.warning(
        plain(
            f"An upload was cut short after {counted(len(names), 'file')} ({first_few(names, 3)}). "
            "It goes on if the app is opened again in the browser that was sending it."
        )
    )

    def go_on(progress: Progress, tell: Tell) -> None:
        arrived = arriving.take(project, upload.addition, [], progress, is_last=True, is_owner=True)
        if not arrived.waiting:
            _tell_of(arrived.added, tell)

    with st.container(horizontal=True):
        if st.button("Go on without the rest", key=f"go on {upload.name}"):
            widgets.to_the_end(go_on)
        offer_cancelling(project, upload)


def point_to_uploads(project: ProjectStore) -> None:
    """On another page, remind an owner of the uploads that wait for them."""
    folders = (each for each in project.waiting_files.glob("*") if any(each.glob("[!.]*")))
    is_waiting = any(waiting_files.state_of(project, each.name) != "arriving" for each in folders)
    # Always there, or what is below would be built anew when this comes or goes.
    with st.container(horizontal=True, vertical_alignment="center", key="uploads"):
        if is_waiting and login.person().manages(project.study.design()):
            st.markdown("An upload is not added until you have seen its plan.", width="content")
            session.link("data", "Look at it")


def offer_undoing(project: ProjectStore) -> None:
    latest = next(iter(project.additions.listed()), None)
    if latest is None or project.study.design().is_running:
        return
    key = latest, project.record().revision
    summary = session.kept("undo", key, lambda: undoing.summary(project.additions.read(latest)))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"The latest addition: {summary}.", width="content")
        with st.popover("Undo this addition", key=f"undo {latest.name}"):
            st.write(f"This takes back {summary}. Cases with answers stay.")
            is_pressed = st.button(
                "Undo the addition", type="primary", key=f"undo it {latest.name}"
            )
    if is_pressed:
        widgets.to_the_end(lambda progress, tell: tell("success", undoing.undo(project, progress)))
