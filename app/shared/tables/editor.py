"""A table's columns, each with its role and its values, to be changed where they are shown."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from textwrap import shorten

import numpy as np
import streamlit as st

from app.shared.blinding import for_owners
from app.shared.tables import tools, values
from app.shared.tables.controls import showing
from app.shared.tables.draft import ChoicesDraft
from app.shared.tables.wording import for_page
from app.shared.text import plain
from ecbm_core.data.choices import Role
from ecbm_core.data.dataset import Problem, first_few
from ecbm_core.data.tables import cells
from ecbm_core.data.tables.guesses import one_hot
from ecbm_core.data.tables.image_column import WhichColumnError
from ecbm_core.data.tables.sheets import Sheet, loose
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.errors import DataError
from ecbm_core.intake.table_columns import questions_for
from ecbm_core.records.form import Form
from ecbm_core.schema import UNKNOWN

_PER_PAGE = 30  # columns
_IN_A_SUMMARY = 6  # values
_MOST_PROBLEMS = 100  # in a list
_ABOUT_VALUES = ("ambiguous values", "rare value")  # kinds of problem
_IN_A_COLUMN = re.compile(r"In ('[^']+'), (.+)")


def read(
    draft: ChoicesDraft,
    read_sheet: Callable[[], Sheet],
    understand: Callable[[Sheet], Understanding],
) -> Understanding | None:
    """None if there is nothing to show but the reason, and the controls that may mend it."""
    sheet, shown, error = None, None, None
    rivals: list[str] = []
    try:
        sheet = read_sheet()
        shown = understand(sheet)
    except WhichColumnError as question:
        rivals = question.columns
    except DataError as refusal:
        error = str(refusal)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        if shown:
            tools.more(draft, shown)
        tools.undo_buttons(draft)
        if sheet:
            tools.file_controls(draft, sheet)
        elif "encoding" in (error or ""):
            tools.encoding(draft, draft.choices.encoding)
    if shown and (ticks := one_hot.unjoined(shown.sheet)):
        st.caption(
            f"Nearly every row ticks just one of {plain(first_few(ticks, 6))}. If these are one "
            "question's values, use **Join columns**."
        )
    if rivals:
        st.write("Each of these columns could name the images. Which one does?")
        for name in rivals:
            st.button(
                plain(name),
                on_click=for_owners(draft.change_column),
                args=(name,),
                kwargs={"role": "image"},
            )
    if error:
        st.error(plain(for_page(error)), icon=":material/error:")
    return shown


def show_columns(
    draft: ChoicesDraft, shown: Understanding, role_names: Mapping[Role, str], form: Form
) -> None:
    names = list(shown.sheet.columns)
    if len(names) > _PER_PAGE:
        names = _one_page(names, draft.key)
    with st.container(gap="xsmall"):
        for name in names:
            _show_column(draft, shown, name, role_names, form)


def _one_page(names: list[str], key: str) -> list[str]:
    with st.container(horizontal=True):
        wanted = st.text_input(f"Find among {len(names):,} columns", key=f"find {key}").casefold()
        names = [name for name in names if wanted in name.casefold()]
        start = st.selectbox(
            "Columns shown",
            range(0, max(1, len(names)), _PER_PAGE),
            format_func=lambda first: f"{first + 1} to {first + _PER_PAGE}",
            key=f"page {key}",
            width=160,
        )
    return names[start : start + _PER_PAGE]


def _show_column(
    draft: ChoicesDraft, shown: Understanding, name: str, role_names: Mapping[Role, str], form: Form
) -> None:
    opened = f"open column {draft.key}"
    is_open = st.session_state.get(opened) == name
    role = shown.roles.role_of(name)
    with st.container(key=f"column {draft.key} {name.encode().hex()}", border=is_open):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            summary = plain(_summary(shown, name))
            title = f"**{plain(name)}** {plain(_question_of(shown, name, form))}"
            st.markdown(f"{title}  \n:small[:gray[{summary}]]", width="stretch")
            st.selectbox(
                plain(f"Role of {name}"),
                list(role_names),
                format_func=role_names.__getitem__,
                label_visibility="collapsed",
                width=170,
                **showing(f"role {draft.key} {name}", role, partial(draft.give_role, shown, name)),
            )
            st.button(
                "Close" if is_open else "Values",
                key=f"values {draft.key} {name}",
                on_click=for_owners(
                    lambda: st.session_state.update({opened: None if is_open else name})
                ),
                width=80,
            )
        if is_open:
            values.show(draft, shown, name, form)


def _question_of(shown: Understanding, name: str, form: Form) -> str:
    """Return which question a column is read as, where its header does not say so."""
    column = shown.sheet.columns[name]
    if shown.roles.role_of(name) not in ("concept", "number"):
        return ""
    asked = questions_for(name, column, form)
    title = asked[0].name if len(asked) == 1 else column.choices.name or name
    is_outcome = column.choices.outcome or any(each.is_outcome for each in asked)
    return f"→ {title}" * (loose(title) != loose(name)) + " (outcome)" * bool(is_outcome)


def _summary(shown: Understanding, name: str) -> str:
    """Its values as they are read, with how many rows have each."""
    column, role = shown.sheet.columns[name], shown.roles.role_of(name)
    separator = cells.separator_of(column) if role == "concept" else None
    is_small = len(cells.parts_of(column, separator).texts) <= 1000
    concepts = cells.concepts_in(name, column) if role == "concept" and is_small else []
    if len(concepts) > 1:
        counts = {
            each.concept.name.rpartition("::")[2]: (each.labels == 1).sum() for each in concepts
        }
        labels, start = concepts[0].labels, "Any of: "
    else:
        names, labels = (
            (concepts[0].concept.values, concepts[0].labels)
            if concepts
            else cells.categories(column)
        )
        counts = dict(
            zip(names, np.bincount(labels + 1, minlength=len(names) + 1)[1:], strict=True)
        )
        start = ""
    most = (
        2
        if role in ("image", "view", "case", "group", "region", "number", "ignored")
        and len(counts) > _IN_A_SUMMARY
        else _IN_A_SUMMARY
    )
    parts = [
        f"{shorten(value, 60, placeholder='…')} ({n:,})" for value, n in list(counts.items())[:most]
    ]
    if len(counts) > most:
        parts.append(f"{len(counts) - most:,} more")
    if n_unknown := (labels == UNKNOWN).sum():
        parts.append(f"{n_unknown:,} unknown")
    why = shown.roles.ignored.get(name)
    return start + ", ".join(parts) + (f" · {why}" if why else "")


def show_problems(problems: Sequence[Problem]) -> None:
    """Warn of what may spoil the result. Notes on single values follow, less prominently."""
    minor = [each for each in problems if each.kind in _ABOUT_VALUES]
    if warnings := [each for each in problems if each.kind not in _ABOUT_VALUES]:
        st.warning(_as_list(warnings))
    if minor:
        is_all_rare = all(each.kind == "rare value" for each in minor)
        with st.expander("Rare values" if is_all_rare else "Values to check", not is_all_rare):
            st.caption(_as_list(minor))


def _as_list(problems: Sequence[Problem]) -> str:
    """Return a Markdown list, with one line for what is said alike of several columns."""
    columns_of: dict[str, list[str]] = {}
    for message in (for_page(str(problem)) for problem in problems):
        match = _IN_A_COLUMN.fullmatch(message)
        columns = columns_of.setdefault(match[2] if match else message, [])
        columns += [match[1]] if match else []
    lines = [f"In {', '.join(c)}, {text}" if c else text for text, c in columns_of.items()]
    if len(lines) > _MOST_PROBLEMS:
        lines[_MOST_PROBLEMS:] = [f"And {len(lines) - _MOST_PROBLEMS:,} more."]
    return "\n".join(f"- {plain(line)}" for line in lines)
