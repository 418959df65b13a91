"""For a server's lead: everybody's sessions, invitations and API tokens."""

from datetime import datetime

import streamlit as st

from app.project import members
from app.shared.text import plain
from ecbm_core.server.service import service

_KINDS = {"session": "Signed in", "invitation": "Invited", "token": "API token made"}


def show() -> None:
    st.subheader("Everybody on this server", anchor=False)
    accounts = service.accounts()
    keys = accounts.live_keys()
    for account in accounts.all():
        with st.container(border=True, key=f"account {account.name}"):
            row = st.container(horizontal=True, vertical_alignment="center")
            badge = " :gray[lead]" if account.is_lead else ""
            row.markdown(f"**{plain(account.name)}**{badge}", width="stretch")
            if row.button("New link", key=f"link {account.name}", help="For another browser"):
                members.invite(account.name)
                st.rerun()
            for key in (each for each in keys if each.name == account.name):
                made, until = (datetime.fromtimestamp(each) for each in (key.made, key.until))
                row = st.container(horizontal=True, vertical_alignment="center")
                text = f"{_KINDS[key.kind]} on {made:%d %b, %H:%M}; until {until:%d %b %Y}"
                row.caption(text, width="stretch")
                if row.button("End", key=f"end {key.id}"):
                    accounts.end(key.id)
                    st.rerun()
