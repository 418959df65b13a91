"""Our own components. Streamlit only places them: they talk to the routes of ecbm_core/server."""

import re
from functools import cache
from typing import Any

import streamlit as st

from app.shared import login, menu, session
from app.shared.session import Current
from ecbm_core.model import library
from ecbm_core.predictions.learned import lineage
from ecbm_core.server import examples
from ecbm_core.server.rights import projects_of
from ecbm_core.server.routes import PREFIX
from ecbm_core.server.service import service
from ecbm_core.storage.paths import product_root
from ecbm_core.store.settings import Design

# Modules are fetched by URL, so that every component shares one outbox and one uploader.
_LOADER = """
export default function (args) {
  const url = new URL(`${args.data.base}/web/${args.data.script}`, location.href);
  import(url.href).then((module) => module.mount(args));
}
"""


def routes_base() -> str:
    parts = [st.get_option("server.baseUrlPath").strip("/"), PREFIX]
    return "/" + "/".join(filter(None, parts))


def _source(name: str) -> str:
    """Return a file of assets/web. In markup, a comment that names another stands for that one."""
    text = (product_root() / "assets" / "web" / name).read_text("utf-8")
    return re.sub(r"<!-- (\S+\.html) -->", lambda found: _source(found[1]), text)


@cache
def _component(name: str, html: str, *css: str) -> Any:
    style = "".join(_source(each) for each in ("base.css", *css))
    return st.components.v2.component(f"ecbm_{name}", html=_source(html), css=style, js=_LOADER)


def _page_data(current: Current | None, script: str) -> dict[str, object]:
    """`PageData` in assets/web/streamlit.d.ts."""
    return {
        "base": routes_base(),
        "script": script,
        "token": login.token(),
        "identity": login.identity(),
        "role": (current and login.person().role_in(current.project.study.design())) or "viewer",
        "project": current.project.id if current else 0,
        "projectName": current.name if current else "",
        "lineage": lineage(current.model) if current else "",
    }


def _take_name() -> None:
    if told := st.session_state["bar"].get("named"):
        st.session_state[login.NAME] = str(told["name"])


def bar(current: Current | None, *, takes_images: bool = False, needs_name: bool = False) -> None:
    """It runs the page again when the project's model changes, when its token runs out, when a
    study begins or ends for this person, and to tell the name that they have given. It also goes
    to the page that any other component asks for."""
    design = current.project.study.design() if current else Design()
    name = login.person().name
    data = _page_data(current, "shared/bar.js") | {
        "takesImages": takes_images,
        "knownName": name if login.is_known() else None,
        "needsName": needs_name or design.is_running or bool(service.running_studies()),
        "isBlind": design.blinds(name),
    }
    show = _component("bar", "shared/bar.html", "shared/bar.css")
    told = show(
        key="bar",
        data=data,
        on_stale_change=lambda: None,
        on_named_change=_take_name,
        on_go_change=lambda: None,
    )
    if told.go in menu.TITLES:
        session.go_to(told.go)


def keep_linked_project() -> None:
    """On the login page. It draws nothing."""
    data = {"base": routes_base(), "script": "shared/invitation.js"}
    st.components.v2.component("ecbm_invitation", js=_LOADER)(key="invitation_link", data=data)


def show(current: Current, name: str, **data: object) -> None:
    """Place the component whose script, markup and style are in the folder `name`."""
    styles = ["shared/tiles.css"] * (name in ("count", "errors", "label", "queue"))
    styles += ["label/label.css"] * (name == "errors") + [f"{name}/{name}.css"]
    _place(current, name, f"{name}/{name}.js", f"{name}/{name}.html", *styles, **data)


def _place(current: Current, key: str, script: str, html: str, *css: str, **data: object) -> None:
    _component(key, html, *css)(key=key, data=_page_data(current, script) | data)


def review_panel(current: Current) -> bool:
    """Place the Review panel. Return whether its button for downloading real cells was pressed."""
    model = current.model
    data = _page_data(current, "review/review-panel.js") | {
        "expects": model.manifest.data.expects if model else "",
        "canDownload": bool(model and examples.needs_download(model)),
    }
    show = _component("panel", "review/panel.html", "review/viewer.css", "review/panel.css")
    return bool(show(key="panel", data=data, on_download_change=lambda: None).download)


def adjudication(current: Current) -> None:
    styles = "review/viewer.css", "review/panel.css", "adjudicate/adjudicate.css"
    _place(current, "adjudicate", "adjudicate/adjudicate.js", "adjudicate/adjudicate.html", *styles)


def download_buttons(current: Current, name: str) -> None:
    """Place the buttons of `export.html`, `export-study.html`, `dataset.html` or `pack.html`."""
    _place(current, name, "shared/export.js", f"shared/{name}.html")


def questions(current: Current) -> None:
    """Place the editor of a project's questions."""
    others = [name for name in projects_of(login.person()) if name != current.name]
    show(current, "questions", models=list(library.available()), projects=others)
