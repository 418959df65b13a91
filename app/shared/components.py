"""Our own components. Streamlit only places them: they talk to the routes of ecbm_core/server."""

from functools import cache
from typing import Any

import streamlit as st

from app.shared import login, session
from app.shared.session import Current
from ecbm_core.model import library
from ecbm_core.predictions.learned import lineage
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
    return (product_root() / "assets" / "web" / name).read_text("utf-8")


@cache
def _component(name: str, html: str, *css: str | None) -> Any:
    style = "".join(_source(each) for each in ("base.css", *css) if each)
    return st.components.v2.component(f"ecbm_{name}", html=_source(html), css=style, js=_LOADER)


def _page_data(current: Current | None) -> dict[str, object]:
    """`PageData` in assets/web/streamlit.d.ts."""
    return {
        "base": routes_base(),
        "token": login.token(),
        "identity": login.identity(),
        "project": current.project.id if current else 0,
        "projectName": current.name if current else "",
        "lineage": lineage(current.model) if current else "",
    }


def _take_name() -> None:
    if told := st.session_state["bar"].get("named"):
        st.session_state[login.NAME] = str(told["name"])


def bar(current: Current | None, *, takes_images: bool = False, needs_name: bool = False) -> None:
    """It runs the page again when the project's model changes, when its token runs out, when a
    study begins or ends for this person, and to tell the name that they have given."""
    design = current.project.study.design() if current else Design()
    name = login.person().name
    data = _page_data(current) | {
        "script": "shared/bar.js",
        "takesImages": takes_images,
        "knownName": name if login.is_known() else None,
        "needsName": needs_name or design.is_running,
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
    if told.go in ("label", "count"):
        session.go_to(told.go)


def keep_linked_project() -> None:
    """On the login page. It draws nothing."""
    data = {"base": routes_base(), "script": "shared/invitation.js"}
    st.components.v2.component("ecbm_invitation", js=_LOADER)(key="invitation_link", data=data)


def review_panel(current: Current, *, has_examples: bool) -> None:
    expects = current.model.manifest.data.expects if current.model else ""
    data = _page_data(current) | {
        "script": "review/review-panel.js",
        "expects": expects,
        "hasExamples": has_examples,
    }
    _component("panel", "review/panel.html", "review/panel.css")(key="panel", data=data)


def adjudication(current: Current) -> None:
    data = _page_data(current) | {"script": "adjudicate/adjudicate.js"}
    styles = "review/panel.css", "adjudicate/adjudicate.css"
    _component("adjudicate", "adjudicate/adjudicate.html", *styles)(key="adjudicate", data=data)


def queue(current: Current, *, folders: list[str]) -> str | None:
    """The page that the person wants to go to, if any."""
    data = _page_data(current) | {"script": "queue/queue.js", "folders": folders}
    show = _component("queue", "queue/queue.html", "queue/queue.css")
    wanted = show(key="queue", data=data, on_leave_change=lambda: None).leave
    return wanted if wanted in ("review", "adjudicate") else None


def labelling(current: Current) -> str | None:
    """The page that the person wants to go to, if any."""
    data = _page_data(current) | {"script": "label/label.js"}
    show = _component("label", "label/label.html", "label/label.css")
    wanted = show(key="label", data=data, on_leave_change=lambda: None).leave
    return wanted if wanted in ("progress", "questions") else None


def counting(current: Current) -> bool:
    """Whether a case was chosen for the Review page."""
    data = _page_data(current) | {"script": "count/count.js"}
    show = _component("count", "count/count.html", "count/count.css")
    return bool(show(key="count", data=data, on_review_change=lambda: None).review)


def export_buttons(current: Current) -> None:
    data = _page_data(current) | {"script": "label/export.js"}
    _component("export", "label/export.html", None)(key="export", data=data)


def study_exports(current: Current) -> None:
    data = _page_data(current) | {"script": "label/export.js"}
    _component("study_exports", "shared/export-study.html")(key="study_exports", data=data)


def questions(current: Current, *, is_start: bool) -> bool:
    """The editor or, with `is_start`, a new project's images and first questions. Whether those
    have just been saved."""
    data = _page_data(current) | {
        "script": "questions/questions.js",
        "isStart": is_start,
        "models": list(library.available()),
        "projects": [name for name in service.store().projects() if name != current.name],
    }
    show = _component("questions", "questions/questions.html", "questions/questions.css")
    return bool(show(key="questions", data=data, on_started_change=lambda: None).started)


def pack_button(current: Current) -> None:
    data = _page_data(current) | {"script": "shared/pack.js"}
    _component("pack", "shared/pack.html", None)(key="pack", data=data)
