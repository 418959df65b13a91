"""How far each reader has got. It says nothing of what they answered, so readers see it too."""

from datetime import datetime

import streamlit as st

from app.shared import blinding, widgets
from app.shared.session import Current
from ecbm_core.store.assignments import Tally
from ecbm_core.store.settings import Design

EVERY = 5  # seconds between two drawings of what readers change


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _row(design: Design, name: str, tallies: list[Tally]) -> dict[str, object]:
    """`tallies` are this reader's, by reading."""
    last = tallies[-1] if tallies else Tally(name, 1, 0, 0, 0, None)
    if design.has_washout and tallies and not last.finished:
        last = tallies[0]
    blind = " blind" if design.has_washout and last.reading == 1 else ""
    seconds = sum(each.seconds for each in tallies)
    latest = max((each.latest for each in tallies if each.latest), default=None)
    per_case = sum(each.seconds / each.finished for each in tallies if each.finished)
    return {
        "Reader": name if name in design.readers else f"{name} (taken off)",
        "Cases finished": f"{last.finished:,} of {last.assigned:,}{blind}",
        "Progress": 100 * last.finished // max(1, last.assigned),
        "Reading time": _duration(seconds) if latest else "",
        "Per case": _duration(per_case) if latest else "",
        "Last read": f"{datetime.fromisoformat(latest).astimezone():%d %b, %H:%M}"
        if latest
        else "",
    }


@st.fragment(run_every=EVERY)
def show(current: Current) -> None:
    blinding.guard(current.project, "reader")
    with widgets.explained_errors():
        design, tallies = current.project.study.design(), current.project.assignments.tallies()
        finished, assigned = sum(e.finished for e in tallies), sum(e.assigned for e in tallies)
        st.subheader(f"{finished:,} of {assigned:,} readings are finished", anchor=False)
        names = dict.fromkeys([*design.readers, *(each.reviewer for each in tallies)])
        st.dataframe(
            [_row(design, name, [e for e in tallies if e.reviewer == name]) for name in names],
            hide_index=True,
            column_config={
                "Progress": st.column_config.ProgressColumn(
                    format="%d%%", min_value=0, max_value=100
                )
            },
        )
        st.caption("Reading time leaves out pauses of over a minute, and time in other tabs.")
