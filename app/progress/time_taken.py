"""The minutes spent and left, and what that saves against answering everything."""

import streamlit as st

from ecbm_core.labelling.accuracy import Accuracy
from ecbm_core.labelling.pace import minutes_for_everything, paces
from ecbm_core.predictions.predictor import Predictions
from ecbm_core.store.project import ProjectStore


def _minutes(minutes: float) -> str:
    return f"{minutes:,.0f} min" if minutes >= 0.5 or not minutes else "under a minute"


def show(project: ProjectStore, accuracy: Accuracy) -> None:
    everybody = paces(project)
    if not everybody:
        return
    asked = Predictions(project).questions
    per_answer = len(asked) / max(1, len({each.asked_as for each in asked}))  # ticks come together
    more = accuracy.left.answers and round(accuracy.left.answers * max(1, per_answer))
    st.subheader("Time", anchor=False)
    rows = [
        {"Who": each.reviewer, "Spent": _minutes(each.seconds / 60)}
        | ({} if more is None else {"Left, if they go on alone": _minutes(each.minutes_for(more))})
        for each in everybody
    ]
    st.dataframe(rows, hide_index=True)
    everything = minutes_for_everything(everybody, accuracy.labels)
    if more is None or everything is None:
        return
    spent, labels = (
        sum(getattr(each, name) for each in everybody) for name in ("seconds", "labels")
    )
    given = max(labels, (accuracy.answers - accuracy.imported) * max(1, per_answer))
    saved = everything - spent / labels * (given + more) / 60
    saving = f", so this saves about {_minutes(saved)}" if saved >= 1 else ""
    st.caption(f"Answering everything one by one would take about {_minutes(everything)}{saving}.")
