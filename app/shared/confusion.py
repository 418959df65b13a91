"""A table of one value against another, in which every cell opens its cases."""

import math
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import streamlit as st

from app.shared.session import Current
from app.shared.text import plain
from ecbm_core.errors import ImageError
from ecbm_core.images.decode import open_image
from ecbm_core.images.encode import jpeg_url, to_jpeg
from ecbm_core.records.cases import CaseRecord

_GRID_UP_TO = 16  # values; more are offered as a list
_PAGE_SIZE = 24
_SCRIPT = """
export default function ({ data, parentElement, setStateValue }) {
  const holder = parentElement.querySelector("div");
  if (holder.drawn !== data) holder.innerHTML = holder.drawn = data;
  const buttons = [...holder.querySelectorAll("button")];
  const press = () => buttons.forEach((b) => (b.ariaPressed = b.dataset.cell === holder.chosen));
  for (const button of buttons) {
    button.onclick = () => {
      setStateValue("cell", (holder.chosen = button.dataset.cell));
      press();
    };
  }
  press();
}
"""

Item = TypeVar("Item")


class ConfusionCell(NamedTuple):
    row: int
    column: int
    cases: int
    words: str  # such as "Reference: benign; model: malignant"


def choose_cell(
    counts: Sequence[tuple[int, int, int]], values: Sequence[str], sides: tuple[str, str], key: str
) -> ConfusionCell | None:
    """`counts` are a row, a column and their cases. `sides` say whose the rows and columns are."""
    cells = {
        (row, column): ConfusionCell(
            row, column, n, f"{sides[0]}: {values[row]}; {sides[1]}: {values[column]}"
        )
        for row, column, n in counts
    }
    used = sorted({v for place in cells for v in place})
    if len(used) > _GRID_UP_TO:
        mistakes_first = sorted(cells, key=lambda at: (at[0] == at[1], -cells[at].cases))
        chosen = st.selectbox(
            "Open the cases of",
            mistakes_first,
            index=None,
            format_func=lambda at: f"{cells[at].words} ({cells[at].cases:,})",
            key=key,
        )
        return cells[chosen] if chosen else None
    st.caption(plain(f"Rows: {sides[0]}. Columns: {sides[1]}. Click a number to see its cases."))
    chosen = _clickable_table()(
        key=f"confusion-{zlib.crc32(key.encode())}",
        data=_grid(cells, used, values),
        on_cell_change=lambda: None,
    ).get("cell")
    return next((cell for at, cell in cells.items() if _name_of(at) == chosen), None)


@cache
def _clickable_table() -> Any:
    """Streamlit's own buttons take seconds to draw by the hundred."""
    return st.components.v2.component(
        "ecbm_confusion", html="<div></div>", js=_SCRIPT, isolate_styles=False
    )


def _name_of(at: tuple[int, int]) -> str:
    return "{}-{}".format(*at)


def _grid(
    cells: dict[tuple[int, int], ConfusionCell], used: Sequence[int], values: Sequence[str]
) -> str:
    most = max(cell.cases for cell in cells.values())

    def number(at: tuple[int, int]) -> str:
        cell = cells.get(at)
        if cell is None:
            return "<td>0</td>"
        tone = "#14968a" if cell.row == cell.column else "#d97706"
        strength = round(15 + 40 * (cell.cases / most) ** 0.5)
        return (
            f'<td><button data-cell="{_name_of(at)}" title="{escape(cell.words)}" '
            f'style="background: color-mix(in srgb, {tone} {strength}%, transparent)">'
            f"{cell.cases:,}</button></td>"
        )

    heads = "".join(f'<th scope="col">{escape(values[column])}</th>' for column in used)
    rows = "".join(
        f'<tr><th scope="row">{escape(values[row])}</th>'
        f"{''.join(number((row, column)) for column in used)}</tr>"
        for row in used
    )
    return f'<table class="confusion"><tr><td></td>{heads}</tr>{rows}</table>'


def show_cases(
    current: Current, numbers: Sequence[int], title: str, notes: Mapping[int, str] | None = None
) -> None:
    """Each opens in a tab of its own, so that this list stays. `notes` go under their names."""
    cases = filter(None, map(current.project.cases.find, _one_page(numbers, title)))
    cards = (_card(current, case, (notes or {}).get(case.number)) for case in cases)
    st.html(f'<div class="gallery">{"".join(cards)}</div>')


def show_files(paths: Sequence[Path], title: str, notes: Mapping[Path, str] | None = None) -> None:
    """Images that are no project's cases. `notes` go under their names."""
    cards = (
        f'<div><img src="{jpeg_url(to_jpeg(open_image(path), longest=300))}" alt="">'
        f"{escape(path.name)}{_beneath((notes or {}).get(path))}</div>"
        for path in _one_page(paths, title)
    )
    st.html(f'<div class="gallery">{"".join(cards)}</div>')


def _one_page(items: Sequence[Item], title: str) -> Sequence[Item]:
    page = 1
    with st.container(horizontal=True, vertical_alignment="center"):
        st.write(f"**{plain(title)}** ({len(items):,})")
        if len(items) > _PAGE_SIZE:
            pages = range(1, math.ceil(len(items) / _PAGE_SIZE) + 1)
            page = st.selectbox(
                "Page", pages, format_func="Page {}".format, label_visibility="collapsed", width=130
            )
    return items[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE]


def _beneath(note: str | None) -> str:
    return f"<br><strong>{escape(note)}</strong>" if note else ""


def _card(current: Current, case: CaseRecord, note: str | None) -> str:
    try:
        thumbnail = current.project.pictures.thumbnail(case.image, case.box)
        picture = f'<img src="{jpeg_url(thumbnail)}" alt="">'
    except ImageError:
        picture = "<em>The image is missing.</em>"
    address = escape("./?" + urlencode({"project": current.name, "case": case.number}))
    return f'<a href="{address}" target="_blank">{picture}{escape(case.name)}{_beneath(note)}</a>'
