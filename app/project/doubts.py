"""Asking which image a row or a mask belongs to, where the match is not one to one."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import streamlit as st

from app.shared import session
from app.shared.blinding import for_owners
from app.shared.tables.draft import ChoicesDraft
from app.shared.text import plain
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.errors import ImageError
from ecbm_core.images.encode import to_jpeg
from ecbm_core.intake.plans import doubts
from ecbm_core.intake.plans.doubts import Doubt, Key
from ecbm_core.intake.plans.inventory import Inventory

_SIDE = 320  # pixels of a candidate
_SHOWN = 3  # candidates; any others are listed


def ask_about_rows(inventory: Inventory, shown: Understanding, draft: ChoicesDraft) -> None:
    key = inventory, draft.key, draft.choices
    found = session.kept("doubts", key, lambda: list(doubts.about_rows(shown, inventory.finder)))
    ask("rows", found, inventory, draft.choices.images, lambda picks: draft.change(images=picks))


def ask(
    about: str,
    found: Sequence[Doubt[Key]],
    inventory: Inventory,
    picks: dict[Key, str],
    save: Callable[[dict[Key, str]], None],
) -> None:
    """Ask the first open question. `picks` are the answers so far, and `save` is given all."""
    if found:
        with st.container(border=True):
            _ask(found[0], inventory, lambda new: save(picks | new), f"{about} {len(picks)}")
            more = f"Questions of this kind after this one: {len(found) - 1:,}. " * (len(found) > 1)
            st.caption(f"{more}What you don't answer is left out.")
    if picks:
        label = f"Take back my answers about {about} ({len(picks):,})"
        st.button(label, on_click=for_owners(save), args=({},), type="tertiary")


def _ask(
    doubt: Doubt[Key], inventory: Inventory, pick: Callable[[dict[Key, str]], None], key: str
) -> None:
    st.write(plain(doubt.question))
    for place, column in enumerate(st.columns(_SHOWN)[: len(doubt.candidates)]):
        shown, picks = doubt.candidates[place]
        with suppress(ImageError):
            column.image(to_jpeg(shown.drawn(inventory, _SIDE), longest=_SIDE), alt=shown.name)
        label = plain(shown.name) if len(doubt.candidates) > 1 else "Yes"
        column.button(
            label, f"pick {key} {place}", on_click=for_owners(pick), args=(picks,), width="stretch"
        )
    if others := doubt.candidates[_SHOWN:]:
        st.selectbox(
            "Or another",
            range(len(others)),
            index=None,
            format_func=lambda place: others[place].shown.name,
            key=f"other {key}",
            on_change=for_owners(lambda: pick(others[st.session_state[f"other {key}"]].picks)),
        )
    label = "Leave them out" if len(doubt.left_out) > 1 else "Leave it out"
    st.button(label, f"leave {key}", on_click=for_owners(pick), args=(doubt.left_out,))
