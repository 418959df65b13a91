"""Pieces that several pages share."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from app.shared import blinding, components, login, menu, session
from app.shared.session import Current
from app.shared.text import plain
from ecbm_core.errors import DamagedError, EcbmError
from ecbm_core.model import library
from ecbm_core.progress import Progress, Step
from ecbm_core.server.requests import explain
from ecbm_core.server.rights import Right
from ecbm_core.server.service import service
from ecbm_core.storage.paths import home
from ecbm_core.store.migrations import runner

Tell = Callable[[str, str], None]  # as `remember`
_NEW_PROJECT = ""  # in the picker; no project has this name


@contextmanager
def explained_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        st.error(plain(explain(error)), icon=":material/error:")
        if isinstance(error, DamagedError) and error.has_backup:
            _offer_backup()


def _offer_backup() -> None:
    if not login.person().runs_server:
        return
    try:
        project = service.store().projects().get(session.project_name())
        when = project and project.backups.describe_latest()
    except DamagedError:  # the record of an earlier release, which holds every project
        project, when = None, runner.describe_old_backup(home())
    if when and st.button(plain(f"Restore the backup of {when}"), type="primary"):
        with explained_errors():
            when = project.restore() if project else runner.restore_old_backup(home())
            remember("warning", f"The backup of {when} is restored. Later work is not in it.")
            st.rerun()


@contextmanager
def progress_bar() -> Iterator[Progress]:
    slot, drawn = st.empty(), 0.0

    def show(step: Step) -> None:
        nonlocal drawn
        if time.monotonic() - drawn > 0.2:
            share = step.done / max(1, step.total)
            slot.progress(share, plain(f"{step.stage}: {share:.0%}"))
            drawn = time.monotonic()

    try:
        yield show
    finally:
        slot.empty()


def to_the_end(work: Callable[[Progress, Tell], object]) -> None:
    """Do `work` that changes a project, with a progress bar. Then run the page again, with what the
    work has told, or with its error.

    Streamlit ends a page at any call to it, on Stop, a reload or a click. So the work has a thread
    of its own, in which it must make no such call.
    """
    messages, steps = st.session_state.setdefault("messages", []), deque([Step("Working")], 1)

    def run() -> None:
        try:
            work(steps.append, lambda *message: messages.append(message))
        except Exception as error:
            messages.append(("error", explain(error)))

    with progress_bar() as show, ThreadPoolExecutor(1) as thread:
        running = thread.submit(run)
        while not wait([running], 0.1).done:
            show(steps[0])
    st.rerun()


def _project_picker(is_in_project: bool) -> None:
    def switch_project() -> None:
        st.session_state.just_picked = picked = st.session_state.picked_project
        session.choose_project(picked or chosen)

    names, chosen = session.project_names(), session.project_name()
    picked = st.session_state.pop("just_picked", None)
    if picked == _NEW_PROJECT:
        session.go_to("new_project")
    elif picked and not is_in_project:
        session.go_to("review")
    shown = chosen if chosen in names else None
    st.session_state.picked_project = shown if is_in_project else _NEW_PROJECT
    st.selectbox(
        "Project",
        [_NEW_PROJECT, *names],
        format_func=lambda name: name or "+ New project",
        key="picked_project",
        placeholder="Choose a project",
        on_change=switch_project,
        label_visibility="collapsed",
        width=190,
    )


def toolbar(
    current: Current | None = None,
    *,
    is_in_project: bool = True,
    takes_images: bool = False,
    needs_name: bool = False,
) -> None:
    """Draw the top of a page: the project picker, the links to the entry's other pages, and the
    bar. Even without a project, the bar sends what waits to be saved."""
    with st.container(horizontal=True, vertical_alignment="center", key="toolbar"):
        _project_picker(is_in_project)
        menu.show_pages_of_entry()
        components.bar(current, takes_images=takes_images, needs_name=needs_name)
        if login.configured():
            login.show_account()
    # Always there, or everything below a message would move when it goes, and Streamlit would
    # close whatever is open there.
    with st.container(key="messages"):
        for kind, message in st.session_state.pop("messages", []):
            getattr(st, kind)(plain(message))


def project_header(
    *,
    takes_images: bool = False,
    needs_questions: bool = True,
    right: Right = "viewer",
    needs_name: bool = False,
) -> Current:
    """Draw the toolbar, and return the tab's project.

    The toolbar is drawn even if the project can't be opened, so that another can be chosen. A page
    that needs questions ends here if there are none. So does one for which this person lacks the
    `right`.
    """
    try:
        current = session.current()
    except EcbmError:
        toolbar()
        raise
    may_add = not login.person().refusal(current.project.study.design(), "reviewer")
    toolbar(current, takes_images=takes_images and may_add, needs_name=needs_name)
    blinding.guard(current.project, right)
    if needs_questions and point_to_questions(current):
        st.stop()
    return current


def show_empty(text: str, label: str, page: str) -> None:
    """Say what would fill an empty page, with a button to where this person can do that."""
    with st.container(horizontal_alignment="center", key="empty"):
        st.markdown(plain(text), text_alignment="center")
        if menu.offers(page) and st.button(label, type="primary"):
            session.go_to(page)


def point_to_images(current: Current, text: str) -> bool:
    """If the project has no images, show `text` and lead to them. Return whether it has none.

    A bundled model's project is there for its examples, so one's own images get a new project.
    """
    if current.project.cases.count():
        return False
    if library.is_bundled(current.name):
        show_empty(text, "Start a project with your images", "new_project")
    else:
        show_empty(text, "Add images", "data")
    return True


def point_to_questions(current: Current) -> bool:
    """If the project has no questions, say so. Return whether it has none."""
    if current.project.record().questions.asked_with(current.model):
        return False
    text = "This project has no questions yet. This page fills once it has questions and images."
    show_empty(text, "Write the questions", "questions")
    return True


def warn_if_unsaved(current: Current, consequence: str = "") -> bool:
    """If the project is a stand-in whose work is not saved, say why. Return whether it is."""
    if current.unsaved:
        st.warning(plain(f"{current.unsaved} {consequence}"))
    return bool(current.unsaved)


def remember(kind: str, message: str) -> None:
    """A `success` or `warning` message for the next run, when this one ends in a rerun."""
    st.session_state.setdefault("messages", []).append((kind, message))


def forget_upload(file_id: str) -> None:
    """Streamlit keeps an upload until its tab closes, unless the user removes it by hand."""
    context = get_script_run_ctx()
    if context and (remove := getattr(context.uploaded_file_mgr, "remove_file", None)):
        remove(context.session_id, file_id)
