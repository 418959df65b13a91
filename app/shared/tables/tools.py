"""Choices about a whole table: its sheets, its encoding, joins, rows, and a file of choices."""

import re

import streamlit as st

from app.shared import widgets
from app.shared.blinding import for_owners
from app.shared.tables.controls import showing
from app.shared.tables.draft import ChoicesDraft
from app.shared.text import plain
from ecbm_core.data.choices import Choices, parse_choices
from ecbm_core.data.tables import cells
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.errors import DataError

_ENCODINGS = {
    "ascii": "Plain English letters",
    "utf-8": "Unicode (UTF-8)",
    "utf-8-sig": "Unicode (UTF-8, as Excel saves it)",
    "utf-16": "Unicode (UTF-16)",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp874": "Thai",
    "gb18030": "Simplified Chinese",
    "big5": "Traditional Chinese",
    "cp932": "Japanese",
    "cp949": "Korean",
    "mac-roman": "Western, from an old Mac",
}
_ROWS = re.compile(r"(\d{1,7})(?:[-–](\d{1,7}))?")


def undo_buttons(draft: ChoicesDraft) -> None:
    st.button(
        "Undo",
        key=f"undo {draft.key}",
        on_click=for_owners(draft.undo),
        disabled=not draft.can_undo,
    )
    st.button(
        "Start again",
        key=f"afresh {draft.key}",
        on_click=for_owners(lambda: draft.set(Choices())),
        disabled=draft.choices == Choices(),
    )


def encoding(draft: ChoicesDraft, used: str | None) -> None:
    st.selectbox(
        "Encoding",
        list(dict.fromkeys([*_ENCODINGS, used or "utf-8"])),
        format_func=lambda name: _ENCODINGS.get(name, name),
        index=None,
        help="How the file stores its letters. Change it if they look wrong.",
        width=220,
        **showing(f"encoding {draft.key}", used, lambda name: draft.change(encoding=name)),
    )


def file_controls(draft: ChoicesDraft, sheet: Sheet) -> None:
    if sheet.encoding not in (None, "ascii") or draft.choices.encoding:
        encoding(draft, sheet.encoding)
    if len(sheet.titles) > 1:
        st.multiselect(
            "Sheets",
            sheet.titles,
            help="The rows of several sheets follow each other.",
            width=420,
            **showing(
                f"sheets {draft.key}",
                list(sheet.titles_read),
                lambda titles: draft.change(sheets=tuple(titles) or None),
            ),
        )


def more(draft: ChoicesDraft, shown: Understanding) -> None:
    with st.popover("Join columns", key=f"joins {draft.key}"):
        _joins(draft, shown)
    with st.popover("Leave out rows", key=f"rows {draft.key}"):
        _rows(draft)
    with st.popover("Save or load", key=f"file {draft.key}"):
        _file(draft, shown)


def _joins(draft: ChoicesDraft, shown: Understanding) -> None:
    for name, parts in (shown.prepared.choices.joined or {}).items():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{plain(name)}**: {plain(', '.join(parts))}", width="stretch")
            st.button(
                "Part them",
                key=f"part {draft.key} {name}",
                on_click=for_owners(_part),
                args=(draft, shown, name),
            )
    columns = shown.prepared.written.columns
    candidates = [name for name, column in columns.items() if cells.yes_or_no(column)]
    with st.form(f"join {draft.key}", border=False):
        members = st.multiselect("Yes/no columns, one for each value", candidates)
        name = " ".join(st.text_input("Name of the joined column").split())
        if not st.form_submit_button("Join"):
            return
    if len(members) < 2 or not name:
        st.warning("Choose at least two columns, and give a name.")
    elif loose(name) in {loose(other) for other in columns if other not in members}:
        st.warning("Another column has that name.")
    else:
        choices = draft.as_shown(shown)
        is_class = choices.column_with("class") in (None, *members)
        kept = {other: each for other, each in choices.columns.items() if other not in members}
        choices = choices.but(joined=(choices.joined or {}) | {name: tuple(members)}, columns=kept)
        draft.set(choices.with_column(name, role="class" if is_class else "concept"))
        st.rerun()


def _part(draft: ChoicesDraft, shown: Understanding, name: str) -> None:
    choices = draft.as_shown(shown)
    joined = dict(choices.joined or {})
    members = joined.pop(name, ())
    kept = {other: each for other, each in choices.columns.items() if other != name}
    choices = choices.but(joined=joined, columns=kept)
    for member in members:
        choices = choices.with_column(member, role="concept")
    draft.set(choices)


def _rows(draft: ChoicesDraft) -> None:
    mistake = f"rows mistake {draft.key}"

    def exclude(typed: str) -> None:
        parts = re.sub(r"\s*([-–])\s*", r"\1", typed).replace(",", " ").replace(";", " ").split()
        ranges = [_ROWS.fullmatch(part) for part in parts]
        if None in ranges:
            st.session_state[mistake] = (
                f"“{typed}” is not a list of row numbers, so nothing changed."
            )
            return
        ends = [sorted([int(each[1]), int(each[2] or each[1])]) for each in ranges if each]
        draft.change(
            exclude_rows=tuple(sorted({n for low, high in ends for n in range(low, high + 1)}))
        )

    st.text_input(
        "Row numbers, as the spreadsheet shows them",
        help="With several sheets, use the numbers of this page's messages: 1009 is row 9 of the "
        "second sheet.",
        placeholder="5, 12-20",
        **showing(f"row numbers {draft.key}", _in_ranges(draft.choices.exclude_rows), exclude),
    )
    if mistake in st.session_state:
        st.warning(plain(st.session_state.pop(mistake)))
    st.caption("To leave out the rows that have some value, open that column's Values.")


def _in_ranges(rows: tuple[int, ...]) -> str:
    present = set(rows)
    starts = sorted(row for row in present if row - 1 not in present)
    ends = sorted(row for row in present if row + 1 not in present)
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))


def _file(draft: ChoicesDraft, shown: Understanding) -> None:
    st.caption(
        "With this file, another table like this one is read in the same way. "
        "Rows that you left out by number are left out there too."
    )
    st.download_button(
        "Download the choices",
        shown.settled().as_file(),
        "table-choices.json",
        key=f"download {draft.key}",
        on_click="ignore",
    )
    key = f"load {draft.key}"

    def load() -> None:
        if file := st.session_state[key]:
            try:
                draft.set(parse_choices(file.getvalue(), file.name))
            except DataError as error:
                widgets.remember("warning", str(error))

    st.file_uploader(
        "Use choices that were downloaded", key=key, on_change=for_owners(load), max_upload_size=20
    )
