"""Which project a tab is in.

Session state is lost on a reload, and the URL's query on a change of page. So the project is kept
in both; the bar writes it to the URL, and to a cookie for the next new tab.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import unquote

import streamlit as st

from app.shared import login
from ecbm_core.errors import DamagedError, MissingError, StorageError
from ecbm_core.model import finding, library
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.server.rights import projects_of
from ecbm_core.server.service import service
from ecbm_core.storage.paths import product_root
from ecbm_core.store.project import ProjectStore
from ecbm_core.studies.owners import NOT_A_MEMBER, project_helped_by

T = TypeVar("T")
PAGES = product_root() / "pages"
_FIRST_PROJECT = "drawn-birds"  # it works offline, and a correction there moves much
_NO_PROJECT = "You have no project yet. Ask an owner to add you, or choose “+ New project” above."
_COOKIE = "ecbm_project"
_DELETED = "deleted_project"  # in the session's state


@dataclass(frozen=True)
class Current:
    project: ProjectStore
    name: str
    model: Model | None
    unsaved: str = ""  # why this is a stand-in, whose work ends with the server


def kept(purpose: str, key: object, make: Callable[[], T]) -> T:
    """Return what `make` gives. This tab's last result for a purpose serves while its key holds."""
    results = st.session_state.setdefault("kept_results", {})
    if purpose not in results or results[purpose][0] != key:
        results[purpose] = key, make()
    return results[purpose][1]


def go_to(name: str, **query: str) -> None:
    st.switch_page(PAGES / f"{name}.py", query_params={"project": project_name(), **query})


def link(name: str, label: str) -> None:
    st.page_link(PAGES / f"{name}.py", label=label, query_params={"project": project_name()})


def project_names() -> list[str]:
    """This person's projects, and those that are made on first use: one for each unused model."""
    person = login.person()
    try:
        projects, readable = projects_of(person), models.readable(service.store())
    except StorageError:
        return list(library.available()) if person.runs_server else []
    if not person.runs_server:
        return list(projects)
    used = {use.version for project in readable.values() for use in project.history.entries()}
    unused = [
        name
        for name, folder in library.available().items()
        if name not in readable
        and (library.is_bundled(name) or used.isdisjoint(finding.versions_of(folder)))
    ]
    return sorted({*projects, *unused}, key=str.casefold)


def project_name() -> str:
    asked = st.query_params.get("project")
    if asked and asked == st.session_state.get(_DELETED) and asked not in project_names():
        del st.query_params["project"]  # the browser sent it before it heard of the deletion
        asked = None
    if asked:
        st.session_state.project = asked
    elif "project" not in st.session_state:
        last = unquote(st.context.cookies.get(_COOKIE, ""))
        names = project_names()
        usual = _FIRST_PROJECT if _FIRST_PROJECT in names else next(iter(names), "")
        st.session_state.project = last if last in names else usual
    return st.session_state.project


def choose_project(name: str) -> None:
    st.session_state.project = name
    st.query_params.from_dict({"project": name})


def leave_deleted_project() -> None:
    """Go back to the usual project, once this tab has deleted its own."""
    st.session_state[_DELETED] = st.session_state.pop("project", None)
    st.query_params.clear()


def open_model(name: str) -> Model:
    """Only a named model: a URL can't point the server at a folder."""
    folder = library.available().get(name)
    if folder is None:
        raise MissingError(
            f"There is no project or model named '{name}'. It may have been deleted or renamed. "
            "Choose another."
        )
    return finding.shared(folder)


def current() -> Current:
    name, person = project_name(), login.person()
    if person.is_logged_in and name not in project_names():
        raise MissingError(NOT_A_MEMBER if name else _NO_PROJECT)
    try:
        store = service.store()
        project = store.projects().get(name)
        if project is None:
            open_model(name)
        if name in library.available():
            project = models.for_model(store, name)
    except StorageError as error:
        if isinstance(error, DamagedError) or name not in library.available():
            raise
        model = open_model(name)
        return Current(service.practice.project_for(model), name, model, unsaved=error.for_page)
    assert project is not None
    return Current(project, project.name, models.current(project))


def open_project_of(model: Model, page_name: str) -> None:
    """Go to a page, in a project that this model helps."""
    choose_project(project_helped_by(service.store(), model, login.person()).name)
    go_to(page_name)
