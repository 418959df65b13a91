"""Widgets that show a value which is kept elsewhere, and report when a person changes it."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from app.shared.blinding import for_owners


def showing(key: str, value: Any, on_change: Callable[[Any], None]) -> dict[str, Any]:
    """A widget's arguments. Its own state is lost with the page, and knows nothing of Undo."""
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": for_owners(lambda: on_change(st.session_state[key]))}
