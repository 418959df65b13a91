"""How many cases have each value, how many may be missed, and the way to find more."""

import streamlit as st

from app.shared import login, menu, session
from app.shared.blinding import for_owners
from ecbm_core.labelling.accuracy import Accuracy
from ecbm_core.labelling.rare_values import ValueCount
from ecbm_core.store.project import ProjectStore

_HOW = (
    "A table can be 99% right and still lack half of a rare finding. So you are not told to stop "
    "until each value is at its target, which is at first half of its cases."
)
_ROWS_IN_SIGHT = 8


def show(project: ProjectStore, accuracy: Accuracy) -> None:
    if not (accuracy.is_measured and accuracy.values):
        return
    settings = project.learning.settings()
    short = accuracy.left.values
    others = (each for each in accuracy.values if each not in short)
    counts = [*short, *sorted(others, key=lambda each: each.least_found)]
    st.subheader("Each value, and what may be missed", anchor=False)
    st.caption(_HOW)
    rows = [
        {
            "Value": each.label,
            "Cases": each.cases,
            "Missed (95% interval)": f"{each.missed:,} ({each.low:,} to {each.high:,})",
            "Found at least": f"{int(100 * each.least_found)}%",
            "Target": _target(settings.to_find(each.value), is_short=each in short),
        }
        for each in counts
    ]
    st.dataframe(rows, hide_index=True, height="content" if len(rows) <= _ROWS_IN_SIGHT else 320)
    if menu.offers("label"):
        _controls(project, counts, short)


def _target(share: float, *, is_short: bool) -> str:
    return f"{share:.0%}, {'not yet' if is_short else 'reached'}" if share else "waived"


def _controls(project: ProjectStore, counts: list[ValueCount], short: list[ValueCount]) -> None:
    by_id = {each.value.id: each for each in counts}
    is_owner = login.person().manages(project.study.design())

    save = project.learning.aim_to_find

    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox(
            "Value", sorted(by_id), sorted(by_id).index(counts[0].value.id),
            format_func=lambda each: by_id[each].label, key=f"value {project.id}", width=280,
        )  # fmt: skip
        if st.button("Find more of this"):
            session.go_to("label", find=str(chosen))
        if is_owner:
            percent = round(100 * project.learning.settings().to_find(by_id[chosen].value))
            key = f"to find {project.id} {chosen} {percent}"  # so that it follows another's change
            st.number_input(
                "Find this % (0 waives it)", 0, 100, percent, 5, key=key, width=180,
                on_change=for_owners(lambda: save([chosen], st.session_state[key] / 100)),
            )  # fmt: skip
    if is_owner and len(short) > 1:
        waived = [each.value.id for each in short]
        st.button(
            f"Waive all {len(short)} that fall short", on_click=for_owners(save), args=(waived, 0)
        )
