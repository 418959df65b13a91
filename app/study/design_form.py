"""Choosing a study's design, and saying what it is."""

import streamlit as st

from app.shared import login, widgets
from app.shared.session import Current
from app.shared.text import plain
from ecbm_core.records.form import Form
from ecbm_core.records.questions import label_of
from ecbm_core.store.settings import Design, Mode
from ecbm_core.studies import lifecycle

_MODES: dict[Mode, str] = {
    "blind": "Readers never see the model.",
    "blind then assisted": "Each case blind, and then with the model. Both readings are kept.",
    "assisted": "Readers see the model from the start.",
}


def _asked(current: Current) -> Form:
    return current.project.record().questions.asked_with(current.model)


def _ask(current: Current, design: Design, *, is_fixed: bool) -> Design:
    """Draw the form, and return the design in it. `is_fixed` leaves out what can't change."""
    chosen: dict[str, object] = {}
    is_new, asked = not design.readers, _asked(current)
    if not is_fixed:
        modes = list(_MODES) if current.model else ["blind"]
        chosen["mode"] = st.radio(
            "How readers read",
            modes,
            index=0 if is_new or not current.model else modes.index(design.mode),
            format_func=str.capitalize,
            captions=[_MODES[mode] for mode in _MODES if mode in modes],
        )
        if not current.model:
            st.caption("To read with a model too, first choose one under Model > Library.")
    names, numbers = st.columns(2)
    what = "names, as they sign in" if login.configured() else "names"
    typed = names.text_area(f"Readers' {what}, one per line", "\n".join(design.readers), height=128)
    chosen["readers"] = tuple(typed.splitlines())
    chosen["overlap"] = numbers.number_input("Readers per case", 1, 1000, design.overlap)
    chosen["shared_percent"] = numbers.number_input(
        "For this share of the cases (%)",
        0,
        100,
        design.shared_percent,
        step=10,
        help="Each of the other cases gets one reader.",
    )
    if not is_fixed:
        titles = {q.id: label_of(q.asked_as) for q in asked.everything if not q.is_outcome}
        questions, seed = st.columns(2)
        required = questions.multiselect(
            "Questions that must be answered",
            list(dict.fromkeys(titles.values())),
            list({titles[q.id]: None for q in design.required_among(asked) if q.id in titles}),
            placeholder="Every question",
        )
        chosen["required"] = tuple(each for each in titles if titles[each] in required)
        chosen["seed"] = seed.number_input(
            "Seed of the random order",
            0,
            2**32 - 1,
            design.seed,
            help="The same seed gives the same readers the same cases, in the same order.",
        )
        if current.model:
            chosen["washout_days"] = st.number_input(
                "Washout: days between the blind reading and the one with the model",
                0,
                365,
                design.washout_days,
                help="For “Blind then assisted”. With 0, the second reading follows at once, and "
                "starts from the blind answers. Otherwise it starts blank.",
            )
        with st.container(horizontal=True, gap="large"):
            chosen["hides_names"] = st.checkbox(
                "Hide file names and groups", is_new or design.hides_names
            )
            chosen["is_frozen"] = st.checkbox(
                "Freeze the model",
                is_new or design.is_frozen,
                help="It is neither changed nor taught by the readers' answers.",
            )
    return Design.model_validate(design.model_dump() | chosen)


def show(current: Current, design: Design) -> None:
    project = current.project
    with st.form(f"design {project.id}", border=False, enter_to_submit=False):
        wanted = _ask(current, design, is_fixed=project.assignments.has_begun())
        label = "Save, and deal the unread cases again" if design.readers else "Start the study"
        if not st.form_submit_button(label, type="primary"):
            return
    dealt = lifecycle.assign(project, wanted, login.person())
    if dealt.short:
        widgets.remember(
            "warning",
            f"Cases with fewer readers than you asked for: {dealt.short:,}. Nobody is given a "
            "case that they worked on before the study.",
        )
    st.rerun()


def describe(current: Current, design: Design) -> None:
    asked = _asked(current)
    required = ", ".join(question.label for question in design.required_among(asked))
    sharing = f"{design.overlap}"
    if design.overlap > 1 and design.shared_percent < 100:
        sharing += f" for {design.shared_percent}% of the cases, and 1 for the rest"
    frozen = "frozen" if design.is_frozen else "not frozen"
    facts = {
        design.mode.capitalize(): _MODES[design.mode],
        "Readers per case": sharing,
        "To be answered": required or "every question",
        "Order": f"random for each reader, from seed {design.seed}",
        "File names and groups": "hidden" if design.hides_names else "shown",
        "Model": f"{current.model.name}, {frozen}" if current.model else "none",
    }
    if design.readings > 1:
        facts["Washout"] = f"{design.washout_days} days" if design.has_washout else "none"
    st.subheader("Design", anchor=False)
    st.markdown("\n".join(f"- **{name}:** {plain(fact)}" for name, fact in facts.items()))
