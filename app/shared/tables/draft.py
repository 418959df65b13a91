"""A person's choices about one table, while they are making them.

They are kept on disk beside the waiting table, so they outlive the page, the tab and the upload.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import streamlit as st

from app.shared import login
from ecbm_core.data.choices import Choices, Role, read_choices
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.errors import EcbmError
from ecbm_core.storage.files import write_file

_SINGLE_ROLES = ("image", "case", "class", "split")


class ChoicesDraft:
    def __init__(self, table: Path) -> None:
        owner = f"{login.identity()} {table.parent}"
        self.key = hashlib.sha256(owner.encode(errors="replace")).hexdigest()[:24]
        self._file = table.with_name(f".{self.key}.json")
        histories = st.session_state.setdefault("table_choices", {})
        self._history: list[Choices] = histories.setdefault(self.key, [Choices()])
        with suppress(EcbmError):
            saved = read_choices(self._file)
            if saved != self.choices:
                self._history.append(saved)

    @property
    def choices(self) -> Choices:
        return self._history[-1]

    @property
    def can_undo(self) -> bool:
        return len(self._history) > 1

    def set(self, choices: Choices) -> None:
        if choices != self.choices:
            self._history.append(choices)
            self._save()

    def undo(self) -> None:
        if self.can_undo:
            self._history.pop()
            self._save()

    def _save(self) -> None:
        with suppress(EcbmError):  # then they last as long as the tab
            write_file(self._file, self.choices.as_file())

    def change(self, **changes: Any) -> None:
        self.set(self.choices.but(**changes))

    def change_column(self, column: str, **changes: Any) -> None:
        self.set(self.choices.with_column(column, **changes))

    def as_shown(self, shown: Understanding) -> Choices:
        """With every role that is on the screen, so that changing one moves no other."""
        choices = self.choices
        for name in shown.sheet.columns:
            if choices.of(name).role is None:
                choices = choices.with_column(name, role=shown.roles.role_of(name))
        return (
            choices
            if choices.joined is not None
            else choices.but(joined=shown.prepared.choices.joined)
        )

    def give_role(self, shown: Understanding, column: str, role: Role) -> None:
        """A column that loses its role to this one is guessed again, since the class that was
        guessed is often a concept."""
        choices = self.as_shown(shown)
        while role in _SINGLE_ROLES and (former := choices.column_with(role)):
            then = None if role == "class" else "ignored"
            choices = choices.with_column(former, role=then, outcome=None)
        self.set(choices.with_column(column, role=role))
