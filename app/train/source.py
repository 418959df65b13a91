"""The data that the user has chosen to train on, and what reading it gives.

Every click on the page asks again, so each step's last result is kept for the session.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import streamlit as st

from app.shared import widgets
from ecbm_core.data import inspect
from ecbm_core.data.choices import Choices
from ecbm_core.data.dataset import Dataset
from ecbm_core.data.sources import open_dataset
from ecbm_core.data.tables.finder import ImageFinder
from ecbm_core.data.tables.reader import dataset_of
from ecbm_core.data.tables.roles import Options
from ecbm_core.data.tables.sheets import Sheet, read_sheet
from ecbm_core.data.tables.understanding import Understanding, finder_for, understand

T = TypeVar("T")
_DECODE_UP_TO = 3000  # images; in a larger set, training reports the broken ones


@dataclass(frozen=True)
class TrainingSource:
    path: Path  # a table, or a known data set's folder
    options: Options
    uploads: Path | None = None  # the folder that holds it all, if it was uploaded

    def under(self, choices: Choices) -> "TrainingSource":
        return replace(self, options=replace(self.options, choices=choices))

    def _kept(self, step: str, depends_on: object, make: Callable[[], T]) -> T:
        kept = st.session_state.setdefault("train_steps", {})
        key = self.path, self.path.stat().st_mtime_ns, depends_on
        if step not in kept or kept[step][0] != key:
            kept[step] = key, make()
        return kept[step][1]

    def sheet(self) -> Sheet:
        chosen = self.options.choices
        return self._kept(
            "sheet", (chosen.encoding, chosen.sheets), lambda: read_sheet(self.path, chosen)
        )

    def _finder(self) -> ImageFinder | None:
        return self._kept("finder", None, lambda: finder_for(self.path, self.options))

    def understood(self, sheet: Sheet) -> Understanding:
        return self._kept(
            "understood", self.options, lambda: understand(sheet, self.options, self._finder())
        )

    def read(self) -> tuple[Dataset, inspect.Findings]:
        return self._kept("reading", self.options, self._read)

    def _read(self) -> tuple[Dataset, inspect.Findings]:
        with st.spinner("Reading the data..."), widgets.progress_bar() as progress:
            if self.path.is_dir():
                data = open_dataset(self.path, self.options)
            else:
                data = dataset_of(self.understood(self.sheet()), self.options, self._finder())
            to_check = data if len(data) <= _DECODE_UP_TO else replace(data, images=None)
            looks: inspect.Looks = self._kept("looks", None, dict)
            return data, inspect.check(to_check, progress, looks)


def forget_readings() -> None:
    st.session_state.pop("train_steps", None)
