"""What comes next in a study, for a reader and for an owner."""

from collections import Counter
from datetime import datetime
from urllib.parse import urlencode, urljoin

import streamlit as st

from app.shared import blinding, components, login, menu, session, widgets
from app.shared.session import Current
from app.shared.text import plain
from app.study import design_form
from app.study.progress import EVERY
from ecbm_core.predictions.search import count_disputed
from ecbm_core.store.settings import Design
from ecbm_core.studies import lifecycle


def introduce() -> None:
    st.subheader("How a study runs", anchor=False)
    st.markdown(
        "1. Add the images and the questions. A table can give reference labels.\n"
        "2. Choose the design here, and send the readers their link.\n"
        "3. Each reader gets their own cases, in their own order. They see no reference label, "
        "and nobody else's answer.\n"
        "4. Settle the disputes under **Adjudicate**, which appears above.\n"
        "5. Take the figures from **Agreement**, and the table from here."
    )


def show(current: Current, design: Design) -> None:
    person = login.person()
    is_blind = design.blinds(person.name)
    if design.unblinded:
        when = datetime.fromisoformat(design.unblinded).astimezone()
        st.success(f"The study ended on {when:%d %B %Y}. Its readings stay as they are.")
    if is_blind:
        _for_a_reader(current, design)
    else:
        _results(current)
        if menu.offers("export"):
            components.download_buttons(current, "export-study")
    if person.manages(design):
        _for_an_owner(current, design)


def _for_a_reader(current: Current, design: Design) -> None:
    person = login.person()
    if not design.has_reader(person.name):
        st.info(
            "You are not among this study's readers." if person.name else "Give your name above."
        )
    elif not lifecycle.has_finished(current.project, person.name):
        if st.button("Read my cases", type="primary"):
            session.go_to("review")
    elif design.has_owner(person.name):
        with st.popover("Unblind me, to adjudicate", type="primary"):
            st.write(
                "You will see everything, and your readings are closed. The others stay blind."
            )
            if st.button("Unblind me for good"):
                lifecycle.unblind_self(current.project, person)
                st.rerun()
    else:
        st.success("You have finished all your cases.")


@st.fragment(run_every=EVERY)
def _results(current: Current) -> None:
    blinding.guard(current.project, "viewer")
    disputed = count_disputed(current.project)
    with st.container(horizontal=True):
        # A button's change of page can be overtaken by this part's next drawing; a link's can't.
        if not login.person().refusal(current.project.study.design(), "adjudicator"):
            session.link("adjudicate", f"Settle the disputes ({disputed:,})")
        session.link("agreement", "See the figures")


def _for_an_owner(current: Current, design: Design) -> None:
    project = current.project
    if design.is_running:
        st.markdown("**The readers' link**")
        link = urljoin(st.context.url or "", f"./?{urlencode({'project': current.name})}")
        st.code(link, language=None, wrap_lines=True)
        unassigned = project.cases.count() - project.assignments.count_cases()
        if unassigned:
            st.warning(f"Cases without a reader: {unassigned:,}. Deal the unread cases again.")
        with st.expander("Change the design"):
            design_form.show(current, design)
    _offer_ending(current, design)


@st.fragment(run_every=EVERY)
def _offer_ending(current: Current, design: Design) -> None:
    """Once somebody has begun to read, a study can only be ended, and no longer called off."""
    project, person = current.project, login.person()
    blinding.guard(project, "owner")
    with widgets.explained_errors(), st.container(horizontal=True):
        if design.is_running and project.assignments.has_begun():
            with st.popover("End the study", key="end the study"):
                st.write(
                    "Reading stops, and everybody can see the model, the reference labels and "
                    "each other's answers. This can't be undone."
                )
                left = Counter[str]()
                for each in project.assignments.tallies():
                    left[each.reviewer] += each.assigned - each.finished
                if whose := ", ".join(f"{name} has {n:,}" for name, n in left.items() if n):
                    st.warning(plain(f"Readings that could then never be finished: {whose}."))
                if st.button("End it and unblind"):
                    lifecycle.end(project, person)
                    st.rerun()
        elif design.is_running:
            with st.popover("Call the study off", key="call the study off"):
                st.write("Nobody has begun to read. The readers lose their cases.")
                if st.button("Call it off"):
                    lifecycle.call_off(project, person)
                    st.rerun()
        if design.is_frozen:
            with st.popover("Unfreeze the model"):
                st.write(
                    "It can then be changed, and learn from the answers. The report will no longer "
                    "say that it was frozen, so download that first."
                )
                if st.button("Unfreeze it for good"):
                    lifecycle.unfreeze(project, person)
                    st.rerun()
