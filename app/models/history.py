"""Which model helps the project, changing it, and going back."""

from datetime import datetime

import streamlit as st

from app.shared import session, widgets
from app.shared.session import Current
from app.shared.text import plain
from ecbm_core.labelling.status import status
from ecbm_core.model import library
from ecbm_core.model.model import Model
from ecbm_core.predictions import learned, models
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.project import Project
from ecbm_core.records.projects import ModelUse

_NO_MODEL = "No model"
_LISTED = 12


def _switch(current: Current, model: Model | None) -> None:
    before = Predictions(current.project).questions
    Project(current.project).use_model(model)
    change = f"now uses the model “{model.name}”" if model else "has no model now"
    news = f"The project {change}. No answer has changed."
    lent = [each for each in Predictions(current.project).questions if each.name not in before]
    if lent:
        news += f" While it helps, its other questions are asked too: {len(lent)}."
    if twins := [each.label for each in lent if each.label in {own.label for own in before}]:
        news += (
            f" These look like questions of yours: {', '.join(twins)}. If they are the same, "
            "merge them on the Questions page."
        )
    if not current.project.learning.settings().learns:
        news += " Learning from the answers is off; the Progress page turns it on."
    widgets.remember("success", news)
    st.rerun()


def show(current: Current) -> None:
    st.subheader("This project's model", anchor=False)
    st.write(plain(status(current.project).sentence))
    if current.project.study.design().is_frozen:
        st.info("The Study page can unfreeze it.")
        return
    st.caption(
        "Changing the model alters no answer and nothing that was accepted. Predictions are "
        "made again in the background, and every open tab follows."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox(
            "Change to",
            [*library.available(), ""],
            index=None,
            format_func=lambda name: name or _NO_MODEL,
            placeholder="Choose a model",
        )
        is_changed = st.button("Change the model", disabled=chosen is None)
    if is_changed:
        _switch(current, session.open_model(chosen) if chosen else None)
    history = current.project.history.entries()
    if history:
        st.markdown("**History**")
    for place, use in enumerate(history[:_LISTED]):
        _show_use(current, use, key=f"use {len(history) - place}")


def _show_use(current: Current, use: ModelUse, key: str) -> None:
    model = models.find(use)
    is_gone = bool(use.version) and model is None
    in_use = current.model.version if current.model else None
    is_in_use = not is_gone and in_use == (model.version if model else None)
    when = f"{datetime.fromisoformat(use.at).astimezone():%d %B %Y, %H:%M}"
    name = model.name if model else use.name or _NO_MODEL
    if origin := model and learned.origin_of(model):
        name += f" ({origin.answers:,} answers)"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"{plain(name)} :gray[{plain(f'from {when}')}]", width="stretch")
        if is_gone:
            st.caption("deleted, or not on this computer", width="content")
        elif is_in_use:
            st.caption("in use", width="content")
        elif st.button("Go back to this", key=key):
            _switch(current, model)
