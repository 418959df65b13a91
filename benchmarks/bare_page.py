"""What a click costs through Streamlit alone: the Review panel on a page with no menu, toolbar,
model or database. Each click is a rerun, which answers with one of two recorded views."""

import json
import os
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

HERE = Path(__file__).resolve().parent
WEB = HERE.parent / "assets" / "web"


def _source(*paths: Path) -> str:
    return "".join(path.read_text("utf-8") for path in paths)


@st.cache_resource
def _component() -> Any:
    return st.components.v2.component(
        "bare",
        html=_source(WEB / "review" / "panel.html"),
        # The sizes of page.css go into the component, so that a rerun has nothing else to send.
        css=_source(WEB / "page.css").replace(":root", ":host").partition("}")[0]
        + "}"
        + _source(WEB / "base.css", WEB / "review" / "panel.css"),
        js=_source(HERE / "bare_component.js"),
    )


@st.cache_resource
def _recording(name: str) -> dict[str, Any]:
    return json.loads((Path(os.environ["RECORDINGS"]) / f"{name}.json").read_text("utf-8"))


def page() -> None:
    st.set_page_config(layout="wide")
    recording = _recording(st.query_params["project"])
    click = (st.session_state.get("panel") or {}).get("click")
    data = recording["page"] | {"recorded": recording["routes"]}
    if click:
        view = recording["views"][click["number"] % 2]
        reply = {"results": [{"outcome": "saved"}], "view": view}
        data |= {"recorded": None, "reply": reply, "clicks": click["number"]}
    _component()(key="panel", data=data, on_click_change=lambda: None)


app = st.App(page, routes=[Mount("/ecbm/web", StaticFiles(directory=WEB))])
