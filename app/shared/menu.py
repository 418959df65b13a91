"""The menu: its seven entries, the pages under each, and which of them a person is shown.

Streamlit's top navigation lists the entries. An entry leads to the first of its pages that applies,
and the others are links at the top of that page. Every page keeps its address, shown or not.
"""

from contextlib import suppress

import streamlit as st

from app.shared import blinding, login, session
from ecbm_core.errors import EcbmError
from ecbm_core.reports.heatmap_tables import why_absent
from ecbm_core.review.fields import has_boxes
from ecbm_core.store.project import ProjectStore

# By entry, each page's script in pages/ and its title.
ENTRIES = {
    "Review": {"review": "Review"},
    "Label": {"label": "Label", "progress": "Progress"},
    "Cases": {"queue": "All cases", "likely_errors": "Likely errors", "count": "Count"},
    "Heatmaps": {
        "class_concepts": "Concepts by class",
        "within_class": "Within a class",
        "concept_pairs": "Between concepts",
    },
    "Study": {"study": "Reader study", "adjudicate": "Adjudicate", "agreement": "Agreement"},
    "Model": {"report": "Report", "train": "Train", "models": "Library"},
    "Project": {
        "project": "Overview",
        "data": "Images and tables",
        "questions": "Questions",
        "people": "People",
        "export": "Export",
    },
}
_UNLISTED = {"new_project": "New project"}  # the project picker leads there
TITLES = {name: title for pages in ENTRIES.values() for name, title in pages.items()} | _UNLISTED
_FOR_BLIND_READERS = {"review", "queue", "study"}
_WITHOUT_A_PROJECT = {"review", "models"}
_STATE = "menu"


def _has_slides(project: ProjectStore) -> bool:
    """Return whether some patient or slide has several cases, whose classes can be counted."""
    return any(name and cases > 1 for name, cases in project.cases.groups().items())


def _applicable_pages() -> set[str]:
    """Return the pages that apply to this tab's project and person."""
    with suppress(EcbmError):  # the page itself says what is wrong with the project
        current = session.current()
        project, model = current.project, current.model
        if blinding.is_blind(project):
            return _FOR_BLIND_READERS
        design, form = project.study.design(), project.record().questions.asked_with(model)
        person = login.person()
        is_owner, may_answer = person.manages(design), not person.refusal(design, "reviewer")
        people = {*design.readers, *project.reviews.reviewers()}
        applies = {
            "count": (model and model.finder)
            or (form.classes and (_has_slides(project) or has_boxes(project))),
            "class_concepts": not (form and why_absent(form, "class-concept")),
            "within_class": not (form and why_absent(form, "within-class")),
            "concept_pairs": not (form and why_absent(form, "concept-concept")),
            "adjudicate": not person.refusal(design, "adjudicator")
            and (len(people) > 1 or project.adjudications.cases()),
            **dict.fromkeys(("label", "likely_errors", "data", "export"), may_answer),
            "agreement": people,
            "train": is_owner,
            "questions": is_owner,
        }
        return {name for name in TITLES if applies.get(name, True)}
    return _WITHOUT_A_PROJECT if login.configured() else set(TITLES)


def run() -> None:
    """Draw the menu, and run the page that the address names."""
    applicable = _applicable_pages()
    listed = {
        first: entry
        for entry, pages in ENTRIES.items()
        if (first := next((name for name in pages if name in applicable), None))
    }
    pages = {
        name: st.Page(
            session.PAGES / f"{name}.py",
            title=listed.get(name, title),
            url_path=name.replace("_", "-"),
            default=name == "review",
            visibility="visible" if name in listed else "hidden",
        )
        for name, title in TITLES.items()
    }
    page = st.navigation(list(pages.values()), position="top")
    opened = page.url_path.replace("-", "_") or "review"
    st.set_page_config(page_title=f"{page.title} · ECBM")
    st.session_state[_STATE] = opened, applicable
    page.run()


def offers(page: str) -> bool:
    """Return whether a page applied to this tab's project and person when the menu was drawn."""
    _, applicable = st.session_state[_STATE]
    return page in applicable


def show_pages_of_entry() -> None:
    """Link to the other pages of the open entry, and mark that entry in the menu."""
    opened, _ = st.session_state[_STATE]
    entry = next((pages for pages in ENTRIES.values() if opened in pages), _UNLISTED)
    siblings = [name for name in entry if name == opened or offers(name)]
    if opened != siblings[0]:  # Streamlit marks an entry only on the page that it leads to
        link = f'[data-testid="stTopNavLink"][href$="/{siblings[0].replace("_", "-")}"]'
        st.html(f"<style>{link} {{ background: var(--marked); * {{ font-weight: 600; }} }}</style>")
    if len(siblings) > 1:
        with st.container(horizontal=True, gap="xxsmall", width="content", key="pages"):
            for name in siblings:
                session.link(name, TITLES[name])
