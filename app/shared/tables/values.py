"""One column's question, and its values: what each is read as, their order, and their separator."""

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
from ecbm_core.forms import several
from ecbm_core.intake.table_columns import questions_for
from ecbm_core.intake.table_numbers import unit_of
from ecbm_core.records.form import Form
from ecbm_core.schema import UNKNOWN, YES_NO

EMPTY = "(empty)"
_UNKNOWN = "(unknown)"
_EXCLUDE = "(leave these rows out)"
_MOST_VALUES = 40  # on the screen
_MOST_OPTIONS = 1000  # in each value's list


def show(draft: ChoicesDraft, shown: Understanding, name: str, form: Form) -> None:
    role = shown.roles.role_of(name)
    meant = shown.sheet.columns[name]
    written = shown.prepared.written.columns[name]
    key = f"{draft.key} {name}"
    separator = cells.separator_of(meant) if role == "concept" else None
    if role in ("concept", "number", "ignored"):
        _question(draft, name, meant, role, form, key)
    if role == "number":
        return
    counts = _counts(written, separator)
    readings = {value: _reading(value, written, meant, role) for value, _ in counts.most_common()}
    values = list(readings)
    if len(values) > _MOST_VALUES:
        wanted = st.text_input(f"Find among {len(values):,} values", key=f"find {key}").casefold()
        values = [value for value in values if wanted in value.casefold()][:_MOST_VALUES]
    if role not in ("image", "view", "case", "group", "region"):
        st.caption("To merge two values, read one as the other. To rename one, type its new name.")
    for value in values:
        _one_value(draft, name, written, value, counts[value], readings, role)
    if role in ("class", "concept") and (role == "class" or not cells.yes_or_no(meant)):
        _order(draft, name, meant, separator, key)


def _question(
    draft: ChoicesDraft, name: str, meant: TextColumn, role: Role, form: Form, key: str
) -> None:
    """Let the person say which question a column is about, and describe a new one."""
    change = partial(draft.change_column, name)
    offered = [each.name for each in several.questions_in(form) if each.name and not each.retired]
    asked = questions_for(name, meant, form) if role != "ignored" else []

    def separate(typed: str) -> None:
        sign = typed.strip()
        change(separator=f" {sign} " if sign.isalpha() else sign or typed)

    with st.container(horizontal=True):
        if offered:
            own = asked[0].asked_as if asked and asked[0].asked_as in offered else None
            st.selectbox(
                "The project's question that it answers",
                offered,
                index=None,
                placeholder="None of them",
                **showing(
                    f"question {key}",
                    own,
                    lambda chosen: change(name=chosen or name, role="concept"),
                ),
            )
        if role != "ignored" and not asked:
            st.text_input(
                "Name of the new question",
                **showing(
                    f"name {key}",
                    meant.choices.name or name,
                    lambda typed: change(name=" ".join(typed.split()) or name),
                ),
            )
        if role == "number":
            st.text_input(
                "Unit of its numbers",
                **showing(
                    f"unit {key}", unit_of(name, meant), lambda typed: change(unit=typed.strip())
                ),
            )
        elif role == "concept":
            st.text_input(
                "Between several values in a cell",
                placeholder="Nothing: a cell is one value",
                **showing(f"separator {key}", cells.separator_of(meant) or "", separate),
            )
    if role != "ignored" and not any(each.is_outcome for each in asked):
        st.checkbox(
            "It is an outcome, such as a biopsy's result: final, and never asked",
            **showing(
                f"outcome {key}", bool(meant.choices.outcome), lambda yes: change(outcome=yes)
            ),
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
    """A name is typed into a text field, since a list that takes new options drops keystrokes."""
    is_a_name = role in ("image", "view", "case", "group", "region")
    reading, key = readings[value], f"{draft.key} {name}\n{value}"
    others = [] if is_a_name else [_UNKNOWN, *readings.values(), *(YES_NO if not value else ())]
    is_a_value = reading not in (_UNKNOWN, _EXCLUDE)
    merged = [each for each in readings if readings[each] == reading] if is_a_value else [value]
    # What was merged into a value follows it. A value that was merged into another leaves alone.
    moved = merged if cells.folded(reading) == cells.folded(value) else [value]

    def rename(typed: str) -> None:
        if new := " ".join(typed.split()):
            _read_as(draft, name, written, merged, new, formerly=reading)

    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.markdown(f"{plain(value[:120] or EMPTY)} :gray[({n:,})]", width="stretch")
        st.selectbox(
            plain(f"Read {value or EMPTY} as"),
            list(dict.fromkeys([reading, value or _UNKNOWN, _EXCLUDE, *others][:_MOST_OPTIONS])),
            label_visibility="collapsed",
            width=200,
            **showing(f"value {key}", reading, partial(_read_as, draft, name, written, moved)),
        )
        if not is_a_name:
            st.text_input(
                plain(f"New name for {value or EMPTY}"),
                placeholder="New name",
                label_visibility="collapsed",
                width=140,
                **showing(f"new name {key}", "", rename),
            )


def _read_as(
    draft: ChoicesDraft,
    name: str,
    written: TextColumn,
    values: list[str],
    chosen: str,
    formerly: str = "",
) -> None:
    """Read these values as the `chosen` one. It takes the place in the order of `formerly`."""
    changed, said = set(map(cells.folded, values)), draft.choices.of(name)
    before = written.choices.exclude if said.exclude is None else said.exclude
    exclude = tuple(each for each in before or () if cells.folded(each) not in changed)
    meant = {given: new for given, new in said.values.items() if cells.folded(given) not in changed}
    if chosen == _EXCLUDE:
        exclude += tuple(values)
    else:
        meant |= dict.fromkeys(values, None if chosen == _UNKNOWN else chosen)
    order = said.order and tuple(chosen if each == formerly else each for each in said.order)
    draft.change_column(name, values=meant, exclude=exclude, order=order)


def _order(
    draft: ChoicesDraft, name: str, meant: TextColumn, separator: str | None, key: str
) -> None:
    parts = cells.parts_of(meant, separator)
    values = cells.categories(parts).values
    if not 1 < len(values) <= _MOST_VALUES:
        return
    spelled = {cells.folded(value): value for value in values}
    chosen = [spelled[v] for v in map(cells.folded, parts.choices.order or ()) if v in spelled]
    if not separator:
        st.checkbox(
            "They are steps of a scale, in the order below",
            **showing(
                f"scale {key}",
                bool(chosen),
                lambda yes: draft.change_column(name, order=values if yes else ()),
            ),
        )
    st.multiselect(
        "Their order: pick them from first to last",
        sorted(values),
        placeholder=" < ".join(values),
        **showing(
            f"order {key}", chosen, lambda order: draft.change_column(name, order=tuple(order))
        ),
    )
