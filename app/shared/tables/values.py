"""One column's values: what each is read as, their order, and what separates several."""

from collections import Counter
from functools import partial

import streamlit as st

from app.shared.tables.controls import showing
from app.shared.tables.draft import ChoicesDraft
from app.shared.text import plain
from ecbm_core.data.choices import Role
from ecbm_core.data.tables import cells
from ecbm_core.data.tables.columns import TextColumn
from ecbm_core.data.tables.understanding import Understanding
from ecbm_core.schema import UNKNOWN, YES_NO

EMPTY = "(empty)"
_UNKNOWN = "(unknown)"
_EXCLUDE = "(leave these rows out)"
_NO_SEPARATOR = "(nothing)"
_MOST_VALUES = 40  # on the screen


def show(draft: ChoicesDraft, shown: Understanding, name: str) -> None:
    role = shown.roles.role_of(name)
    meant = shown.sheet.columns[name]
    written = shown.prepared.written.columns.get(name)
    key = f"{draft.key} {name}"
    separator = cells.separator_of(meant) if role == "concept" else None
    if role == "concept":
        _name_and_separator(draft, name, meant, separator, key)
    if written is None:
        st.caption("Its values come from the table of concepts per class.")
        return
    counts = _counts(written, separator)
    values = [value for value, _ in counts.most_common()]
    if len(values) > _MOST_VALUES:
        wanted = st.text_input(f"Find among {len(values):,} values", key=f"find {key}").casefold()
        values = [value for value in values if wanted in value.casefold()][:_MOST_VALUES]
    if role not in ("image", "group", "region"):
        st.caption("Choose another value to merge with it, or type a new name.")
    readings = {value: _reading(value, written, meant, role) for value in values}
    for value in values:
        _one_value(draft, name, written, value, counts[value], readings, role)
    if role in ("class", "concept") and (role == "class" or not cells.yes_or_no(meant)):
        _order(draft, name, cells.parts_of(meant, separator), key)


def _name_and_separator(
    draft: ChoicesDraft, name: str, meant: TextColumn, separator: str | None, key: str
) -> None:
    def rename(typed: str) -> None:
        draft.change_column(name, name=" ".join(typed.split()) or name)

    def separate(chosen: str) -> None:
        draft.change_column(name, separator="" if chosen == _NO_SEPARATOR else chosen)

    with st.container(horizontal=True):
        st.text_input(
            "Name of the concept", **showing(f"name {key}", meant.choices.name or name, rename)
        )
        st.selectbox(
            "Between several values in a cell",
            list(dict.fromkeys([_NO_SEPARATOR, *cells.SEPARATORS, separator or _NO_SEPARATOR])),
            accept_new_options=True,
            **showing(f"separator {key}", separator or _NO_SEPARATOR, separate),
        )


def _counts(written: TextColumn, separator: str | None) -> Counter[str]:
    """The rows that have each value. Spellings that are read alike count as their commonest."""
    counts = Counter[str]()
    spelling: dict[str, str] = {}
    for text, n in Counter(written.counts).most_common():
        for value in cells.split(text, separator):
            counts[spelling.setdefault(cells.folded(value), value)] += n
    return counts


def _reading(value: str, written: TextColumn, meant: TextColumn, role: Role) -> str:
    """What a value is read as now."""
    folded, choices = cells.folded(value), written.choices
    if folded in map(cells.folded, choices.exclude or ()):
        return _EXCLUDE
    chosen = {cells.folded(given): new for given, new in choices.values.items()}
    if folded in chosen:
        return chosen[folded] or _UNKNOWN
    label_of = (cells.yes_or_no(meant) if role == "concept" else None) or {}
    if label_of.get(value, UNKNOWN) != UNKNOWN:
        return YES_NO[label_of[value]]
    return value if cells.key(value) or cells.keys_by_cell(meant).get(value) else _UNKNOWN


def _one_value(
    draft: ChoicesDraft,
    name: str,
    written: TextColumn,
    value: str,
    n: int,
    readings: dict[str, str],
    role: Role,
) -> None:
    is_a_name = role in ("image", "group", "region")
    others = [] if is_a_name else [_UNKNOWN, *readings.values(), *(YES_NO if not value else ())]
    options = list(dict.fromkeys([readings[value], value or _UNKNOWN, _EXCLUDE, *others]))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"{plain(value[:120] or EMPTY)} :gray[({n:,})]", width="stretch")
        st.selectbox(
            plain(f"Read {value or EMPTY} as"),
            options,
            accept_new_options=not is_a_name,
            label_visibility="collapsed",
            width=230,
            **showing(
                f"value {draft.key} {name}\n{value}",
                readings[value],
                partial(_read_as, draft, name, written, value),
            ),
        )


def _read_as(
    draft: ChoicesDraft, name: str, written: TextColumn, value: str, chosen: str | None
) -> None:
    def is_another(other: str) -> bool:
        return cells.folded(other) != cells.folded(value)

    said = draft.choices.of(name)
    before = written.choices.exclude if said.exclude is None else said.exclude
    exclude = tuple(filter(is_another, before or ()))
    values = {given: new for given, new in said.values.items() if is_another(given)}
    if chosen == _EXCLUDE:
        exclude += (value,)
    else:
        values[value] = None if chosen == _UNKNOWN else " ".join((chosen or "").split()) or None
    draft.change_column(name, values=values, exclude=exclude)


def _order(draft: ChoicesDraft, name: str, parts: TextColumn, key: str) -> None:
    values = cells.categories(parts).values
    if not 1 < len(values) <= _MOST_VALUES:
        return
    spelled = {cells.folded(value): value for value in values}
    chosen = [spelled[v] for v in map(cells.folded, parts.choices.order or ()) if v in spelled]
    st.multiselect(
        "Their order: pick them from first to last",
        sorted(values),
        placeholder=" < ".join(values),
        **showing(
            f"order {key}", chosen, lambda order: draft.change_column(name, order=tuple(order))
        ),
    )
