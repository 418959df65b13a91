"""A project's members: what each has done, their roles, and inviting more."""

import streamlit as st

from app.shared import login, widgets
from app.shared.text import plain
from ecbm_core.errors import DataError
from ecbm_core.records.names import reviewer_name, spellings_of
from ecbm_core.reports.team import contributions
from ecbm_core.server.service import service
from ecbm_core.server.sign_in.links import link_to
from ecbm_core.store.people.accounts import DAYS
from ecbm_core.store.project import ProjectStore
from ecbm_core.store.settings import ROLES, Role
from ecbm_core.studies import owners

_MAY: dict[Role, str] = {
    "owner": "Everything: questions, tables, the model, a study, people, and deleting",
    "adjudicator": "Answers, and settles disputes. A study blinds them only if they read in it.",
    "reviewer": "Answers, adds images, and downloads the tables, with people's notes",
    "viewer": "Sees the images, their file and patient names, and the figures. No notes or tables.",
}


def show_work(project: ProjectStore) -> None:
    st.subheader("Who has done what", anchor=False)
    rows = [
        {
            "Name": each.name,
            "Answers": f"{each.answers:,}",
            "Minutes": f"{each.minutes:,.0f}",
            "Same as the others": f"{each.agreeing:,} of {each.pairs:,}" if each.pairs else "",
            "Changed on a second look": f"{each.changed:,} of {each.second_looks:,}"
            if each.second_looks
            else "",
        }
        for each in contributions(project)
    ]
    if rows:
        st.dataframe(rows, hide_index=True)
    else:
        st.write("Nobody yet. Whoever answers a question is listed here.")


def show_roles(project: ProjectStore) -> None:
    design = project.study.design()
    st.subheader("Members", anchor=False)
    accounts = {name: account for account, name in design.tied.items()}
    roles = design.members | dict.fromkeys(design.owners, "owner")
    for name in sorted(roles, key=lambda each: (ROLES.index(roles[each]), each.casefold())):
        with st.container(horizontal=True, vertical_alignment="center"):
            signs_in = f", who signs in as {accounts[name]}" if name in accounts else ""
            st.markdown(f"**{plain(name)}**{plain(signs_in)}: {roles[name]}", width="stretch")
            if login.person().manages(design) and st.button("Remove", key=f"remove {name}"):
                owners.set_role(project, name, None, login.person())
                st.rerun()
    if not roles:
        whose = "is open to this server's leads" if login.configured() else "is everybody's"
        st.write(f"It has no owner, so it {whose}.")
    login.warn_if_on_trust()


def offer_adding(project: ProjectStore) -> None:
    person = login.person()
    with st.form(f"member {project.id}", clear_on_submit=True):
        name = st.text_input("Add somebody, or change their role", placeholder="Their name")
        role = st.radio("Role", ROLES, 2, format_func=str.capitalize, captions=list(_MAY.values()))
        if not st.form_submit_button("Save", type="primary"):
            return
    name = reviewer_name(name)
    is_tied = spellings_of(name, project.study.design().tied.values())
    is_new = person.is_logged_in and not (is_tied or service.accounts().find(name))
    may_invite = is_new and person.runs_server and service.accounts().has_lead()
    if is_new and not (may_invite or login.has_openid()):
        raise DataError(f"{name} has no account here. Ask this server's lead to invite them.")
    owners.set_role(project, name, role, person)
    if may_invite:
        invite(name, project.name)
    st.rerun()


def invite(name: str, project: str = "") -> None:
    """Make an invitation, whose link the next run shows."""
    link = link_to(st.context.url or "/", service.accounts().invite(name), project)
    st.session_state.invitation = name, link


def show_invitation() -> None:
    if invited := st.session_state.pop("invitation", None):
        name, link = invited
        days = DAYS["invitation"]
        st.success(plain(f"Send {name} this link. It works once, within {days} days."))
        st.code(link, language=None, wrap_lines=True)


def offer_tying(project: ProjectStore) -> None:
    design, accounts = project.study.design(), [each.name for each in service.accounts().all()]
    taken = [*accounts, *design.tied.values()]
    names = dict.fromkeys([*project.reviews.reviewers(), *design.readers])
    if not (loose := [name for name in names if not spellings_of(name, taken)]):
        return
    with st.expander("Names that nobody signs in as"), st.form(f"tie {project.id}", border=False):
        name = st.selectbox("The answers of", loose)
        account = st.selectbox("are the work of", accounts, index=None)
        if st.form_submit_button("Tie them together") and account:
            owners.tie(project, name, account, login.person())
            widgets.remember("success", f"{account} now works here as {name}.")
            st.rerun()
