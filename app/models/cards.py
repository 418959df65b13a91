"""One model of the library."""

import json
from functools import partial

import streamlit as st

from app.shared import login, session, widgets
from app.shared.text import plain
from ecbm_core.model import library
from ecbm_core.model.model import Model
from ecbm_core.predictions import models
from ecbm_core.server.service import service
from ecbm_core.training import jobs


def _facts(model: Model) -> str:
    facts = [model.manifest.data.name, *model.schema.size_in_words().split(", ")]
    if model.manifest.reports:
        split, report = list(model.manifest.reports.items())[-1]
        shares = {"class": report.class_accuracy, "concepts": report.concept_accuracy}
        facts += [f"{name} right {figure.value:.1%}" for name, figure in shares.items() if figure]
        facts.append(f"on {report.images:,} {model.manifest.kind_of(split)} from its own source")
    return " · ".join(facts)


def show(name: str) -> None:
    is_bundled = library.is_bundled(name)
    with st.container(border=True, key=f"model {name}"):
        row = st.container(horizontal=True, vertical_alignment="center")
        badge = " :gray[bundled]" if is_bundled else ""
        row.markdown(f"**{plain(name)}**{badge}", width="stretch")
        with widgets.explained_errors():
            model = session.open_model(name)
            st.caption(plain(_facts(model)))
            if row.button("Open in Review", key=f"open {name}"):
                session.open_project_of(model, "review")
            packed = partial(library.pack, model)
            row.download_button(
                "Download", packed, f"{name}.zip", key=f"zip {name}", on_click="ignore"
            )
            if choices := model.manifest.data.choices:
                row.download_button(
                    "Table choices",
                    json.dumps(choices, ensure_ascii=False, indent=2),
                    "table-choices.json",
                    key=f"choices {name}",
                    help="How its table was read. Load it to read another table in the same way.",
                    on_click="ignore",
                )
        if not is_bundled and login.person().runs_server:
            with widgets.explained_errors(), row:
                _offer_renaming(name)
                _offer_deletion(name)


def _offer_renaming(name: str) -> None:
    with st.popover("Rename"):
        new_name = st.text_input("New name", name, key=f"name {name}").strip()
        if st.button("Save the name", key=f"rename {name}") and new_name != name:
            jobs.check_name(new_name)  # a run that is going would replace it
            library.rename(name, new_name)
            jobs.dismiss_finished(name)
            st.rerun()


def _offer_deletion(name: str) -> None:
    with st.popover("Delete"):
        st.write(
            "No answer changes. A project that uses it goes back to its earlier model, if it had "
            "one. You can restore it on this page."
        )
        if st.button("Delete the model", key=f"delete {name}"):
            models.check_not_frozen(service.store(), library.available()[name])
            library.delete(name)
            jobs.dismiss_finished(name)
            widgets.remember("success", f"{name} was deleted. You can restore it below.")
            st.rerun()
